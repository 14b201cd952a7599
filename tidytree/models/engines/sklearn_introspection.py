"""The inputs that a scikit-learn estimator accepts, inferred from its nested parameters."""

import inspect
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from numbers import Real
from typing import Any, Literal, NamedTuple

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, TargetEncoder
from sklearn.svm import SVC, SVR, LinearSVC, LinearSVR, NuSVC, NuSVR
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from tidytree.core.columns import ColumnType

# How an estimator receives factors: as dummy columns, as categoricals, or in the user's dtype.
type FactorFormat = Literal["dummies", "categorical", "original"]

# The meta-estimators in these modules pass the predictors on unchanged.
_WRAPPER_MODULES = ("sklearn.model_selection", "sklearn.calibration", "sklearn.compose")
# Those in these modules pass missing values on, but replace the labels with class indices.
_ENSEMBLE_MODULES = ("sklearn.multiclass", "sklearn.ensemble")
_FRAME_PRESERVING_ENSEMBLE_PREFIXES = ("Voting", "Stacking", "OneVsRest")
_DELEGATING_ENSEMBLE_PREFIXES = (*_FRAME_PRESERVING_ENSEMBLE_PREFIXES, "Bagging", "OneVsOne")
# These scorers require the positive class to have the label 1.
_BINARY_SCORERS = ("f1", "precision", "recall", "jaccard", "average_precision")
_COLUMN_PARAMETERS = ("categorical_features", "monotonic_cst", "monotone_constraints")
# The limit of scikit-learn's trees.
_MAX_NATIVE_LEVELS = 255


class NestedParameter(NamedTuple):
    """One value of the parameter `name`, of an estimator or in a search grid."""

    name: str
    value: Any


def is_estimator(value: Any) -> bool:
    """Return whether `value` is an estimator instance."""
    return hasattr(value, "get_params") and not isinstance(value, type)


def iterate_parameters(value: Any, name: str = "") -> Iterator[NestedParameter]:
    """Yield `value`, and every value in its parameters, sequences and search grids, recursively.

    The elements of a sequence have the `name` of the sequence.
    """
    yield NestedParameter(name, value)
    if is_estimator(value) and not isinstance(value, FrozenEstimator):
        for child_name, child in value.get_params(deep=False).items():
            yield from iterate_parameters(child, child_name)
    elif isinstance(value, Mapping) and name in ("param_grid", "param_distributions"):
        for path, child in value.items():
            yield from iterate_parameters(child, str(path).rpartition("__")[2])
    elif isinstance(value, list | tuple):
        for child in value:
            yield from iterate_parameters(child, name)


def compute_fingerprint(estimator: Any) -> str:
    """Return text that identifies `estimator` and all its parameters, which its repr abridges."""

    def format_value(value: Any) -> str:
        if inspect.isfunction(value) and "<" not in value.__qualname__:
            return f"{value.__module__}.{value.__qualname__}"
        return repr(type(value) if is_estimator(value) else value)

    return repr([(name, format_value(value)) for name, value in iterate_parameters(estimator)])


def has_library(parameters: Sequence[NestedParameter], *module_names: str) -> bool:
    """Return whether one of `parameters` is an instance of a class from one of `module_names`."""
    return any(_is_from_modules(value, module_names) for _, value in parameters)


def _is_from_modules(value: Any, module_names: tuple[str, ...]) -> bool:
    return any(base.__module__.startswith(module_names) for base in type(value).__mro__)


def _has_value(parameters: Sequence[NestedParameter], name: str, *values: Any) -> bool:
    return any(
        parameter.name == name and np.isscalar(parameter.value) and parameter.value in values
        for parameter in parameters
    )


def _list_wrapped_models(estimator: Any) -> list[Any]:
    """Return the models that the meta-estimator `estimator` fits to its own predictors."""
    parameters = estimator.get_params(deep=False)
    models = [parameters.get("estimator"), parameters.get("regressor")]
    models += [model for _, model in parameters.get("estimators") or ()]
    return [
        model
        for model in models
        if is_estimator(model) and (is_classifier(model) or is_regressor(model))
    ]


def accepts_labels(parameters: Sequence[NestedParameter], labels: Sequence[Hashable]) -> bool:
    """Return whether the estimator with `parameters` can use `labels`, and not only indices."""
    is_text = all(isinstance(label, str) for label in labels)
    is_integer = all(isinstance(label, Real) and label % 1 == 0 for label in labels)
    if not (is_text or is_integer) or has_library(parameters, "xgboost"):
        return False
    if 1 not in labels and (
        _has_value(parameters, "scoring", *_BINARY_SCORERS)
        or (is_text and _has_value(parameters, "pos_label", 0, 1))
    ):
        return False
    # These estimators look up a class_weight by class index.
    if any(isinstance(value, HistGradientBoostingClassifier) for _, value in parameters):
        return not _has_class_weights(parameters)
    return not any(
        _has_class_weights(iterate_parameters(model))
        for _, ensemble in parameters
        if _is_from_modules(ensemble, _ENSEMBLE_MODULES)
        for model in _list_wrapped_models(ensemble)
    )


def _has_class_weights(parameters: Iterable[NestedParameter]) -> bool:
    return any(name == "class_weight" and isinstance(value, dict) for name, value in parameters)


def select_factor_format(
    parameters: Sequence[NestedParameter],
    factor_types: Mapping[str, ColumnType],
    names: Collection[str],
) -> FactorFormat:
    """Return the format of the factors, of `factor_types`, among the predictors `names`.

    They are dummy columns unless the estimator with `parameters` can encode them itself.
    """
    referenced_names = set(_iterate_column_references(parameters))
    if any(name.startswith(tuple(factor_types)) for name in referenced_names - set(names)):
        return "dummies"
    if _has_unnamed_encoder(parameters):
        return "original"
    if any(_has_explicit_factor_support(value) for _, value in parameters if is_estimator(value)):
        return "categorical"
    if _has_default_factor_support(parameters[0].value):
        constrains_dummies = any(
            name in _COLUMN_PARAMETERS and np.ndim(value) == 1 and len(value) != len(names)
            for name, value in parameters
        )
        is_supported = not constrains_dummies and all(
            len(factor.levels) <= _MAX_NATIVE_LEVELS
            and all(isinstance(level, str | int) for level in factor.levels)
            for factor in factor_types.values()
        )
        return "categorical" if is_supported else "dummies"
    return "dummies" if referenced_names.isdisjoint(factor_types) else "original"


def _has_unnamed_encoder(parameters: Sequence[NestedParameter]) -> bool:
    """Return whether `parameters` have a factor encoder whose columns are not selected by name."""
    named_ids = {
        id(value)
        for _, transformer in parameters
        if isinstance(transformer, ColumnTransformer)
        for _, branch, columns in transformer.transformers
        if _list_names(columns)
        for _, value in iterate_parameters(branch)
    }
    return any(
        isinstance(value, OneHotEncoder | OrdinalEncoder | TargetEncoder)
        and id(value) not in named_ids
        for _, value in parameters
    )


def _list_names(selection: Any) -> list[str]:
    """Return the column names in `selection`, which may also be indices, a mask or a function."""
    is_collection = isinstance(selection, Collection) and not isinstance(selection, str)
    return [item for item in (selection if is_collection else [selection]) if isinstance(item, str)]


def _iterate_column_references(parameters: Sequence[NestedParameter]) -> Iterator[str]:
    """Yield the column names that occur in `parameters`."""
    for name, value in parameters:
        if isinstance(value, ColumnTransformer):
            for _, _, columns in value.transformers:
                yield from _list_names(columns)
        elif name in _COLUMN_PARAMETERS and not isinstance(value, str):
            yield from _list_names(value)


def _has_default_factor_support(estimator: Any) -> bool:
    """Return whether the predictors go directly to a model that detects categorical columns."""
    if isinstance(estimator, Pipeline):
        steps = [step for _, step in estimator.steps if is_estimator(step)]
        return len(steps) == 1 and _has_default_factor_support(steps[0])
    if type(estimator).__name__.startswith(_FRAME_PRESERVING_ENSEMBLE_PREFIXES):
        # With passthrough, a stack's final estimator also gets the predictors, as an array.
        models = _list_wrapped_models(estimator)
        has_passthrough = getattr(estimator, "passthrough", False)
        return not has_passthrough and all(map(_has_default_factor_support, models))
    if _is_from_modules(estimator, _WRAPPER_MODULES):
        return any(map(_has_default_factor_support, _list_wrapped_models(estimator)))
    if _is_from_modules(estimator, ("xgboost",)):
        is_supported = estimator.booster != "gblinear" and estimator.tree_method != "exact"
        return bool(estimator.enable_categorical and is_supported)
    setting = getattr(estimator, "categorical_features", None)
    return (isinstance(setting, str) and setting == "from_dtype") or _is_from_modules(
        estimator, ("lightgbm",)
    )


def _has_explicit_factor_support(estimator: Any) -> bool:
    """Return whether ``categorical_features`` of `estimator` lists columns."""
    return not isinstance(getattr(estimator, "categorical_features", None), str | None)


def accepts_missing_values(estimator: Any) -> bool:
    """Return whether every step of `estimator`, up to its first imputer, accepts NaN."""
    if not is_estimator(estimator):
        return True
    if isinstance(estimator, Pipeline):
        for _, step in estimator.steps:
            if not accepts_missing_values(step):
                return False
            if _replaces_missing_values(step):
                break
        return True
    if isinstance(estimator, ColumnTransformer | FeatureUnion):
        # If one branch imputes, the user has selected the columns that need it.
        branches = getattr(estimator, "transformers", None) or estimator.transformer_list
        return _replaces_missing_values(estimator) or all(
            accepts_missing_values(branch[1]) for branch in branches
        )
    is_delegating = _is_from_modules(estimator, _WRAPPER_MODULES) or (
        type(estimator).__name__.startswith(_DELEGATING_ENSEMBLE_PREFIXES)
    )
    if is_delegating and (models := _list_wrapped_models(estimator)):
        return all(map(accepts_missing_values, models))
    tags = get_tags(estimator)
    return bool(tags.input_tags.allow_nan or tags.no_validation)


def _replaces_missing_values(transformer: Any) -> bool:
    # Only imputers have the parameter add_indicator.
    return any(
        name == "add_indicator" or isinstance(value, OneHotEncoder | TargetEncoder)
        for name, value in iterate_parameters(transformer)
    )


def find_weight_argument(estimator: Any) -> str | None:
    """Return the argument of ``estimator.fit`` for case weights without metadata routing."""
    if isinstance(estimator, Pipeline):
        step_name, final_step = estimator.steps[-1]
        return (name := find_weight_argument(final_step)) and f"{step_name}__{name}"
    if has_fit_parameter(estimator, "sample_weight"):
        return "sample_weight"
    if inspect.getfullargspec(inspect.unwrap(estimator.fit)).varkw is None:
        return None
    names = set(map(find_weight_argument, _list_wrapped_models(estimator)))
    return names.pop() if len(names) == 1 else None


def classify_native_generator_use(
    parameters: Sequence[NestedParameter], is_wide: bool
) -> Literal["none", "seeds", "draws"]:
    """Return how a fit may use the process-wide generator of liblinear or libsvm.

    `is_wide` is whether the predictors have more columns than rows, which selects a dual solver.
    """
    estimators = [value for _, value in parameters if is_estimator(value)]
    uses_libsvm = any(isinstance(value, SVC | SVR | NuSVC | NuSVR) for value in estimators)
    uses_liblinear = _has_value(parameters, "solver", "liblinear") or any(
        isinstance(value, LinearSVC | LinearSVR) for value in estimators
    )
    # The default estimator is a LinearSVC.
    if any(
        isinstance(value, CalibratedClassifierCV) and value.estimator is None
        for value in estimators
    ):
        return "draws"
    if uses_libsvm and _has_value(parameters, "probability", True):
        return "draws"
    if not uses_liblinear:
        return "seeds" if uses_libsvm else "none"
    # Only the primal solver with a squared loss and an L2 penalty is deterministic.
    has_same_shape = all(
        isinstance(value, Pipeline | LinearSVC | LinearSVR)
        or type(value).__name__.endswith("Scaler")
        for value in estimators
    )
    is_random = (
        _has_value(parameters, "dual", True)
        or (_has_value(parameters, "dual", "auto") and (is_wide or not has_same_shape))
        or _has_value(parameters, "loss", "hinge", "epsilon_insensitive")
        or _has_value(parameters, "penalty", "l1")
        or _has_value(parameters, "l1_ratio", 1)
        or _has_value(parameters, "multi_class", "crammer_singer")
    )
    return "draws" if is_random else "seeds"
