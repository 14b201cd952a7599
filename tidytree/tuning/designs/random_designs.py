"""The random designs of R's DiceDesign package, with the same draws."""

import numpy as np
lazy from scipy.spatial.distance import cdist

from tidytree.core.arrays import Floats
from tidytree.core.rcompat.random import RandomStream
from tidytree.core.runtime.threads import raise_if_cancelled, single_blas_thread
lazy from tidytree.tuning.designs.entropy_kernels import exchange_points

# An exchange takes time proportional to the size of the correlation matrix.
_MAX_MATRIX_ENTRIES_PER_BATCH = 2**26
_MAX_EXCHANGES_PER_BATCH = 2**12


def draw_latin_hypercube(point_count: int, dimension_count: int, stream: RandomStream) -> Floats:
    """Return a design of shape (dimension_count, point_count), and reseed `stream` as R does."""
    stream.reseed(stream.draw_seed())
    offsets = stream.draw_uniform(dimension_count * point_count).reshape(-1, point_count)
    ranks = np.array([stream.sample_without_replacement(point_count) for _ in offsets])
    return (ranks + 1 - offsets) / point_count


def draw_max_entropy_design(
    point_count: int,
    dimension_count: int,
    variogram_range: float,
    iteration_count: int,
    stream: RandomStream,
) -> Floats:
    """Return a design of shape (dimension_count, point_count), and reseed `stream` as R does.

    Each iteration after the first replaces one point with a random one, unless that decreases the
    determinant of the points' spherical correlation matrix.
    """
    stream.reseed(stream.draw_seed())
    points = stream.draw_uniform(dimension_count * point_count).reshape(-1, point_count).T.copy()
    distances = np.minimum(cdist(points, points) / variogram_range, 1)
    correlations = 1 - (1.5 * distances - 0.5 * distances**3)
    with single_blas_thread:
        inverse = np.linalg.inv(correlations)
        sign, log_determinant = map(float, np.linalg.slogdet(correlations))
    scratch = np.empty((4, point_count))
    batch_size = min(_MAX_MATRIX_ENTRIES_PER_BATCH // point_count**2, _MAX_EXCHANGES_PER_BATCH)
    for remaining_count in range(iteration_count - 1, 0, -batch_size):
        raise_if_cancelled()
        draws = stream.draw_uniform(min(remaining_count, batch_size) * (dimension_count + 1))
        sign, log_determinant = exchange_points(
            draws.reshape(-1, dimension_count + 1),
            variogram_range,
            points,
            correlations,
            inverse,
            sign,
            log_determinant,
            scratch,
        )
    return points.T
