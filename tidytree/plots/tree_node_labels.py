"""The content of each node in a tree diagram, and its layout as lines of text."""

import textwrap
from collections.abc import Sequence
from typing import Self

from attrs import frozen

from tidytree.plots.text_geom import TextRun

type TextLine = Sequence[TextRun]

SECONDARY_TEXT_COLOR = "#555555"
PADDING_POINTS = 4.0
RUN_SPACING_POINTS = 5.0
_PROBABILITY_BAR_POINTS = 4.0
_MAX_NAME_CHARACTERS = 100
_MAX_NAME_LINE_CHARACTERS = 34
_MAX_LEVEL_LINE_CHARACTERS = 24
_MAX_SHORT_LEVEL_LINE_CHARACTERS = 16
_MAX_LEVEL_LINES = 6


@frozen(kw_only=True)
class NodeLabel:
    """The content of one node.

    Attributes
    ----------
    prediction_text, class_text, size_text
        The prediction, the class probabilities or counts, and the row count or percentage.
    fill_value
        The value that selects the fill color: the class code, or the mean in regression.
    probabilities
        The class probabilities; empty in regression.
    cover
        The node's fraction of the training weight.
    edge_lines, split_lines
        The text on the incoming edge, and the text of the node's own split (empty at a leaf).
    edge_length
        The relative extra length of the outgoing edge; 0 for the minimum length.
    collapsed_text
        The text that replaces the split if the node's children are not drawn.
    """

    prediction_text: str
    class_text: str
    size_text: str
    fill_value: float
    probabilities: Sequence[float]
    cover: float
    edge_lines: Sequence[str]
    split_lines: Sequence[str]
    edge_length: float
    collapsed_text: str


@frozen
class TextBlock:
    """Centered lines of text in the font `family`. Sizes are in points."""

    lines: Sequence[TextLine]
    family: str

    def measure_line_width(self, line: TextLine) -> float:
        """Return the width of `line`, including the spacing between its runs."""
        text_width = sum(run.measure_width(self.family) for run in line)
        return text_width + RUN_SPACING_POINTS * (len(line) - 1)

    @property
    def width(self) -> float:
        """The width of the widest line."""
        return max(map(self.measure_line_width, self.lines), default=0.0)

    @property
    def height(self) -> float:
        """The total height of the lines."""
        return sum(line[0].height for line in self.lines)


@frozen
class LabelLayout:
    """A node's edge label, and its box: a header, a probability bar and a footer with the split."""

    edge_label: TextBlock
    header: TextBlock
    bar_height: float
    footer: TextBlock

    @classmethod
    def from_label(
        cls, label: NodeLabel, is_collapsed: bool, is_compact: bool, family: str
    ) -> Self:
        """Lay out `label` in the font `family`.

        `is_collapsed` means that the children are not drawn; `is_compact` minimizes the line count.
        """
        prediction_lines = [
            [TextRun(line, "prediction", 9, "bold")] for line in wrap_name(label.prediction_text)
        ]
        class_runs = [TextRun(label.class_text, "classes", 8)] if label.class_text else []
        size_runs = [TextRun(label.size_text, "size", 8, color=SECONDARY_TEXT_COLOR)]
        if is_compact and len(prediction_lines) == 1:
            header = [[*prediction_lines[0], *class_runs, *size_runs]]
        elif " " not in label.class_text:
            header = [*prediction_lines, class_runs + size_runs]
        else:
            header = [*prediction_lines, class_runs, size_runs]
        footer = [
            [TextRun(line, "split", 9)] for text in label.split_lines for line in wrap_name(text)
        ]
        if is_collapsed and footer:
            text = f"… {label.collapsed_text}"
            footer = [[TextRun(text, "collapsed", 8, color=SECONDARY_TEXT_COLOR)]]
        return cls(
            TextBlock([[TextRun(line, "edge", 8.5)] for line in label.edge_lines], family),
            TextBlock(header, family),
            _PROBABILITY_BAR_POINTS if label.probabilities else 0.0,
            TextBlock(footer, family),
        )

    @property
    def width(self) -> float:
        """The width of the box."""
        return max(self.header.width, self.footer.width) + 2 * PADDING_POINTS + 2

    @property
    def header_height(self) -> float:
        """The height of the box above the probability bar."""
        return self.header.height + PADDING_POINTS

    @property
    def height(self) -> float:
        """The height of the box."""
        footer_height = self.footer.height + PADDING_POINTS if self.footer.lines else 0
        return self.header_height + self.bar_height + footer_height


def wrap_name(name: str) -> list[str]:
    """Wrap `name` into lines, eliding its middle if it is very long and quoting it if blank."""
    if len(name) > _MAX_NAME_CHARACTERS:
        name = f"{name[: _MAX_NAME_CHARACTERS // 2]}…{name[-_MAX_NAME_CHARACTERS // 2 :]}"
    return textwrap.wrap(name, _MAX_NAME_LINE_CHARACTERS, break_on_hyphens=False) or [f'"{name}"']


def wrap_levels(levels: Sequence[str]) -> list[str]:
    """List `levels` on a limited number of lines, ending with the count of any omitted levels.

    Single-word levels are separated by commas. Otherwise each level starts a new line, because
    it may contain commas itself.
    """
    is_comma_separated = all(level.strip().replace("_", "").isalnum() for level in levels)
    # A short list is more legible as a small block than as one wide line.
    is_long_list = sum(map(len, levels)) > 2 * _MAX_LEVEL_LINE_CHARACTERS
    max_width = _MAX_LEVEL_LINE_CHARACTERS if is_long_list else _MAX_SHORT_LEVEL_LINE_CHARACTERS
    lines: list[str] = []
    for index, level in enumerate(levels):
        is_last, level_lines = index + 1 == len(levels), wrap_name(level)
        if is_comma_separated:
            level_lines[-1] += "" if is_last else ","
        elif index:
            level_lines[0] = f"or {level_lines[0]}"
        if is_comma_separated and lines and len(lines[-1]) + len(level_lines[0]) < max_width:
            lines[-1] += f" {level_lines[0]}"
        elif len(lines) >= _MAX_LEVEL_LINES and not is_last:
            return [*lines, f"or {len(levels) - index:,} more"]
        else:
            lines += level_lines
    return lines
