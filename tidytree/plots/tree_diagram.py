"""Draw a tree diagram. Units are points; y increases downward until `_Canvas` stores it."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, Self

import pandas as pd
from attrs import Factory, define, frozen
from plotnine import (
    aes,
    coord_fixed,
    element_rect,
    geom_path,
    geom_rect,
    ggplot,
    scale_alpha_identity,
    scale_color_identity,
    scale_fill_gradient,
    scale_fill_manual,
    scale_size_identity,
    scale_x_continuous,
    scale_y_continuous,
    theme,
    theme_void,
)

from tidytree.plots.text_geom import TextRun, geom_scaled_text
from tidytree.plots.theme import escape_label, get_palette
from tidytree.plots.tree_layout import (
    EDGE_LABEL_MARGIN_POINTS,
    Extent,
    NodePosition,
    NodeShape,
    compute_node_positions,
)
from tidytree.plots.tree_node_labels import (
    PADDING_POINTS,
    RUN_SPACING_POINTS,
    SECONDARY_TEXT_COLOR,
    LabelLayout,
    NodeLabel,
    TextBlock,
    wrap_name,
)

type TreeDirection = Literal["auto", "down", "right"]

_POINTS_PER_INCH = 72
# plotnine raises an error when saving a larger figure.
_MAX_FIGURE_POINTS = 25 * _POINTS_PER_INCH
_MIN_FIGURE_WIDTH_POINTS = 3.5 * _POINTS_PER_INCH
_PAGE_WIDTH_POINTS = 7 * _POINTS_PER_INCH
_PAGE_HEIGHT_POINTS = 9.5 * _POINTS_PER_INCH
_MIN_LEGIBLE_SCALE = 0.75
_MIN_VERTICAL_PAGE_SCALE = 0.55
# No figure shows this many nodes legibly, so deeper levels are not laid out.
_MAX_NODE_COUNT = 600
_MAX_NODES_FOR_WIDE_SPACING = 15
_MAX_EXTRA_EDGE_POINTS = 2 * _POINTS_PER_INCH
_MARGIN_POINTS = 10.0
_SWATCH_POINTS = 9.0
_EDGE_COLOR = "#9A9A9A"
_RECTANGLE_COLUMNS = ("xmin", "xmax", "ymin", "ymax")


class Legend(NamedTuple):
    """The text below the tree. `classes` is empty in regression."""

    outcome_name: str
    classes: Sequence[str]
    caption: str


class _Bounds(NamedTuple):
    left: float
    right: float
    top: float
    bottom: float


def plot_tree(
    labels: Mapping[int, NodeLabel],
    legend: Legend,
    depth: int | None,
    direction: TreeDirection,
    family: str,
) -> ggplot:
    """Draw `labels`, keyed by rpart's node numbers in depth-first order, above `legend`.

    Nodes below `depth` are omitted; None selects the largest legible depth. `family` is the font.
    """
    tree_depth = max(labels).bit_length() - 1
    if depth is None:
        depth = _find_max_legible_depth(labels, tree_depth, direction, family)
    layout, canvas = _select_layout(labels, int(depth), direction, family), _Canvas()
    for number in layout.label_layouts:
        _draw_node(canvas, layout, number, labels[number])
        if number > 1:
            _draw_edge(canvas, layout, number, labels[number].cover)
    left, right, top, bottom = layout.bounds
    padding = max(_MIN_FIGURE_WIDTH_POINTS - (right - left), 0) / 2
    left, right = left - padding, right + padding
    if depth < tree_depth:
        legend = legend._replace(
            caption=f"{legend.caption} Drawn to depth {depth} of {tree_depth}."
        )
    bottom = _draw_legend(canvas, legend, left, right, bottom + 14, family)
    return _build_plot(canvas, legend.classes, family, _Bounds(left, right, top, bottom))


@frozen
class _TreeLayout:
    """The text layout and position of each visible node, by node number."""

    label_layouts: Mapping[int, LabelLayout]
    positions: Mapping[int, NodePosition]
    is_vertical: bool
    bounds: _Bounds

    @classmethod
    def from_labels(
        cls, labels: Mapping[int, NodeLabel], depth: int, is_vertical: bool, family: str
    ) -> Self:
        """Lay out the nodes in `labels` down to `depth`."""
        label_layouts = {
            number: LabelLayout.from_label(
                label, number.bit_length() > depth, not is_vertical, family
            )
            for number, label in labels.items()
            if number.bit_length() <= depth + 1
        }
        max_length = max(labels[number].edge_length for number in label_layouts)
        shapes = {}
        for number, label_layout in label_layouts.items():
            sizes = (
                (label_layout.edge_label.width + 4, label_layout.edge_label.height + 2),
                (label_layout.width, label_layout.height),
            )
            edge_label, box = (Extent(*size[:: -1 if is_vertical else 1]) for size in sizes)
            length = labels[number].edge_length
            extra_length = _MAX_EXTRA_EDGE_POINTS * length / max_length if max_length else 0.0
            shapes[number] = NodeShape(edge_label, box, extra_length)
        is_small = len(shapes) <= _MAX_NODES_FOR_WIDE_SPACING
        min_spacing = (20 if is_small else 8) if is_vertical else 5
        positions = compute_node_positions(shapes, is_vertical and not max_length, min_spacing)
        return cls(
            frozendict(label_layouts),
            frozendict(positions),
            is_vertical,
            _compute_bounds(shapes, positions, is_vertical),
        )

    def compute_scale(self, width: float, height: float) -> float:
        """Return the largest scale factor at which the layout fits in `width` by `height`."""
        left, right, top, bottom = self.bounds
        return min(width / (right - left), height / (bottom - top))

    def convert_to_xy(self, length: float, breadth: float) -> tuple[float, float]:
        """Convert a point from the layout axes to (x, y)."""
        return (breadth, length) if self.is_vertical else (length, breadth)

    def get_length(self, element: LabelLayout | TextBlock) -> float:
        """Return the size of `element` on the axis from the root to the leaves."""
        return element.height if self.is_vertical else element.width


def _compute_bounds(
    shapes: Mapping[int, NodeShape], positions: Mapping[int, NodePosition], is_vertical: bool
) -> _Bounds:
    """Return the bounding box of all boxes and edge labels."""
    half_breadths = {
        number: max(shape.edge_label.breadth, shape.box.breadth) / 2
        for number, shape in shapes.items()
    }
    min_breadth = min(positions[number].center - half_breadths[number] for number in shapes)
    max_breadth = max(positions[number].center + half_breadths[number] for number in shapes)
    end = max(positions[number].start + shape.box.length for number, shape in shapes.items())
    if is_vertical:
        return _Bounds(min_breadth, max_breadth, 0, end)
    return _Bounds(0, end, min_breadth, max_breadth)


def _select_layout(
    labels: Mapping[int, NodeLabel], depth: int, direction: TreeDirection, family: str
) -> _TreeLayout:
    """Lay out the tree. ``"auto"`` is vertical unless that would print too small on a page."""
    layout = _TreeLayout.from_labels(labels, depth, direction != "right", family)
    page_size = _PAGE_WIDTH_POINTS, _PAGE_HEIGHT_POINTS
    if direction != "auto" or layout.compute_scale(*page_size) >= _MIN_VERTICAL_PAGE_SCALE:
        return layout
    horizontal = _TreeLayout.from_labels(labels, depth, False, family)
    return max(layout, horizontal, key=lambda candidate: candidate.compute_scale(*page_size))


def _find_max_legible_depth(
    labels: Mapping[int, NodeLabel], tree_depth: int, direction: TreeDirection, family: str
) -> int:
    """Return the largest depth whose layout is legible on a figure of the maximum size."""
    # Start one level above the first node beyond `_MAX_NODE_COUNT`, or above a sentinel node.
    max_depth = sorted([*labels, 2 << tree_depth])[: _MAX_NODE_COUNT + 1][-1].bit_length() - 2
    for depth in range(max_depth, 0, -1):
        layout = _select_layout(labels, depth, direction, family)
        if layout.compute_scale(_MAX_FIGURE_POINTS, _MAX_FIGURE_POINTS) >= _MIN_LEGIBLE_SCALE:
            return depth
    return 0


@define
class _Canvas:
    """The rows of each layer's data. y is stored negated, because plotnine's y axis points up."""

    boxes: list[dict[str, Any]] = Factory(list)
    patches: list[tuple[Any, ...]] = Factory(list)
    edge_points: list[tuple[Any, ...]] = Factory(list)
    texts: list[tuple[Any, ...]] = Factory(list)

    def add_text(
        self, run: TextRun, x: float, y: float, number: int = 0, alignment: str = "left"
    ) -> None:
        """Add `run` for the node `number`, aligned at `x` with the top of its line at `y`."""
        baseline = y + run.height / 2 + 0.35 * run.size
        self.texts.append((number, x, -baseline, alignment, escape_label(run.text), *run[1:]))

    def add_text_block(self, block: TextBlock, x: float, y: float, number: int) -> None:
        """Add `block` for the node `number`, centered at `x` with its top at `y`."""
        for line in block.lines:
            left = x - block.measure_line_width(line) / 2
            for run in line:
                width = run.measure_width(block.family)
                top = y + (line[0].height - run.height) / 2
                self.add_text(run, left + width / 2, top, number, "center")
                left += width + RUN_SPACING_POINTS
            y += line[0].height

    def add_patch(
        self, x: float, y: float, width: float, height: float, fill_value: float, alpha: float
    ) -> None:
        """Add a rectangle with its top left corner at (`x`, `y`), colored by `fill_value`."""
        self.patches.append((x, x + width, -y - height, -y, fill_value, alpha))


def _draw_node(canvas: _Canvas, layout: _TreeLayout, number: int, label: NodeLabel) -> None:
    """Add the box of the node `number`, with its text and probability bar, to `canvas`."""
    box, position = layout.label_layouts[number], layout.positions[number]
    x, y = layout.convert_to_xy(position.start + layout.get_length(box) / 2, position.center)
    width, is_leaf = box.width, not label.split_lines
    left, top = x - width / 2, y - box.height / 2
    limits = (left, left + width, -top - box.height, -top)
    canvas.boxes.append(
        {
            "node": number,
            "is_leaf": is_leaf,
            "prediction": label.prediction_text,
            "cover": label.cover,
            **dict(zip(_RECTANGLE_COLUMNS, limits, strict=True)),
        }
    )
    alpha = (0.38 if is_leaf else 0.13) if label.probabilities else (1.0 if is_leaf else 0.55)
    canvas.add_patch(left, top, width, box.header_height, label.fill_value, alpha)
    canvas.add_text_block(box.header, x, top + PADDING_POINTS / 2, number)
    top += box.header_height
    for class_code, probability in enumerate(label.probabilities):
        if probability > 0:
            canvas.add_patch(left, top, width * probability, box.bar_height, class_code, 1.0)
            left += width * probability
    canvas.add_text_block(box.footer, x, top + box.bar_height + PADDING_POINTS / 2, number)


def _draw_edge(canvas: _Canvas, layout: _TreeLayout, number: int, cover: float) -> None:
    """Add the edge into the node `number`: two segments around its label, thicker with `cover`."""
    child, parent = layout.positions[number], layout.positions[number // 2]
    edge_label = layout.label_layouts[number].edge_label
    parent_end = parent.start + layout.get_length(layout.label_layouts[number // 2])
    label_length = layout.get_length(edge_label) + (2 if layout.is_vertical else 4)
    label_end = child.start - EDGE_LABEL_MARGIN_POINTS
    segments = [
        [
            (parent_end, parent.center),
            (child.junction, parent.center),
            (child.junction, child.center),
            (label_end - label_length, child.center),
        ],
        [(label_end, child.center), (child.start, child.center)],
    ]
    for index, segment in enumerate(segments):
        for x, y in (layout.convert_to_xy(*point) for point in segment):
            canvas.edge_points.append((number, f"{number} {index}", x, -y, 0.4 + 1.4 * cover))
    x, y = layout.convert_to_xy(label_end - label_length / 2, child.center)
    canvas.add_text_block(edge_label, x, y - edge_label.height / 2, number)


def _draw_legend(
    canvas: _Canvas, legend: Legend, left: float, right: float, y: float, family: str
) -> float:
    """Add `legend` between `left` and `right`, starting at `y`, and return the y of its bottom.

    The legend is inside the panel so that it scales with the tree.
    """
    font_size = min(8 * max((right - left) / _PAGE_WIDTH_POINTS, 1) ** 0.5, 12)
    names = (legend.outcome_name, *legend.classes) if legend.classes else ()
    x = left
    # The outcome name is the title. It has class code -1 and no swatch.
    for class_code, name in enumerate(names, start=-1):
        indent = _SWATCH_POINTS + 3 if class_code >= 0 else 0
        weight = "normal" if indent else "bold"
        run = TextRun(" ".join(wrap_name(name)), "legend", font_size, weight)
        scale = min((right - left - indent) / run.measure_width(family), 1)
        run = run._replace(size=font_size * scale)
        width = run.measure_width(family)
        if x + indent + width > right and x > left:
            x, y = left, y + 1.5 * font_size
        if indent:
            swatch_top = y + (run.height - _SWATCH_POINTS) / 2
            canvas.add_patch(x, swatch_top, _SWATCH_POINTS, _SWATCH_POINTS, class_code, 1.0)
        canvas.add_text(run, x + indent, y)
        x += indent + width + font_size
    y += 1.7 * font_size * bool(legend.classes)
    for line in _wrap_caption(legend.caption, font_size, right - left, family):
        canvas.add_text(line, left, y)
        y += line.height
    return y


def _wrap_caption(caption: str, font_size: float, max_width: float, family: str) -> list[TextRun]:
    """Wrap `caption` into lines that are at most `max_width` points wide."""
    for character_count in range(len(caption), 0, -4):
        lines = [
            TextRun(line, "caption", font_size, color=SECONDARY_TEXT_COLOR)
            for line in textwrap.wrap(caption, character_count)
        ]
        if all(line.measure_width(family) <= max_width for line in lines):
            break
    return lines


def _build_plot(canvas: _Canvas, classes: Sequence[str], family: str, bounds: _Bounds) -> ggplot:
    """Convert `canvas` to a ggplot whose figure size fits `bounds`."""
    left, right = bounds.left - _MARGIN_POINTS, bounds.right + _MARGIN_POINTS
    top, bottom = bounds.top - _MARGIN_POINTS, bounds.bottom + _MARGIN_POINTS
    scale = min(_MAX_FIGURE_POINTS / max(right - left, bottom - top) * 0.999, 1)
    inches_per_unit = scale / _POINTS_PER_INCH
    patches = pd.DataFrame(canvas.patches, columns=[*_RECTANGLE_COLUMNS, "value", "alpha"])
    texts = pd.DataFrame(
        canvas.texts, columns=["node", "x", "y", "ha", "label", *TextRun._fields[1:]]
    )
    edge_points = pd.DataFrame(canvas.edge_points, columns=["node", "segment", "x", "y", "size"])
    if classes:
        categories = list(dict.fromkeys(map(escape_label, classes)))
        patch_classes = [escape_label(classes[int(code)]) for code in patches["value"]]
        patches["value"] = pd.Categorical(patch_classes, categories)
        fill_scale: Any = scale_fill_manual(get_palette(len(categories)), limits=categories)
    else:
        fill_scale = scale_fill_gradient("#F2F7FC", "#62A9DA")
    plot = ggplot(pd.DataFrame(canvas.boxes))
    if len(edge_points):
        edge_mapping = aes("x", "y", group="segment", size="size")
        plot += geom_path(edge_mapping, edge_points, color=_EDGE_COLOR, lineend="butt")
    rectangle = {name: name for name in _RECTANGLE_COLUMNS}
    text_mapping = aes(
        "x", "y", label="label", size="size", color="color", fontweight="weight", ha="ha"
    )
    return (
        plot
        + geom_rect(aes(**rectangle), fill="white")
        + geom_rect(aes(**rectangle, fill="value", alpha="alpha"), patches, show_legend=False)
        + geom_rect(aes(**rectangle), fill="none", color="#707070", size=0.3)
        + geom_scaled_text(text_mapping, texts, va="baseline", family=family)
        + fill_scale
        + [scale_alpha_identity(), scale_color_identity(), scale_size_identity()]
        + coord_fixed(xlim=(left, right), ylim=(-bottom, -top), expand=False)
        + [scale_x_continuous(name="", breaks=[]), scale_y_continuous(name="", breaks=[])]
        + theme_void()
        + theme(
            figure_size=((right - left) * inches_per_unit, (bottom - top) * inches_per_unit),
            dpi=150,
            plot_margin=0,
            plot_background=element_rect(fill="white", color="white"),
        )
    )
