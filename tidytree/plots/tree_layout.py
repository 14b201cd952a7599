"""Compute compact node positions for a tree diagram, without overlaps.

The *length* axis runs from the root to the leaves, and the *breadth* axis is perpendicular to it.
Units are points. Nodes are keyed by rpart's node numbers, in depth-first order.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from tidytree.core.arrays import Floats

# The length of the edge segment on each side of an edge label.
EDGE_LABEL_MARGIN_POINTS = 5.0
_MIN_JUNCTION_DISTANCE_POINTS = 7.0
_CONTOUR_CELL_POINTS = 2.0
_BOX_MARGIN_POINTS = 3.0


class Extent(NamedTuple):
    """The size of a rectangle on the two layout axes."""

    length: float
    breadth: float


class NodeShape(NamedTuple):
    """The extents of a node's incoming edge label and box, and the extra length below the box."""

    edge_label: Extent
    box: Extent
    extra_edge_length: float


class NodePosition(NamedTuple):
    """The position of a node.

    Attributes
    ----------
    center
        The center of its box on the breadth axis.
    junction
        Where its edge separates from its sibling's on the length axis.
    start
        Where its box starts on the length axis.
    """

    center: float
    junction: float
    start: float


def compute_node_positions(
    shapes: Mapping[int, NodeShape], align_depths: bool, min_spacing: float
) -> dict[int, NodePosition]:
    """Center each parent on its children, whose subtrees are `min_spacing` apart at the closest.

    Siblings start at the same length. With `align_depths`, all nodes of one depth do.
    """
    junctions, starts = _compute_length_offsets(shapes, align_depths)
    total_length = max(starts[number] + shape.box.length for number, shape in shapes.items())
    cell_count = int(total_length / _CONTOUR_CELL_POINTS) + 1
    # A contour has shape (2, cell_count): how far a subtree extends to each side of its root.
    contours: dict[int, Floats] = {}
    child_offsets = {}
    for number in reversed(list(shapes)):
        shape, contour = shapes[number], np.full((2, cell_count), -np.inf)
        start, end = starts[number], starts[number] + shape.box.length
        if 2 * number in shapes:
            left, right = contours.pop(2 * number), contours.pop(2 * number + 1)
            offset = child_offsets[number] = (float((left[1] + right[0]).max()) + min_spacing) / 2
            shift = np.array([[offset], [-offset]])
            contour = np.maximum(left + shift, right - shift)
            _widen_contour(contour, end, junctions[2 * number], 0)
        label_start = start - EDGE_LABEL_MARGIN_POINTS - shape.edge_label.length
        _widen_contour(contour, junctions[number] - EDGE_LABEL_MARGIN_POINTS, start, 0)
        _widen_contour(contour, label_start, start, shape.edge_label.breadth)
        _widen_contour(
            contour, start - _BOX_MARGIN_POINTS, end + _BOX_MARGIN_POINTS, shape.box.breadth
        )
        contours[number] = contour
    centers = {1: 0.0}
    for number in list(shapes)[1:]:
        parent = number // 2
        centers[number] = centers[parent] + child_offsets[parent] * (1 if number % 2 else -1)
    return {
        number: NodePosition(centers[number], junctions[number], starts[number])
        for number in shapes
    }


def _widen_contour(contour: Floats, start: float, end: float, breadth: float) -> None:
    """Widen `contour` in place to at least `breadth` between the lengths `start` and `end`."""
    first_cell = max(int(start / _CONTOUR_CELL_POINTS), 0)
    cells = contour[:, first_cell : int(end / _CONTOUR_CELL_POINTS) + 1]
    np.maximum(cells, breadth / 2, out=cells)


def _compute_length_offsets(
    shapes: Mapping[int, NodeShape], align_depths: bool
) -> tuple[dict[int, float], dict[int, float]]:
    """Return the `NodePosition.junction` and `NodePosition.start` values by node number."""
    aligned_groups = defaultdict(list)
    for number in sorted(shapes)[1:]:
        aligned_groups[number.bit_length() if align_depths else number // 2].append(number)
    junctions, starts = {1: 0.0}, {1: 0.0}
    for group in aligned_groups.values():
        junction = _MIN_JUNCTION_DISTANCE_POINTS + max(
            starts[parent] + shapes[parent].box.length + shapes[parent].extra_edge_length
            for parent in (number // 2 for number in group)
        )
        label_length = max(shapes[number].edge_label.length for number in group)
        junctions |= dict.fromkeys(group, junction)
        starts |= dict.fromkeys(group, junction + 2 * EDGE_LABEL_MARGIN_POINTS + label_length)
    return junctions, starts
