"""Fit a random forest."""

from typing import NamedTuple

import numpy as np

from tidytree.core.arrays import Floats
from tidytree.core.errors import TidytreeValueError, format_list
from tidytree.core.predictions import Predictions
from tidytree.core.preprocessor import Design
from tidytree.core.rcompat.random import RandomStream
from tidytree.core.table import Table
from tidytree.tree.forest.builder import GrownChunk, build_rules, grow_forest
from tidytree.tree.forest.config import FactorTreatment, ForestConfig
from tidytree.tree.forest.encoding import TermExpansion, VariableEncoder, learn_encoder
from tidytree.tree.forest.forest import Forest, average_tree_values, build_ensemble_predictions
from tidytree.tree.forest.importance import (
    compute_impurity_importance,
    compute_permutation_importance,
)
from tidytree.tree.forest.kernels.state import GrowthRules, RankedData
from tidytree.tree.forest.out_of_bag import (
    has_representative_out_of_bag_rows,
    predict_out_of_bag,
    score_out_of_bag,
)
from tidytree.tree.forest.quantiles import sample_leaf_values
from tidytree.tree.forest.training_data import append_shuffled_variables, rank_data
from tidytree.tree.predictor_matrix import as_matrix

# ranger's limit. A random subset of the levels is drawn as the bits of one integer.
_MAX_RANDOM_SUBSET_LEVELS = 53


class ForestInput(NamedTuple):
    """A design with its encoded variables and their ranks, which several forests can share."""

    design: Design
    encoder: VariableEncoder
    variables: Table
    data: RankedData


def prepare_forest_input(
    design: Design, treatment: FactorTreatment, expansion: TermExpansion | None, caller: str
) -> ForestInput:
    """Encode and rank the validated `design`."""
    if not design.predictors.columns:
        raise TidytreeValueError(
            f"{caller} needs at least one predictor.\nAdd predictors, or use null_model()."
        )
    encoder = learn_encoder(design, treatment, expansion)
    variables = encoder.encode_table(design.predictors)
    return ForestInput(
        design, encoder, variables, rank_data(variables, design.outcome, design.weights)
    )


def fit_forest(
    source: ForestInput, config: ForestConfig, quantile_stream: RandomStream | None, caller: str
) -> Forest:
    """Grow the forest that `config` defines. With `quantile_stream`, it also predicts quantiles."""
    design, encoder, variables, _ = source
    chunks, rules = _grow_chunks(source, config, caller)
    trees = [chunk.trees.arrays for chunk in chunks]
    out_of_bag_means = np.full((len(variables), trees[0].values.shape[1]), np.nan)
    if config.computes_out_of_bag:
        masked_trees = [(chunk.trees.arrays, chunk.out_of_bag_mask) for chunk in chunks]
        out_of_bag_means = predict_out_of_bag(design, variables, masked_trees, rules.sample_size)
    return Forest(
        chunks=tuple(chunk.trees for chunk in chunks),
        encoder=encoder,
        schema=variables.schema,
        outcome_type=design.outcome.type,
        outcome_name=design.outcome_name,
        importance_scores=_compute_importance(source, config, chunks, rules),
        out_of_bag=score_out_of_bag(design, out_of_bag_means),
        out_of_bag_means=out_of_bag_means,
        row_indices=variables.row_indices,
        mtry=config.mtry,
        quantile_trees=(
            sample_leaf_values(trees, design, variables, quantile_stream) if quantile_stream else ()
        ),
    )


def predict_with_new_forest(
    source: ForestInput, config: ForestConfig, predictors: Table, probabilities: bool, caller: str
) -> Predictions:
    """Return the predictions of `fit_forest`'s result, without computing its other results."""
    trees = [chunk.trees.arrays for chunk in _grow_chunks(source, config, caller)[0]]
    means = average_tree_values(trees, source.encoder.encode_table(predictors))
    return build_ensemble_predictions(means, source.design.outcome.type, probabilities)


def _grow_chunks(
    source: ForestInput, config: ForestConfig, caller: str
) -> tuple[list[GrownChunk], GrowthRules]:
    data, names = source.data, list(source.variables.columns)
    if config.random_split_count:
        level_counts = (data.variables["rank_count"] - 1) * (data.variables["level_count"] > 0)
        if large_names := [
            names[i] for i in np.flatnonzero(level_counts > _MAX_RANDOM_SUBSET_LEVELS)
        ]:
            raise TidytreeValueError(
                f"{caller} can draw random subsets of at most {_MAX_RANDOM_SUBSET_LEVELS} levels, "
                f"but {format_list(large_names)} has more.\n"
                "Set respect_unordered_factors='order'."
            )
    rules = build_rules(data, config, len(names), caller)
    if config.importance == "impurity_corrected":
        data = append_shuffled_variables(data, rules.seed, rules.uses_libcxx)
    output_count = len(source.design.outcome.type.levels) or 1
    return grow_forest(data, rules, config.tree_count, output_count), rules


def _compute_importance(
    source: ForestInput, config: ForestConfig, chunks: list[GrownChunk], rules: GrowthRules
) -> Floats | None:
    design, _, variables, data = source
    if config.importance != "permutation":
        return compute_impurity_importance(chunks, len(variables.columns))
    if not has_representative_out_of_bag_rows(design.weights, rules.sample_size):
        return None
    x = as_matrix(variables)
    return compute_permutation_importance(chunks, design, x, data, rules, config.scales_importance)
