"""`PredictionColumns`: the names under which a table has predictions, to read and write them."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any, Self

import numpy as np
import pandas as pd
from attrs import frozen

from tidytree.core.arrays import Floats, Ints
from tidytree.core.columns import NUMBER, Column, ColumnType
from tidytree.core.dataframes.conversion import get_column_names, read_table, require_columns
from tidytree.core.errors import TidytreeTypeError, TidytreeValueError, format_list
from tidytree.core.predictions import Predictions, get_probability_names
from tidytree.core.selectors import Columns, SelectorScope, resolve_columns
from tidytree.core.storable import require, storable
from tidytree.scoring.class_labels import (
    PROBABILITY_PREFIX,
    add_unobserved_levels,
    align_estimate,
    match_probability_columns,
    read_classes,
)

_PROBABILITY_TOLERANCE = 1e-6


@frozen(eq=False)
class ExtendedPredictions(Predictions):
    """Predictions with the `extra_columns` that a custom adjustment added."""

    extra_columns: Mapping[str, Column] = frozendict()

    def to_columns(self, type: str = "all") -> dict[str, Any]:
        """Return the result columns of `type`. ``"all"`` includes the extra ones."""
        extra = self.extra_columns if type == "all" else {}
        return super().to_columns(type) | {name: extra[name].to_pandas() for name in extra}


@storable("prediction_columns")
@frozen(eq=False)
class PredictionColumns:
    """The columns with the predictions of `outcome`.

    Attributes
    ----------
    estimate_name
        The predicted number or class. It is empty if the table has no predicted class.
    probability_names
        One for each class. One of two may be empty, if the table has only the other's column.
    """

    outcome: ColumnType
    estimate_name: str
    probability_names: tuple[str, ...] = ()

    @classmethod
    def from_outcome(cls, outcome: ColumnType) -> Self:
        """Return the columns of a model's ``augment``."""
        if not outcome.is_factor:
            return cls(NUMBER, ".pred")
        return cls(outcome, ".pred_class", tuple(get_probability_names(outcome)))

    @property
    def schema(self) -> dict[str, ColumnType]:
        """The type of each column."""
        types = {self.estimate_name: self.outcome} | dict.fromkeys(self.probability_names, NUMBER)
        return {name: column_type for name, column_type in types.items() if name}

    def split_predictions(self, predictions: Predictions) -> dict[str, Column]:
        """Return the columns of `predictions` by name."""
        columns = {self.estimate_name: predictions.estimate}
        if predictions.probabilities is not None:
            values = map(Column, predictions.probabilities.T)
            columns.update(zip(self.probability_names, values, strict=True))
        if isinstance(predictions, ExtendedPredictions):
            columns |= predictions.extra_columns
        columns.pop("", None)
        return columns

    def collect_predictions(self, columns: Mapping[str, Column], caller: str) -> Predictions:
        """Validate `columns`, and return the inverse of `split_predictions`."""
        outcome, schema = self.outcome, self.schema
        numeric_names = [name for name in schema if not schema[name].is_factor]
        if names := [name for name in numeric_names if columns[name].type.kind != "number"]:
            raise TidytreeTypeError(f"{caller} needs numbers in {format_list(names)}.")
        extra = {name: column for name, column in columns.items() if name not in schema}
        if not outcome.is_factor:
            return ExtendedPredictions(Column(columns[self.estimate_name].values), None, extra)
        values = [columns[name].values for name in numeric_names]
        if "" in self.probability_names:
            values.insert(self.probability_names.index(""), 1 - values[0])
        probabilities = np.array(values).T
        lowest = np.fmin.reduce(probabilities, axis=None, initial=1)
        highest = np.fmax.reduce(probabilities, axis=None, initial=0)
        if lowest < -_PROBABILITY_TOLERANCE or highest > 1 + _PROBABILITY_TOLERANCE:
            raise TidytreeValueError(
                f"{caller} needs probabilities from 0 to 1 in {format_list(numeric_names)}, not "
                f"from {np.nanmin(probabilities):g} to {np.nanmax(probabilities):g}."
            )
        if name := self.estimate_name:
            estimate = align_estimate(columns[name].as_factor(), outcome, name, caller)
        else:
            estimate = Column(find_most_probable_codes(values), outcome)
        return ExtendedPredictions(estimate, probabilities, extra)

    def read_predictions(self, frame: pd.DataFrame, caller: str) -> Predictions:
        """Return the predictions in `frame`."""
        return self.collect_predictions(read_table(frame, self.schema, caller).columns, caller)

    def write_predictions(self, frame: pd.DataFrame, predictions: Predictions) -> pd.DataFrame:
        """Return a copy of `frame` whose columns have `predictions`."""
        result = frame.copy(deep=False)
        labels = dict(zip(get_column_names(frame), frame.columns, strict=True))
        for name, column in self.split_predictions(predictions).items():
            result[labels.get(name, name)] = column.to_pandas()
        return result

    def _validate_stored(self) -> None:
        is_match = len(self.probability_names) == len(self.outcome.levels)
        require(is_match, "probability_names must match the outcome")


def find_most_probable_codes(probabilities: Sequence[Floats]) -> Ints:
    """Return the index of the first largest of `probabilities` in each row, or -1 if one is NaN."""
    # numpy's argmax is several times slower across a few classes.
    largest = reduce(np.maximum, probabilities)
    codes, is_later = np.zeros(len(largest), np.int64), np.ones(len(largest), bool)
    for values in probabilities[:-1]:
        is_later &= values != largest
        codes += is_later
    codes[np.isnan(largest)] = -1
    return codes


def find_prediction_columns(
    frame: pd.DataFrame,
    truth: str,
    selection: Columns | None,
    class_name: str | None,
    is_classification: bool | None,
    caller: str,
    event_index: int | None = None,
) -> tuple[PredictionColumns, Column]:
    """Return the prediction columns of `frame`, and the values of its column `truth`.

    `selection` is the predicted number or the probabilities, by default ``.pred`` or
    ``.pred_<class>``, and `class_name` the predicted class. If `is_classification` is None, the
    columns determine it. A single probability whose name is no class is that of `event_index`.
    """
    all_names = get_column_names(frame)
    require_columns([truth, *filter(None, [class_name])], all_names, caller)
    if selection is None:
        names = [name for name in all_names if name.startswith(PROBABILITY_PREFIX)]
        names = [".pred"] if ".pred" in all_names and not is_classification else names
    else:
        names = resolve_columns(selection, SelectorScope(all_names), caller)
    if not (names := [name for name in names if name not in (".pred_class", class_name)]):
        raise TidytreeValueError(
            f"{caller} found no predicted numbers or probabilities among {format_list(all_names)}."
            "\nName their columns, or pass the result of augment()."
        )
    observed = read_table(frame, [truth], caller)[truth]
    is_numeric = observed.type.kind == "number"
    if is_classification is None:
        is_classification = not is_numeric or names[0].startswith(PROBABILITY_PREFIX)
    if not is_classification:
        if not is_numeric or len(names) > 1:
            raise TidytreeValueError(
                f"{caller} needs a numeric outcome and one column of predictions, but {truth!r} is "
                f"{observed.type} and the predictions are {format_list(names)}."
            )
        return PredictionColumns(NUMBER, names[0]), observed
    if is_numeric and not observed.is_integer_valued():
        raise TidytreeValueError(f"{caller} needs classes, but {truth!r} has fractional numbers.")
    observed = read_classes(frame.iloc[:, all_names.index(truth)], truth, caller)
    observed = add_unobserved_levels(observed, None, names, all_names)
    outcome = observed.type
    if len(outcome.levels) < 2:
        raise TidytreeValueError(
            f"{caller} needs at least two classes, but {truth!r} has {len(outcome.levels)}."
        )
    names, class_index = match_probability_columns(names, outcome, caller)
    if len(names) == 1:
        if class_index is None:
            class_index = outcome.default_event if event_index is None else event_index
        # The other class's column of the same model must stay consistent with this one.
        standard_names = get_probability_names(outcome)
        other_name = standard_names[1 - class_index]
        has_other = names[0] in standard_names and other_name in all_names
        names.insert(1 - class_index, other_name if has_other else "")
    observed = Column(observed.values.astype(np.int64), outcome)
    return PredictionColumns(outcome, class_name or "", tuple(names)), observed
