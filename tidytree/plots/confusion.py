"""Plots of a confusion matrix.

Each takes a DataFrame of counts with predicted classes in rows and true classes in columns. The
names of its index and columns are the axis titles.
"""

import numpy as np
import pandas as pd
from plotnine import (
    aes,
    coord_flip,
    element_blank,
    geom_col,
    geom_hline,
    geom_rect,
    geom_text,
    geom_tile,
    ggplot,
    labs,
    scale_color_identity,
    scale_fill_gradient,
    scale_fill_manual,
    scale_x_continuous,
    scale_x_discrete,
    scale_y_continuous,
    scale_y_discrete,
    theme,
)

from tidytree.plots.theme import (
    ACCENT_COLOR,
    REFERENCE_COLOR,
    escape_label,
    escape_labels,
    get_palette,
    rotate_long_x_labels,
    select_text_color,
    theme_tidytree,
)

_MAX_CLASSES_WITH_CELL_LABELS = 25
_PROPORTION_BREAKS = (0, 0.25, 0.5, 0.75, 1)
_PROPORTION_LABELS = [f"{proportion:.0%}" for proportion in _PROPORTION_BREAKS]


def plot_heatmap(table: pd.DataFrame) -> ggplot:
    """Draw one tile per cell of `table`, shaded by its count, in the printed orientation."""
    cells = _melt_cells(table)
    classes, max_count = list(cells["Truth"].cat.categories), cells["Freq"].max()
    cells["label"] = cells["Freq"].map(_format_cell_count)
    cells["text_color"] = np.where(cells["Freq"] > 0.75 * max_count, "white", "black")
    has_cell_labels = len(table) <= _MAX_CLASSES_WITH_CELL_LABELS
    plot = (
        ggplot(cells, aes("Truth", "Prediction"))
        + geom_tile(aes(fill="Freq"), color="white", show_legend=not has_cell_labels)
        + scale_fill_gradient(low="#F2F6FA", high=ACCENT_COLOR, limits=(0, max_count))
        + scale_x_discrete(expand=(0, 0))
        + scale_y_discrete(limits=classes[::-1], expand=(0, 0))
        + labs(x=escape_label(table.columns.name), y=escape_label(table.index.name), fill="Count")
        + theme_tidytree()
        + theme(panel_grid_major=element_blank(), panel_border=element_blank())
        + rotate_long_x_labels(classes)
    )
    if not has_cell_labels:
        return plot
    cell_labels = geom_text(aes(label="label", color="text_color"), size=min(13, 110 / len(table)))
    return plot + cell_labels + scale_color_identity()


def plot_mosaic(table: pd.DataFrame) -> ggplot:
    """Draw one column per true class in `table`, with cell areas proportional to the counts."""
    cells, class_count = _melt_cells(table), len(table)
    counts = table.to_numpy(dtype=float).T
    totals = counts.sum(axis=1)
    nonempty_mask = totals > 0
    widths = totals / totals.sum()
    left_edges = widths.cumsum() - widths + 0.01 * (nonempty_mask.cumsum() - 1)
    heights = counts / np.where(nonempty_mask, totals, 1)[:, None]
    colors = get_palette(class_count)
    cells = cells.assign(
        left=left_edges.repeat(class_count),
        width=widths.repeat(class_count),
        bottom=1 - heights.cumsum(axis=1).ravel(),
        height=heights.ravel(),
        label=cells["Freq"].map(_format_cell_count),
        text_color=[select_text_color(color) for color in colors] * class_count,
    ).query("Freq > 0")
    label_fits_mask = (cells["height"] > 0.05) & (cells["width"] > 0.018 * cells["label"].str.len())
    classes = list(cells["Truth"].cat.categories[nonempty_mask])
    cell_mapping = aes(xmin="left", xmax="left + width", ymin="bottom", ymax="bottom + height")
    text_mapping = aes("left + width / 2", "bottom + height / 2", label="label", color="text_color")
    return (
        ggplot(cells, aes(fill="Prediction"))
        + geom_rect(cell_mapping, color="white", size=0.3)
        + geom_text(text_mapping, data=cells[label_fits_mask], size=9, inherit_aes=False)
        + scale_fill_manual(colors, drop=False)
        + scale_color_identity()
        + scale_x_continuous(
            breaks=list((left_edges + widths / 2)[nonempty_mask]), labels=classes, expand=(0, 0)
        )
        + scale_y_continuous(breaks=_PROPORTION_BREAKS, labels=_PROPORTION_LABELS, expand=(0, 0))
        + labs(
            x=escape_label(table.columns.name),
            y="Proportion of the true class",
            fill=escape_label(table.index.name),
        )
        + theme_tidytree()
        + theme(panel_grid_major=element_blank(), panel_border=element_blank())
        + rotate_long_x_labels(classes)
    )


def plot_class_accuracy(table: pd.DataFrame) -> ggplot:
    """Draw the accuracy of each nonempty true class in `table`, with the overall accuracy."""
    counts = table.to_numpy()
    bars = pd.DataFrame(
        {"Truth": escape_labels(table.columns), "correct": counts.diagonal(), "rows": counts.sum(0)}
    ).query("rows > 0")
    correct_labels = bars["correct"].map(_format_cell_count)
    bars = bars.assign(
        accuracy=bars["correct"] / bars["rows"],
        label=correct_labels + " of " + bars["rows"].map(_format_cell_count),
    )
    overall_accuracy = counts.trace() / counts.sum()
    height_inches = min(1.4 + 0.35 * len(bars), 24)
    return (
        ggplot(bars, aes("Truth", "accuracy"))
        + geom_col(fill=ACCENT_COLOR, width=0.7)
        + geom_hline(yintercept=overall_accuracy, linetype="dashed", color=REFERENCE_COLOR)
        + geom_text(aes(label="label"), y=1.02, ha="left", size=9)
        + scale_x_discrete(limits=bars["Truth"].tolist()[::-1])
        + scale_y_continuous(
            breaks=_PROPORTION_BREAKS, labels=_PROPORTION_LABELS, limits=(0, 1.3), expand=(0, 0)
        )
        + coord_flip()
        + labs(
            x=escape_label(table.columns.name),
            y=f"Predicted correctly (dashed: {overall_accuracy:.1%} overall)",
        )
        + theme_tidytree()
        + theme(panel_grid_major_y=element_blank(), figure_size=(6.4, height_inches))
    )


CONFUSION_PLOTS = frozendict(mosaic=plot_mosaic, heatmap=plot_heatmap, bar=plot_class_accuracy)


def _melt_cells(table: pd.DataFrame) -> pd.DataFrame:
    """Convert `table` to one row per cell, in column-major order."""
    classes, class_indices = escape_labels(table.columns), np.arange(len(table))
    return pd.DataFrame(
        {
            "Prediction": classes[np.tile(class_indices, len(table))],
            "Truth": classes[class_indices.repeat(len(table))],
            "Freq": table.to_numpy().ravel("F"),
        }
    )


def _format_cell_count(count: float) -> str:
    """Format `count`, which is fractional with case weights, to at least three digits."""
    return f"{count:,.0f}" if count >= 100 else f"{count:.3g}"
