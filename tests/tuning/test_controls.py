import pytest

import tidytree as tt
from tests.support.instrumented_engines import create_tree_workflow


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"save_preds": True}, "Did you mean 'save_pred'"),
        ({"event_level": "bad"}, "'first', 'second'"),
        ({"extract": 3}, "extract to be a function"),
    ],
)
def test_control_grid_names_cause_when_option_is_invalid(options, message):
    with pytest.raises(tt.TidytreeError, match=message):
        tt.control_grid(**options)


def test_event_level_is_passed_to_metrics(folds):
    def compute_mean(metric, event_level):
        control = tt.control_resamples(event_level=event_level)
        results = create_tree_workflow().fit_resamples(folds, metrics=metric, control=control)
        return results.show_best()["mean"][0]

    specificity = compute_mean(tt.spec, "first")
    assert compute_mean(tt.sens, "second") == specificity
    assert compute_mean(tt.sens, "first") != specificity
