import pytest
from hypothesis import assume, given

from tests.support.tree_data import draw_training_data
from tidytree import rpart


@pytest.mark.filterwarnings("ignore::tidytree.TidytreeWarning")
@given(draw_training_data())
def test_converted_tree_reproduces_leaf_row_counts_on_training_data(training_data):
    predictors, y, _ = training_data
    data = predictors.assign(y=y).dropna()
    assume(len(data))
    tree = rpart("y ~ .", data, cp=0, minsplit=2, xval=0)
    expected = tree.frame.query("var == '<leaf>'").set_index("node")["n"]
    assert tree.predict(data, "node")[".pred_node"].value_counts().to_dict() == expected.to_dict()
