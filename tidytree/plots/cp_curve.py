"""Plot the cross-validated error of a tree's nested subtrees."""

import math

import numpy as np
import pandas as pd
from plotnine import (
    aes,
    element_text,
    geom_hline,
    geom_line,
    geom_linerange,
    geom_point,
    ggplot,
    labs,
    scale_color_manual,
    scale_x_continuous,
    theme,
)

from tidytree.core.errors import format_count
from tidytree.plots.theme import ACCENT_COLOR, REFERENCE_COLOR, get_palette, theme_tidytree

_MAX_TICK_COUNT = 10
_SERIES_COLORS = frozendict({"Cross-validated ± 1 SE": ACCENT_COLOR, "Training": REFERENCE_COLOR})


def plot_cp_curve(cp_table: pd.DataFrame) -> ggplot:
    """Plot `cp_table` like R's ``plotcp``, and circle the one-standard-error subtree.

    Each subtree is labeled with the geometric mean of the cp interval that selects it.
    """
    cp_limits = cp_table["CP"].to_numpy()
    points = pd.DataFrame(
        {
            "position": np.arange(len(cp_table)),
            "cp": np.append(np.inf, np.sqrt(cp_limits[1:] * cp_limits[:-1])),
            "leaves": cp_table["nsplit"] + 1,
            "training": cp_table["rel error"].fillna(1),
            "xerror": cp_table["xerror"],
            "xstd": cp_table["xstd"],
        }
    )
    # aes() evaluates strings as expressions, so constants are quoted.
    validation_series, training_series = map(repr, _SERIES_COLORS)
    errors = points["xerror"].fillna(0)
    max_error = errors.min() + points["xstd"].fillna(0).iloc[int(errors.argmin())]
    selected_index = int((errors <= max_error).argmax())
    tick_step = math.ceil(len(points) / _MAX_TICK_COUNT)
    ticks = points.iloc[selected_index % tick_step :: tick_step]
    tick_labels = [
        f"{leaf_count}\n{cp:.2g}"
        for leaf_count, cp in zip(ticks["leaves"], ticks["cp"], strict=True)
    ]
    plot = (
        ggplot(points, aes("position", "xerror"))
        + scale_x_continuous(breaks=ticks["position"].tolist(), labels=tick_labels)
        + scale_color_manual(dict(_SERIES_COLORS))
        + labs(x="Leaves, and cp", y="Error, relative to one leaf", color="")
        + theme_tidytree()
        + theme(legend_position="bottom", plot_subtitle=element_text(size=9))
    )
    point_size = 2 if len(points) <= 30 else 1
    plot += geom_point(aes(y="training", color=training_series), size=point_size / 2)
    if len(points) == 1 and not errors.any():
        return plot + labs(subtitle="The tree has no split, so it was not cross-validated.")
    if len(points) > 1:
        plot += geom_line(aes(y="training", color=training_series))
        plot += geom_line(aes(color=validation_series))
    selected_point = points.iloc[[selected_index]]
    selected_leaf_count = int(selected_point["leaves"].iloc[0])
    return (
        plot
        + geom_hline(yintercept=max_error, linetype="dashed", color=REFERENCE_COLOR)
        + geom_linerange(aes(ymin="xerror - xstd", ymax="xerror + xstd"), color=ACCENT_COLOR)
        + geom_point(aes(color=validation_series), size=point_size)
        + geom_point(data=selected_point, size=6, fill="none", color=get_palette(6)[-1], stroke=1)
        + labs(
            subtitle="Circled: the smallest tree within one standard error of the best, "
            f"with {format_count(selected_leaf_count, 'leaf', 'leaves')}."
        )
    )
