import numpy as np
import pandas as pd
import pytest

from tests.support.plot_rendering import render_plot
from tidytree import decision_tree, load_data, rpart
from tidytree.core.errors import TidytreeValueError


def test_plot_cp_marks_smallest_tree_within_one_standard_error():
    tree = rpart("Status ~ .", load_data("credit_data"), cp=0.002, seed=1)
    table, plot = tree.cptable, tree.plot_cp()
    best = table.loc[table["xerror"].idxmin()]
    expected = table[table["xerror"] <= best["xerror"] + best["xstd"]].iloc[0]
    assert plot.data["xerror"].tolist() == table["xerror"].tolist()
    assert plot.data["cp"][1] == pytest.approx(np.sqrt(table["CP"][0] * table["CP"][1]))
    assert plot.layers[-1].geom.data["leaves"].tolist() == [expected["nsplit"] + 1]
    render_plot(plot)


def test_plot_cp_raises_when_tree_was_not_cross_validated():
    with pytest.raises(TidytreeValueError, match="xval=10"):
        decision_tree("classification").fit("Species ~ .", load_data("iris")).plot_cp()


def test_plot_cp_has_explanatory_subtitle_when_tree_has_no_split():
    plot = rpart("y ~ x", pd.DataFrame({"x": range(30), "y": 1.0})).plot_cp()
    assert "no split" in plot.labels.subtitle
    render_plot(plot)
