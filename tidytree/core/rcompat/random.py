"""R's random number generator, so that a seed selects the same rows as in R."""

import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray
lazy from scipy.special import ndtri

from tidytree.core.arrays import Floats, Ints
from tidytree.core.validation import validate_choice, validate_integer
lazy from tidytree.core.rcompat.random_kernels import draw_from_pool, sort_descending

type Platform = Literal["linux", "windows", "macos"]

_WORD_MODULUS = 2**32
_STATE_WORD_COUNT = 624
# R fills the state from a linear congruential generator, after discarding this many outputs.
_DISCARDED_SEED_WORD_COUNT = 50
_MAX_SEED = 2**31 - 1
_MAX_DRAWN_SEED = 10**5
# From a larger population, R draws a small sample with replacement and rejects the duplicates.
_MAX_POOL_SIZE = 10**7
_MAX_DRAWS_PER_BATCH = 2**15
_MIN_WORDS_PER_BATCH = 64


class _ZeroSeedSequence(np.random.bit_generator.ISeedSequence):
    """A seed sequence that skips numpy's slow seeding, for a state that is then overwritten."""

    def generate_state(self, n_words: int, dtype: Any = None) -> Any:
        return [0] * n_words


class RandomStream:
    """R's Mersenne Twister, with rejection sampling for integers.

    Parameters
    ----------
    seed
        The argument of R's ``set.seed()``.
    is_seeded
        Whether the user provided the seed, and therefore expects the same draws as in R.
    platform
        The operating system whose R results to reproduce, for engines whose draws depend on it.
    """

    def __init__(self, seed: int, is_seeded: bool = True, platform: Platform = "linux") -> None:
        self.is_seeded, self.platform = is_seeded, platform
        self._seed_or_state: int | Mapping[str, Any] = seed
        self._buffered_words: Ints = np.empty(0, dtype=np.int64)

    @cached_property
    def _generator(self) -> Any:
        """The bit generator. It is created lazily, because most resample streams never draw."""
        if isinstance(self._seed_or_state, Mapping):
            key, position = self._seed_or_state["key"].tolist(), self._seed_or_state["pos"]
        else:
            # R overwrites the first word with the position.
            words = compute_seed_words(self._seed_or_state, _STATE_WORD_COUNT + 1)
            key, position = words[1:], _STATE_WORD_COUNT
        generator: Any = np.random.MT19937(_ZeroSeedSequence())  # type: ignore[arg-type]
        generator.state = {"bit_generator": "MT19937", "state": {"key": key, "pos": position}}
        return generator

    def copy(self) -> RandomStream:
        """Return an independent stream that produces the same draws.

        Few words are buffered, so a copy takes a few kilobytes and can serve as a checkpoint.
        """
        stream = RandomStream(0, self.is_seeded, self.platform)
        stream.restore_state(self)
        return stream

    def restore_state(self, checkpoint: RandomStream) -> None:
        """Set the state of this stream to that of `checkpoint`, which `copy` returned."""
        if "_generator" in vars(checkpoint):
            self._seed_or_state = checkpoint._generator.state["state"]
        else:
            self._seed_or_state = checkpoint._seed_or_state
        self._buffered_words = checkpoint._buffered_words.copy()
        vars(self).pop("_generator", None)

    def reseed(self, seed: int) -> None:
        """Restart this stream from `seed`, like a call of ``set.seed()`` within an R function."""
        self.restore_state(RandomStream(seed))

    def draw_seed(self) -> int:
        """Draw a seed as tidymodels does: R's ``sample.int(10^5, 1)``."""
        return self.draw_index(_MAX_DRAWN_SEED) + 1

    def peek_uniform(self) -> float:
        """Return the next uniform number, without consuming it."""
        return max(int(self._peek_words(1)[0]), 0.5) / _WORD_MODULUS

    def draw_uniform(self, size: int) -> Floats:
        """Return `size` uniform numbers between 0 and 1: R's ``runif(size)``."""
        words = self._peek_words(size)[:size]
        self._consume_words(size)
        return np.maximum(words, 0.5) / _WORD_MODULUS

    def draw_normal(self, size: int) -> Floats:
        """Return `size` standard normal numbers: R's ``rnorm(size)``."""
        high, low = self.draw_uniform(2 * size).reshape(-1, 2).T
        return np.asarray(ndtri((np.floor(2**27 * high) + low) / 2**27))

    def draw_weighted_index(self, weights: Floats) -> int:
        """Return one index of `weights`: R's ``sample.int(n, 1, prob=weights) - 1``."""
        probabilities, order = weights / np.cumsum(weights)[-1], np.arange(len(weights))
        sort_descending(probabilities, order)
        cumulative = np.cumsum(probabilities[order[:-1]])
        return int(order[np.searchsorted(cumulative, self.draw_uniform(1)[0])])

    def sample_with_replacement(self, n: int, size: int) -> Ints:
        """Return `size` indices below `n`: R's ``sample.int(n, size, replace=TRUE) - 1``."""
        bit_count = (n - 1).bit_length()
        words_per_index = bit_count // 16 + 1
        batches = [np.empty(0, dtype=np.int64)]
        remaining_count = size
        while remaining_count:
            attempt_count = min(remaining_count * 2**bit_count // n + 64, _MAX_DRAWS_PER_BATCH)
            word_count = attempt_count * words_per_index
            high_bits = self._peek_words(word_count)[:word_count] >> 16
            candidates = high_bits[::words_per_index]
            for offset in range(1, words_per_index):
                candidates = candidates << 16 | high_bits[offset::words_per_index]
            candidates &= 2**bit_count - 1
            accepted_indices = np.flatnonzero(candidates < n)[:remaining_count]
            batches.append(candidates[accepted_indices])
            remaining_count -= len(accepted_indices)
            used_count = attempt_count if remaining_count else int(accepted_indices[-1]) + 1
            self._consume_words(words_per_index * used_count)
        return np.concatenate(batches)

    def draw_index(self, n: int) -> int:
        """Return ``sample_with_replacement(n, 1)[0]``, without the cost of array operations."""
        bit_count = (n - 1).bit_length()
        word_count = bit_count // 16 + 1
        while True:
            index = 0
            for word in self._peek_words(word_count)[:word_count].tolist():
                index = index << 16 | word >> 16
            self._consume_words(word_count)
            index &= (1 << bit_count) - 1
            if index < n:
                return index

    def skip_sample(self, n: int, size: int) -> None:
        """Advance the stream as ``sample_with_replacement(n, size)`` does."""
        bit_count = (n - 1).bit_length()
        # While at least a batch of indices remains, every attempt of a batch is consumed.
        while bit_count < 16 and size >= _MAX_DRAWS_PER_BATCH:
            words = self._peek_words(_MAX_DRAWS_PER_BATCH)[:_MAX_DRAWS_PER_BATCH]
            size -= int(np.count_nonzero(words & ((2**bit_count - 1) << 16) < n << 16))
            self._consume_words(_MAX_DRAWS_PER_BATCH)
        self.sample_with_replacement(n, size)

    def sample_without_replacement(self, n: int, size: int | None = None) -> Ints:
        """Return `size` distinct indices below `n`: R's ``sample.int(n, size) - 1``.

        By default, return a permutation of all `n` indices.
        """
        size = n if size is None else size
        if n > _MAX_POOL_SIZE and size <= n / 2:
            return self._sample_rejecting_duplicates(n, size)
        return self.sample_from_pool(np.arange(n), size)

    def sample_from_pool(self, pool: NDArray[Any], size: int | None = None) -> NDArray[Any]:
        """Return ``pool[sample_without_replacement(len(pool), size)]``, and overwrite `pool`.

        A narrow dtype is faster.
        """
        size = len(pool) if size is None else size
        sample, drawn_count = np.empty(size, dtype=pool.dtype), 0
        while drawn_count < size:
            words = self._peek_words(min(size - drawn_count + 64, _MAX_DRAWS_PER_BATCH))
            drawn_count, consumed_count = draw_from_pool(words, pool, sample, drawn_count)
            self._consume_words(consumed_count)
        return sample

    def _sample_rejecting_duplicates(self, n: int, size: int) -> Ints:
        sample: Ints = np.empty(0, dtype=np.int64)
        while len(sample) < size:
            sample = np.concatenate([sample, self.sample_with_replacement(n, size - len(sample))])
            sample = sample[np.sort(np.unique(sample, return_index=True)[1])]
        return sample

    def _peek_words(self, min_count: int) -> Ints:
        """Return at least `min_count` of the next 32-bit words, without consuming them."""
        words = self._buffered_words
        if len(words) < min_count:
            new_count = max(min_count - len(words), _MIN_WORDS_PER_BATCH)
            new_words = self._generator.random_raw(new_count).view(np.int64)
            words = np.concatenate([words, new_words]) if len(words) else new_words
            self._buffered_words = words
        return words

    def _consume_words(self, count: int) -> None:
        self._buffered_words = self._buffered_words[count:]


_global_stream = RandomStream(secrets.randbits(32), is_seeded=False)
_context_stream: ContextVar[RandomStream | None] = ContextVar("context_stream", default=None)


def set_seed(seed: int, platform: Platform = "linux") -> None:
    """Seed the random number generator, like R's ``set.seed()``.

    Later calls draw the same numbers as in R, so the same script produces the same splits and
    folds. numpy's global state is not affected.

    Parameters
    ----------
    seed
        An integer with an absolute value of at most ``2**31 - 1``.
    platform
        The operating system on which R computed the results to reproduce. For the same seed, ranger
        and xgboost draw other random numbers on macOS than on Linux and Windows. It also applies to
        later calls that have their own ``seed`` argument.
    """
    global _global_stream
    validate_choice(platform, "platform", "set_seed()", get_args(Platform.__value__))
    _global_stream = _create_seeded_stream(seed, platform, "set_seed()")


def resolve_stream(seed: int | None, caller: str) -> RandomStream:
    """Return a new stream for `seed`, or the current stream if `seed` is None."""
    current = _context_stream.get() or _global_stream
    return current if seed is None else _create_seeded_stream(seed, current.platform, caller)


@contextmanager
def use_stream(stream: RandomStream) -> Iterator[None]:
    """Make `stream` the current stream in the enclosed block, for draws in nested calls."""
    with _context_stream.set(stream):
        yield


def compute_seed_words(seed: int, word_count: int) -> list[int]:
    """Return the first 32-bit words with which R's ``set.seed(seed)`` fills a generator's state."""
    # After k steps of `word = a * word + 1`, the word is a**k * seed + a**(k - 1) + ... + a + 1.
    powers = np.full(_DISCARDED_SEED_WORD_COUNT + word_count, 69069, np.uint64).cumprod()
    words = powers * (int(seed) % _WORD_MODULUS) + (powers.cumsum() - powers + 1)
    return list((words[_DISCARDED_SEED_WORD_COUNT:] % _WORD_MODULUS).tolist())


def _create_seeded_stream(seed: int, platform: Platform, caller: str) -> RandomStream:
    seed = validate_integer(seed, "seed", caller, -_MAX_SEED, _MAX_SEED)
    return RandomStream(seed, platform=platform)
