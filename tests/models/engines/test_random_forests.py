import numpy as np
import pandas as pd
import pytest

from tests.support.tree_data import LINEAR_DATA
from tidytree import TidytreeError, load_data, rand_forest, recipe, workflow

FOREST = rand_forest("regression", trees=30)
CLASSIFIER = rand_forest("classification", trees=30)
RARE_CLASS_DATA = LINEAR_DATA.assign(y=np.where(LINEAR_DATA["a"].rank() <= 12, "rare", "common"))


def test_frequency_weights_equal_repeated_rows():
    data = pd.DataFrame({"g": list("uuvv"), "y": list("abab"), "n": [90, 10, 0, 80]})
    flow = workflow("y ~ g", CLASSIFIER)
    actual = flow.add_case_weights("n", kind="frequency").fit(data, seed=1)
    expected = flow.fit(data.loc[data.index.repeat(data["n"])], seed=1)
    pd.testing.assert_frame_equal(actual.predict(data, "prob"), expected.predict(data, "prob"))
    with pytest.raises(TidytreeError, match="sum to at most 10,000,000"):
        flow.add_case_weights("n", kind="frequency").fit(data.assign(n=10**9))


def test_rows_of_weight_zero_affect_no_result():
    weights, spec = LINEAR_DATA.index % 3, FOREST.set_args(importance="permutation", quantreg=True)
    fits = [
        spec.fit("y ~ .", data, weights, seed=1)
        for data in (LINEAR_DATA, LINEAR_DATA.assign(y=LINEAR_DATA["y"].where(weights > 0, 1e3)))
    ]
    pd.testing.assert_frame_equal(*(fitted.glance() for fitted in fits))
    pd.testing.assert_frame_equal(*(fitted.vi() for fitted in fits))
    pd.testing.assert_frame_equal(*(fitted.predict(LINEAR_DATA, "pred_int") for fitted in fits))


@pytest.mark.parametrize("step", ["step_upsample", "step_smote"])
def test_out_of_bag_scores_are_missing_after_oversampling(step):
    steps = getattr(recipe("y ~ .", RARE_CLASS_DATA), step)("y", seed=1)
    forest = workflow(steps, CLASSIFIER).fit(RARE_CLASS_DATA, seed=1).extract_fit_engine()
    assert np.isnan(list(forest.out_of_bag.values())).all()
    assert "not estimated" in repr(forest)


def test_out_of_bag_results_are_withheld_when_heavy_rows_are_always_sampled():
    weights = np.where(RARE_CLASS_DATA["y"] == "rare", 40, 1)
    fitted = CLASSIFIER.set_args(importance="permutation").fit("y ~ .", RARE_CLASS_DATA, weights)
    assert np.isnan(fitted.glance()["oob_error"].item())
    with pytest.raises(TidytreeError, match="method='permute'"):
        fitted.vi()


def test_out_of_bag_predictions_give_the_scores():
    iris = load_data("iris")
    forest = CLASSIFIER.set_args(trees=3).fit("Species ~ .", iris, seed=1).extract_fit_engine()
    classes = forest.out_of_bag_predictions[".pred_class"].dropna()
    assert 0 < len(classes) < len(iris)
    assert (classes != iris["Species"][classes.index]).mean() == forest.out_of_bag["error"]


def test_quantile_intervals_cover_new_rows():
    fitted = FOREST.set_args(trees=200, quantreg=True).fit("y ~ .", LINEAR_DATA[:300], seed=1)
    bounds, y = fitted.predict(LINEAR_DATA[300:], "conf_int", level=0.8), LINEAR_DATA["y"][300:]
    assert 0.75 < y.between(bounds[".pred_lower"], bounds[".pred_upper"]).mean() < 0.99


def test_random_forest_importance_is_scaled_by_its_standard_error():
    spec = rand_forest("regression", trees=40).set_engine("randomForest", importance=True)
    importances = [
        spec.fit("y ~ .", LINEAR_DATA.assign(y=LINEAR_DATA["y"] * scale), seed=1).vi()
        for scale in (1, 1024)
    ]
    pd.testing.assert_frame_equal(*importances, rtol=1e-6)
    assert importances[0]["Variable"].tolist()[:2] == ["a", "b"]


def test_class_weights_match_by_label_or_by_position():
    iris = load_data("iris")
    probabilities = [
        CLASSIFIER.set_args(class_weights=weights)
        .fit("Species ~ .", iris, seed=1)
        .predict(iris, "prob")
        for weights in ([1, 9, 2], {"virginica": 2, "setosa": 1, "versicolor": 9}, [9, 1, 2])
    ]
    assert probabilities[0].equals(probabilities[1])
    assert not probabilities[0].equals(probabilities[2])


@pytest.mark.parametrize("treatment", ["ignore", "order"])
def test_extracted_trees_read_the_columns_of_the_data(treatment):
    data = LINEAR_DATA.assign(
        g=pd.cut(LINEAR_DATA["b"], 5, labels=list("vzwyx"), ordered=False), a=LINEAR_DATA["a"] > 0
    )[["y", "a", "noise", "g"]]
    spec = FOREST.set_args(trees=4, respect_unordered_factors=treatment)
    fitted = workflow("y ~ .", spec).fit(data, seed=1)
    trees = map(fitted.extract_fit_engine().tree, range(4))
    assert set(fitted.vi()["Variable"]) == {"aFALSE", "aTRUE", "noise", "g"}
    np.testing.assert_allclose(sum(tree.predict(data) for tree in trees) / 4, fitted.predict(data))


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (FOREST.set_args(class_weights=[1, 2]), "class_weights, which applies only to class"),
        (FOREST.set_args(splitrule="gini"), "applies only to classification"),
        (FOREST.set_args(num_random_splits=3), "applies only to splitrule='extratrees'"),
        (CLASSIFIER.set_args(quantreg=True), "quantreg, which applies only to regression"),
        (CLASSIFIER.set_args(class_weights=[1, 2, 3]), "one weight for each of the classes"),
        (CLASSIFIER.set_args(splitrule="extratrees"), "at most 53 levels, but 'g' has more"),
    ],
)
def test_ranger_rejects_options_that_cannot_apply(spec, message):
    data = pd.DataFrame({"g": pd.Categorical(np.arange(240) // 4), "y": np.arange(240) % 2})
    with pytest.raises(TidytreeError, match=message):
        spec.fit("y ~ g", data)
