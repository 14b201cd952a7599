"""Seeds for the engines that have their own random number generator."""

from tidytree.core.rcompat.random import RandomStream

_MAX_INT32 = 2**31 - 1


def draw_seed(stream: RandomStream) -> int:
    """Draw a seed that fits a signed 32-bit integer from `stream`."""
    return int(stream.sample_with_replacement(_MAX_INT32, 1)[0])
