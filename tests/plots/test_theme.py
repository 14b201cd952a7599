import numpy as np
import pandas as pd
from matplotlib.cbook import is_math_text
from matplotlib.colors import to_rgb
from matplotlib.text import Text

from tests.support.edge_case_data import CLASSES
from tests.support.plot_rendering import render_plot
from tidytree import decision_tree
from tidytree.plots.theme import get_palette


def test_palette_contrasts_with_white_when_there_are_nine_classes():
    luminances = [np.dot((0.3, 0.59, 0.11), to_rgb(color)) for color in get_palette(9)]
    assert max(luminances) < 0.7


def test_labels_are_not_parsed_as_mathtext_when_they_contain_dollar_signs():
    prices = pd.Series(np.repeat([r"$\bad{$", "$1 to $2"], 20))
    data = pd.DataFrame({"$a^$": prices, "$b_$": np.arange(40), "y": np.repeat(CLASSES[1:], 20)})
    fitted = decision_tree("classification").fit("y ~ .", data)
    for plot in (fitted.plot(), fitted.vip(), fitted.plot_regions(data, "$a^$", "$b_$", 10)):
        texts = [text.get_text() for text in render_plot(plot).findobj(Text)]
        assert r"\$a^\$" in texts
        assert not any(is_math_text(text) for text in texts)
