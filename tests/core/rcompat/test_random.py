import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tidytree import TidytreeError, set_seed
from tidytree.core.rcompat.random import RandomStream, resolve_stream


def test_draw_uniform_matches_r():
    expected = [0.2655086631421, 0.3721238996368]
    assert RandomStream(1).draw_uniform(2) == pytest.approx(expected, abs=1e-13)
    assert RandomStream(-7).draw_uniform(1)[0] == 0.32649485557340086


def test_sample_with_replacement_matches_r():
    assert (RandomStream(123).sample_with_replacement(100, 5) + 1).tolist() == [31, 79, 51, 14, 67]
    assert (RandomStream(1).sample_with_replacement(65536, 3) + 1).tolist() == [24388, 59521, 58877]


def test_sample_without_replacement_matches_r():
    permutation = RandomStream(42).sample_without_replacement(10) + 1
    assert permutation.tolist() == [1, 5, 10, 8, 2, 4, 6, 9, 7, 3]
    sample = RandomStream(1).sample_without_replacement(20_000_000, 50_000) + 1
    assert sample[[0, -1]].tolist() == [10938497, 2440322]


@given(st.integers(1, 100_000), st.integers(0, 300), st.integers(0, 300))
def test_sample_with_replacement_does_not_depend_on_batching(n, first_size, second_size):
    batched_stream, reference_stream = RandomStream(5), RandomStream(5)
    batches = [
        batched_stream.sample_with_replacement(n, size) for size in (first_size, second_size)
    ]
    expected = reference_stream.sample_with_replacement(n, first_size + second_size)
    assert np.concatenate(batches).tolist() == expected.tolist()
    assert batched_stream.draw_uniform(1) == reference_stream.draw_uniform(1)


def test_resolve_stream_does_not_advance_global_stream_when_seeded():
    set_seed(3)
    resolve_stream(9, "f()").sample_without_replacement(50)
    assert resolve_stream(None, "f()").draw_uniform(1) == RandomStream(3).draw_uniform(1)


@pytest.mark.parametrize("seed", [1.5, "1", None, 2**31])
def test_set_seed_rejects_invalid_seed(seed):
    with pytest.raises(TidytreeError, match="seed"):
        set_seed(seed)


def test_resolve_stream_inherits_platform_of_set_seed():
    set_seed(3, platform="macos")
    assert resolve_stream(9, "f()").copy().platform == "macos"
    set_seed(3)
    assert resolve_stream(9, "f()").platform == "linux"


def test_set_seed_rejects_unknown_platform():
    with pytest.raises(TidytreeError, match="platform to be 'linux', 'windows' or 'macos'"):
        set_seed(1, platform="mac")


@pytest.mark.parametrize("n", [1, 2, 5, 2**15, 2**15 + 1, 100_000])
def test_draw_index_matches_sample_with_replacement(n):
    stream, reference_stream = RandomStream(3), RandomStream(3)
    actual = [stream.draw_index(n) for _ in range(100)]
    assert actual == reference_stream.sample_with_replacement(n, 100).tolist()
    assert stream.peek_uniform() == reference_stream.peek_uniform()


@pytest.mark.parametrize("n", [1, 5, 2**15, 2**15 + 1])
@pytest.mark.parametrize("size", [0, 2**15, 100_000])
def test_skip_sample_advances_like_sample_with_replacement(n, size):
    stream, reference_stream = RandomStream(3), RandomStream(3)
    stream.skip_sample(n, size)
    reference_stream.sample_with_replacement(n, size)
    assert stream.peek_uniform() == reference_stream.peek_uniform()
