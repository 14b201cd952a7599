"""Rewriting of a tree on model matrix columns as a tree on the predictors."""

import numpy as np
from attrs import evolve

from tidytree.core.columns import NUMBER
from tidytree.core.table import Schema
from tidytree.numerics.model_matrix import ModelMatrix
from tidytree.tree.kernels.routing import BRANCH_BITS, HIGH, LOW, MISSING
from tidytree.tree.tree_arrays import TreeArrays


def decode_columns(
    tree: TreeArrays, model_matrix: ModelMatrix, predictor_schema: Schema
) -> tuple[TreeArrays, Schema]:
    """Return `tree`, whose variables are columns of `model_matrix`, on the returned variables.

    A split on a contrast of a factor or boolean becomes a split on its levels. The column of an
    interaction becomes a further numeric variable.
    """
    schema = {
        name: evolve(column_type, kind="factor") if column_type.is_factor else column_type
        for name, column_type in predictor_schema.items()
    }
    splits, names = tree.splits.copy(), []
    level_branches: list[int] = []
    for split in splits:
        name, level_values = model_matrix.find_source(split["variable"])
        names.append(name)
        schema.setdefault(name, NUMBER)
        if level_values is None:
            continue
        branches = np.where(level_values < split["threshold"], LOW, HIGH)
        if schema[name].is_factor:
            split["threshold"], split["level_offset"] = np.nan, len(level_branches)
            level_branches.append(len(branches) << BRANCH_BITS | MISSING)
            level_branches.extend(np.arange(len(branches)) << BRANCH_BITS | branches)
        elif branches[0] != branches[1]:
            split["threshold"], split["children"][:2] = 0.5, split["children"][branches]
    variable_indices = {name: index for index, name in enumerate(schema)}
    splits["variable"] = [variable_indices[name] for name in names]
    decoded = tree.from_tree(tree.covers, tree.values, splits, np.array(level_branches, np.uint32))
    return decoded, frozendict(schema)
