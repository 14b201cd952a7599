import pandas as pd
import pytest

import tidytree as tt
from tests.support.instrumented_engines import create_instrumented_spec, create_tree_workflow


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({"minn": [2]}, "is missing 'min_n' and has 'minn'.*\n.*'min_n'"),
        ({"min_n": [2], "extra": [1]}, "has 'extra'.*\n.*'min_n'"),
        (pd.DataFrame({"min_n": []}), "no rows"),
        ({"min_n": 2}, "lists of equal length"),
        ([2, 3], "not a list"),
        (0, "at least 1"),
        ({"min_n": [2.5]}, "min_n to be an integer"),
    ],
)
def test_tune_grid_names_cause_when_grid_is_invalid(folds, grid, message):
    with pytest.raises(tt.TidytreeError, match=message):
        create_tree_workflow(min_n=tt.tune()).tune_grid(folds, grid=grid)


def test_tune_grid_rejects_exponents_as_values(folds):
    flow = create_tree_workflow(cost_complexity=tt.tune())
    with pytest.raises(ValueError, match=r"-3(.|\n)*10"):
        flow.tune_grid(folds, grid={"cost_complexity": [-3, -2]})


def test_tune_grid_removes_duplicate_rows_with_warning(folds):
    flow = create_tree_workflow(min_n=tt.tune())
    with pytest.warns(tt.TidytreeWarning, match="1 duplicate row"):
        results = flow.tune_grid(folds, grid={"min_n": [9, 9, 30]})
    assert len(results.candidates) == 2


def test_tune_grid_accepts_polars_grid(folds):
    polars = pytest.importorskip("polars")
    flow, columns = create_tree_workflow(min_n=tt.tune()), {"min_n": [9, 30]}
    expected = flow.tune_grid(folds, grid=columns).collect_metrics()
    actual = flow.tune_grid(folds, grid=polars.DataFrame(columns)).collect_metrics()
    pd.testing.assert_frame_equal(actual, expected)


@pytest.mark.parametrize("values", [[None, 3], [[1, 2], [3]], [{"a": 1}, {"a": 2}], ["x", 3]])
def test_tune_grid_passes_values_of_any_type_to_fit_and_final_workflow(folds, values):
    received_values = []
    spec = create_instrumented_spec(
        lambda _, options: received_values.append(options.get("other")), other=tt.tune()
    )
    results = spec.tune_grid("Amount ~ Time", folds[:1], grid={"other": values}, metrics=tt.rmse)
    assert sorted(map(repr, received_values)) == sorted(map(repr, values))
    finalized = results.select_best().finalize_workflow()
    assert repr(finalized.spec.settings.get("other")) in map(repr, values)
