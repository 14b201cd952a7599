"""Models for tuning tests, including one that calls a test's callback on every fit."""

from functools import partial

import numpy as np
from attrs import frozen

import tidytree as tt
from tidytree.core.columns import Column
from tidytree.core.predictions import Predictions
from tidytree.models.engine import BOTH_MODES, Engine


@frozen
class ConstantModel:
    outcome_type: object
    value: float

    def predictions(self, predictors, probabilities):
        row_count = len(predictors)
        if not self.outcome_type.is_factor:
            return Predictions(Column(np.full(row_count, self.value)))
        class_probabilities = np.tile([self.value, 1 - self.value], (row_count, 1))
        estimate = Column(class_probabilities.argmax(axis=1), self.outcome_type)
        return Predictions(estimate, class_probabilities)


def _fit_constant_model(on_fit, design, settings, context):
    on_fit(design, settings)
    return ConstantModel(design.outcome.type, settings.get("value", 0.5))


def create_instrumented_spec(on_fit=lambda design, settings: None, mode="regression", **settings):
    """Create a spec whose engine calls ``on_fit(design, settings)``, which may raise or block.

    The model predicts the setting ``value``: the outcome for regression, and the probability of
    the first class for classification.
    """
    engine = Engine(
        "instrumented",
        BOTH_MODES,
        partial(_fit_constant_model, on_fit),
        options=None,
        parameters={"value": tt.Parameter("value", "Value", (0, 1))},
        takes_missing=True,
        takes_weights=True,
    )
    return tt.decision_tree(mode).set_engine(engine, **settings)


def create_tree_workflow(formula="Status ~ .", mode="classification", **arguments):
    return tt.workflow(formula, tt.decision_tree(mode, **arguments))
