"""An engine that wraps any scikit-learn classifier or regressor."""

import re
from collections.abc import Hashable, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from attrs import evolve, frozen
from numpy.typing import NDArray
from sklearn import config_context, get_config
from sklearn.base import clone, is_classifier
from sklearn.frozen import FrozenEstimator

from tidytree.core.arrays import Floats, Ints
from tidytree.core.columns import Column, ColumnType
from tidytree.core.errors import TidytreeTypeError, TidytreeValueError, format_list
from tidytree.core.predictions import Predictions
from tidytree.core.preprocessor import Design
from tidytree.core.rcompat.random import RandomStream
from tidytree.models.engine import Engine, FitContext, Settings
from tidytree.models.engines import sklearn_introspection as introspection
from tidytree.models.engines.common.constant_models import fit_unless_constant
from tidytree.models.engines.common.importance import build_importance_table
from tidytree.models.engines.common.library_errors import translate_library_errors
from tidytree.models.engines.common.matrix_models import MatrixModel, build_training_matrix
from tidytree.models.engines.common.native_generators import lock_native_generators
from tidytree.models.engines.common.outcome_encoding import OutcomeEncoder
from tidytree.models.engines.common.seeding import draw_seed
from tidytree.numerics.contrasts import Contrast
from tidytree.numerics.model_matrix import ModelMatrix

# LightGBM or xgboost rejects or replaces these in a column name.
_BOOSTER_RESERVED_CHARACTERS = re.compile(r'[][{}<":,\s]')


@frozen(eq=False)
class _FrameLayout:
    """The column `names` of an estimator's input, and its factors' types by column index."""

    names: tuple[str, ...]
    factor_types: Mapping[int, ColumnType]

    def build_frame(self, x: Floats) -> pd.DataFrame:
        """Return the model matrix `x` as a DataFrame, with the factors' codes decoded."""
        frame = pd.DataFrame(x, columns=list(self.names), copy=False)
        for index, column_type in self.factor_types.items():
            codes = np.nan_to_num(x[:, index], nan=-1).astype(np.int64)
            values = Column(codes, column_type).to_pandas()
            frame[self.names[index]] = pd.Series(values, dtype=column_type.dtype)
        return frame


@frozen(eq=False, repr=False)
class FittedEstimator(MatrixModel):
    """The fitted engine of `sklearn_model`.

    Attributes
    ----------
    estimator
        A copy of the estimator, fitted on `column_names`. Its classes are the outcome's labels,
        or their indices in level order if it cannot use the labels.
    """

    estimator: Any
    _layout: _FrameLayout
    # The estimator's label for each class of `_encoder`.
    _targets: NDArray[Any]
    _config: Mapping[str, Any]

    def __repr__(self) -> str:
        return repr(self.estimator)

    def _predict_matrix(self, x: Floats, include_probabilities: bool) -> Predictions:
        estimator, estimator_name = self.estimator, type(self.estimator).__name__
        include_probabilities &= self._encoder.is_classification
        if include_probabilities and not hasattr(estimator, "predict_proba"):
            raise TidytreeTypeError(
                f"{estimator_name} predicts no probabilities, which this call needs.\n"
                "Request only classes, or wrap it in scikit-learn's CalibratedClassifierCV."
            )
        frame, probabilities = self._layout.build_frame(x), None
        with translate_library_errors(estimator_name, "predict()"), config_context(**self._config):
            estimates = np.ravel(estimator.predict(frame))
            if include_probabilities:
                class_order = _find_label_indices(self._targets, estimator.classes_)
                probabilities = np.asarray(estimator.predict_proba(frame), float)[:, class_order]
            if self._encoder.is_classification:
                estimates = _find_label_indices(estimates, self._targets)
            return self._encoder.decode_estimates(estimates, probabilities)


@frozen(eq=False, repr=False)
class FittedEstimatorWithImportance(FittedEstimator):
    """A `FittedEstimator` whose ``estimator`` has ``feature_importances_``."""

    def vi(self) -> pd.DataFrame:
        """Return the columns in descending order of the estimator's ``feature_importances_``."""
        return build_importance_table(self.column_names, self.estimator.feature_importances_)


def _find_label_indices(labels: NDArray[Any], classes: NDArray[Any]) -> Ints:
    """Return the index in `classes` of each of `labels`."""
    indices = np.asarray(pd.Index(classes).get_indexer(pd.Index(labels)), dtype=np.int64)
    if (indices < 0).any():
        raise TidytreeValueError(
            f"predict() cannot match {format_list(dict.fromkeys(labels[indices < 0].tolist()))} "
            f"to the classes {format_list(np.asarray(classes).tolist())}.\n"
            "Use an estimator that predicts the labels of the training outcome."
        )
    return indices


def _fit_estimator(
    prototype: Any,
    spec_config: Mapping[str, Any],
    design: Design,
    settings: Settings,
    context: FitContext,
) -> FittedEstimator:
    caller, encoder = context.caller, OutcomeEncoder.from_column(design.outcome)
    config = {**_get_changed_config(), **spec_config}
    with translate_library_errors(type(prototype).__name__, caller), config_context(**config):
        # The outer clone copies the estimators that `settings` may contain.
        estimator = clone(clone(prototype).set_params(**settings))
        parameters = list(introspection.iterate_parameters(estimator))
        model_matrix, layout, x = _build_training_input(parameters, design, caller)
        # An estimator may retain y and the weights, which can be views of the user's DataFrame.
        y, targets = encoder.encode_column(design.outcome).copy(), np.arange(encoder.class_count)
        if encoder.is_classification:
            if introspection.accepts_labels(parameters, encoder.labels):
                targets = np.array(encoder.labels)
            y = targets[y]
            _translate_labels(estimator, encoder, targets.tolist(), caller)
        _assign_seeds(estimator, context.stream)
        fit_arguments = {}
        if design.weights is not None:
            fit_arguments[str(_get_weight_argument(estimator))] = design.weights.copy()
        use = introspection.classify_native_generator_use(parameters, x.shape[1] > len(x))
        with nullcontext() if use == "none" else lock_native_generators(use == "draws"):
            estimator.fit(layout.build_frame(x), y, **fit_arguments)
    has_importance = hasattr(type(estimator), "feature_importances_")
    fitted_class = FittedEstimatorWithImportance if has_importance else FittedEstimator
    return fitted_class(model_matrix, encoder, estimator, layout, targets, config)


def _build_training_input(
    parameters: Sequence[introspection.NestedParameter], design: Design, caller: str
) -> tuple[ModelMatrix, _FrameLayout, Floats]:
    """Encode the predictors of `design` for the estimator with `parameters`."""
    column_types = {
        name: column.type
        for name, column in design.predictors.get_non_numeric_columns().items()
        if column.type.is_factor or column.type.kind == "boolean"
    }
    factor_format: introspection.FactorFormat = "dummies"
    # An interaction needs dummy columns.
    if column_types and all(
        column_types.keys().isdisjoint(term) for term in design.terms or () if term[1:]
    ):
        factor_format = introspection.select_factor_format(
            parameters, column_types, design.predictors.columns
        )
    factor_types = {}
    if factor_format == "dummies":
        model_matrix, x = build_training_matrix(design, caller)
    else:
        model_matrix, x = build_training_matrix(
            evolve(design, intercept=True),
            caller,
            unordered=_build_code_contrast,
            ordered=_build_code_contrast,
        )
        for index, name in enumerate(model_matrix.names):
            if (column_type := column_types.get(name)) and column_type.is_factor:
                is_converted = factor_format == "categorical" and not column_type.is_categorical
                factor_types[index] = (
                    evolve(column_type, dtype=None) if is_converted else column_type
                )
    names = model_matrix.names
    if introspection.has_library(parameters, "lightgbm", "xgboost"):
        names = tuple(_BOOSTER_RESERVED_CHARACTERS.sub("_", name) for name in names)
    return model_matrix, _FrameLayout(_make_names_unique(names), factor_types), x


def _build_code_contrast(labels: Sequence[str]) -> Contrast:
    """Return one column, with the factor's name, that holds the level code."""
    return Contrast(("",), np.arange(float(len(labels)))[:, None])


def _make_names_unique(names: Sequence[str]) -> tuple[str, ...]:
    """Return `names`, with underscores appended to each one that repeats an earlier one."""
    unique_names: dict[str, None] = {}
    for name in names:
        unique_name = name
        while unique_name in unique_names:
            unique_name += "_"
        unique_names[unique_name] = None
    return tuple(unique_names)


def _translate_labels(
    estimator: Any, encoder: OutcomeEncoder, targets: Sequence[Hashable], caller: str
) -> None:
    """Make each ``class_weight`` and ``pos_label`` in `estimator` refer to the `targets`."""
    levels, targets_by_label = (
        encoder.outcome_type.levels,
        dict(zip(encoder.labels, targets, strict=True)),
    )
    for path, value in estimator.get_params().items():
        name = path.rpartition("__")[2]
        if name == "pos_label" and value in targets_by_label:
            estimator.set_params(**{path: targets_by_label[value]})
        elif name == "class_weight" and isinstance(value, dict):
            if not (unknown_labels := [label for label in value if label not in levels]):
                # scikit-learn rejects the weight of a level that has no training rows.
                weights = {
                    target: value.get(label, 1) for label, target in targets_by_label.items()
                }
                estimator.set_params(**{path: weights})
            elif not value.keys() <= set(targets):
                raise TidytreeValueError(
                    f"{caller} got a class_weight for {format_list(unknown_labels)}, but the "
                    f"classes are {format_list(levels)}."
                )


def _assign_seeds(estimator: Any, stream: RandomStream) -> None:
    """Replace each ``random_state`` of None in `estimator` with a seed from `stream`."""
    for path, value in estimator.get_params().items():
        if path.rpartition("__")[2] == "random_state" and value is None:
            estimator.set_params(**{path: draw_seed(stream)})
    # get_params() omits cross-validation splitters and the estimators in a search grid.
    for _, value in introspection.iterate_parameters(estimator):
        is_unseeded = getattr(value, "random_state", 0) is None
        if is_unseeded and not isinstance(value, FrozenEstimator | type):
            value.random_state = draw_seed(stream)


def _get_weight_argument(estimator: Any) -> str | None:
    """Return the name of the argument of ``estimator.fit`` that takes case weights, if any."""
    name = introspection.find_weight_argument(estimator)
    return "sample_weight" if name and get_config()["enable_metadata_routing"] else name


def _get_changed_config() -> dict[str, Any]:
    """Return this thread's non-default scikit-learn options that affect results."""
    config, defaults = (
        get_config(),
        {"enable_metadata_routing": False, "transform_output": "default"},
    )
    return {name: config[name] for name, default in defaults.items() if config[name] != default}


def create_sklearn_engine(prototype: Any) -> Engine:
    """Return an engine that fits clones of the unfitted classifier or regressor `prototype`."""
    return Engine(
        type(prototype).__name__,
        ("classification" if is_classifier(prototype) else "regression",),
        # scikit-learn's options are thread-local, and a worker thread has the defaults.
        partial(fit_unless_constant, partial(_fit_estimator, prototype, _get_changed_config())),
        # The estimator validates its own parameters.
        options=frozendict.fromkeys(prototype.get_params(), Any),
        takes_missing=introspection.accepts_missing_values(prototype),
        takes_weights=introspection.find_weight_argument(prototype) is not None,
    )
