"""The random stream that R's tune package gives each resample: L'Ecuyer's MRG32k3a."""

from functools import cache, cached_property
from itertools import islice
from typing import Self, cast, override

import numpy as np

from tidytree.core.arrays import Floats, Ints
from tidytree.core.rcompat.random import Platform, RandomStream, compute_seed_words
lazy from tidytree.core.rcompat.random_kernels import generate_lecuyer_uniforms

type _Vector = tuple[int, ...]
type _State = tuple[int, int, int, int, int, int]
type _Matrix = tuple[_Vector, ...]

# The generator combines two recurrences of order 3, each with a modulus and a step matrix.
_MODULI = (4294967087, 4294944443)
_STEP_MATRICES = (
    ((0, 1, 0), (0, 0, 1), (-810728, 1403580, 0)),
    ((0, 1, 0), (0, 0, 1), (-1370589, 0, 527612)),
)
# Resample r starts r * 2**127 + 2**76 steps after the seeded state.
_STREAM_EXPONENT, _SUBSTREAM_EXPONENT = 127, 76
# The state has six words. R skips a word that exceeds a modulus, about one in 200,000.
_SEED_WORD_COUNT = 16


class ResampleStream(RandomStream):
    """The stream of one resample. Its state is computed at the first draw, which most never make.

    Parameters
    ----------
    seed, is_seeded, platform
        As in `RandomStream`.
    resample_index
        The position of the resample in its call, or None for the seeded state itself.
    """

    def __init__(
        self, seed: int, is_seeded: bool, platform: Platform, resample_index: int | None
    ) -> None:
        self.is_seeded, self.platform = is_seeded, platform
        self._origin = seed, resample_index

    @cached_property
    def _state(self) -> _State:
        """The last three values of each recurrence."""
        return _compute_initial_state(*self._origin)

    @override
    def copy(self) -> Self:
        stream = object.__new__(type(self))
        vars(stream).update(vars(self))
        return stream

    @override
    def restore_state(self, checkpoint: RandomStream) -> None:
        self.__dict__ = vars(checkpoint).copy()

    @override
    def reseed(self, seed: int) -> None:
        self.restore_state(ResampleStream(seed, self.is_seeded, self.platform, None))

    @override
    def draw_uniform(self, size: int) -> Floats:
        uniforms = np.empty(size)
        self._state = generate_lecuyer_uniforms(*self._state, uniforms)
        return uniforms

    @override
    def peek_uniform(self) -> float:
        return float(self.copy().draw_uniform(1)[0])

    @override
    def _peek_words(self, min_count: int) -> Ints:
        uniforms = np.empty(min_count)
        generate_lecuyer_uniforms(*self._state, uniforms)
        return (uniforms * 2**32).astype(np.int64)

    @override
    def _consume_words(self, count: int) -> None:
        self.draw_uniform(count)


def create_resample_streams(
    parent: RandomStream, resample_count: int, first_index: int = 0
) -> list[RandomStream]:
    """Return the streams that R derives from the state of `parent`, which does not advance."""
    seed = int(parent.peek_uniform() * (2**32 - 1))
    return [
        ResampleStream(seed, parent.is_seeded, parent.platform, resample_index)
        for resample_index in range(first_index, first_index + resample_count)
    ]


def _compute_initial_state(seed: int, resample_index: int | None) -> _State:
    words = (word for word in compute_seed_words(seed, _SEED_WORD_COUNT) if word < min(_MODULI))
    step_count = 0
    if resample_index is not None:
        step_count = (resample_index << _STREAM_EXPONENT) + (1 << _SUBSTREAM_EXPONENT)
    state: list[int] = []
    for component, modulus in enumerate(_MODULI):
        vector = tuple(islice(words, 3))
        for exponent in range(step_count.bit_length()):
            if step_count >> exponent & 1:
                vector = _multiply_vector(_get_jump_matrix(component, exponent), vector, modulus)
        state += vector
    return cast(_State, tuple(state))


@cache
def _get_jump_matrix(component: int, exponent: int) -> _Matrix:
    """Return the matrix that advances the recurrence `component` by ``2**exponent`` steps."""
    if exponent == 0:
        return _STEP_MATRICES[component]
    half_jump = _get_jump_matrix(component, exponent - 1)
    columns = tuple(zip(*half_jump, strict=True))
    return tuple(_multiply_vector(columns, row, _MODULI[component]) for row in half_jump)


def _multiply_vector(matrix: _Matrix, vector: _Vector, modulus: int) -> _Vector:
    x, y, z = vector
    return tuple((a * x + b * y + c * z) % modulus for a, b, c in matrix)
