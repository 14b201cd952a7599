"""A single decision tree, as R's rpart fits it."""

from collections.abc import Iterator, Sequence
from typing import Any

from attrs import evolve, fields_dict

from tidytree.core.arrays import Ints
from tidytree.core.errors import TidytreeValueError
from tidytree.core.predictions import Predictions
from tidytree.core.preprocessor import Design
from tidytree.core.table import Table
from tidytree.models.engine import BOTH_MODES, Engine, FitContext, Settings, SubsetPredictor
from tidytree.models.engines.common.node_size import limit_min_n
from tidytree.tree.cart.controls import Controls, validate_controls
from tidytree.tree.tree import Tree
lazy from tidytree.tree.cart.candidate_trees import Prunings, SubsetTrees, predict_pruned_trees
lazy from tidytree.tree.fit import fit_tree

_RPART_NAMES = frozendict(cost_complexity="cp", tree_depth="maxdepth", min_n="minsplit")


def build_controls(settings: Settings, caller: str) -> Controls:
    """Translate `settings` to rpart's options, and validate them."""
    for argument, option in _RPART_NAMES.items():
        if argument in settings and option in settings:
            raise TidytreeValueError(
                f"{caller} got both {argument} and the engine's {option}, which are names of one "
                f"setting.\nPass only {argument}."
            )
    options = {_RPART_NAMES.get(name, name): value for name, value in settings.items()}
    return validate_controls(options, caller)


def _build_fit_controls(settings: Settings, context: FitContext) -> Controls:
    """Return `build_controls` of `settings`, with ``min_n`` limited to the number of rows."""
    if "min_n" in settings:
        min_n = limit_min_n(settings["min_n"], context.input_row_count, context.caller)
        settings = {**settings, "min_n": min_n}
    return build_controls(settings, context.caller)


def _fit_decision_tree(design: Design, settings: Settings, context: FitContext) -> Tree:
    controls, row_count = _build_fit_controls(settings, context), len(design.outcome)
    dropped_row_count = context.input_row_count - row_count
    tree = fit_tree(design, controls, context.stream, dropped_row_count, context.caller)
    if "xval" not in settings and context.stream.is_seeded:
        # R assigns cross-validation folds by default. Consume the same random numbers, so that
        # later draws match R's.
        context.stream.sample_without_replacement(row_count)
    return tree


def _predict_candidates(
    design: Design,
    candidates: Sequence[Settings],
    context: FitContext,
    predictors: Table,
    include_probabilities: bool,
) -> Iterator[Predictions]:
    """Predict for `candidates` that differ only in complexity and depth, by pruning one tree."""
    prunings = _build_prunings(candidates, context)
    return predict_pruned_trees(design, prunings, predictors, include_probabilities, context.caller)


def _build_prunings(candidates: Sequence[Settings], context: FitContext) -> Prunings:
    return Prunings.from_candidates(
        [_build_fit_controls(settings, context) for settings in candidates]
    )


def _bind_subsets(
    design: Design, candidates: Sequence[Settings], context: FitContext
) -> SubsetPredictor:
    """Return `_predict_candidates` for subsets of the rows of `design`."""
    caller, min_n = context.caller, candidates[0].get("min_n", 0)
    trees = context.get_cached(SubsetTrees, lambda: SubsetTrees(design, caller))
    unlimited = Prunings.from_candidates(
        [build_controls(settings, caller) for settings in candidates]
    )

    def predict_subset(
        subset: Design, new_rows: Ints, include_probabilities: bool
    ) -> Iterator[Predictions]:
        prunings = unlimited
        if min_n > (row_count := len(subset.outcome)):
            prunings = _build_prunings(candidates, evolve(context, input_row_count=row_count))
        return trees.predict_pruned_trees(subset, prunings, new_rows, include_probabilities)

    return predict_subset


RPART = Engine(
    "rpart",
    BOTH_MODES,
    _fit_decision_tree,
    arguments=tuple(_RPART_NAMES),
    # These are also the options of `rpart()`, so `validate_controls` validates them for both.
    options=frozendict.fromkeys(fields_dict(Controls), Any),
    check=build_controls,
    takes_missing=True,
    takes_weights=True,
    orders_factors_last=True,
    shared=("cost_complexity", "tree_depth", "cp", "maxdepth"),
    predict_shared=_predict_candidates,
    bind_subsets=_bind_subsets,
    predict=Tree._predict_table,
)
