"""Plots of ROC, precision-recall, gain and lift curves, and of metrics by threshold."""

from typing import Any

import numpy as np
import pandas as pd
from plotnine import (
    aes,
    coord_fixed,
    facet_wrap,
    geom_abline,
    geom_hline,
    geom_path,
    geom_polygon,
    ggplot,
    labs,
    scale_color_manual,
    scale_x_continuous,
    scale_y_continuous,
)

from tidytree.core.errors import TidytreeValueError, format_list
from tidytree.core.rcompat.collation import format_level
from tidytree.plots.theme import (
    ACCENT_COLOR,
    REFERENCE_COLOR,
    escape_label,
    escape_labels,
    get_palette,
    theme_tidytree,
)

_GAIN_COLUMNS = (".n", ".n_events", ".percent_tested")


def plot_curve(table: pd.DataFrame) -> ggplot:
    """Detect the curve type from the columns of `table`, and plot it.

    A ``.level`` column selects the panel. All other additional columns identify groups.
    """
    for curve_columns, plot_points in _PLOT_FUNCTIONS.items():
        if set(curve_columns) <= set(table.columns):
            group_columns = [name for name in table if name not in (*curve_columns, ".level")]
            points = _prepare_points(table, curve_columns, group_columns)
            if points.empty:
                raise TidytreeValueError(
                    "autoplot() has nothing to draw: the curve has no points "
                    "without missing values."
                )
            legend_title = escape_label(", ".join(map(str, group_columns)))
            return plot_points(points, legend_title) + theme_tidytree()
    raise TidytreeValueError(
        f"autoplot() cannot find a curve among the columns {format_list(table.columns)}.\n"
        "Keep all columns that the curve function returned."
    )


def _prepare_points(
    table: pd.DataFrame, curve_columns: tuple[str, ...], group_columns: list[Any]
) -> pd.DataFrame:
    """Return the complete rows of `curve_columns`, with the leading dots removed from the names.

    The added columns ``level`` and ``curve`` label the panels and groups, if there are any.
    """
    points = table[list(curve_columns)].rename(columns=lambda name: name.lstrip("."))
    if ".level" in table:
        points["level"] = escape_labels(table[".level"])
    if group_columns:
        group_codes, group_keys = pd.MultiIndex.from_frame(table[group_columns]).factorize()
        group_names = [", ".join(map(format_level, key)) for key in group_keys]
        points["curve"] = escape_labels(group_names)[group_codes]
    return points.dropna().reset_index(drop=True)


class _geom_long_path(geom_path):
    """A path that skips plotnine's slow missing-value handling when no value is missing."""

    def handle_na(self, data: pd.DataFrame) -> pd.DataFrame:
        """Drop the points of `data` with missing values, which axis limits can introduce."""
        return super().handle_na(data) if data.isna().to_numpy().any() else data


def _add_paths(plot: ggplot, legend_title: str) -> ggplot:
    """Add lines to `plot`, with one color per ``curve`` and one panel per ``level``."""
    points: Any = plot.data
    if "curve" in points:
        colors = get_palette(len(points["curve"].cat.categories))
        plot = plot + _geom_long_path(aes(color="curve"), size=0.7)
        plot += scale_color_manual(colors, name=legend_title)
    else:
        plot = plot + _geom_long_path(color=ACCENT_COLOR, size=0.7)
    return plot + facet_wrap("level") if "level" in points else plot


def _build_square_axes(upper_limit: int) -> list[Any]:
    """Return the scales and coordinates of a square panel from 0 to `upper_limit`."""
    # Three short labels do not overlap even with many panels.
    ticks: dict[str, Any] = {
        "breaks": (0, upper_limit / 2, upper_limit),
        "labels": ["0", f"{upper_limit / 2:g}", f"{upper_limit}"],
    }
    limits = (0, upper_limit)
    return [
        scale_x_continuous(**ticks),
        scale_y_continuous(**ticks),
        coord_fixed(1, limits, limits),
    ]


def _plot_roc(points: pd.DataFrame, legend_title: str) -> ggplot:
    plot = ggplot(points, aes("1 - specificity", "sensitivity"))
    plot += geom_abline(linetype="dashed", color=REFERENCE_COLOR)
    return _add_paths(plot, legend_title) + _build_square_axes(1)


def _plot_precision_recall(points: pd.DataFrame, legend_title: str) -> ggplot:
    plot = ggplot(points, aes("recall", "precision"))
    return _add_paths(plot, legend_title) + _build_square_axes(1)


def _plot_gain(points: pd.DataFrame, legend_title: str) -> ggplot:
    plot = ggplot(points, aes("percent_tested", "percent_found"))
    plot += geom_polygon(data=_compute_attainable_region(points), fill=REFERENCE_COLOR, alpha=0.2)
    return (
        _add_paths(plot, legend_title) + _build_square_axes(100) + labs(x="% Tested", y="% Found")
    )


def _compute_attainable_region(points: pd.DataFrame) -> pd.DataFrame:
    """Return each panel's triangle between the diagonal and the best gain curve of any group."""
    points = points.assign(level=points.get("level", ""))
    curves = points.groupby([name for name in ("level", "curve") if name in points])
    totals = curves[["n_events", "n"]].max()
    min_event_percents = (100 * totals["n_events"] / totals["n"]).groupby("level").min()
    return pd.DataFrame(
        {
            "level": min_event_percents.index.repeat(3),
            "percent_tested": np.ravel([(0, percent, 100) for percent in min_event_percents]),
            "percent_found": np.tile((0, 100, 100), len(min_event_percents)),
        }
    )


def _plot_lift(points: pd.DataFrame, legend_title: str) -> ggplot:
    plot = ggplot(points, aes("percent_tested", "lift"))
    plot += geom_hline(yintercept=1, linetype="dashed", color=REFERENCE_COLOR)
    return _add_paths(plot, legend_title) + labs(x="% Tested", y="Lift")


def _plot_threshold_metrics(points: pd.DataFrame, legend_title: str) -> ggplot:
    # Metrics are distinguished by color, or by panel if the groups use the colors.
    metric_column = "level" if "curve" in points else "curve"
    points = points.assign(**{metric_column: escape_labels(points["metric"])})
    plot = ggplot(points, aes("threshold", "estimate"))
    return _add_paths(plot, legend_title or "Metric") + labs(x="Threshold", y="Estimate")


_PLOT_FUNCTIONS = frozendict(
    {
        (".threshold", "specificity", "sensitivity"): _plot_roc,
        (".threshold", "recall", "precision"): _plot_precision_recall,
        (*_GAIN_COLUMNS, ".percent_found"): _plot_gain,
        (*_GAIN_COLUMNS, ".lift"): _plot_lift,
        (".threshold", ".metric", ".estimator", ".estimate"): _plot_threshold_metrics,
    }
)


class coord_shared_range(coord_fixed):
    """Fixed-ratio coordinates in which both axes span the union of the x and y ranges."""

    def setup_panel_params(self, scale_x: Any, scale_y: Any) -> Any:
        """Train `scale_x` and `scale_y` on both ranges, then compute the panel parameters."""
        limits = np.array([*scale_x.final_limits, *scale_y.final_limits])
        scale_x.train(limits)
        scale_y.train(limits)
        return super().setup_panel_params(scale_x, scale_y)
