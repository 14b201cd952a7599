"""Any scikit-learn classifier or regressor as a model specification."""

from typing import Any

lazy from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor

from tidytree.core.errors import TidytreeTypeError
from tidytree.core.parameters.placeholders import Placeholder
from tidytree.models.model_type import ModelType
from tidytree.models.spec import ModelSpec, create_spec
lazy from tidytree.models.engines.common.library_errors import translate_library_errors
lazy from tidytree.models.engines.sklearn import create_sklearn_engine
lazy from tidytree.models.engines.sklearn_introspection import compute_fingerprint


def sklearn_model(estimator: Any, /, **args: Any) -> ModelSpec:
    """Specify a model that a scikit-learn classifier or regressor computes.

    The estimator receives a DataFrame, the outcome's labels and any case weights, and missing
    values if it accepts or imputes them. Factors become dummy variables unless it encodes them
    itself: with an encoder such as ``OneHotEncoder``, or with native support such as
    ``categorical_features``. Each ``random_state`` of None, including that of a nested estimator or
    a cross-validation splitter, is drawn from `set_seed`.

    Parameters
    ----------
    estimator
        An estimator, a pipeline or an estimator class. It is cloned, and determines the mode.
    **args
        Parameter values, with the names that ``set_params`` accepts. These and the estimator's own
        parameters may be `tune()`; they have no default range, so provide a grid or a range.

    Examples
    --------
    >>> from sklearn.ensemble import ExtraTreesClassifier
    >>> sklearn_model(ExtraTreesClassifier(), max_depth=tune())
    scikit-learn model (classification), engine ExtraTreesClassifier
      max_depth = tune()
    """
    caller = "sklearn_model()"
    with translate_library_errors("scikit-learn", caller):
        if isinstance(estimator, type) and issubclass(estimator, BaseEstimator):
            estimator = estimator()
        if not isinstance(estimator, BaseEstimator) or not (
            is_classifier(estimator) or is_regressor(estimator)
        ):
            raise TidytreeTypeError(
                f"{caller} needs a scikit-learn classifier or regressor, not a "
                f"{type(estimator).__name__}.\nPass one, or a pipeline that ends in one."
            )
        parameters = estimator.get_params()
        tunable_settings = {
            name: value for name, value in parameters.items() if isinstance(value, Placeholder)
        }
        settings = tunable_settings | args
        # A spec drops every setting of None, even one from a grid, so the clone must hold None.
        unset_names = [
            name for name in parameters if isinstance(settings.get(name, 0), Placeholder | None)
        ]
        prototype = clone(estimator).set_params(**dict.fromkeys(unset_names))
        engine, fingerprint = create_sklearn_engine(prototype), compute_fingerprint(prototype)
    model_type = ModelType(
        "sklearn_model", "scikit-learn model", engine.modes, fingerprint=fingerprint
    )
    return create_spec(model_type, None, engine, **settings)
