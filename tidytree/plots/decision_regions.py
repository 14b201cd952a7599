"""Plot a model's predictions on a grid of two predictors, beneath the data points."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from plotnine import (
    aes,
    coord_cartesian,
    element_blank,
    element_text,
    geom_point,
    geom_raster,
    ggplot,
    guide_legend,
    guides,
    labs,
    position_jitter,
    scale_fill_cmap,
    scale_fill_manual,
    theme,
)

from tidytree.core.columns import Column
from tidytree.plots.theme import escape_label, get_palette, rotate_long_x_labels, theme_tidytree


def plot_prediction_grid(
    grid_columns: Sequence[Column],
    point_columns: Sequence[Column],
    titles: Sequence[str],
    caption: str,
) -> ggplot:
    """Draw `grid_columns` (x, y, prediction) beneath `point_columns` (x, y, optional outcome).

    `titles` names the x axis, the y axis and the fill legend.
    """
    cells = _build_layer_data(grid_columns, "prediction")
    # Rows are often sorted by class; without a shuffle the last class would cover the others.
    points = _build_layer_data(point_columns, "truth").dropna().sample(frac=1, random_state=0)
    is_x_discrete, is_y_discrete, is_classification = (
        column.type.is_factor for column in grid_columns
    )
    x_title, y_title, fill_title = map(escape_label, titles)
    plot = ggplot(cells, aes("x", "y"))
    plot += geom_raster(
        aes(fill="prediction"),
        alpha=0.3 if is_classification else 0.8,
        interpolation="nearest",
        show_legend="truth" not in points,
    )
    point_options: dict[str, Any] = {"size": 2.2 if len(points) < 1000 else 1.3, "color": "white"}
    if is_x_discrete or is_y_discrete:
        # plotnine treats the seed 0 as unset, and any other integer gives x and y equal offsets.
        point_options["position"] = position_jitter(
            width=0.3 * is_x_discrete,
            height=0.3 * is_y_discrete,
            random_state=np.random.RandomState(0),
        )
    if "truth" in points:
        plot += geom_point(aes(fill="truth"), points, stroke=0.25, **point_options)
    else:
        plot += geom_point(data=points, fill="#333333", stroke=0.25, **point_options)
    if is_classification:
        classes = cells["prediction"].cat.categories.tolist()
        plot += scale_fill_manual(get_palette(len(classes)), limits=classes, na_value="white")
        plot += guides(fill=guide_legend(override_aes={"size": 4}))
    else:
        plot += scale_fill_cmap("viridis", na_value="white")
    wrapped_caption = escape_label(textwrap.fill(caption, 100)) or None
    return (
        plot
        + coord_cartesian(expand=False)
        + labs(x=x_title, y=y_title, fill=fill_title, caption=wrapped_caption)
        + theme_tidytree()
        + theme(panel_grid_major=element_blank(), plot_caption=element_text(size=7.5, ha="left"))
        + rotate_long_x_labels(cells["x"].cat.categories if is_x_discrete else ())
    )


def _build_layer_data(columns: Sequence[Column], fill_name: str) -> pd.DataFrame:
    """Return two or three `columns` as a DataFrame, named ``x``, ``y`` and `fill_name`."""
    names = ("x", "y", fill_name)
    return pd.DataFrame(dict(zip(names, map(_convert_column, columns), strict=False)))


def _convert_column(column: Column) -> Any:
    """Convert `column` to a pandas array, with the levels of a factor escaped."""
    if not column.type.is_factor:
        # An axis needs one time zone, even if the rows have their own UTC offsets.
        return Column.to_pandas(column)
    return pd.Categorical.from_codes(column.values, pd.Index(map(escape_label, column.type.levels)))
