import numpy as np
import pytest
from hypothesis import given

from tests.support.tree_data import LINEAR_DATA, STEP_DATA, draw_training_data
from tidytree import TidytreeError, TidytreeWarning, decision_tree, recipe, rpart, workflow

ALTERNATING_FOLDS = np.arange(40) % 2


@pytest.mark.filterwarnings("ignore::tidytree.TidytreeWarning")
@given(draw_training_data())
def test_cp_table_rows_describe_pruned_trees(training_data):
    predictors, y, weights = training_data
    tree = rpart("y ~ .", predictors.assign(y=y), weights, cp=0, minsplit=2, xval=0)
    # Complexities that differ by a rounding error can have the same CP, and then prune identically.
    for _, row in tree.cptable.dropna().drop_duplicates("CP").iterrows():
        frame = tree.prune(nsplit=int(row["nsplit"])).frame
        leaves = frame[frame["var"] == "<leaf>"]
        assert len(leaves) == row["nsplit"] + 1
        assert leaves["dev"].sum() / frame["dev"][0] == pytest.approx(row["rel error"])


def test_xerror_uses_untransposed_loss_matrix():
    data = STEP_DATA.assign(y=["a"] * 20 + ["b"] * 19 + ["a"])
    table = rpart("y ~ x", data, loss=[[0, 1], [5, 0]], xval=ALTERNATING_FOLDS, minsplit=20).cptable
    # The root predicts b for all rows. The split misclassifies the final a (loss 1) and, in one
    # fold, either the first b (loss 5) or the a before it (loss 1).
    assert table["xerror"].iloc[0] == pytest.approx(1)
    assert table["xerror"].iloc[-1] * 21 == pytest.approx(1 + 1)


def test_xerror_scores_row_at_internal_node_when_row_stops_there():
    x = STEP_DATA["x"].where(STEP_DATA.index != 0) + 100 * (STEP_DATA.index >= 20)
    data = STEP_DATA.assign(x=x, z=1)
    table = rpart("y ~ .", data, usesurrogate=0, minsplit=4, xval=ALTERNATING_FOLDS).cptable
    assert table["xerror"].iloc[-1] * 1000 == pytest.approx(5**2)


def fit_resampled_tree(step_name):
    """Fit a cross-validated tree to an imbalanced outcome that is independent of the predictors."""
    data = LINEAR_DATA.head(300).assign(y=["a"] * 30 + ["b"] * 270).drop(columns="a")
    steps = getattr(recipe("y ~ .", data), step_name)("y", seed=1)
    spec = decision_tree("classification", cost_complexity=0, min_n=2).set_engine("rpart", xval=10)
    return workflow(steps, spec).fit(data, seed=1).extract_fit_engine()


def test_xerror_is_near_root_error_when_noise_is_upsampled():
    assert fit_resampled_tree("step_upsample").cptable["xerror"].iloc[-1] > 0.7


def test_xerror_is_missing_when_rows_are_synthetic():
    with pytest.warns(TidytreeWarning, match="synthetic rows"):
        tree = fit_resampled_tree("step_smote")
    assert tree.cptable[["xerror", "xstd"]].isna().all(axis=None)
    with pytest.raises(TidytreeError, match="synthetic rows"):
        tree.plot_cp()


def test_xerror_ignores_rows_of_weight_zero():
    weights = (np.arange(40) % 5 > 0) * 1.0
    data = STEP_DATA.assign(y=STEP_DATA["y"].where(weights > 0, 1e6))
    options, row_mask = {"minsplit": 2, "cp": 0.1}, weights > 0
    actual = rpart("y ~ x", data, weights, xval=ALTERNATING_FOLDS, **options)
    expected = rpart("y ~ x", data[row_mask], xval=ALTERNATING_FOLDS[row_mask], **options)
    np.testing.assert_allclose(actual.cptable, expected.cptable, atol=1e-12)


def test_xerror_is_missing_when_one_fold_has_all_weight():
    with pytest.warns(TidytreeWarning, match="one fold has all the case weight"):
        tree = rpart("y ~ x", STEP_DATA, ALTERNATING_FOLDS, xval=ALTERNATING_FOLDS)
    assert tree.cptable["xerror"].isna().all()
