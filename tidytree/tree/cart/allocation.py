"""The arrays that the builder's kernels write to: their allocation, growth and reuse."""

import threading
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tidytree.core.arrays import Ints
from tidytree.tree.cart.kernels.entries import BLOCK_SIZE
from tidytree.tree.cart.kernels.gini_screen import INCREMENT_COUNT
from tidytree.tree.cart.kernels.records import NODE_DTYPE, SPLIT_DTYPE, Shifts, Sides
from tidytree.tree.cart.kernels.state import BuildArrays, ThreadBuffers

_INITIAL_FRONTIER_CAPACITY = 32


class BuildShape(NamedTuple):
    """The sizes and types that determine an `Allocation`."""

    variable_count: int
    position_count: int
    class_count: int
    max_level_count: int
    factor_count: int
    top_score_count: int
    max_surrogates: int
    thread_count: int
    has_weights: bool
    has_integer_masses: bool


class Allocation(NamedTuple):
    """The arrays of a build that hold no input, and the `shape` that they suit."""

    shape: BuildShape
    row_scratch: tuple[Sides, Shifts, Ints]
    thread_buffers: list[ThreadBuffers]
    build_arrays: BuildArrays


class Workspace(threading.local):
    """The arrays of each thread's last tree, which its next tree of the same shape overwrites.

    Reuse avoids allocations, and the page faults of new memory.
    """

    allocation: Allocation | None = None


def allocate_arrays(shape: BuildShape) -> Allocation:
    """Return uninitialized arrays for a build of `shape`."""
    position_count, node_capacity = shape.position_count, 8 * _INITIAL_FRONTIER_CAPACITY
    row_scratch = (
        np.empty(position_count, np.uint8),
        np.empty(position_count, np.int32),
        np.empty(position_count, np.int64),
    )
    build_arrays = BuildArrays(
        nodes=np.empty(node_capacity, NODE_DTYPE),
        class_counts=np.empty((node_capacity, shape.class_count)),
        splits=np.empty(4 * node_capacity, SPLIT_DTYPE),
        level_branches=np.empty(min(node_capacity * shape.max_level_count, 2**16), np.uint32),
        splittable_indices=np.empty(node_capacity, np.int64),
        candidates=np.empty((shape.variable_count, _INITIAL_FRONTIER_CAPACITY), SPLIT_DTYPE),
        candidate_levels=np.empty(shape.factor_count * position_count, np.uint32),
    )
    thread_buffers = [_allocate_buffers(shape, index) for index in range(shape.thread_count)]
    return Allocation(shape, row_scratch, thread_buffers, build_arrays)


def _allocate_buffers(shape: BuildShape, thread_index: int) -> ThreadBuffers:
    max_level_count, class_count = shape.max_level_count, shape.class_count
    int_buffer = np.empty(shape.position_count + 1, np.int64)
    float_buffer = int_buffer.view(np.float64)
    # The padding prevents false sharing between threads.
    scratch = np.empty((8, max(max_level_count, class_count) + 8))
    level_class_counts = np.empty((max_level_count + 1, class_count))
    return ThreadBuffers(
        variables=np.arange(thread_index, shape.variable_count, shape.thread_count),
        is_first=thread_index == 0,
        is_last=thread_index == shape.thread_count - 1,
        node_levels=np.empty(max_level_count, np.int64),
        level_order=np.empty(max_level_count, np.int64),
        level_sides=np.empty(max_level_count, np.uint8),
        level_class_counts=level_class_counts,
        level_accumulators=level_class_counts.view(np.float64 if shape.has_weights else np.int64),
        scratch=scratch,
        mass_scratch=scratch.view(np.int64 if shape.has_integer_masses else np.float64),
        top_scores=np.empty(shape.top_score_count),
        top_agreements=np.empty(shape.max_surrogates),
        increments=np.empty(INCREMENT_COUNT, np.int64),
        int_buffer=int_buffer,
        float_buffer=float_buffer,
        block_summaries=float_buffer[: shape.position_count // BLOCK_SIZE * 3].reshape(-1, 3),
    )


def reserve_capacity(arrays: BuildArrays, required_capacities: list[int]) -> BuildArrays:
    """Return `arrays`, enlarged to the `required_capacities` of `PROGRESS_DTYPE`."""
    frontier_size, node_count, split_count, element_count = required_capacities
    candidates = arrays.candidates
    if frontier_size > (capacity := candidates.shape[1]):
        candidates = np.empty((len(candidates), max(frontier_size, 2 * capacity)), SPLIT_DTYPE)
    return BuildArrays(
        _ensure_length(arrays.nodes, node_count),
        _ensure_length(arrays.class_counts, node_count),
        _ensure_length(arrays.splits, split_count),
        _ensure_length(arrays.level_branches, element_count),
        _ensure_length(arrays.splittable_indices, node_count),
        candidates,
        arrays.candidate_levels,
    )


def _ensure_length(array: NDArray[Any], min_length: int) -> NDArray[Any]:
    """Return `array`, or a copy at least twice as long if it is shorter than `min_length`."""
    if min_length <= len(array):
        return array
    enlarged = np.empty((max(min_length, 2 * len(array)), *array.shape[1:]), array.dtype)
    # Copy bytes, because numpy copies records one field at a time.
    enlarged[: len(array)].view(np.uint8)[:] = array.view(np.uint8)
    return enlarged
