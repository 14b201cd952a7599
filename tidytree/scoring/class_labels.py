"""Class columns: conversion to level codes, and alignment of predictions by label."""

from collections.abc import Collection, Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from attrs import evolve
from numpy.typing import NDArray

from tidytree.core.columns import Column, ColumnType
from tidytree.core.dataframes.conversion import read_column
from tidytree.core.dataframes.training_validation import MAX_CLASS_COUNT
from tidytree.core.errors import TidytreeTypeError, TidytreeValueError, format_count, format_list
from tidytree.core.predictions import get_probability_names
from tidytree.core.rcompat.collation import format_level, get_collation_key
from tidytree.scoring.confusion_counts import count_codes

PROBABILITY_PREFIX = ".pred_"

_MAX_INT8_LABEL = 126


def read_classes(series: pd.Series, name: str, caller: str) -> Column:
    """Convert `series` to a factor column, with narrow codes where possible for speed."""
    if isinstance(series.dtype, pd.CategoricalDtype):
        classes = Column(series.array.codes, read_column(series.iloc[:0], name, caller).type)
    else:
        classes = _read_small_integers(series) or _read_labels(series, name, caller)
    if len(classes.type.levels) > MAX_CLASS_COUNT:
        raise TidytreeValueError(
            f"{caller} supports up to {MAX_CLASS_COUNT:,} classes, but {name!r} has "
            f"{len(classes.type.levels):,}.\nFor a numeric outcome, use a metric such as rmse."
        )
    return classes


def _read_small_integers(series: pd.Series) -> Column | None:
    """Convert booleans or integers from 0 to `_MAX_INT8_LABEL` to a factor, without hashing.

    Return None for any other `series`.
    """
    dtype = series.dtype
    if not isinstance(dtype, np.dtype) or dtype.kind not in "iub" or series.empty:
        return None
    values = series.to_numpy()
    # In the unsigned view, negative values also exceed the limit.
    max_label = int(values.view(f"u{dtype.itemsize}").max())
    if max_label > _MAX_INT8_LABEL:
        return None
    codes: NDArray[Any] = values.astype(np.int8)
    observed_mask = count_codes(codes, max_label + 1) > 0
    levels = tuple(observed_mask.nonzero()[0].astype(dtype).tolist())
    codes = codes if len(levels) == len(observed_mask) else (observed_mask.cumsum() - 1)[codes]
    return Column(codes, ColumnType("factor", levels, dtype=dtype))


def _read_labels(series: pd.Series, name: str, caller: str) -> Column:
    """Convert `series` to a factor, and reject dates, durations and non-integer numbers."""
    column = read_column(series, name, caller)
    if column.type.kind in ("date", "duration"):
        raise TidytreeTypeError(f"{caller} needs classes, but {name!r} is {column.type}.")
    if column.type.kind == "number" and (np.abs(np.modf(column.values)[0]) > 0).any():
        raise TidytreeTypeError(
            f"{caller} needs classes, but {name!r} contains non-integer numbers.\n"
            "Use a metric such as rmse for a numeric outcome, or roc_auc for probabilities."
        )
    return column.as_factor()


def _recode_by_label(column: Column, outcome: ColumnType) -> Column:
    """Recode `column` to the levels of `outcome`. Any other label becomes missing."""
    if column.type.levels == outcome.levels:
        return Column(column.values, outcome)
    new_codes = np.append(outcome._find_codes(column.type.levels), -1)
    return Column(new_codes[column.values], outcome)


def add_unobserved_levels(
    truth: Column,
    estimate: Column | None,
    probability_names: Sequence[str],
    column_names: Collection[str],
) -> Column:
    """Extend the levels of a non-categorical `truth` with classes that do not occur in it.

    The classes come from a categorical `estimate`, or from ``.pred_<class>`` columns among
    `probability_names` and `column_names`. A boolean or 0/1 truth always gets both levels.
    """
    outcome = truth.type
    if outcome.is_categorical:
        return truth
    levels = set(outcome.levels)
    if estimate is not None:
        if estimate.type.is_categorical and levels < set(estimate.type.levels):
            return _recode_by_label(truth, estimate.type)
        pairs = zip(estimate.type.levels, get_probability_names(estimate.type), strict=True)
        levels |= {level for level, name in pairs if name in column_names or not outcome.levels}
    expected_names = set(get_probability_names(outcome))
    if len(levels) < 2 or expected_names.intersection(probability_names):
        labels = [
            name.removeprefix(PROBABILITY_PREFIX)
            for name in set(probability_names) - expected_names
            if name.startswith(PROBABILITY_PREFIX)
        ]
        if all(isinstance(level, str) for level in levels):
            levels.update(labels)
        elif not any(isinstance(level, bool) for level in levels):
            levels.update(int(label) for label in labels if label.removeprefix("-").isdecimal())
    if len(levels) == 1 and levels < {0, 1}:
        levels = {False, True} if isinstance(levels.pop(), bool) else {0, 1}
    if len(levels) == len(outcome.levels) or len({isinstance(level, str) for level in levels}) > 1:
        return truth
    sorted_levels = tuple(sorted(levels, key=_get_level_sort_key))
    return _recode_by_label(truth, evolve(outcome, levels=sorted_levels))


def _get_level_sort_key(level: Hashable) -> tuple[object, ...]:
    """Return the key that sorts strings in R's collation order and other levels by value."""
    return get_collation_key(level) if isinstance(level, str) else (level,)


def align_estimate(estimate: Column, outcome: ColumnType, name: str, caller: str) -> Column:
    """Recode `estimate` to the levels of `outcome`, and raise if a row has any other label."""
    true_levels = set(outcome.levels)
    if not true_levels.issuperset(estimate.type.levels):
        row_counts = np.bincount(estimate.values + 1, minlength=len(estimate.type.levels) + 1)[1:]
        if unmatched_labels := [
            label
            for label, row_count in zip(estimate.type.levels, row_counts, strict=True)
            if row_count and label not in true_levels
        ]:
            raise TidytreeValueError(
                f"{caller} found {format_list(unmatched_labels)} in {name!r}, but the true classes "
                f"are {format_list(outcome.levels)}.\nFix the labels, or declare every class in "
                "the truth with pd.Categorical(..., categories=...)."
            )
    return _recode_by_label(estimate, outcome)


def match_probability_columns(
    names: Sequence[str], outcome: ColumnType, caller: str
) -> tuple[list[str], int | None]:
    """Sort the probability columns `names` in the level order of `outcome`.

    Also return the class index of a single column whose name identifies a class, otherwise None.
    """
    levels = outcome.levels
    codes_by_name = {format_level(level): code for code, level in enumerate(levels)}
    codes_by_name |= {name: code for code, name in enumerate(get_probability_names(outcome))}
    if levels == (0, 1):
        # R writes TRUE and FALSE, and a 0/1 truth may be scored with a model trained on booleans.
        for labels in (("0", "1"), ("False", "True"), ("FALSE", "TRUE")):
            codes_by_name |= {PROBABILITY_PREFIX + label: code for code, label in enumerate(labels)}
    if len(names) == 1 and len(levels) <= 2:
        return list(names), codes_by_name.get(names[0])
    names_by_code = {codes_by_name[name]: name for name in names if name in codes_by_name}
    unmatched_levels = [level for code, level in enumerate(levels) if code not in names_by_code]
    if names_by_code and unmatched_levels:
        raise TidytreeValueError(
            f"{caller} has no probabilities for {format_list(unmatched_levels)} among "
            f"{format_list(names)}.\n"
            f"Pass one column per class: {format_list(get_probability_names(outcome))}."
        )
    if len(levels) > 1 and len(names) != len(levels):
        raise TidytreeValueError(
            f"{caller} got {format_count(len(names), 'probability column')}, {format_list(names)}, "
            f"for the classes {format_list(levels)}.\n"
            "Pass one column per class or, for two classes, only the event's."
        )
    return [names_by_code.get(code, name) for code, name in enumerate(names)], None
