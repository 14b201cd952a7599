import numpy as np
import pandas as pd
import pytest
from plotnine import aes, geom_point, ggplot, scale_x_log10

from tests.support.plot_rendering import render_plot
from tidytree import decision_tree, geom_parttree, load_data, recipe, rpart, workflow
from tidytree.core.errors import TidytreeTypeError, TidytreeValueError

IRIS = load_data("iris")
TREE_SPEC = decision_tree("classification")


@pytest.mark.parametrize("axes", [("Petal.Length", "Petal.Width"), ("Petal.Width", "Petal.Length")])
def test_parttree_regions_match_predictions_of_points_inside(axes):
    fitted = TREE_SPEC.fit("Species ~ .", IRIS)
    plot = ggplot(IRIS, aes(*axes)) + geom_point() + geom_parttree(fitted)
    x, y = IRIS[axes[0]], IRIS[axes[1]]
    region_classes = pd.Series("", IRIS.index)
    for region in plot.layers[0].geom.data.itertuples():
        x_mask = x.between(region.xmin, region.xmax, "left")
        y_mask = y.between(region.ymin, region.ymax, "left")
        region_classes[x_mask & y_mask] += region.Species
    assert region_classes.tolist() == fitted.predict(IRIS)[".pred_class"].tolist()


def test_parttree_regions_fill_panel_without_changing_its_limits():
    scatter = ggplot(IRIS) + geom_point(aes("Petal.Length", "Sepal.Width")) + scale_x_log10()
    baseline = render_plot(scatter).axes[0]
    panel = render_plot(scatter + geom_parttree(rpart("Species ~ Petal.Length", IRIS))).axes[0]
    assert (panel.get_xlim(), panel.get_ylim()) == (baseline.get_xlim(), baseline.get_ylim())
    area = sum(np.prod(path.get_extents().size) for path in panel.collections[0].get_paths())
    assert area == pytest.approx(np.ptp(panel.get_xlim()) * np.ptp(panel.get_ylim()))


def test_parttree_regions_have_unit_width_when_axis_is_discrete():
    penguins = load_data("penguins").dropna()
    tree = rpart("species ~ island + bill_length_mm", penguins)
    plot = ggplot(penguins, aes("island", "bill_length_mm")) + geom_parttree(tree)
    regions = plot.layers[0].geom.data
    y_centers = regions[["ymin", "ymax"]].clip(30, 60).mean(axis=1)
    centers = pd.DataFrame({"island": regions["x_level"], "bill_length_mm": y_centers})
    assert tree.predict(centers)[".pred_class"].tolist() == regions["species"].tolist()
    paths = render_plot(plot).axes[0].collections[0].get_paths()
    assert {path.get_extents().width for path in paths} == {1}


def test_parttree_separates_outcome_from_axis_when_outcome_is_named_y():
    data = pd.DataFrame(
        {"x": 0, "flag": np.repeat([False, True], 20), "y": np.repeat(["b", "a"], 20)}
    )
    plot = ggplot(data, aes("x", "flag")) + geom_parttree(rpart("y ~ .", data), aes(fill="y"))
    regions = plot.layers[0].geom.data
    assert dict(zip(regions["y_level"], regions["y"], strict=True)) == {False: "b", True: "a"}


def test_parttree_raises_when_tree_splits_on_more_than_two_predictors():
    with pytest.raises(TidytreeValueError, match="one or two predictors"):
        geom_parttree(rpart("compressive_strength ~ .", load_data("concrete")))


def test_parttree_raises_when_split_variable_is_not_an_axis():
    with pytest.raises(TidytreeValueError, match=r"cannot find 'Petal\.Width'"):
        ggplot(IRIS, aes("Petal.Length", "Sepal.Width")) + geom_parttree(rpart("Species ~ .", IRIS))


def test_parttree_raises_when_recipe_transforms_split_variable():
    steps = recipe("Species ~ Petal.Length", IRIS).step_normalize("Petal.Length")
    with pytest.raises(TidytreeValueError, match="wrong scale"):
        geom_parttree(workflow().add_recipe(steps).add_model(TREE_SPEC).fit(IRIS))


def test_parttree_raises_when_data_is_not_a_model():
    with pytest.raises(TidytreeTypeError, match="not a DataFrame"):
        geom_parttree(IRIS)
