"""What the steps that replace numeric columns with linear components have in common."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, override

import numpy as np
from attrs import frozen

from tidytree.core.arrays import Floats
from tidytree.core.expressions import ColumnReference, Expression, LinearCombination
from tidytree.core.outcome.transformations import Affine
from tidytree.core.rcompat.number_formatting import build_numbered_names
from tidytree.core.storable import require_shape, storable
from tidytree.core.table import Schema
from tidytree.recipes.computations import MatrixComputation, stack_columns
from tidytree.recipes.operations import Learned, Operation
from tidytree.recipes.row_blocks import map_row_blocks
from tidytree.recipes.training_data import TrainingData


@storable("recipe_projection")
@frozen(eq=False)
class Projection(MatrixComputation):
    """``(x - centers) / scales``, projected onto `loadings` of shape (components, columns)."""

    centers: Floats
    scales: Floats
    loadings: Floats

    @override
    def compute_matrix(self, columns: Sequence[Floats]) -> Floats:
        results = np.empty((len(self.loadings), len(columns[0])))

        def project_block(rows: slice) -> None:
            block = np.array([values[rows] for values in columns], dtype=np.float64)
            block -= self.centers[:, None]
            if (self.scales != 1).any():
                block /= self.scales[:, None]
            np.matmul(self.loadings, block, out=results[:, rows])

        map_row_blocks(project_block, len(columns), len(columns[0]))
        return results

    @override
    def build_expressions(self, schema: Schema) -> Sequence[Expression]:
        standardized = tuple(
            Affine(center, divisor=scale).build_expression(ColumnReference(name))
            for name, center, scale in zip(schema, self.centers, self.scales, strict=True)
        )
        return [LinearCombination(standardized, weights) for weights in self.loadings]

    @override
    def validate_inputs(self, schema: Schema) -> None:
        require_shape(self.centers, (len(schema),), "centers")
        require_shape(self.scales, (len(schema),), "scales")
        require_shape(self.loadings, (None, len(schema)), "loadings")


def stack_complete_columns(training: TrainingData, selected: Mapping[str, Floats]) -> Floats:
    """Return `selected` as a new (rows, columns) matrix, which must be finite and have a row."""
    require_complete_columns(training, selected)
    return stack_columns(list(selected.values()))


def require_complete_columns(training: TrainingData, selected: Mapping[str, Floats]) -> None:
    """Raise an error unless the `selected` columns are finite and have a row."""
    suspect_names = training.table.select_columns(selected)._find_non_finite_columns()
    training.require_finite({name: selected[name] for name in suspect_names}, allow_missing=False)
    if not len(training.table):
        training.reject_columns(selected, "has no training rows for {}", "Pass at least one row.")


def learn_projection(
    names: Sequence[str],
    projection: Projection,
    estimates: Mapping[str, Any] | Callable[..., Mapping[str, Any]],
    prefix: str,
    keep_original_cols: bool,
) -> Learned:
    """Return the step that applies `projection` to `names`, with numbered outputs."""
    output_names = build_numbered_names(prefix, len(projection.loadings))
    operation = Operation(tuple(names), tuple(output_names), projection)
    return Learned([operation], estimates, () if keep_original_cols else names)


def tidy_loadings(names: Sequence[str], loadings: Floats, prefix: str) -> dict[str, Any]:
    """Return the columns of a `tidy` table of `loadings`, of shape (components, len(names))."""
    components = build_numbered_names(prefix, len(loadings), is_padded=False)
    return {
        "terms": list(names) * len(loadings),
        "value": loadings.ravel(),
        "component": [component for component in components for _ in names],
    }
