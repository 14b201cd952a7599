"""Text that can be measured before it is drawn and that scales with its panel."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.text import Text
from matplotlib.textpath import text_to_path
from plotnine import geom_text

_LINE_HEIGHT_FACTOR = 1.3
_MEASUREMENT_FONT_POINTS = 100
# Glyphs snap to pixels, which widens small text at low resolutions.
_WIDTH_SAFETY_FACTOR = 1.04


class TextRun(NamedTuple):
    """Single-line text in one style. `role` identifies its purpose; `size` is in points."""

    text: str
    role: str
    size: float
    weight: str = "normal"
    color: str = "#1A1A1A"

    @property
    def height(self) -> float:
        """The line height in points."""
        return self.size * _LINE_HEIGHT_FACTOR

    def measure_width(self, family: str) -> float:
        """Return the width in points when drawn in the font `family`."""
        advances = (_measure_advance(character, family, self.weight) for character in self.text)
        return self.size * sum(advances)


@lru_cache(maxsize=4096)
def _measure_advance(character: str, family: str, weight: Any) -> float:
    """Return the advance width of `character` per point of font size.

    Kerning is ignored because it only narrows a line.
    """
    font = FontProperties(family=family, weight=weight, size=_MEASUREMENT_FONT_POINTS)
    total_width, delimiter_width = (
        text_to_path.get_text_width_height_descent(text, font, ismath=False)[0]
        for text in (f"|{character}|", "||")
    )
    return _WIDTH_SAFETY_FACTOR * (total_width - delimiter_width) / _MEASUREMENT_FONT_POINTS


class geom_scaled_text(geom_text):
    """Text whose font size is in data units, so that the layout holds at any figure size."""

    def draw_panel(self, data: pd.DataFrame, panel_params: Any, coord: Any, ax: Axes) -> None:
        """Draw the text in `data` on `ax`, and add the artist that rescales it."""
        previous_text_count = len(ax.texts)
        super().draw_panel(data, panel_params, coord, ax)
        ax.add_artist(_FontScaler(ax, list(ax.texts)[previous_text_count:]))


class _FontScaler(Artist):
    """An artist that sets font sizes at draw time, when the panel size is final."""

    # Lower than that of the text, so that this artist is drawn first.
    zorder = 0

    def __init__(self, panel: Axes, texts: Sequence[Text]) -> None:
        super().__init__()
        self._panel = panel
        self._unscaled_sizes = [(text, float(text.get_fontsize())) for text in texts]
        self.set_in_layout(False)

    def draw(self, renderer: Any) -> None:
        origin, unit = self._panel.transData.transform([(0, 0), (1, 1)])
        scale = abs(unit - origin).min() / renderer.points_to_pixels(1)
        for text, size in self._unscaled_sizes:
            text.set_fontsize(size * scale)
