"""Random forests, with the options and defaults of R's ranger and randomForest."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Annotated, Any, Literal

import numpy as np
from attrs import evolve
from joblib import parallel_config

from tidytree.core.columns import ColumnType
from tidytree.core.errors import TidytreeValueError, emit_warning, format_list
from tidytree.core.parameters.argument_types import NonNegativeInteger, PositiveInteger, Proportion
from tidytree.core.predictions import Predictions
from tidytree.core.preprocessor import Design
from tidytree.core.rcompat.random import RandomStream
from tidytree.core.runtime.threads import get_thread_limit
from tidytree.core.table import Table
from tidytree.core.validation import validate_integer, validate_number
from tidytree.models.engine import BOTH_MODES, Draws, Engine, FitContext, Settings
from tidytree.models.engines.common.frequency_weights import expand_frequency_weights
from tidytree.models.engines.common.node_size import limit_min_n
from tidytree.models.engines.common.seeding import draw_seed
from tidytree.numerics.model_matrix import learn_model_matrix
from tidytree.tree.forest.config import FactorTreatment, ForestConfig
from tidytree.tree.forest.encoding import TermExpansion, learn_encoder
from tidytree.tree.forest.fit import (
    ForestInput,
    fit_forest,
    predict_with_new_forest,
    prepare_forest_input,
)
from tidytree.tree.forest.forest import Forest
from tidytree.tree.forest.quantiles import draw_row_orders

_DEFAULT_TREE_COUNT = 500
_MAX_THREAD_COUNT = 1024
_MAX_RANDOM_SPLIT_COUNT = 1000
# A node with this many levels has 32,767 subsets.
_MAX_ENUMERATED_LEVELS = 16
# randomForest need not equal R, so it enumerates fewer, and none where sorting finds the best.
_MAX_ENUMERATED_LEVELS_FOR_VOTES = 8
_FACTOR_TREATMENTS: Mapping[object, FactorTreatment] = frozendict(
    {True: "order", False: "ignore", "ignore": "ignore", "order": "order", "partition": "partition"}
)

type _Planner = Callable[[Design, Settings, FitContext], tuple[ForestInput, ForestConfig]]


def _resolve_ranger_seed(settings: Settings, stream: RandomStream) -> int:
    return int(settings["seed"] if "seed" in settings else stream.draw_seed())


def _draw_for_ranger_fit(design: Design, settings: Settings, context: FitContext) -> None:
    _resolve_ranger_seed(settings, context.stream)
    if settings.get("quantreg"):
        stream, row_count = context.stream, len(design.outcome)
        deque(draw_row_orders(stream, row_count, settings.get("trees", _DEFAULT_TREE_COUNT)), 0)


def _plan_ranger(
    design: Design, settings: Settings, context: FitContext
) -> tuple[ForestInput, ForestConfig]:
    seed = _resolve_ranger_seed(settings, context.stream)
    outcome_type, caller = design.outcome.type, context.caller
    _reject_ineffective_options(
        settings, "classification" if outcome_type.is_factor else "regression", caller
    )
    is_random = settings.get("splitrule") == "extratrees"
    treatment = _FACTOR_TREATMENTS[
        settings.get("respect_unordered_factors", "partition" if is_random else "ignore")
    ]
    source = _prepare_input(design, treatment, context.has_workflow_formula, context)
    uses_votes = outcome_type.is_factor and not settings.get("probability", True)
    default_min_n = 1 if uses_votes else 10 if outcome_type.is_factor else 5
    default_mtry = math.isqrt(len(source.variables.columns))
    config = _build_config(source, settings, context, seed, default_mtry, default_min_n)
    importance = settings.get("importance", "none")
    return source, evolve(
        config,
        uses_libcxx=context.stream.platform == "macos",
        min_bucket=settings.get("min_bucket", 1),
        max_depth=settings.get("max_depth"),
        sample_fraction=settings.get("sample_fraction", config.sample_fraction),
        max_enumerated_levels=_MAX_ENUMERATED_LEVELS,
        random_split_count=is_random * settings.get("num_random_splits", 1),
        class_weights=_resolve_class_weights(settings.get("class_weights"), outcome_type, caller),
        outputs_votes=uses_votes,
        importance="impurity" if importance == "none" else importance,
        scales_importance=settings.get("scale_permutation_importance", False),
        computes_out_of_bag=settings.get("oob_error", True),
    )


def _count_ranger_columns(design: Design, context: FitContext) -> int:
    if not context.has_workflow_formula:
        return len(design.predictors.columns)
    expansion = _learn_term_expansion(expand_frequency_weights(design, context), context)
    encoder = learn_encoder(design, "ignore", expansion)
    return len(encoder.encode_table(design.predictors.take_rows(slice(1))).columns)


def _plan_random_forest(
    design: Design, settings: Settings, context: FitContext
) -> tuple[ForestInput, ForestConfig]:
    seed, outcome_type = draw_seed(context.stream), design.outcome.type
    source = _prepare_input(design, "partition", False, context)
    variable_count = len(source.variables.columns)
    defaults = (
        (math.isqrt(variable_count), 1) if outcome_type.is_factor else (variable_count // 3, 5)
    )
    return source, evolve(
        _build_config(source, settings, context, seed, *defaults),
        max_enumerated_levels=_MAX_ENUMERATED_LEVELS_FOR_VOTES * (len(outcome_type.levels) > 2),
        outputs_votes=outcome_type.is_factor,
        importance="permutation" if settings.get("importance") else "impurity",
        scales_importance=True,
    )


def _prepare_input(
    design: Design, treatment: FactorTreatment, expands_terms: bool, context: FitContext
) -> ForestInput:
    """Call `prepare_forest_input`, once for all the candidates that share `design`."""

    def prepare_input() -> ForestInput:
        rows = expand_frequency_weights(design, context)
        expansion = _learn_term_expansion(rows, context) if expands_terms else None
        return prepare_forest_input(rows, treatment, expansion, context.caller)

    return context.get_cached(("forest", treatment, expands_terms), prepare_input)


def _learn_term_expansion(design: Design, context: FitContext) -> TermExpansion | None:
    """Return the columns that a workflow's formula creates; None if it only copies predictors.

    R expands products, booleans and computed factors, which changes the variables a node can draw.
    """
    factor_names = {
        name for name, column_type in design.predictors.schema.items() if column_type.is_factor
    } - context.computed_factor_names
    if design.terms is None and not any(
        (column.type.is_factor or column.type.kind == "boolean") and name not in factor_names
        for name, column in design.predictors.get_non_numeric_columns().items()
    ):
        return None
    # R rejects a product with a factor. Here its numeric variables become terms of their own.
    terms = dict.fromkeys(
        chain.from_iterable(
            [term]
            if factor_names.isdisjoint(term)
            else [(n,) for n in term if n not in factor_names]
            for term in design.terms or zip(design.predictors.columns)
        )
    )
    if not terms:
        return None
    matrix = learn_model_matrix(evolve(design, terms=tuple(terms), intercept=False), context.caller)
    return TermExpansion(matrix, context.computed_factor_names)


def _build_config(
    source: ForestInput,
    settings: Settings,
    context: FitContext,
    seed: int,
    default_mtry: int,
    default_min_n: int,
) -> ForestConfig:
    """Translate the `settings` that both engines interpret in the same way."""
    variable_count, row_count = len(source.variables.columns), len(source.variables)
    mtry = settings.get("mtry", max(default_mtry, 1))
    if mtry > variable_count:
        emit_warning(
            f"{context.caller} got mtry = {mtry}, but there are only {variable_count} predictors, "
            "so it uses all of them."
        )
    min_n = limit_min_n(settings.get("min_n", 0), row_count, context.caller)
    replace = settings.get("replace", True)
    return ForestConfig(
        tree_count=settings.get("trees", _DEFAULT_TREE_COUNT),
        seed=seed,
        mtry=min(mtry, variable_count),
        min_node_size=min_n or default_min_n,
        replace=replace,
        sample_fraction=1.0 if replace else 0.632,
    )


def _reject_ineffective_options(settings: Settings, mode: str, caller: str) -> None:
    """Raise an error for an option in `settings` that has no effect in `mode`, or on its own."""
    get, is_regression = settings.get, mode == "regression"
    for option, is_ineffective, requirement in (
        ("class_weights", is_regression and "class_weights" in settings, "classification"),
        ("splitrule='gini'", is_regression and get("splitrule") == "gini", "classification"),
        (
            "splitrule='variance'",
            not is_regression and get("splitrule") == "variance",
            "regression",
        ),
        ("quantreg", not is_regression and get("quantreg"), "regression"),
        (
            "num_random_splits",
            get("num_random_splits", 1) > 1 and get("splitrule") != "extratrees",
            "splitrule='extratrees'",
        ),
        (
            "scale_permutation_importance",
            get("scale_permutation_importance") and get("importance") != "permutation",
            "importance='permutation'",
        ),
    ):
        if is_ineffective:
            raise TidytreeValueError(
                f"{caller} got {option}, which applies only to {requirement}.\nRemove it."
            )


def _validate_seed(value: Any, name: str, caller: str) -> int:
    """Return `value` as an exact integer; `validate_integer` rounds those above ``2**53``."""
    validate_integer(value, name, caller, 0)
    return int(value)


def _validate_class_weights(value: Any, name: str, caller: str) -> object:
    """Return `value`, a sequence or a mapping of non-negative numbers, as an immutable one."""
    validate_weight = partial(validate_number, name=name, caller=caller, low=0, high=1e100)
    if isinstance(value, Mapping):
        return frozendict({label: validate_weight(weight) for label, weight in value.items()})
    return tuple(map(validate_weight, np.atleast_1d(np.asarray(value, dtype=object))))


def _resolve_class_weights(
    weights: Mapping[Any, float] | tuple[float, ...] | None, outcome_type: ColumnType, caller: str
) -> tuple[float, ...] | None:
    """Return `weights` in the order of the levels of `outcome_type`."""
    levels = outcome_type.levels
    if isinstance(weights, Mapping) and set(weights) == set(levels):
        return tuple(weights[level] for level in levels)
    if isinstance(weights, Mapping) or (weights is not None and len(weights) != len(levels)):
        raise TidytreeValueError(
            f"{caller} needs class_weights to have one weight for each of the classes "
            f"{format_list(levels)}, by label or in that order; it got {len(weights)}."
        )
    return weights


def _fit_forest(plan: _Planner, design: Design, settings: Settings, context: FitContext) -> Forest:
    with parallel_config(n_jobs=settings.get("num_threads") or get_thread_limit()):
        source, config = plan(design, settings, context)
        quantile_stream = context.stream if settings.get("quantreg") else None
        return fit_forest(source, config, quantile_stream, context.caller)


def _predict_candidates(
    plan: _Planner,
    design: Design,
    candidates: Sequence[Settings],
    context: FitContext,
    predictors: Table,
    probabilities: bool,
) -> Iterator[Predictions]:
    """Predict for each of `candidates`, without the out-of-bag results that tuning discards."""
    for settings in candidates:
        source, config = plan(design, settings, context)
        yield predict_with_new_forest(source, config, predictors, probabilities, context.caller)


def _create_engine(name: str, plan: _Planner, **options: Any) -> Engine:
    return Engine(
        name,
        BOTH_MODES,
        partial(_fit_forest, plan),
        arguments=("mtry", "trees", "min_n"),
        options=frozendict(options),
        takes_missing=True,
        takes_empty_rows=True,
        takes_weights=True,
        orders_factors_last=True,
        predict_shared=partial(_predict_candidates, plan),
        predict=Forest._predict_table,
    )


RANGER = evolve(
    _create_engine(
        "ranger",
        _plan_ranger,
        importance=Literal["none", "impurity", "impurity_corrected", "permutation"],
        scale_permutation_importance=bool,
        oob_error=bool,
        quantreg=bool,
        probability=bool,
        replace=bool,
        sample_fraction=Proportion,
        max_depth=NonNegativeInteger,
        min_bucket=PositiveInteger,
        class_weights=Annotated[Sequence[float] | Mapping[Any, float], _validate_class_weights],
        splitrule=Literal["gini", "variance", "extratrees"],
        num_random_splits=Annotated[
            int, partial(validate_integer, low=1, high=_MAX_RANDOM_SPLIT_COUNT)
        ],
        respect_unordered_factors=Literal["ignore", "order", "partition", True, False],
        seed=Annotated[int, _validate_seed],
        num_threads=Annotated[int, partial(validate_integer, low=0, high=_MAX_THREAD_COUNT)],
        verbose=bool,
    ),
    count_columns=_count_ranger_columns,
    draws=Draws(_draw_for_ranger_fit, RandomStream.draw_seed),
)
RANDOM_FOREST = _create_engine("randomForest", _plan_random_forest, importance=bool, replace=bool)
