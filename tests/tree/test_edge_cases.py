"""Edge cases of the training and prediction data, through every interface that fits a tree."""

import pickle

import numpy as np
import pandas as pd
import pytest

from tests.support.tree_data import STEP_DATA
from tidytree import (
    TidytreeError,
    TidytreeWarning,
    Tree,
    decision_tree,
    initial_split,
    load_data,
    recipe,
    rpart,
    set_seed,
    tune,
    workflow,
)

IRIS = load_data("iris")


@pytest.fixture(params=["rpart", "spec", "formula workflow", "recipe workflow"])
def fit_model(request):
    """Return a function that fits a tree through one of the interfaces."""

    def fit_model(formula, data, mode="regression"):
        if request.param == "rpart":
            return rpart(formula, data, method="anova" if mode == "regression" else "class")
        if request.param == "spec":
            return decision_tree(mode).fit(formula, data)
        preprocessor = formula if "formula" in request.param else recipe(formula, data)
        return workflow(preprocessor, decision_tree(mode)).fit(data)

    return fit_model


def get_tree(model):
    return model if isinstance(model, Tree) else model.extract_fit_engine()


def predict_values(model, **columns):
    return model.predict(pd.DataFrame(columns)).iloc[:, 0].tolist()


@pytest.mark.parametrize(
    ("column", "reason"), [("y", "a missing outcome 'y'"), ("x", "every predictor missing")]
)
def test_fit_warns_with_count_of_dropped_rows(fit_model, column, reason):
    data = STEP_DATA.assign(**{column: STEP_DATA[column].mask(STEP_DATA.index < 5)})
    with pytest.warns(TidytreeWarning, match=f"5 rows with {reason}") as captured_warnings:
        tree = get_tree(fit_model("y ~ x", data))
    assert tree.frame["n"].tolist() == [35, 15, 20]
    assert captured_warnings[0].filename == __file__


@pytest.mark.parametrize(
    ("data", "cause"),
    [(STEP_DATA.head(0), "no rows"), (STEP_DATA.assign(y=np.nan), "with a missing outcome")],
)
def test_fit_raises_when_no_row_is_usable(fit_model, data, cause):
    with pytest.raises(TidytreeError, match=f"no usable rows.*{cause}"):
        fit_model("y ~ x", data)


@pytest.mark.parametrize("data", [STEP_DATA.head(1), STEP_DATA.head(20)])
def test_fit_returns_single_leaf_when_outcome_is_constant(fit_model, data):
    tree = get_tree(fit_model("y ~ x", data))
    assert predict_values(tree.prune(0.1), x=[3]) == [0]
    assert "same outcome" in str(tree)
    assert tree.variable_importance.empty


@pytest.mark.parametrize("species", ["setosa", "versicolor", "virginica"])
def test_predict_returns_probability_one_when_training_has_one_class(fit_model, species):
    with pytest.warns(TidytreeWarning, match=species):
        model = fit_model("Species ~ .", IRIS[IRIS["Species"] == species], "classification")
    probabilities = model.predict(IRIS.head(1), "prob").iloc[0]
    assert probabilities.to_dict() == {
        f".pred_{name}": float(name == species) for name in IRIS["Species"].cat.categories
    }


def test_predict_returns_zero_column_when_last_class_is_absent(fit_model):
    model = fit_model("Species ~ .", IRIS.head(100), "classification")
    assert (model.predict(IRIS, "prob")[".pred_virginica"] == 0).all()


def test_fit_ignores_empty_and_constant_predictors(fit_model):
    data = STEP_DATA.assign(
        empty=None, constant=1, constant_text="a", empty_factor=pd.Categorical([None] * 40)
    )
    assert get_tree(fit_model("y ~ .", data)).variable_importance.index.tolist() == ["x"]


@pytest.mark.parametrize("column", ["x", "y"])
def test_fit_rejects_infinite_values(fit_model, column):
    values = STEP_DATA[column].astype(float).mask(STEP_DATA.index < 2, np.inf)
    with pytest.raises(TidytreeError, match=f"infinite values: '{column}' has 2"):
        fit_model("y ~ x", STEP_DATA.assign(**{column: values}))


def test_predict_accepts_infinite_values(fit_model):
    assert predict_values(fit_model("y ~ x", STEP_DATA), x=[-np.inf, np.inf]) == [0, 10]


@pytest.mark.parametrize("labels", [(0, 1), (False, True), ("no", "Yes"), (2.0, 10.0)])
def test_predict_preserves_dtype_of_non_categorical_classes(fit_model, labels):
    data = STEP_DATA.assign(y=np.repeat(labels, 20))
    predictions = fit_model("y ~ x", data, "classification").predict(data)[".pred_class"]
    pd.testing.assert_series_equal(predictions, data["y"], check_names=False)


def test_fit_rejects_outcome_that_conflicts_with_mode(fit_model):
    with pytest.raises(TidytreeError, match="classification mode, but 'y' holds fractions"):
        fit_model("y ~ x", STEP_DATA.assign(y=STEP_DATA["y"] + 0.5), "classification")
    with pytest.raises(TidytreeError, match=r"(?s)'y' is text \(dtype .*to_numeric"):
        fit_model("y ~ x", STEP_DATA.astype({"y": str}))


def test_fit_warns_about_identifier_column(fit_model):
    with pytest.warns(TidytreeWarning, match="40 distinct values of 'id'"):
        fit_model("y ~ .", STEP_DATA.assign(id=[f"row{index}" for index in range(40)]))


@pytest.mark.parametrize("name", ["a b", "1st", "a:b", "é%", 0])
def test_fit_accepts_any_column_name(fit_model, name):
    data = STEP_DATA.rename(columns={"x": name})
    model = fit_model("y ~ .", data)
    assert get_tree(model).frame["var"][0] == str(name)
    assert model.predict(data[["y", name]])[".pred"].tolist() == STEP_DATA["y"].tolist()


def test_fit_error_names_unknown_and_duplicate_columns(fit_model):
    with pytest.raises(TidytreeError, match=r"'Petal.length'.*\nDid you mean 'Petal.Length'"):
        fit_model("Species ~ Petal.length", IRIS, "classification")
    with pytest.raises(TidytreeError, match="'x' more than once"):
        fit_model("y ~ .", pd.concat([STEP_DATA, STEP_DATA["x"]], axis=1))


@pytest.mark.parametrize(
    ("weight", "message"),
    [(-1, "'w' has 40 negative"), (np.nan, "'w' has 40 missing"), (0, "every weight is zero")],
)
def test_rpart_rejects_invalid_weights(weight, message):
    with pytest.raises(TidytreeError, match=message):
        rpart("y ~ .", STEP_DATA.assign(w=weight), weights="w")


def test_rpart_warns_when_only_total_weight_reaches_minsplit():
    with pytest.warns(TidytreeWarning, match="counts rows, not weight"):
        tree = rpart("y ~ .", STEP_DATA.iloc[18:22].assign(w=50), weights="w")
    assert len(tree.frame) == 1


@pytest.mark.parametrize("depth", [31, 0, -1, 2.7])
def test_decision_tree_rejects_invalid_tree_depth_before_fit(depth):
    with pytest.raises(TidytreeError, match=f"tree_depth .* from 1 to 30, not {depth}"):
        decision_tree(tree_depth=depth)


def test_set_args_suggests_power_of_ten_when_cost_complexity_is_negative():
    with pytest.raises(TidytreeError, match=r"10\*\*-3"):
        decision_tree().set_args(cost_complexity=-3)


def test_decision_tree_clamps_min_n_to_row_count():
    data = STEP_DATA.assign(y=np.where(STEP_DATA["x"] > 5, 10.0, 0))
    with pytest.warns(TidytreeWarning, match="min_n = 100"):
        model = decision_tree("regression", min_n=100).fit("y ~ x", data)
    assert get_tree(model).frame["n"].tolist() == [40, 13, 27]


@pytest.mark.parametrize(
    ("data", "options", "reason"),
    [
        (STEP_DATA.iloc[10:29], {}, "19 rows is fewer than min_n"),
        (
            STEP_DATA.assign(y=STEP_DATA["x"].isin([3, 6])),
            {"cp": 0},
            "same prediction on both sides",
        ),
        (STEP_DATA.assign(x=1), {}, "no predictor separates"),
        (STEP_DATA, {"cp": 1}, "more than cost_complexity"),
    ],
)
def test_tree_prints_reason_when_root_is_leaf(data, options, reason):
    assert reason in str(rpart("y ~ x", data, **options))


def test_set_engine_rejects_conflicting_and_unknown_options():
    with pytest.raises(TidytreeError, match="both tree_depth and the engine's maxdepth"):
        decision_tree(tree_depth=1).set_engine("rpart", maxdepth=8)
    with pytest.raises(TidytreeError, match="Did you mean 'minbucket'"):
        decision_tree().set_engine("rpart", min_bucket=3)


def test_set_engine_passes_options_to_rpart():
    options = {"xval": 5, "split": "information"}
    prior = {"setosa": 0.5, "virginica": 0.3, "versicolor": 0.2}
    spec = decision_tree("classification").set_engine("rpart", prior=prior, **options)
    actual = get_tree(spec.fit("Species ~ .", IRIS, seed=3))
    expected = rpart("Species ~ .", IRIS, seed=3, prior=[0.5, 0.2, 0.3], **options)
    pd.testing.assert_frame_equal(actual.cptable, expected.cptable)


def test_fit_raises_when_spec_is_incomplete():
    with pytest.raises(TidytreeError, match="set_mode"):
        decision_tree().fit("y ~ x", STEP_DATA)
    with pytest.raises(
        TidytreeError, match=r"(?s)'min_n', which is still set to tune\(\).*finalize_workflow"
    ):
        workflow("y ~ x", decision_tree("regression", min_n=tune())).fit(STEP_DATA)


def test_fit_consumes_same_random_numbers_as_r(fit_model):
    set_seed(1)
    rpart("y ~ x", STEP_DATA, xval=4)
    expected_rows = initial_split(STEP_DATA).analysis_rows
    set_seed(1)
    fit_model("y ~ x", STEP_DATA)
    assert (initial_split(STEP_DATA).analysis_rows == expected_rows).all()


def test_predict_resolves_ties_like_r(fit_model):
    assert predict_values(fit_model("y ~ x", STEP_DATA), x=[20.5, np.nan]) == [10, 5]
    assert predict_values(fit_model("y ~ x", STEP_DATA.iloc[1:]), x=[np.nan]) == [10]
    tied_data = pd.DataFrame({"x": 1, "y": pd.Categorical(["a", "b"], ["b", "a"])})
    assert predict_values(fit_model("y ~ x", tied_data, "classification"), x=[1]) == ["b"]


def test_predict_matches_levels_by_label(fit_model):
    x = pd.Categorical(np.repeat(["lo", "hi"], 20), ["lo", "mid", "hi"], ordered=True)
    model = fit_model("y ~ x", STEP_DATA.assign(x=x))
    assert predict_values(model, x=["hi", "lo"]) == [10, 0]
    assert predict_values(model, x=pd.Categorical(["hi", "lo"], ["hi", "unused", "lo"])) == [10, 0]
    with pytest.warns(TidytreeWarning, match="'x' has 'new' in 2 rows"):
        assert predict_values(model, x=["new", "new"]) == [5, 5]
    with pytest.raises(TidytreeError, match="'x' is numeric but was categorical"):
        predict_values(model, x=[1])


def test_predict_validates_new_data_against_training_schema(fit_model):
    model = fit_model("y ~ . - id", STEP_DATA.assign(z=0, id="a"))
    assert predict_values(model, x=[5.5], z=[None]) == [0]
    with pytest.raises(TidytreeError, match="'x' is text but was numeric"):
        predict_values(model, x=["5"], z=[0])
    with pytest.raises(TidytreeError, match="'x' and 'z'"):
        predict_values(model, y=[1])


@pytest.mark.parametrize("unit", ["s", "ms", "ns"])
def test_predict_is_independent_of_datetime_unit(fit_model, unit):
    dates = pd.date_range("2020-01-01", periods=40).date
    model = fit_model("y ~ x", STEP_DATA.assign(x=dates))
    timestamps = pd.to_datetime(["2020-01-20 11:00", "2020-01-20 13:00", None]).as_unit(unit)
    assert predict_values(model, x=timestamps) == [0, 10, 5]
    assert "2020-01-20 12:00" in str(get_tree(model))
    with pytest.raises(TidytreeError, match="'x' has a time zone"):
        predict_values(model, x=timestamps.tz_localize("UTC"))


@pytest.mark.parametrize(
    "index", [[7] * 40, range(40, 0, -1), pd.MultiIndex.from_product([range(4), range(10)])]
)
def test_predict_preserves_index(fit_model, index):
    data = STEP_DATA.set_axis(index)
    predictions = fit_model("y ~ x", data).predict(data)
    pd.testing.assert_series_equal(predictions[".pred"], data["y"], check_names=False)


def test_predict_and_augment_return_columns_when_data_has_no_rows():
    model = decision_tree("regression").fit("y ~ x", STEP_DATA)
    assert get_tree(model).predict(STEP_DATA.head(0)).columns.tolist() == [".pred"]
    assert model.augment(STEP_DATA.head(0)).columns.tolist() == [".pred", ".resid", "x", "y"]


def test_augment_rejects_column_name_conflicts():
    model = decision_tree("regression").fit("y ~ x", STEP_DATA)
    with pytest.raises(TidytreeError, match=r"'\.pred' and '\.resid'"):
        model.augment(model.augment(STEP_DATA))


def test_pickle_excludes_training_rows(fit_model):
    data = pd.concat([STEP_DATA] * 500, ignore_index=True)
    serialized = pickle.dumps(fit_model("y ~ x", data))
    assert len(serialized) < 10_000
    assert predict_values(pickle.loads(serialized), x=[1, 40]) == [0, 10]
