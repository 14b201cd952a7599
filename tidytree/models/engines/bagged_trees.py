"""Bagged trees, with the defaults of R's baguette."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated

from tidytree.core.errors import TidytreeValueError
from tidytree.core.predictions import Predictions
from tidytree.core.preprocessor import Design
from tidytree.core.table import Table
from tidytree.core.validation import validate_integer
from tidytree.models.engine import BOTH_MODES, Engine, FitContext, Settings
from tidytree.models.engines.common.frequency_weights import expand_frequency_weights
from tidytree.models.engines.common.seeding import draw_seed
from tidytree.models.engines.rpart import build_controls
from tidytree.tree.cart.controls import MAX_TREE_COUNT, Controls
from tidytree.tree.forest.forest import Forest
lazy from tidytree.tree.forest.bagged_forest import fit_bagged_forest, predict_bagged_sizes

_DEFAULT_TREE_COUNT = 11


def _build_tree_controls(design: Design, settings: Settings, caller: str) -> Controls:
    """Return the options of each tree for `settings`."""
    tree_settings = {"cost_complexity": 0, "min_n": 2, "maxcompete": 0, **settings}
    tree_settings.pop("times", None)
    if "class_cost" in tree_settings:
        if len(design.outcome.type.levels) != 2:
            raise TidytreeValueError(
                f"{caller} can apply class_cost only to an outcome with two classes.\n"
                "Remove class_cost."
            )
        tree_settings["loss"] = [[0, tree_settings.pop("class_cost")], [1, 0]]
    return build_controls(tree_settings, caller)


def _fit_bagged_trees(design: Design, settings: Settings, context: FitContext) -> Forest:
    controls = _build_tree_controls(design, settings, context.caller)
    tree_count, seed = settings.get("times", _DEFAULT_TREE_COUNT), draw_seed(context.stream)
    design = expand_frequency_weights(design, context)
    return fit_bagged_forest(design, controls, tree_count, seed, context.caller)


def _predict_candidates(
    design: Design,
    candidates: Sequence[Settings],
    context: FitContext,
    predictors: Table,
    include_probabilities: bool,
) -> list[Predictions]:
    """Predict for `candidates` that differ only in the number of trees, from the largest fit."""
    controls = _build_tree_controls(design, candidates[0], context.caller)
    tree_counts = [settings.get("times", _DEFAULT_TREE_COUNT) for settings in candidates]
    seed = draw_seed(context.stream)
    design = expand_frequency_weights(design, context)
    return predict_bagged_sizes(
        design, controls, tree_counts, seed, predictors, include_probabilities, context.caller
    )


BAGGED_RPART = Engine(
    "rpart",
    BOTH_MODES,
    _fit_bagged_trees,
    arguments=("cost_complexity", "tree_depth", "min_n", "class_cost"),
    options=frozendict(times=Annotated[int, partial(validate_integer, low=1, high=MAX_TREE_COUNT)]),
    takes_missing=True,
    takes_weights=True,
    orders_factors_last=True,
    shared=("times",),
    predict_shared=_predict_candidates,
    predict=Forest._predict_table,
)
