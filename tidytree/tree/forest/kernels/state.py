"""The inputs, scratch space and outputs of the forest kernels.

An *entry* is an element of a tree's sample. In regression it is one draw of a row, because the
order of the draws determines the rounding that breaks ties. In classification it is a distinct row,
weighted by its number of draws.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tidytree.core.arrays import Bools, Floats, Ints
from tidytree.tree.forest.kernels.random import Generator
from tidytree.tree.kernels.dtypes import Records
from tidytree.tree.kernels.routing import Indices

VARIABLE_DTYPE = np.dtype(
    [
        ("value_offset", "i8"),  # of rank 0 in `RankedData.values`
        ("rank_count", "i8"),  # the number of distinct values, plus 1 for the missing value
        ("level_count", "i8"),  # of a factor that is split into subsets of levels; otherwise 0
        ("has_missing", "?"),
    ],
    align=True,
)
# Where `grow_trees` stopped. The counts are those of the current tree.
PROGRESS_DTYPE = np.dtype(
    [
        ("tree_index", "i8"),  # within the chunk
        ("node_index", "i8"),  # of the next node to process
        ("node_count", "i8"),
        ("level_element_count", "i8"),
        ("depth", "i8"),
        ("depth_stop", "i8"),  # the index of the first node of the next depth
    ]
)
# A factor with at most this many levels lists all of them in each split, which routes faster.
MAX_DENSE_LEVEL_COUNT = 32
# The score of no split. Other scores are not negative.
NO_SCORE = -1.0
# The rows of `Workspace.class_sums`.
NODE_TOTAL, CLASS_WEIGHT, LEFT_TOTAL = range(3)


class RankedData(NamedTuple):
    """The training data.

    Attributes
    ----------
    ranks : shape (variable_count, row_count)
        0 for a missing value; otherwise the dense rank within the variable, from 1.
    values
        The value of each rank, concatenated over the variables.
    variables : shape (variable_count,)
        `VARIABLE_DTYPE` records.
    y : shape (row_count,)
        The outcome minus `y_center`, or the index of the class in `class_codes`.
    class_codes : shape (class_count,)
        The classes that have rows, in order of first appearance. It is empty in regression.
    cumulative_weights : shape (row_count,), or (0,) to sample uniformly
    """

    ranks: Indices
    values: Floats
    variables: Records
    y: Floats
    y_center: float
    class_codes: Ints
    cumulative_weights: Floats


class GrowthRules(NamedTuple):
    """The options that the kernels read; see `ForestConfig`.

    `class_weights` is ordered as `RankedData.class_codes`. `predictor_count` is half the number of
    variables if the second half are shuffled copies, for corrected importance.
    """

    seed: int
    uses_libcxx: bool
    sample_size: int
    replace: bool
    mtry: int
    min_node_size: int
    min_bucket: int
    max_depth: int
    random_split_count: int
    max_enumerated_levels: int
    outputs_votes: bool
    has_class_weights: bool
    class_weights: Floats
    predictor_count: int


class Node(NamedTuple):
    """The summary of a node whose entries are in `Workspace.pairs` and `Workspace.classes`.

    Attributes
    ----------
    size, weight
        The number of entries, and of the draws that they represent.
    total
        The sum of the outcome, or the weight of the second of two classes.
    class_count
        The number of classes in the node; 0 in regression.
    has_class_bins
        Whether a histogram bin holds the weight of each class, instead of a weight and a total.
    """

    size: int
    weight: float
    total: float
    class_count: int
    has_class_bins: bool


class Split(NamedTuple):
    """The best split on one variable.

    An entry goes right if its bin is above `last_left_bin`, or it is missing and
    `missing_goes_right`. `threshold` is NaN unless it was drawn at random. `right_level_count` is
    the length of a factor's list in `Workspace.right_ranks`.
    """

    score: float
    last_left_bin: int
    missing_goes_right: bool
    threshold: float
    right_level_count: int


class Workspace(NamedTuple):
    """The scratch space of one thread. `allocate_workspace` gives the shapes.

    Attributes
    ----------
    progress, generator, entry_rows, node_ranges
        The state of the current tree: a `PROGRESS_DTYPE` record, its random number generator, the
        row of each entry grouped by node, and the start and stop of each node's entries.
    draw_counts, row_pairs
        How often the current tree drew each row; and in classification each row's element of
        `pairs`, followed by a pair of zeros.
    variable_pool, candidates
        The identity permutation of the variables, and those that the current node drew.
    pairs, classes
        For each entry of the current node, its weight and its contribution to `Node.total`; and
        the index of its class among those in the node.
    class_sums, node_classes, class_indices
        For each class index of the node: its `NODE_TOTAL` weight, its `CLASS_WEIGHT` and its
        `LEFT_TOTAL` in a scan, padded with zeros to an even count; its class; and the inverse.
    ranks, bins, right_ranks
        For the current variable and the best one so far: each entry's rank and histogram bin, and
        the ascending ranks of the levels that go right.
    histogram, bitset
        Zero between uses. A vector may read past the end of a node in any array of entries.
    word_offsets, sort_keys, sort_indices, level_ranks, level_bins
        Temporary arrays.
    """

    progress: Records
    generator: Generator
    entry_rows: Indices
    node_ranges: Indices
    draw_counts: Indices
    row_pairs: Floats
    variable_pool: Indices
    candidates: Indices
    pairs: Floats
    classes: Indices
    class_sums: Floats
    node_classes: Indices
    class_indices: Indices
    ranks: Indices
    bins: Indices
    right_ranks: Indices
    histogram: Floats
    bitset: Ints
    word_offsets: Indices
    sort_keys: Floats
    sort_indices: Indices
    level_ranks: Indices
    level_bins: Indices


class TreeBuffers(NamedTuple):
    """The output for a chunk of trees. The first five arrays are those of `TreeArrays`.

    Attributes
    ----------
    risks : shape (node_count,)
        Each node's sum of squared deviations. It is written only in regression.
    split_bounds : shape (split_count, 2)
        The node's values just below and above each threshold.
    gains : shape (split_count,)
        The decrease in impurity; negated for a split on a shuffled copy.
    out_of_bag_mask : shape (tree_count, row_count)
    generators : shape (tree_count, GENERATOR_LENGTH)
        Each tree's generator after its last node.
    """

    offsets: Ints
    covers: Floats
    values: Floats
    splits: Records
    level_branches: Indices
    risks: Floats
    split_bounds: Floats
    gains: Floats
    out_of_bag_mask: Bools
    generators: NDArray[np.uint64]
