import pandas as pd
import pytest

from tests.support.plot_rendering import render_plot
from tidytree import decision_tree, linear_reg, load_data, rpart
from tidytree.core.errors import TidytreeTypeError, TidytreeValueError

CARS = load_data("mtcars")[["mpg", "disp", "wt", "hp", "qsec"]]


def test_vi_returns_engine_importances_optionally_scaled_or_ranked():
    fitted = decision_tree("classification").fit("species ~ .", load_data("penguins").dropna())
    expected = fitted.extract_fit_engine().variable_importance
    assert fitted.vi().to_numpy().tolist() == [list(item) for item in expected.items()]
    assert fitted.vi(scale=True)["Importance"].tolist() == pytest.approx(
        100 * expected.values / expected.max()
    )
    assert fitted.vi(rank=True, decreasing=False)["Importance"].tolist() == [5, 4, 3, 2, 1]


def test_vi_is_empty_and_vip_renders_when_tree_has_no_split():
    tree = rpart("mpg ~ .", CARS.head(5))
    assert tree.vi(scale=True).columns.tolist() == ["Variable", "Importance"]
    assert tree.vi().empty
    render_plot(tree.vip())


@pytest.mark.parametrize("geom", ["col", "point", "boxplot", "violin"])
def test_vip_shows_most_important_variables_from_top_to_bottom(geom):
    fitted, options = linear_reg().fit("mpg ~ .", CARS), {"data": CARS, "nsim": 4, "seed": 1}
    plot = fitted.vip(2, geom, method="permute", **options)
    expected = fitted.vi("permute", **options).head(2)
    means = plot.data.groupby("Variable")["Importance"].mean()
    assert means.tolist()[::-1] == pytest.approx(expected["Importance"].tolist())
    labels = [label.get_text() for label in render_plot(plot).axes[0].get_yticklabels()]
    assert labels[::-1] == expected["Variable"].tolist()


def test_vip_raises_when_boxplot_has_no_repeats():
    with pytest.raises(TidytreeValueError, match="nsim"):
        linear_reg().fit("mpg ~ .", CARS).vip(geom="boxplot")


def test_penalty_argument_overrides_fitted_penalty():
    fitted, expected = (
        linear_reg(penalty=penalty).set_engine("glmnet").fit("mpg ~ .", CARS)
        for penalty in (0.1, 2)
    )
    pd.testing.assert_frame_equal(fitted.predict(CARS, penalty=2), expected.predict(CARS))
    pd.testing.assert_frame_equal(fitted.vi(penalty=2), expected.vi())


def test_penalty_argument_raises_when_engine_has_no_penalty():
    with pytest.raises(TidytreeTypeError, match="with a penalty does not apply"):
        linear_reg().fit("mpg ~ .", CARS).predict(CARS, penalty=2)
