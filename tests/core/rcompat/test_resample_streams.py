import pickle

import pytest

from tidytree.core.rcompat.random import RandomStream
from tidytree.core.rcompat.resample_streams import create_resample_streams


def test_resample_streams_match_r():
    streams = create_resample_streams(RandomStream(1), 2)
    seeds = [[stream.draw_seed() for _ in range(3)] for stream in streams]
    assert seeds == [[76461, 89998, 78788], [72981, 51205, 79690]]
    assert create_resample_streams(RandomStream(3), 1)[0].draw_uniform(1) == 0.9852355101446124


def test_create_resample_streams_inherits_platform_without_advancing_parent():
    parent = RandomStream(1, platform="macos")
    (stream,) = create_resample_streams(parent, 1)
    assert pickle.loads(pickle.dumps(stream)).copy().platform == "macos"
    assert parent.draw_uniform(1) == RandomStream(1).draw_uniform(1)


@pytest.mark.parametrize("draw_count", [0, 5])
def test_resample_stream_repeats_draws_when_restored(draw_count):
    stream = create_resample_streams(RandomStream(1), 3)[2]
    if draw_count:
        stream.draw_uniform(draw_count)
    checkpoint = stream.copy()
    expected = stream.sample_without_replacement(300).tolist()
    stream.restore_state(checkpoint)
    assert stream.sample_without_replacement(300).tolist() == expected
    assert checkpoint.sample_without_replacement(300).tolist() == expected
