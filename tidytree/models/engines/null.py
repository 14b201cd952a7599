"""The engine of `null_model`, which ignores the predictors."""

from tidytree.core.preprocessor import Design
from tidytree.models.engine import BOTH_MODES, Engine, FitContext, Settings
from tidytree.models.engines.common.constant_models import NullModel, compute_outcome_means


def _fit_null_model(design: Design, settings: Settings, context: FitContext) -> NullModel:
    return NullModel(design.outcome.type, compute_outcome_means(design))


PARSNIP = Engine("parsnip", BOTH_MODES, _fit_null_model, takes_missing=True, takes_weights=True)
