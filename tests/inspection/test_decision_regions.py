import numpy as np
import pytest

from tests.support.plot_rendering import render_plot
from tidytree import decision_tree, linear_reg, load_data
from tidytree.core.errors import TidytreeValueError

TREE_SPEC = decision_tree("classification")


def test_plot_regions_predicts_grid_with_other_predictors_fixed_at_caption_values():
    penguins = load_data("penguins").dropna()
    fitted = TREE_SPEC.fit("species ~ .", penguins)
    plot = fitted.plot_regions(penguins, "bill_length_mm", "flipper_length_mm", 30)
    grid = plot.data.rename(columns={"x": "bill_length_mm", "y": "flipper_length_mm"})
    fixed_values = {"island": "Biscoe", "bill_depth_mm": 17.3, "body_mass_g": 4050, "sex": "male"}
    expected = fitted.predict(grid.assign(**fixed_values))[".pred_class"]
    assert grid["prediction"].tolist() == expected.tolist()
    assert all(f"{name} = {value}" in plot.labels.caption for name, value in fixed_values.items())
    assert plot.layers[1].geom.data["truth"].sort_index().tolist() == penguins["species"].tolist()
    render_plot(plot)


def test_plot_regions_shuffles_points_when_rows_are_sorted_by_class():
    iris = load_data("iris")
    plot = TREE_SPEC.fit("Species ~ .", iris).plot_regions(iris, "Petal.Length", "Petal.Width")
    points = plot.layers[1].geom.data
    assert points["truth"].tail(30).nunique() == 3
    assert points["x"].sort_index().tolist() == iris["Petal.Length"].tolist()


def test_plot_regions_jitters_axes_independently_without_global_generator():
    penguins = load_data("penguins").dropna()
    plot = TREE_SPEC.fit("species ~ island + sex", penguins).plot_regions(penguins, "island", "sex")
    initial_state = np.random.get_state()
    first_points, second_points = (
        np.asarray(render_plot(plot).axes[0].collections[0].get_offsets()) for _ in range(2)
    )
    np.testing.assert_equal(np.random.get_state(), initial_state)
    np.testing.assert_array_equal(first_points, second_points)
    x_offsets, y_offsets = (first_points - first_points.round()).T
    assert abs(np.corrcoef(x_offsets, y_offsets)[0, 1]) < 0.2


def test_plot_regions_respects_factors_and_function_domains_of_formula():
    cars = load_data("mtcars").assign(wt=lambda data: data["wt"] - 1.5)
    fitted = linear_reg().fit("mpg ~ factor(cyl) + log(wt)", cars)
    plot = fitted.plot_regions(cars.drop(columns="mpg"), "cyl", "wt", 20)
    assert plot.data["x"].cat.categories.tolist() == ["4", "6", "8"]
    assert plot.data["prediction"].notna().all()
    render_plot(plot)
    with pytest.raises(TidytreeValueError, match="does not read 'hp'"):
        fitted.plot_regions(cars, "hp", "wt")
