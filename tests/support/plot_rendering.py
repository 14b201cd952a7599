"""Render plots without a display, and inspect the text and geometry of tree diagrams."""

from copy import deepcopy

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.backends.backend_agg import FigureCanvasAgg

mpl.use("Agg")


def render_plot(plot):
    """Return the figure of `plot` with its final layout, leaving `plot` unchanged."""
    figure = deepcopy(plot).draw()
    FigureCanvasAgg(figure)
    figure.draw_without_rendering()
    return figure


def get_diagram_texts(plot, role):
    texts = plot.layers[-1].geom.data
    return texts.loc[texts["role"] == role, "label"].tolist()


def get_diagram_caption(plot):
    return " ".join(get_diagram_texts(plot, "caption"))


def compute_overlap_mask(row_boxes, column_boxes):
    """Return whether each pair of boxes overlaps; both inputs are (box_count, corner, axis)."""
    rows, columns = row_boxes[:, None], column_boxes[None]
    return ((rows[:, :, 0] < columns[:, :, 1]) & (columns[:, :, 0] < rows[:, :, 1])).all(axis=2)


def assert_valid_diagram_layout(plot):
    """Assert that no texts or node boxes overlap, and that each text is inside its container."""
    panel = render_plot(plot).axes[0]
    # A text's bounding box includes padding above and below its glyphs.
    text_boxes = np.array(
        [text.get_window_extent().padded(-1).get_points() for text in panel.texts]
    )
    corners = plot.data[["xmin", "ymin", "xmax", "ymax"]].to_numpy()
    node_boxes = panel.transData.transform(corners.reshape(-1, 2)).reshape(-1, 2, 2)
    for boxes in (text_boxes, node_boxes):
        assert np.triu(compute_overlap_mask(boxes, boxes), 1).sum() == 0

    texts = plot.layers[-1].geom.data.set_index(["x", "y"])
    texts = texts.loc[[text.get_position() for text in panel.texts]]
    in_node_mask = ~texts["role"].isin(["edge", "legend", "caption"]).to_numpy()
    parent_boxes = node_boxes[pd.Index(plot.data["node"]).get_indexer(texts["node"])]
    containers = np.where(in_node_mask[:, None, None], parent_boxes, panel.bbox.get_points())
    assert ((containers[:, 0] <= text_boxes[:, 0]) & (text_boxes[:, 1] <= containers[:, 1])).all()
    assert (compute_overlap_mask(text_boxes, node_boxes).sum(axis=1) == in_node_mask).all()
