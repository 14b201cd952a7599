"""Repeated random samples of rows, regenerated on access if they are too large to store."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from tidytree.core.arrays import Ints
from tidytree.core.rcompat.random import RandomStream
from tidytree.resampling.splits import pair_with_complement

type Sampler = Callable[[RandomStream], Ints]

_MAX_STORED_ROWS = 2**24
# A sample of up to this many rows is always stored, because a stream copy is about as large.
_ROWS_PER_CHECKPOINT = 2048


@frozen(eq=False)
class StratumSamples:
    """The results of repeated calls of `sampler`.

    Each of `records` is either a sample or a copy of the random stream from just before the call.
    """

    sampler: Sampler
    records: Sequence[NDArray[Any] | RandomStream]

    @classmethod
    def from_sampler(
        cls, sampler: Sampler, stratum_size: int, row_count: int, times: int, stream: RandomStream
    ) -> Self:
        """Call `sampler` `times` times for a stratum of `stratum_size` out of `row_count` rows."""
        if (
            times == 1
            or row_count * times <= _MAX_STORED_ROWS
            or stratum_size <= _ROWS_PER_CHECKPOINT
        ):
            dtype = np.min_scalar_type(stratum_size)
            return cls(sampler, [sampler(stream).astype(dtype) for _ in range(times)])
        checkpoints = []
        for _ in range(times):
            checkpoints.append(stream.copy())
            sampler(stream)
        return cls(sampler, checkpoints)

    def __getitem__(self, index: int) -> Ints:
        record = self.records[index]
        if isinstance(record, RandomStream):
            return self.sampler(record.copy())
        return record.astype(np.int64)


@frozen(eq=False)
class SampledRows:
    """A `RowIndexGetter` whose analysis rows are random samples and whose other rows are assessed.

    Attributes
    ----------
    row_count
        The number of rows in the data.
    stratum_rows
        The row indices of each stratum, or None to sample from all rows and keep the sample order.
    samples
        For each stratum, the sampled indices into its rows.
    """

    row_count: int
    stratum_rows: Sequence[Ints] | None
    samples: Sequence[StratumSamples]

    @classmethod
    def from_samplers(
        cls,
        row_count: int,
        stratum_rows: Sequence[Ints] | None,
        samplers: Sequence[Sampler],
        times: int,
        stream: RandomStream,
    ) -> Self:
        """Call each of `samplers`, one per stratum, `times` times before the next, as R does."""
        stratum_sizes = get_stratum_sizes(row_count, stratum_rows)
        samples = [
            StratumSamples.from_sampler(sampler, stratum_size, row_count, times, stream)
            for sampler, stratum_size in zip(samplers, stratum_sizes, strict=True)
        ]
        return cls(row_count, stratum_rows, samples)

    def __call__(self, index: int) -> tuple[Ints, Ints]:
        """Return the analysis and assessment row indices of the split `index`."""
        if self.stratum_rows is None:
            return pair_with_complement(self.row_count, self.samples[0][index])
        analysis_rows = [
            rows.repeat(np.bincount(samples[index], minlength=len(rows)))
            for rows, samples in zip(self.stratum_rows, self.samples, strict=True)
        ]
        return pair_with_complement(self.row_count, np.concatenate(analysis_rows))


def get_stratum_sizes(row_count: int, stratum_rows: Sequence[Ints] | None) -> list[int]:
    """Return the length of each of `stratum_rows`; None is one stratum of `row_count` rows."""
    return [row_count] if stratum_rows is None else [len(rows) for rows in stratum_rows]
