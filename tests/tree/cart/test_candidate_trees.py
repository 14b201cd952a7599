from unittest.mock import patch

import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import tidytree as tt
from tests.support.tree_data import CREDIT_DATA, draw_training_data
from tidytree.tree.cart.ranked_data import RankedData
from tidytree.workflows.workflow_data import WorkflowData

pytestmark = pytest.mark.filterwarnings("ignore::tidytree.TidytreeWarning")

GRID = {"cost_complexity": [0, 0.03, 0, 0], "tree_depth": [30, 30, 2, 4], "min_n": [2, 2, 2, 40]}
SPEC = tt.decision_tree(cost_complexity=tt.tune(), tree_depth=tt.tune(), min_n=tt.tune())


def tune_tree(workflow, resamples):
    results = workflow.tune_grid(resamples, grid=GRID, control=tt.control_grid(save_pred=True))
    return results.collect_predictions(), results.collect_notes()


def assert_same_as_general_path(workflow, resamples):
    with patch.object(WorkflowData, "take_plain_subset", return_value=None):
        expected_frames = tune_tree(workflow, resamples)
    for actual, expected in zip(tune_tree(workflow, resamples), expected_frames, strict=True):
        pd.testing.assert_frame_equal(actual, expected, check_exact=True)


@settings(max_examples=20)
@given(draw_training_data(), st.booleans(), st.sampled_from(["category", "str"]))
def test_subset_trees_match_general_path(training_data, is_weighted, factor_dtype):
    predictors, y, weights = training_data
    assume(len(y) > 9 and y.nunique() > 1)
    factor_names = predictors.select_dtypes("category").columns
    data = predictors.astype(dict.fromkeys(factor_names, factor_dtype)).assign(y=y)
    workflow = tt.workflow(
        "y ~ .", SPEC.set_mode("classification" if y.dtype == "category" else "regression")
    )
    if is_weighted:
        data, workflow = data.assign(w=weights), workflow.add_case_weights("w")
    assert_same_as_general_path(workflow, tt.bootstraps(data, 4, seed=1))


def test_subset_trees_rank_predictors_once_for_all_folds_and_candidates():
    workflow = tt.workflow("Status ~ .", SPEC.set_mode("classification"))
    folds = tt.vfold_cv(CREDIT_DATA, v=3, seed=1)
    assert_same_as_general_path(workflow, folds)
    with patch.object(RankedData, "from_table", wraps=RankedData.from_table) as rank_table:
        workflow.tune_grid(folds, grid=GRID, control=tt.control_grid(allow_par=False))
    assert rank_table.call_count == 1
