import re

import pytest

from tests.support.recorded_results import load_recorded_results
from tests.support.recorded_trees import decode_recorded_frame
from tidytree import load_data, rpart

RECORDED_CASES = [
    pytest.param(case, expected, id=str(case["seed"]))
    for case, expected in zip(
        load_recorded_results("trees"), load_recorded_results("tree_exports")["trees"], strict=False
    )
]


@pytest.mark.filterwarnings("ignore::tidytree.TidytreeWarning")
@pytest.mark.parametrize(("case", "expected"), RECORDED_CASES)
def test_summary_and_rule_order_match_r(case, expected):
    tree = rpart("y ~ .", decode_recorded_frame(case["data"]), seed=case["seed"], **case["options"])
    summary, _, _ = tree.summary().partition("\n\nLevels, in the order")
    assert summary.splitlines() == expected["summary"][:-1]
    rules = tree.rules()
    assert rules["node"].tolist() == expected["nodes"]
    percentages = [float(text.rstrip("%")) for text in expected["cover"]]
    assert (100 * rules["cover"]).tolist() == pytest.approx(percentages, abs=0.5 + 1e-9)


def test_summary_lists_levels_and_omits_splits_below_cp():
    tree = rpart("body_mass_g ~ species + sex", load_data("penguins").dropna())
    assert "  species: Adelie | Chinstrap | Gentoo" in tree.summary()
    assert re.findall(r"Node number (\d+)", tree.summary(cp=0.5)) == ["1", "2", "3"]
    assert repr(tree.summary()) == str(tree.summary())
