import numpy as np
import pytest

import tidytree as tt
from tidytree.core.columns import Column
from tidytree.core.predictions import Predictions
from tidytree.tuning.execution.final_fit import evaluate_final_fit
from tidytree.tuning.protocol import AssessmentSet, CandidateResult

RESULT = CandidateResult(
    0,
    AssessmentSet(np.array([4, 7]), "y", Column(np.array([1.0, 3.0])), None),
    Predictions(Column(np.array([2.0, 2.0]))),
    fitted="fitted workflow",
)


def test_final_fit_saves_scores_predictions_and_extract():
    arrays = evaluate_final_fit(RESULT, tt.metric_set(tt.mae), tt.control_grid(extract=str.upper))
    assert arrays.scores.tolist() == [[[1.0]]]
    assert arrays.predictions[0][0].predictions is RESULT.predictions
    assert arrays.extracts == [{0: "FITTED WORKFLOW"}]


def test_final_fit_propagates_extract_error():
    with pytest.raises(ZeroDivisionError):
        evaluate_final_fit(RESULT, tt.metric_set(tt.mae), tt.control_grid(extract=lambda _: 1 / 0))


def test_final_fit_emits_metric_warning_instead_of_note():
    with pytest.warns(tt.TidytreeWarning, match="rsq"):
        arrays = evaluate_final_fit(RESULT, tt.metric_set(tt.rsq), tt.control_last_fit())
    assert not arrays.notes
