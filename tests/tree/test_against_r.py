import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.support.recorded_results import load_recorded_results
from tests.support.recorded_trees import decode_recorded_frame
from tidytree import rpart

TOLERANCES = {"rtol": 1e-9, "atol": 1e-9}


@pytest.mark.filterwarnings("ignore::tidytree.TidytreeWarning")
@pytest.mark.parametrize("case", load_recorded_results("trees"), ids=lambda case: str(case["seed"]))
def test_rpart_matches_recorded_r_results(case):
    tree = rpart("y ~ .", decode_recorded_frame(case["data"]), seed=case["seed"], **case["options"])
    frame, splits = tree.frame, tree.splits

    for name in ("node", "var", "n"):
        assert frame[name].tolist() == case[name], name
    for name in ("dev", "complexity"):
        assert_allclose(frame[name], case[name], **TOLERANCES, err_msg=name)
    assert splits["var"].tolist() == case["split_var"]
    assert splits["count"].tolist() == case["count"]
    improvements = splits["improve"].astype(float)
    assert_allclose(improvements, case["improve"], **TOLERANCES, err_msg="improve")
    assert_allclose(tree.cptable, case["cptable"], **TOLERANCES, err_msg="cptable")
    assert tree.variable_importance.to_dict() == pytest.approx(dict(case["importance"]))

    prediction_type = "prob" if "levels" in case["data"]["y"] else "numeric"
    predictions = tree.predict(decode_recorded_frame(case["new"]), prediction_type)
    assert_allclose(np.squeeze(predictions.to_numpy()), case["predictions"], **TOLERANCES)
    assert str(tree).splitlines()[: len(case["printed"])] == case["printed"]
