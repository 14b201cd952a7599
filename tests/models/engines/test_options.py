"""Engine options are validated by their annotations."""

import pickle

import numpy as np
import pytest

import tidytree as tt


@pytest.mark.parametrize(
    ("spec", "name", "invalid_value"),
    [
        (tt.logistic_reg(), "family", "poisson"),
        (tt.logistic_reg(), "epsilon", 0),
        (tt.logistic_reg(), "maxit", 0),
        (tt.multinom_reg(), "reltol", -1),
        (tt.linear_reg(engine="glmnet"), "standardize", "yes"),
        (tt.linear_reg(engine="glmnet"), "penalty_factor", [1, -1]),
        (tt.linear_reg(engine="glmnet"), "nlambda", 2),
        (tt.discrim_quad(), "prior", 0.5),
        (tt.naive_Bayes(engine="naivebayes"), "usepoisson", "yes"),
        (tt.svm_linear(), "epsilon", 0),
        (tt.svm_poly(), "offset", "1"),
        (tt.mlp(), "trace", True),
        (tt.boost_tree(), "validation", 1),
        (tt.boost_tree(), "event_level", "third"),
        (tt.boost_tree(engine="lightgbm"), "boosting", "rf"),
        (tt.rand_forest(), "importance", True),
        (tt.rand_forest(), "sample_fraction", 2),
        (tt.rand_forest(), "seed", -1),
        (tt.rand_forest(engine="randomForest"), "importance", "impurity"),
        (tt.decision_tree(), "split", "entropy"),
    ],
)
def test_set_args_error_names_the_invalid_option(spec, name, invalid_value):
    with pytest.raises(tt.TidytreeError, match=rf"set_args\(\) needs .*{name}"):
        spec.set_args(**{name: invalid_value})


@pytest.mark.parametrize(
    ("spec", "name", "value"),
    [
        (tt.linear_reg(engine="glmnet"), "penalty_factor", [1, 0]),
        (tt.linear_reg(engine="glmnet"), "path_values", np.array([2, 1])),
        (tt.discrim_linear(), "prior", (0.25, 0.75)),
        (tt.rand_forest(), "seed", 2**60 + 1),
        (tt.boost_tree(), "max_leaves", 8),
    ],
)
def test_option_value_is_unchanged_after_validation_and_pickling(spec, name, value):
    unpickled = pickle.loads(pickle.dumps(spec.set_args(**{name: value})))
    assert repr(unpickled).endswith(f"{name} = {value!r}")
