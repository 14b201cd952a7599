"""Boosted trees as xgboost 3.2 computes them, with parsnip's arguments and defaults."""

import math
from contextlib import nullcontext
from functools import cached_property, partial
from typing import Annotated, Any, Literal

import numpy as np
from attrs import evolve, frozen

from tidytree.core.additive_score import AdditiveScore
from tidytree.core.arrays import Floats
from tidytree.core.columns import NUMBER, ColumnType
from tidytree.core.errors import TidytreeValueError, format_list
from tidytree.core.expressions import ColumnReference, Expression
from tidytree.core.parameters import dials
from tidytree.core.parameters.argument_types import (
    Integer,
    NonNegativeNumber,
    Number,
    PositiveNumber,
    Proportion,
)
from tidytree.core.prediction_expressions import PredictionExpressions
from tidytree.core.preprocessor import Design
from tidytree.core.runtime.threads import get_thread_limit, limit_threads
from tidytree.core.storable import require, storable
from tidytree.core.table import Schema, Table, require_same_schema
from tidytree.core.validation import validate_choice, validate_integer, validate_number
from tidytree.models.engine import BOTH_MODES, Draws, Engine, FitContext, Settings
from tidytree.models.engines.common import boosting
from tidytree.models.engines.common.constant_models import (
    drop_zero_weight_rows,
    fit_unless_constant,
)
from tidytree.models.engines.common.matrix_models import learn_predictor_matrix
from tidytree.models.engines.common.node_size import limit_min_n
from tidytree.models.engines.common.seeding import draw_seed
from tidytree.models.engines.common.xgboost_library import (
    LOG_LINK_OBJECTIVES,
    convert_to_booster,
    fit_with_library,
)
from tidytree.numerics.contrasts import build_one_hot_contrast, build_treatment_contrast
from tidytree.numerics.model_matrix import ModelMatrix
from tidytree.tree.boosting.controls import BoostingControls
from tidytree.tree.ensemble_tree import build_ensemble_tree
from tidytree.tree.row_blocks import map_row_blocks
from tidytree.tree.topology import find_target_nodes
from tidytree.tree.tree import Tree
from tidytree.tree.tree_sum import TreeSum
lazy from tidytree.models.engines.common.column_decoding import decode_columns
lazy from tidytree.tree.boosting.binning import MAX_BIN_COUNT, BinnedData, bin_features
lazy from tidytree.tree.boosting.builder import fit_ensemble
lazy from tidytree.tree.boosting.early_stopping import list_metrics
lazy from tidytree.tree.boosting.ensemble import Ensemble
lazy from tidytree.tree.boosting.objectives import OBJECTIVE_CODES, Objective

type _L1Penalty = Annotated[NonNegativeNumber, dials.penalty_L1()]
type _L2Penalty = Annotated[NonNegativeNumber, dials.penalty_L2()]

_DEFAULT_TREE_COUNT = 15
_POISSON_MAX_DELTA_STEP = 0.7
_BINARY_OBJECTIVES = ("binary:logistic", "reg:logistic")
_LINKS = frozendict({**dict.fromkeys(_BINARY_OBJECTIVES, "logit"), "count:poisson": "log"})
_NATIVE_NAMES = frozendict(
    tree_depth="max_depth",
    learn_rate="eta",
    loss_reduction="gamma",
    sample_size="subsample",
    lambda_="lambda",
    reg_lambda="lambda",
    reg_alpha="alpha",
)
# The library validates those that have no validator here.
_NATIVE_OPTIONS: frozendict[str, Any] = frozendict(
    {"alpha": _L1Penalty, "lambda": _L2Penalty},
    scale_pos_weight=Annotated[PositiveNumber, dials.scale_pos_weight()],
    max_delta_step=NonNegativeNumber,
    colsample_bylevel=Proportion,
    base_score=Number,
    objective=Any,
    eval_metric=Any,
    tweedie_variance_power=Any,
    huber_slope=Any,
    quantile_alpha=Proportion,
    tree_method=Any,
    max_bin=Annotated[int, partial(validate_integer, low=2)],
    grow_policy=Any,
    max_leaves=Any,
    num_parallel_tree=Any,
    nthread=Integer,
    booster=Literal["gbtree", "dart"],
    rate_drop=Any,
    skip_drop=Any,
    seed=Integer,
)
# Any other value of these options needs the library.
_BUILDER_VALUES: frozendict[str, tuple[object, ...]] = frozendict(
    booster=("gbtree",),
    tree_method=("hist", "auto"),
    grow_policy=("depthwise",),
    max_leaves=(0,),
    num_parallel_tree=(1,),
    tweedie_variance_power=(),
    huber_slope=(),
)


@storable("xgboost_trees")
@frozen(eq=False, repr=False)
class XGBoostTrees(boosting.BoostedTrees):
    """The fitted engine of `boost_tree` with ``"xgboost"``, which tidytree computes itself."""

    _engine_name = "xgboost"

    # Quoted because attrs evaluates field annotations, which would import numba.
    _ensemble: "Ensemble"  # noqa: UP037
    _schema: Schema

    @cached_property
    def booster(self) -> Any:
        """The same trees as an ``xgboost.Booster`` on `column_names`. It needs that library."""
        return convert_to_booster(self._ensemble, self.column_names)

    def tree(self, index: int) -> Tree:
        """Extract one tree, for example to print it, plot it or list its rules.

        It predicts its contribution to the raw score, such as the log-odds of the event. The size
        of a node is its hessian sum, which for squared error is its number of sampled rows.

        Parameters
        ----------
        index
            The zero-based index of the tree. With more than two classes, each round has a tree
            for each class, in level order.
        """
        tree_count = self.trees * len(self._ensemble.trees)
        index = validate_integer(index, "index", "tree()", 0, tree_count - 1)
        arrays, statistics = self._ensemble.extract_tree(index)
        # As in other trees, the value of an internal node is the mean of its leaves.
        covers, values = arrays.covers, arrays.values[:, 0]
        child_pairs = find_target_nodes(arrays.splits)[:, :2]
        for node, children in zip(arrays.splits["node"][::-1], child_pairs[::-1], strict=True):
            values[node] = covers[children] @ values[children] / covers[node]
        arrays, schema = decode_columns(arrays, self._model_matrix, self._schema)
        gains, values_below, values_above = statistics.T
        return build_ensemble_tree(
            arrays,
            schema,
            NUMBER,
            "score",
            gains=gains,
            values_below=values_below,
            values_above=values_above,
        )

    def _validate_stored(self) -> None:
        super()._validate_stored()
        ensemble, class_count = self._ensemble, self._encoder.class_count
        require(len(ensemble.trees[0]) == self.trees, "each round must have a tree")
        require(len(ensemble.feature_gains) == len(self.column_names), "the columns must match")
        output_count = class_count if class_count > 2 else 1
        require(len(ensemble.trees) == output_count, "the outputs must match the classes")

    def _validate_stored_schema(self, predictors: Schema, outcome: ColumnType) -> None:
        super()._validate_stored_schema(predictors, outcome)
        require_same_schema(self._schema, predictors)

    def _compute_outputs(self, predictors: Table, round_counts: list[int]) -> list[Floats]:
        ensemble = self._ensemble

        def compute_block(block: Table) -> Floats:
            x = self._model_matrix.build_matrix(block, "predict()").T
            return ensemble.compute_margins(x, round_counts).T

        tree_count = max(round_counts) * len(ensemble.trees)
        margins = map_row_blocks(compute_block, predictors, tree_count, len(self.column_names)).T
        return list(map(ensemble.objective.apply_inverse_link, margins))

    def _build_margins(self, schema: Schema) -> list[Expression]:
        ensemble, columns = self._ensemble, self._model_matrix.build_expressions(schema)
        return [
            TreeSum(columns, [trees.slice_trees(0, self.trees)], 0, base_margin)
            for trees, base_margin in zip(ensemble.trees, ensemble.base_margins, strict=True)
        ]

    def _build_score(self, schema: Schema, level_code: int, /) -> AdditiveScore:
        link = _LINKS.get(self._ensemble.objective.name, "identity")
        return self._select_score(self._build_margins(schema), link, level_code)

    def _build_expressions(self, schema: Schema, /) -> PredictionExpressions:
        ensemble, margins = self._ensemble, self._build_margins(schema)
        for name in self._model_matrix.offsets:
            margins[0] += ColumnReference(name)
        outputs = ensemble.objective.build_inverse_link(margins)
        if self._encoder.class_count == 2 and len(outputs) == 1:
            outputs.insert(1 - self.event, 1 - outputs[0])
        return self._encoder.decode_expressions(outputs)

    def _get_column_gains(self) -> Floats:
        return self._ensemble.feature_gains


def _build_parameters(
    settings: Settings, training: boosting.TrainingData, context: FitContext
) -> dict[str, Any]:
    """Translate `settings` to the ``params`` of ``xgboost.train``."""
    caller, class_count = context.caller, training.encoder.class_count
    column_count = len(training.model_matrix.names)
    if class_count != 2:
        boosting.reject_settings(["scale_pos_weight"], settings, "to two classes", caller)
    if settings.get("booster") == "dart":
        boosting.reject_settings(["stop_iter"], settings, "without dart", caller)
    else:
        dart_options = ["rate_drop", "skip_drop"]
        boosting.reject_settings(dart_options, settings, "with booster='dart'", caller)
    parameters: dict[str, Any] = {
        "objective": "binary:logistic" if class_count else "reg:squarederror",
        "min_child_weight": limit_min_n(settings.get("min_n", 1), len(training.labels), caller),
        "colsample_bynode": boosting.compute_column_fraction(
            settings, "mtry", column_count, caller
        ),
        "colsample_bytree": boosting.compute_column_fraction(
            settings, "colsample_bytree", column_count, caller
        ),
        "nthread": get_thread_limit(),
    }
    parameters["seed"] = _resolve_seed(settings, context)
    if class_count > 2:
        parameters |= {"objective": "multi:softprob", "num_class": class_count}
    if training.directions is not None:
        parameters["monotone_constraints"] = tuple(training.directions.tolist())
    parameters |= boosting.select_native_parameters(settings, _NATIVE_NAMES, _NATIVE_OPTIONS)
    # The library deprecates the name "dart": its tree booster applies the dropout options.
    parameters.pop("booster", None)
    objectives = ("multi:softprob",) if class_count > 2 else _BINARY_OBJECTIVES
    boosting.validate_objective(parameters["objective"], class_count, objectives, caller)
    boosting.validate_offset_objective(
        training, parameters["objective"], LOG_LINK_OBJECTIVES, caller
    )
    if training.offset is not None:
        parameters.setdefault("base_score", math.exp(training.compute_log_rate()))
    return parameters


def _resolve_seed(settings: Settings, context: FitContext) -> int:
    return int(settings["seed"] if "seed" in settings else draw_seed(context.stream) + 1)


def _draw_for_fit(design: Design, settings: Settings, context: FitContext) -> None:
    boosting.split_validation_rows(drop_zero_weight_rows(design), settings, context)
    _resolve_seed(settings, context)


def _get_stopping_metric(settings: Settings) -> Any:
    """Return the ``eval_metric`` of early stopping, which is the last of several, or None."""
    metric = settings.get("eval_metric") if settings.get("stop_iter") else None
    return metric[-1] if isinstance(metric, list | tuple) and metric else metric


def _find_library_options(settings: Settings, objective_name: str) -> list[str]:
    """Return the `settings` that the builder does not implement, as ``name=value``."""
    names = [
        name
        for name, values in _BUILDER_VALUES.items()
        if name in settings and settings[name] not in values
    ]
    if objective_name not in tuple(OBJECTIVE_CODES):
        names.append("objective")
    if settings.get("max_bin", 0) > MAX_BIN_COUNT:
        names.append("max_bin")
    if not names and _get_stopping_metric(settings) not in (None, *list_metrics(objective_name)):
        names.append("eval_metric")
    return [f"{name}={settings[name]}" for name in names]


def _create_objective(parameters: Settings, labels: Floats, caller: str) -> Objective:
    """Return the objective of `parameters`, or raise if it does not apply to `labels`."""
    name, base_score = parameters["objective"], parameters.get("base_score")
    description = f"{caller} with objective={name!r}"
    if name == "multi:softprob" and "num_class" not in parameters:
        validate_choice("regression", "mode", description, ["classification"])
    if name != "reg:quantileerror":
        condition = "with objective='reg:quantileerror'"
        boosting.reject_settings(["quantile_alpha"], parameters, condition, caller)
    elif "quantile_alpha" not in parameters:
        raise TidytreeValueError(f"{description} needs quantile_alpha, such as 0.5 for the median.")
    if name in (*_BINARY_OBJECTIVES, "count:poisson"):
        high = np.inf if name == "count:poisson" else 1
        for label in labels.min(), labels.max():
            validate_number(float(label), "the outcome", description, 0, high)
        if base_score is not None:
            validate_number(base_score, "base_score", description, 0, high)
    return Objective(
        name,
        parameters.get("num_class", 1),
        parameters.get("quantile_alpha", 0.5),
        parameters.get("scale_pos_weight", 1.0),
        base_score,
    )


def _create_controls(
    parameters: Settings, settings: Settings, training: boosting.TrainingData
) -> BoostingControls:
    def count_sampled(available_count: int, unit: str) -> int:
        fraction = np.float32(parameters.get(f"colsample_by{unit}", 1))
        return max(int(fraction * np.float32(available_count)), 1)

    tree_feature_count = count_sampled(len(training.model_matrix.names), "tree")
    level_feature_count = count_sampled(tree_feature_count, "level")
    is_poisson = parameters["objective"] == "count:poisson"
    field_names = {
        "max_depth": "max_depth",
        "eta": "learn_rate",
        "min_child_weight": "min_child_weight",
        "gamma": "min_split_loss",
        "alpha": "l1_penalty",
        "lambda": "l2_penalty",
        "subsample": "row_fraction",
    }
    return BoostingControls(
        settings.get("trees", _DEFAULT_TREE_COUNT),
        parameters["seed"],
        (tree_feature_count, level_feature_count, count_sampled(level_feature_count, "node")),
        max_delta_step=parameters.get("max_delta_step", _POISSON_MAX_DELTA_STEP * is_poisson),
        directions=training.directions,
        early_stopping_rounds=settings.get("stop_iter", 0),
        metric=_get_stopping_metric(settings),
        **boosting.select_native_parameters(parameters, field_names, ()),
    )


def _fit_with_builder(
    training: boosting.TrainingData, parameters: Settings, settings: Settings, context: FitContext
) -> XGBoostTrees:
    model_matrix, max_bin_count = training.model_matrix, settings.get("max_bin", 256)
    rows = training.training_rows
    weights = None if training.weights is None else training.weights[rows]
    training_count = len(training.labels[rows])
    if training.validation_rows is not None and settings.get("stop_iter"):
        rows = np.append(rows, training.validation_rows)  # type: ignore[arg-type]
    labels = training.labels[rows]
    objective = _create_objective(parameters, labels, context.caller)

    def bin_rows() -> BinnedData:
        features = (values[rows] for values in model_matrix.iterate_columns(training.predictors))
        bin_weights = None if weights is None else weights.astype(np.float32)
        return bin_features(features, len(labels), training_count, bin_weights, max_bin_count)

    if training.validation_rows is None:
        data = context.get_cached((BinnedData, max_bin_count), bin_rows)
    else:
        data = bin_rows()
    controls = _create_controls(parameters, settings, training)
    offset = None if training.offset is None else training.offset[rows]
    ensemble, history = fit_ensemble(data, labels, weights, objective, controls, offset)
    if not all(np.isfinite(trees.values).all() for trees in ensemble.trees):
        raise TidytreeValueError(
            f"{context.caller} diverged with learn_rate = {controls.learn_rate:g}: a leaf value is "
            "not finite.\nUse a smaller learn_rate, or rescale the outcome."
        )
    round_count = len(ensemble.trees[0])
    return XGBoostTrees(
        model_matrix,
        training.encoder,
        round_count,
        history,
        training.event,
        ensemble,
        training.predictors.schema,
    )


def _learn_matrix(design: Design, context: FitContext) -> tuple[Design, ModelMatrix]:
    # A workflow drops the intercept, so its first factor keeps every level even if it is ordered or
    # boolean. Later booleans have one column.
    design = evolve(design, intercept=not context.has_workflow_formula)
    boolean = build_treatment_contrast if context.has_workflow_formula else build_one_hot_contrast
    return design, learn_predictor_matrix(
        design, context.caller, unordered=build_one_hot_contrast, boolean=boolean
    )


def _count_columns(design: Design, context: FitContext) -> int:
    return len(_learn_matrix(design, context)[1].names)


def _fit_booster(design: Design, settings: Settings, context: FitContext) -> boosting.BoostedTrees:
    caller = context.caller
    design, model_matrix = _learn_matrix(design, context)
    training = boosting.prepare_training_data(design, model_matrix, settings, context)
    parameters = _build_parameters(settings, training, context)
    if library_options := _find_library_options(settings, parameters["objective"]):
        round_count = settings.get("trees", _DEFAULT_TREE_COUNT)
        return fit_with_library(
            training, parameters, round_count, settings.get("stop_iter"), library_options, caller
        )
    has_thread_limit = 0 < parameters["nthread"] < get_thread_limit()
    with limit_threads(parameters["nthread"]) if has_thread_limit else nullcontext():
        return _fit_with_builder(training, parameters, settings, context)


def _reject_duplicate_aliases(settings: Settings, caller: str) -> None:
    for native_name in ("alpha", "lambda"):
        aliases = [name for name in settings if _NATIVE_NAMES.get(name, name) == native_name]
        if len(aliases) > 1:
            raise TidytreeValueError(
                f"{caller} got {format_list(aliases)}, which are names of one setting.\n"
                "Pass only one of them."
            )


XGBOOST = Engine(
    "xgboost",
    BOTH_MODES,
    partial(fit_unless_constant, _fit_booster),
    arguments=boosting.ARGUMENTS,
    options=frozendict(
        boosting.OPTIONS,
        colsample_bytree=PositiveNumber,
        lambda_=_L2Penalty,
        reg_lambda=_L2Penalty,
        reg_alpha=_L1Penalty,
        **_NATIVE_OPTIONS,
    ),
    check=_reject_duplicate_aliases,
    takes_missing=True,
    takes_empty_rows=True,
    takes_weights=True,
    takes_offset=True,
    shared=("trees",),
    predict_shared=partial(boosting.predict_candidates, _fit_booster, _DEFAULT_TREE_COUNT),
    count_columns=_count_columns,
    draws=Draws(_draw_for_fit),
)
