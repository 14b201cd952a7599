"""All entry points that fit a model handle edge cases in the training data in the same way."""

import numpy as np
import pandas as pd
import pytest

import tidytree as tt

X = np.arange(1, 41)
DATA = pd.DataFrame({"x": X, "z": X * 7 % 11, "y": np.repeat([0, 10], 20) + np.sin(X)})
# A specification, an argument to tune, and the one value in its grid.
MODEL_CASES = {
    "tree": (tt.decision_tree("regression"), "tree_depth", 2),
    "forest": (tt.rand_forest("regression", trees=5), "min_n", 5),
    "glmnet": (tt.linear_reg(engine="glmnet", penalty=0.1), "penalty", 0.1),
}


@pytest.fixture(params=MODEL_CASES)
def model_case(request):
    return MODEL_CASES[request.param]


@pytest.fixture(params=["spec", "formula", "recipe", "tune_grid", "last_fit"])
def fit_and_augment(request, model_case):
    entry_point = request.param
    spec, argument_name, argument_value = model_case

    def run_entry_point(data):
        if entry_point == "spec":
            return spec.fit("y ~ .", data, seed=1).augment(data)
        if entry_point == "last_fit":
            return spec.last_fit("y ~ .", tt.initial_split(data, seed=1), seed=1).augment()
        if entry_point == "tune_grid":
            workflow = tt.workflow("y ~ .", spec.set_args(**{argument_name: tt.tune()}))
            folds, grid = tt.vfold_cv(data, 4, seed=1), {argument_name: [argument_value]}
            control = tt.control_grid(save_pred=True)
            return workflow.tune_grid(folds, grid=grid, control=control, seed=1).augment()
        preprocessor = tt.recipe("y ~ .", data) if entry_point == "recipe" else "y ~ ."
        return tt.workflow(preprocessor, spec).fit(data, seed=1).augment(data)

    return run_entry_point


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (DATA.assign(y=np.nan), "no usable rows.*with a missing outcome 'y'"),
        (DATA.assign(x=np.inf), "infinite values: 'x'"),
        (DATA.astype({"y": str}), "'y' is text"),
        (pd.concat([DATA, DATA["x"]], axis=1), "'x' more than once"),
        (DATA.assign(x=np.repeat([2**53, 2**53 + 1], 20)), "integers in 'x'"),
        (DATA.assign(mixed=[1, "1"] * 20), "'mixed'.*'int' and 'str'"),
        (DATA.assign(**{".pred": np.cos(X)}), r"would add '\.pred'"),
    ],
)
def test_fit_error_names_invalid_column(fit_and_augment, data, message):
    with pytest.raises(tt.TidytreeError, match=message):
        fit_and_augment(data)


@pytest.mark.parametrize("incomplete_names", [["y"], ["x", "z"]])
def test_fit_warns_when_rows_are_dropped(fit_and_augment, incomplete_names, request):
    data = DATA.assign(**{name: DATA[name].mask(X <= 5) for name in incomplete_names})
    if incomplete_names != ["y"] and "forest" in request.node.callspec.id:
        # A forest drops no row for missing predictors, and any warning would be an error.
        assert fit_and_augment(data)[".pred"].notna().all()
        return
    with pytest.warns(tt.TidytreeWarning) as records:
        fit_and_augment(data)
    assert any("trained on the other" in str(record.message) for record in records)


@pytest.mark.parametrize(
    "data",
    [
        DATA.rename(columns={"x": "a:b", "z": "1st é%"}),
        DATA.rename(columns={"x": 1, "z": 0}),
        DATA.set_axis([7] * 40),
        DATA.set_axis(pd.MultiIndex.from_product([range(4), range(10)])),
    ],
)
def test_predictions_do_not_depend_on_column_names_or_index(fit_and_augment, data):
    expected, actual = fit_and_augment(DATA), fit_and_augment(data)
    assert actual[".pred"].tolist() == expected[".pred"].tolist()
    assert actual.index.equals(data.index[expected.index])
