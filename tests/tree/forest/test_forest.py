import numpy as np
import pandas as pd
import pytest

from tests.support.tree_data import CREDIT_DATA, LINEAR_DATA
from tidytree import TidytreeError, TidytreeWarning, bag_tree, load_data, rand_forest, workflow


@pytest.mark.parametrize(
    "spec", [rand_forest("classification", trees=7), bag_tree("classification", 0.01)]
)
def test_forest_predicts_mean_of_extracted_trees(spec):
    model = spec.fit("Status ~ .", CREDIT_DATA, seed=1)
    forest = model.extract_fit_engine()
    trees = [forest.tree(index) for index in range(len(forest))]
    expected = sum(tree.predict(CREDIT_DATA, "prob") for tree in trees) / len(trees)
    pd.testing.assert_frame_equal(model.predict(CREDIT_DATA, "prob"), expected)
    assert str(trees[0]).startswith("n= 900")


@pytest.mark.parametrize(
    ("mode", "outcome", "prediction_type"),
    [("classification", "Status", "prob"), ("regression", "Age", "numeric")],
)
def test_forest_predicts_mean_of_trees_when_values_are_missing(mode, outcome, prediction_type):
    """With 15 trees the forest reads a Fortran-ordered matrix, and a single tree does not."""
    missing_mask = np.random.default_rng(0).random(CREDIT_DATA.shape) < 0.15
    data = CREDIT_DATA.mask(missing_mask).assign(**{outcome: CREDIT_DATA[outcome]})
    model = rand_forest(mode, trees=15).fit(f"{outcome} ~ .", data, seed=1)
    forest = model.extract_fit_engine()
    predictions = [forest.tree(index).predict(data, prediction_type) for index in range(15)]
    np.testing.assert_allclose(model.predict(data, prediction_type), np.mean(predictions, axis=0))


def test_out_of_bag_error_approximates_test_error():
    model = rand_forest("regression", trees=100).fit("y ~ .", LINEAR_DATA[:300], seed=1)
    test_mse = (model.augment(LINEAR_DATA[300:])[".resid"] ** 2).mean()
    assert model.glance()["oob_mse"][0] == pytest.approx(test_mse, rel=0.35)


def test_bag_tree_rejects_class_cost_when_outcome_is_multiclass():
    with pytest.raises(TidytreeError, match="class_cost"):
        bag_tree("classification", class_cost=2).fit("Species ~ .", load_data("iris"))


def test_rand_forest_clamps_mtry_to_predictor_count():
    with pytest.warns(TidytreeWarning, match="mtry = 9"):
        model = rand_forest("regression", trees=2, mtry=9).fit("y ~ .", LINEAR_DATA, seed=1)
    assert "4 sampled" in repr(model.extract_fit_engine())


def test_bag_tree_equals_fit_on_repeated_rows_when_weights_are_frequencies():
    counts = pd.DataFrame({"group": list("aabb"), "y": list("pqpq"), "count": [90, 10, 15, 85]})
    unweighted = workflow("y ~ group", bag_tree("classification"))
    actual = unweighted.add_case_weights("count", kind="frequency").fit(counts, seed=1)
    expected = unweighted.fit(counts.loc[counts.index.repeat(counts["count"])], seed=1)
    pd.testing.assert_frame_equal(actual.predict(counts, "prob"), expected.predict(counts, "prob"))
    pd.testing.assert_frame_equal(actual.glance(), expected.glance())
