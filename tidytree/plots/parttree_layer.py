"""The layer that `geom_parttree` returns: rectangles that may be unbounded or discrete."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from attrs import frozen
from mizani.transforms import reverse_trans
from plotnine import aes, geom_blank, geom_rect, ggplot

from tidytree.core.columns import Column
from tidytree.core.errors import TidytreeValueError, format_list
from tidytree.plots.theme import escape_label

_AXES = ("x", "y")


@frozen(eq=False, repr=False, kw_only=True)
class ParttreeLayer:
    """The leaf regions of a tree, to add to a ggplot with ``+``."""

    # By predictor, with one row per region: a column of levels, or lower and upper bound columns.
    _bounds: Mapping[str, Sequence[Column]]
    _split_variables: Collection[str]
    _predictions: Column
    _outcome_name: str
    _node_numbers: Sequence[int]
    _mapping: aes | None
    _flip: bool | None
    _geom_options: Mapping[str, Any]

    def __repr__(self) -> str:
        return f"<geom_parttree: the regions of {self._outcome_name!r}>"

    def __radd__(self, plot: ggplot) -> ggplot:
        outcome_name, fills = self._outcome_name, self._build_fill_values()
        data = pd.DataFrame({outcome_name: fills, "prediction": fills, "node": self._node_numbers})
        mapping, titles = {"fill": "prediction"}, {"fill": escape_label(outcome_name)}
        for axis, variable in self._assign_axes(plot).items():
            titles[axis] = escape_label(variable)
            if variable in self._split_variables:
                columns, axis_mapping = _build_axis_columns(axis, self._bounds[variable])
                data, mapping = data.assign(**columns), mapping | axis_mapping
        mapping |= self._mapping or {}
        mapping = {name: value for name, value in mapping.items() if name not in self._geom_options}
        options = {"alpha": 0.25, "color": "#404040", "size": 0.3, **self._geom_options}
        regions = _geom_region(aes(**mapping), data, inherit_aes=False, **options)
        plot.layers.insert(0, regions.to_layer())
        if self._predictions.type.is_factor and mapping.get("fill") in ("prediction", outcome_name):
            # Train the scale on all classes, predicted or not, so that fills match point colors.
            classes = pd.DataFrame(
                {"prediction": pd.Categorical(fills.categories, fills.categories)}
            )
            plot += geom_blank(aes(fill="prediction"), classes, inherit_aes=False)
        for aesthetic, title in titles.items():
            has_default_title = plot.labels.get(aesthetic, "") in ("", "prediction")
            if has_default_title and not _find_user_mapping(plot, aesthetic):
                setattr(plot.labels, aesthetic, title)
        return plot

    def _build_fill_values(self) -> Any:
        """Return each region's prediction: a float array, or a Categorical of escaped labels."""
        outcome_type = self._predictions.type
        if not outcome_type.is_factor:
            return self._predictions.values
        # plotnine sorts non-categorical values in Python's order, which can differ from R's.
        levels: Any = outcome_type.levels
        legend_order = levels if outcome_type.is_categorical else sorted(levels)
        labels = [escape_label(levels[code]) for code in self._predictions.values]
        return pd.Categorical(labels, list(dict.fromkeys(map(escape_label, legend_order))))

    def _assign_axes(self, plot: ggplot) -> dict[str, str]:
        """Return the predictor on each axis, from `flip` or from the mappings of `plot`."""
        expressions = {
            axis: expression for axis in _AXES if (expression := _find_user_mapping(plot, axis))
        }
        if self._flip is not None or not expressions:
            return dict(zip(_AXES[:: -1 if self._flip else 1], self._bounds, strict=False))
        axis_variables = {
            axis: name
            for axis, expression in expressions.items()
            for name in self._bounds
            if expression in (name, f"Q({name!r})", f'Q("{name}")')
        }
        if unmapped := sorted(set(self._split_variables) - set(axis_variables.values())):
            raise TidytreeValueError(
                f"geom_parttree() cannot find {format_list(unmapped)} among the plot's axes, "
                f"{format_list(expressions.values())}.\n"
                "Map the tree's predictors to x and y. If the axes use other names for them, pass "
                "flip=False (the formula's first predictor is x) or flip=True."
            )
        return axis_variables


def _find_user_mapping(plot: ggplot, aesthetic: str) -> str | None:
    """Return the expression that `plot` or one of the user's layers maps to `aesthetic`."""
    user_layers = [
        layer for layer in plot.layers if not isinstance(layer.geom, _geom_region | geom_blank)
    ]
    mappings = [plot.mapping, *(layer.mapping for layer in user_layers)]
    return next((str(mapping[aesthetic]) for mapping in mappings if aesthetic in mapping), None)


def _build_axis_columns(
    axis: str, bounds: Sequence[Column]
) -> tuple[dict[str, Any], dict[str, str]]:
    """Return the data columns and the aesthetic mapping for the `bounds` on `axis`.

    Infinite bounds are mapped as missing values, so that they do not train the scale.
    """
    if len(bounds) == 1:
        return {f"{axis}_level": bounds[0].to_pandas()}, {axis: f"{axis}_level"}
    columns, mapping = {}, {}
    for name, bound in zip((f"{axis}min", f"{axis}max"), bounds, strict=True):
        finite_values = np.where(np.isinf(bound.values), np.nan, bound.values)
        finite_bound = Column(finite_values, bound.type).to_pandas()
        columns[name] = bound.values if bound.type.kind == "number" else finite_bound
        columns[f"{name}_finite"], mapping[name] = finite_bound, f"{name}_finite"
    return columns, mapping


class _geom_region(geom_rect):
    """A rectangle that extends to the panel border wherever a bound is missing."""

    REQUIRED_AES: ClassVar[set[str]] = set()  # type: ignore[misc]
    DEFAULT_AES: ClassVar[dict[str, Any]] = {  # type: ignore[misc]
        **geom_rect.DEFAULT_AES,
        **dict.fromkeys(("x", "y", "xmin", "xmax", "ymin", "ymax"), np.nan),
    }

    def setup_data(self, data: pd.DataFrame) -> pd.DataFrame:
        """Convert the positions on discrete axes in `data` to intervals of width 1."""
        for axis in _AXES:
            if axis in data:
                centers = data[axis].astype(float)
                data[f"{axis}min"], data[f"{axis}max"] = centers - 0.5, centers + 0.5
        return data

    def draw_panel(self, data: pd.DataFrame, panel_params: Any, coord: Any, ax: Any) -> None:
        """Replace the missing bounds in `data` with infinities, and draw it on `ax`."""
        for axis, view in zip(_AXES, (panel_params.x, panel_params.y), strict=True):
            is_reversed = isinstance(getattr(view.scale, "_trans", None), reverse_trans)
            upper_limit = -np.inf if is_reversed else np.inf
            data = data.fillna({f"{axis}min": -upper_limit, f"{axis}max": upper_limit})
        super().draw_panel(data.drop(columns=list(_AXES)), panel_params, coord, ax)
