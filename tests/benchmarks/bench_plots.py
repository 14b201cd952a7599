"""The overhead of tidytree's plots over plotnine with the same points."""

import io

import numpy as np
import pandas as pd
import plotnine as gg

import tidytree as tt
from tests.benchmarks.timing import WRAPPER_TARGET, Comparison, assert_same_result, time_call

POINT_COUNT = 1_000_000


def render_plot(plot):
    """Render `plot` as a PNG, and return the number of points on its longest line."""
    view = plot.save_helper(io.BytesIO(), format="png", width=6, height=5, dpi=100, verbose=False)
    view.figure.savefig(**view.kwargs)
    return max(len(line.get_xdata()) for line in view.figure.axes[0].lines)


def run_benchmarks(environment):
    rng = np.random.default_rng(1)
    probability = rng.random(POINT_COUNT)
    data = pd.DataFrame({"y": rng.random(POINT_COUNT) < probability, "p": probability})
    curve = tt.roc_curve(data, "y", "p")
    mapping = gg.aes("1 - specificity", "sensitivity")
    baseline_plot = gg.ggplot(pd.DataFrame(curve), mapping) + gg.geom_path()
    timing = time_call(lambda: render_plot(curve.autoplot()))
    baseline = time_call(lambda: render_plot(baseline_plot))
    name = f"Draw a ROC curve of {POINT_COUNT:,} points"
    assert_same_result(name, timing.result, baseline.result)
    yield Comparison(name, timing, "plotnine", baseline, WRAPPER_TARGET)
