"""A spec for each linear engine and family, and synthetic data to fit it on."""

import numpy as np
import pandas as pd
import pytest

import tidytree as tt

# Each spec with the `outcome_kind` of `generate_linear_data` that it models.
LINEAR_CASES = frozendict(
    lm=(tt.linear_reg(), "numeric"),
    gaussian_glm=(tt.linear_reg(engine="glm"), "numeric"),
    logistic=(tt.logistic_reg(), "binary"),
    poisson=(tt.poisson_reg(), "count"),
    multinomial=(tt.multinom_reg(penalty=0.1), "multiclass"),
    lasso=(tt.linear_reg(penalty=0.02, engine="glmnet"), "numeric"),
    logistic_lasso=(tt.logistic_reg(penalty=0.02, engine="glmnet"), "binary"),
    poisson_lasso=(tt.poisson_reg(penalty=0.02, engine="glmnet"), "count"),
    multinomial_lasso=(tt.multinom_reg(penalty=0.02, engine="glmnet"), "multiclass"),
)


def parametrize_linear_cases(*names):
    """Parametrize `spec` and `outcome_kind` over the cases in `names`, or over all."""
    names = names or tuple(LINEAR_CASES)
    cases = [LINEAR_CASES[name] for name in names]
    return pytest.mark.parametrize(("spec", "outcome_kind"), cases, ids=names)


def generate_linear_data(outcome_kind, row_count=120, seed=0, column_count=3):
    """Return normal predictors, and an outcome `y` that depends on `x0` and less on `x1`."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(row_count, column_count))).add_prefix("x")
    signal = data["x0"] - 0.5 * data["x1"] + rng.normal(size=row_count)
    if outcome_kind == "count":
        return data.assign(y=rng.poisson(np.exp(signal / 2)))
    labels = {"binary": ["a", "b"], "multiclass": ["a", "b", "c"]}.get(outcome_kind)
    return data.assign(y=pd.qcut(signal, len(labels), labels) if labels else signal)


def predict_array(fitted, data):
    """Return the numeric predictions or the class probabilities, as a 2-D array."""
    is_regression = fitted.extract_spec_parsnip().mode == "regression"
    return fitted.predict(data, "numeric" if is_regression else "prob").to_numpy()
