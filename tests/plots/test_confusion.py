import pandas as pd

from tests.support.plot_rendering import render_plot
from tidytree import conf_mat


def render_bar_plot(class_count):
    labels = [f"class {index}" for index in range(class_count)]
    matrix = conf_mat(pd.DataFrame({"a": labels, "b": labels}), "a", "b")
    return render_plot(matrix.autoplot("bar"))


def test_bar_plot_height_increases_with_class_count():
    assert 2 * render_bar_plot(2).get_figheight() < render_bar_plot(20).get_figheight()


def test_bar_plot_has_no_grid_lines_through_count_labels():
    assert not any(line.get_visible() for line in render_bar_plot(2).axes[0].get_ygridlines())
