"""Growing a forest: the buffers of the kernels, and the assignment of trees to threads."""

import math
from typing import NamedTuple

import numpy as np

from tidytree.core.arrays import Bools, Floats
from tidytree.core.errors import TidytreeValueError
from tidytree.core.runtime.threads import (
    get_thread_limit,
    map_threads,
    partition_rows,
    raise_if_cancelled,
)
from tidytree.tree.forest.config import ForestConfig
from tidytree.tree.forest.kernels.binning import MAX_PAIRWISE_SIZE
from tidytree.tree.forest.kernels.growth import FINISHED, LEVEL_BUFFER_FULL, grow_trees
from tidytree.tree.forest.kernels.random import GENERATOR_LENGTH, Generator
from tidytree.tree.forest.kernels.state import (
    MAX_DENSE_LEVEL_COUNT,
    PROGRESS_DTYPE,
    GrowthRules,
    RankedData,
    TreeBuffers,
    Workspace,
)
from tidytree.tree.forest.tree_chunk import TreeChunk
from tidytree.tree.kernels.routing import ROUTING_SPLIT_DTYPE
from tidytree.tree.kernels.vectors import INTEGER_LANE_COUNT, LANE_COUNT
from tidytree.tree.tree_arrays import TreeArrays

_SEED_MODULUS = 2**32
# A chunk's buffers have room for full trees. Only the part that is written takes memory.
_MAX_RESERVED_VALUES_PER_CHUNK = 2**24
_CHUNKS_PER_THREAD = 8
# In rows times candidate variables. A smaller chunk would spend much of its time in Python.
_MIN_COST_PER_CHUNK = 2**14
# Weighted sampling without replacement discards each repeated draw.
_MAX_EXPECTED_DRAWS_PER_ROW = 1000


class GrownChunk(NamedTuple):
    """Consecutive trees, with the last three arrays of their `TreeBuffers`."""

    first_tree_index: int
    trees: TreeChunk
    gains: Floats
    out_of_bag_mask: Bools
    generators: Generator


def build_rules(
    data: RankedData, config: ForestConfig, predictor_count: int, caller: str
) -> GrowthRules:
    """Translate `config` for the kernels."""
    sample_size = max(int(len(data.y) * config.sample_fraction), 1)
    if len(data.cumulative_weights) and not config.replace:
        sample_size = _limit_weighted_sample(data.cumulative_weights, sample_size, caller)
    seed = config.seed % _SEED_MODULUS
    if _SEED_MODULUS // math.gcd(seed, _SEED_MODULUS) < config.tree_count or not seed:
        # The trees' seeds, which are multiples of this one, would repeat.
        seed = _SEED_MODULUS - 1 - seed
    class_weights = np.ones(len(data.class_codes))
    if config.class_weights is not None:
        class_weights = np.take(config.class_weights, data.class_codes).astype(np.float64)
    return GrowthRules(
        seed=seed,
        uses_libcxx=config.uses_libcxx,
        sample_size=sample_size,
        replace=config.replace,
        mtry=config.mtry,
        # The kernels' integers have 64 bits.
        min_node_size=min(config.min_node_size, sample_size),
        min_bucket=min(config.min_bucket, sample_size),
        max_depth=min(config.max_depth or sample_size, sample_size),
        random_split_count=config.random_split_count,
        max_enumerated_levels=config.max_enumerated_levels,
        outputs_votes=config.outputs_votes,
        has_class_weights=bool((class_weights != 1).any()),
        class_weights=class_weights,
        predictor_count=predictor_count,
    )


def _limit_weighted_sample(cumulative_weights: Floats, sample_size: int, caller: str) -> int:
    """Return `sample_size`, limited to the number of rows that can be drawn."""
    probabilities = np.sort(np.diff(cumulative_weights, prepend=0))
    sample_size = min(sample_size, int(np.count_nonzero(probabilities)))
    max_expected_draws = (1 / np.cumsum(probabilities)[-sample_size:]).sum()
    if max_expected_draws > _MAX_EXPECTED_DRAWS_PER_ROW * len(probabilities):
        raise TidytreeValueError(
            f"{caller} cannot sample {sample_size:,} distinct rows, because almost all the case "
            "weight is on fewer rows.\nUse replace=True or a lower sample_fraction."
        )
    return sample_size


def grow_forest(
    data: RankedData, rules: GrowthRules, tree_count: int, output_count: int
) -> list[GrownChunk]:
    """Grow `tree_count` trees whose nodes have `output_count` values each.

    Each tree has its own generator, so the trees do not depend on the chunks or the threads.
    """
    max_node_count = 2 * min(rules.sample_size, 2 ** min(rules.max_depth, 32))
    thread_count = get_thread_limit()
    chunk_count = _CHUNKS_PER_THREAD * thread_count if thread_count > 1 else 1
    chunk_size = max(
        -(-tree_count // chunk_count), _MIN_COST_PER_CHUNK // (rules.sample_size * rules.mtry)
    )
    max_chunk_size = _MAX_RESERVED_VALUES_PER_CHUNK // (max_node_count * (output_count + 4))

    def grow_chunk(tree_indices: slice) -> GrownChunk:
        work = _allocate_workspace(data, rules, max_node_count)
        size = tree_indices.stop - tree_indices.start
        out = _allocate_buffers(data, work, size, size * max_node_count, output_count)
        while (status := grow_trees(data, rules, work, out, tree_indices.start)) != FINISHED:
            raise_if_cancelled()
            if status == LEVEL_BUFFER_FULL:
                out.level_branches.resize(2 * len(out.level_branches), refcheck=False)
        return _trim_buffers(out, tree_indices.start)

    return map_threads(grow_chunk, partition_rows(tree_count, min(chunk_size, max_chunk_size) or 1))


def _allocate_workspace(data: RankedData, rules: GrowthRules, max_node_count: int) -> Workspace:
    variable_count, row_count = data.ranks.shape
    size, class_count = rules.sample_size + INTEGER_LANE_COUNT, max(len(data.class_codes), 2) + 1
    rank_counts = data.variables["rank_count"]
    max_rank_count = int(rank_counts.max())
    max_level_count = int(rank_counts.max(where=data.variables["level_count"] > 0, initial=1))
    bin_count = max(max_rank_count, MAX_PAIRWISE_SIZE, 2 * max_level_count + 2) + 2 * LANE_COUNT
    word_count = max_rank_count // 64 + 1

    def allocate_indices(*shape: int) -> np.ndarray:
        return np.empty(shape, np.uint32)

    return Workspace(
        progress=np.zeros(1, PROGRESS_DTYPE),
        generator=np.empty(GENERATOR_LENGTH, np.uint64),
        entry_rows=np.zeros(size + row_count, np.uint32),
        node_ranges=allocate_indices(max_node_count, 2),
        draw_counts=allocate_indices(row_count),
        row_pairs=np.zeros(2 * row_count + 2),
        variable_pool=np.arange(variable_count, dtype=np.uint32),
        candidates=allocate_indices(rules.mtry),
        pairs=np.ones(2 * size),
        classes=allocate_indices(size),
        class_sums=np.zeros((3, class_count)),
        node_classes=allocate_indices(class_count),
        class_indices=allocate_indices(class_count),
        ranks=allocate_indices(2, size),
        bins=allocate_indices(2, size),
        right_ranks=allocate_indices(2, max_level_count),
        histogram=np.zeros(bin_count * (class_count & ~1)),
        bitset=np.zeros(word_count, np.int64),
        word_offsets=allocate_indices(word_count),
        sort_keys=np.empty(max_level_count),
        sort_indices=allocate_indices(max_level_count),
        level_ranks=allocate_indices(max_level_count),
        level_bins=allocate_indices(size),
    )


def _allocate_buffers(
    data: RankedData, work: Workspace, tree_count: int, node_count: int, output_count: int
) -> TreeBuffers:
    return TreeBuffers(
        offsets=np.zeros((tree_count + 1, 3), np.int64),
        covers=np.empty(node_count),
        values=np.empty((node_count, output_count)),
        splits=np.empty(node_count // 2, ROUTING_SPLIT_DTYPE),
        level_branches=np.empty(2 * (MAX_DENSE_LEVEL_COUNT + len(work.level_ranks)), np.uint32),
        risks=np.empty(0 if len(data.class_codes) else node_count),
        split_bounds=np.empty((node_count // 2, 2)),
        gains=np.empty(node_count // 2),
        out_of_bag_mask=np.empty((tree_count, len(data.y)), bool),
        generators=np.empty((tree_count, GENERATOR_LENGTH), np.uint64),
    )


def _trim_buffers(out: TreeBuffers, first_tree_index: int) -> GrownChunk:
    """Shrink the buffers in place, which copies nothing, to the lengths that were written."""
    node_count, split_count, level_element_count = out.offsets[-1].tolist()
    for length, arrays in (
        (node_count, (out.covers, out.values, out.risks)),
        (split_count, (out.splits, out.split_bounds, out.gains)),
        (level_element_count, (out.level_branches,)),
    ):
        for array in arrays:
            array.resize((min(length, len(array)), *array.shape[1:]), refcheck=False)
    trees = TreeChunk(TreeArrays(*out[:5]), out.risks if len(out.risks) else None, out.split_bounds)
    return GrownChunk(first_tree_index, trees, out.gains, out.out_of_bag_mask, out.generators)
