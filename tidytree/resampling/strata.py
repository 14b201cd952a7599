"""Assignment of rows to strata, which are sampled separately."""

from typing import Self

import numpy as np
import pandas as pd
from attrs import evolve, frozen

from tidytree.core.arrays import Floats, Ints
from tidytree.core.columns import Column
from tidytree.core.dataframes.conversion import read_table
from tidytree.core.errors import TidytreeTypeError, emit_warning, format_list
from tidytree.core.rcompat.collation import format_level, get_collation_key
from tidytree.core.rcompat.random import RandomStream
from tidytree.core.validation import validate_integer, validate_number

DEFAULT_BREAKS = 4

_DEFAULT_POOL = 0.1
_MAX_NUMERIC_CLASS_COUNT = 5
_MIN_ROWS_PER_BIN = 20
# With the default pool, no class is pooled if a rare one has fewer rows per assessment set.
_MIN_ASSESSMENT_ROWS_FOR_POOLING = 10


@frozen(eq=False)
class Strata:
    """The stratum of each row, before unassigned rows get a random one.

    Attributes
    ----------
    codes
        Shape (rows,). Numbered from 0 in sampling order; -1 for a missing value or pooled class.
    stratum_count
        The number of strata.
    class_labels
        The label of each stratum if the strata are classes and `pool` is the default, else empty.
    keeps_rare_classes
        Whether rare classes are separate strata although R would pool them.
    """

    codes: Ints
    stratum_count: int
    class_labels: tuple[object, ...] = ()
    keeps_rare_classes: bool = False

    def assign_codes(self, stream: RandomStream) -> Ints:
        """Return `codes` with each -1 replaced by a random stratum from `stream`."""
        unassigned_indices = np.flatnonzero(self.codes < 0)
        if not len(unassigned_indices):
            return self.codes
        codes = self.codes.copy()
        codes[unassigned_indices] = stream.sample_with_replacement(
            self.stratum_count, len(unassigned_indices)
        )
        return codes

    def warn_about_small_classes(self, min_count: float, consequence: str, caller: str) -> None:
        """Warn, stating `consequence`, about classes that occur fewer than `min_count` times."""
        if not self.class_labels:
            return
        counts = np.bincount(self.codes + 1)[1:]
        if labels := [self.class_labels[code] for code in np.flatnonzero(counts < min_count)]:
            emit_warning(
                f"{caller} has too few occurrences of {format_list(labels)} in strata, so "
                f"{consequence}.\nMerge or drop the rarest classes."
            )


@frozen(eq=False)
class Stratifier:
    """The column to stratify on, with the user's ``breaks`` and ``pool``."""

    name: str
    column: Column
    breaks: int
    pool: float
    is_default_pool: bool

    @classmethod
    def from_arguments(
        cls, data: pd.DataFrame, strata: str | None, breaks: int, pool: float | None, caller: str
    ) -> Self | None:
        """Validate a scheme's `strata`, `breaks` and `pool`. Return None if `strata` is None."""
        breaks = validate_integer(breaks, "breaks", caller, 1)
        threshold = _DEFAULT_POOL if pool is None else validate_number(pool, "pool", caller, 0, 1)
        if strata is None:
            return None
        column = read_named_column(data, strata, "strata", caller)
        return cls(str(strata), column, breaks, threshold, pool is None)

    def take_rows(self, row_indices: Ints, proportion: float) -> Self:
        """Restrict the column to `row_indices`, and divide `pool` by their `proportion` of rows."""
        return evolve(self, column=self.column.take_rows(row_indices), pool=self.pool / proportion)

    def build_strata(self, assessment_proportion: float, caller: str) -> Strata:
        """Return the strata for splits that assess `assessment_proportion` of the rows."""
        if self.column.type.is_factor or _has_few_distinct_values(self.column.values):
            strata = self._build_class_strata(assessment_proportion)
        else:
            strata = _build_quantile_strata(self.column.values, self.breaks)
        if strata is not None:
            return strata
        emit_warning(
            f"{caller} cannot stratify on {self.name!r}: it has too few rows for each class or bin."
            "\nThe rows are sampled as one stratum."
        )
        return Strata(np.zeros(len(self.column), dtype=np.int64), 1)

    def _build_class_strata(self, assessment_proportion: float) -> Strata | None:
        """Return one stratum per class that is not pooled, or None if all classes are pooled."""
        factor = self.column.as_factor()
        levels = factor.type.levels
        counts = np.bincount(factor.values + 1, minlength=len(levels) + 1)[1:]
        rare_mask = (counts > 0) & (counts / len(factor) < self.pool)
        assessment_counts = np.round(counts[rare_mask] * assessment_proportion, 9)
        keeps_rare_classes = self.is_default_pool and bool(
            (assessment_counts < _MIN_ASSESSMENT_ROWS_FOR_POOLING).any()
        )
        class_codes = np.flatnonzero((counts > 0) & (keeps_rare_classes | ~rare_mask)).tolist()
        if not class_codes:
            return None
        class_codes.sort(key=lambda code: get_collation_key(format_level(levels[code])))
        stratum_codes = np.full(len(levels) + 1, -1)
        stratum_codes[class_codes] = np.arange(len(class_codes))
        labels = tuple(levels[code] for code in class_codes) if self.is_default_pool else ()
        return Strata(stratum_codes[factor.values], len(class_codes), labels, keeps_rare_classes)


def read_named_column(data: pd.DataFrame, name: object, argument: str, caller: str) -> Column:
    """Read the column `name` of `data`. `argument` is the parameter that named it."""
    if not isinstance(name, str | int):
        raise TidytreeTypeError(
            f"{caller} needs {argument} to be the name of one column, not a {type(name).__name__}."
        )
    return read_table(data, [str(name)], caller)[str(name)]


def _has_few_distinct_values(values: Floats) -> bool:
    """Return whether the numeric column `values` is treated as classes instead of being binned."""
    # Testing a prefix first avoids a full pass over nearly every continuous column.
    return all(
        np.count_nonzero(~np.isnan(pd.unique(subset))) <= _MAX_NUMERIC_CLASS_COUNT
        for subset in (values[:1000], values)
    )


def _build_quantile_strata(values: Floats, breaks: int) -> Strata | None:
    """Bin `values` into at most `breaks` quantile bins. Return None if fewer than 2 fit."""
    bin_count = min(breaks, len(values) // _MIN_ROWS_PER_BIN)
    if bin_count < 2:
        return None
    missing_mask = np.isnan(values)
    probabilities = np.arange(bin_count + 1) / bin_count
    edges = np.unique(_compute_quantiles(values[~missing_mask], probabilities))
    codes = np.searchsorted(edges[1:-1], values)
    codes[missing_mask] = -1
    return Strata(codes, len(edges) - 1)


def _compute_quantiles(values: Floats, probabilities: Floats) -> Floats:
    """Return R's type 7 quantiles bit for bit, since rounding decides the bin of an edge value."""
    ranks = 1 + (len(values) - 1) * probabilities
    sorted_values = np.sort(values)
    lower = sorted_values[np.floor(ranks).astype(np.int64) - 1]
    upper = sorted_values[np.ceil(ranks).astype(np.int64) - 1]
    fractions = ranks % 1
    with np.errstate(invalid="ignore"):
        return np.where(lower == upper, lower, (1 - fractions) * lower + fractions * upper)
