"""Groups of rows that no split separates."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Self

import numpy as np
import pandas as pd
from attrs import evolve, frozen

from tidytree.core.arrays import Ints, group_indices_by_code
from tidytree.core.errors import TidytreeValueError, format_count, format_list
from tidytree.core.rcompat.random import RandomStream
from tidytree.resampling.sampled_rows import SampledRows
from tidytree.resampling.strata import Strata, Stratifier, read_named_column

_MAX_BOOTSTRAP_DRAW_COUNT = 10**7


@frozen(eq=False)
class Groups:
    """A partition of the rows into groups that are sampled as units.

    Attributes
    ----------
    codes
        Shape (rows,). Each row's group, numbered by first appearance. Missing values are a group.
    row_counts, first_row_indices
        Shape (groups,). The number of rows in each group, and the index of its first row.
    """

    codes: Ints
    row_counts: Ints
    first_row_indices: Ints

    @classmethod
    def from_labels(cls, labels: Ints) -> Self:
        """Group the rows that have equal `labels`."""
        codes = pd.factorize(labels, use_na_sentinel=False)[0]
        first_row_indices = np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
        return cls(codes, np.bincount(codes), first_row_indices)

    @classmethod
    def from_column(
        cls, data: pd.DataFrame, group: str, stratifier: Stratifier | None, caller: str
    ) -> Self:
        """Group `data` by the column `group`, and raise if a group spans several strata."""
        groups = cls.from_labels(read_named_column(data, group, "group", caller).values)
        if len(groups) < 2:
            raise TidytreeValueError(
                f"{caller} needs at least 2 groups, but {group!r} has {len(groups)}."
            )
        if stratifier is not None:
            stratum_codes = stratifier.column.as_factor().values
            mismatch_mask = stratum_codes != stratum_codes[groups.first_row_indices][groups.codes]
            if len(invalid_groups := np.unique(groups.codes[mismatch_mask])):
                row_indices = groups.first_row_indices[invalid_groups]
                labels = data.rename(columns=str)[str(group)].iloc[row_indices].tolist()
                raise TidytreeValueError(
                    f"{caller} needs {stratifier.name!r} to be constant within each group, but it "
                    f"varies in {format_count(len(labels), 'group')}: {format_list(labels)}.\n"
                    "Stratify on a column that has one value per group."
                )
        return groups

    def __len__(self) -> int:
        return len(self.row_counts)

    def build_strata(
        self, stratifier: Stratifier, assessment_proportion: float, caller: str
    ) -> Strata:
        """Return strata with one code per group. Numbers are treated as classes, never binned."""
        class_stratifier = evolve(stratifier, column=stratifier.column.as_factor())
        row_strata = class_stratifier.build_strata(assessment_proportion, caller)
        return evolve(row_strata, codes=row_strata.codes[self.first_row_indices])

    def assign_strata(
        self,
        stratifier: Stratifier | None,
        assessment_proportion: float,
        stream: RandomStream,
        caller: str,
    ) -> list[Ints]:
        """Return the group indices of each stratum. Without `stratifier`, there is one stratum."""
        if stratifier is None:
            return [np.arange(len(self))]
        strata = self.build_strata(stratifier, assessment_proportion, caller)
        return group_indices_by_code(strata.assign_codes(stream))


@frozen(eq=False)
class SampledGroups:
    """A `RowIndexGetter` whose analysis rows are random samples of whole groups.

    Attributes
    ----------
    samples
        The samples of group indices, in the order in which they were drawn.
    order
        The index in `samples` of each split.
    empty_assessment_count
        The number of samples that contain every group.
    """

    groups: Groups
    samples: SampledRows
    order: Ints
    empty_assessment_count: int

    @classmethod
    def from_strata(
        cls,
        groups: Groups,
        stratum_groups: Sequence[Ints],
        prop: float | None,
        times: int,
        stream: RandomStream,
    ) -> Self:
        """Draw `times` samples of the proportion `prop` of the rows; if None, bootstrap samples."""
        draw = _draw_bootstrap if prop is None else partial(_draw_proportion, prop)
        samplers = [partial(draw, groups.row_counts[indices]) for indices in stratum_groups]
        samples = SampledRows.from_samplers(len(groups), stratum_groups, samplers, times, stream)
        first_groups, empty_count = [], 0
        for sampled_groups, other_groups in map(samples, range(times)):
            first_groups.append(sampled_groups.min())
            empty_count += not len(other_groups)
        # R lists the samples by their first row, and then shuffles their labels.
        order = np.argsort(first_groups, kind="stable")
        order = order[np.argsort(stream.sample_without_replacement(times))]
        return cls(groups, samples, order, empty_count)

    def __len__(self) -> int:
        return len(self.order)

    def __call__(self, index: int) -> tuple[Ints, Ints]:
        """Return the analysis and assessment row indices of the split `index`."""
        group_indices, _ = self.samples(int(self.order[index]))
        repeat_counts = np.bincount(group_indices, minlength=len(self.groups))[self.groups.codes]
        analysis_rows = np.arange(len(repeat_counts)).repeat(repeat_counts)
        return analysis_rows, np.flatnonzero(repeat_counts == 0)


def _draw_proportion(prop: float, row_counts: Ints, stream: RandomStream) -> Ints:
    """Return distinct random indices of `row_counts` that total about `prop` of its sum."""
    return _take_nearest_prefix(
        stream.sample_without_replacement(len(row_counts)), row_counts, prop
    )


def _draw_bootstrap(row_counts: Ints, stream: RandomStream) -> Ints:
    """Return indices of `row_counts`, drawn with replacement, that total about its sum."""
    group_count, row_count, min_size = len(row_counts), int(row_counts.sum()), int(row_counts.min())
    sufficient_count = row_count // min_size + 1
    # R draws `group_count` times as many indices as it can need, which determines later samples.
    draw_count = math.ceil(group_count * row_count / min_size)
    if draw_count > _MAX_BOOTSTRAP_DRAW_COUNT or not stream.is_seeded:
        draw_count = sufficient_count
    indices = stream.sample_with_replacement(group_count, min(draw_count, sufficient_count))
    stream.skip_sample(group_count, draw_count - len(indices))
    return _take_nearest_prefix(indices, row_counts, 1)


def _take_nearest_prefix(indices: Ints, row_counts: Ints, prop: float) -> Ints:
    """Return the non-empty prefix of `indices` whose proportion of the rows is nearest `prop`."""
    proportions = np.cumsum(row_counts[indices]) / row_counts.sum()
    last_index = min(int(np.searchsorted(proportions, prop, side="right")), len(indices) - 1)
    distances = np.abs(proportions - prop)
    if last_index > 0 and distances[last_index - 1] < distances[last_index]:
        last_index -= 1
    return indices[: last_index + 1]
