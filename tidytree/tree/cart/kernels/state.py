"""The options and arrays that the builder passes to its kernels, with their shapes.

A kernel parameter that has the name of a field below is that field. Many kernels also take:

frontier : shape (frontier_size,)
    The indices of the splittable nodes of the current depth level. A *node slot* indexes it.

A row's *mass* is its unnormalized probability mass: its weight, times its class's prior and loss.

`row_count` counts the rows of the training data. `position_count` counts the rows that the tree is
built from, after resampling. `max_level_count` is that of the largest factor.
"""

from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tidytree.core.arrays import Bools, Floats, Ints
from tidytree.tree.cart.kernels.records import Positions, Shifts, Sides
from tidytree.tree.kernels.dtypes import Records
from tidytree.tree.kernels.routing import Indices

# The `improve` of a candidate split that later steps ignore.
SKIPPED = -np.inf
# An improvement or agreement below this fraction of the maximum is rounding error.
ROUNDING_TOLERANCE = 1e-10

PROGRESS_DTYPE = np.dtype(
    [
        ("node_count", "i8"),
        ("split_count", "i8"),
        ("element_count", "i8"),  # used length of `level_branches`
        ("position_count", "i8"),  # of the newest nodes
        ("first_child", "i8"),  # index of the first of the newest nodes
        # Offsets in `splittable_indices`: the previous frontier ends where the current one starts.
        ("parents_start", "i8"),
        ("frontier_start", "i8"),
        ("frontier_end", "i8"),
        ("alpha", "f8"),
        # For this depth level: the frontier size, and the totals of nodes, splits and elements.
        ("required_capacities", "i8", 4),
        ("needs_surrogates", "?"),
    ],
    align=True,
)


class BuildOptions(NamedTuple):
    """The values of `BuildConfig` and `Controls` that the kernels read.

    Attributes
    ----------
    factor_count
        The number of unordered factors.
    uses_complete_rows
        Whether a surrogate's agreement is relative to the rows that have both variables.
    routes_missing
        Whether training rows with a missing primary variable follow surrogate splits.
    uses_majority
        Whether rows that no surrogate assigns go to the side with more weight.
    costs, may_be_missing : shape (variable_count,)
    """

    cp: float
    min_split_size: int
    min_leaf_size: int
    max_depth: int
    factor_count: int
    max_surrogates: int
    uses_complete_rows: bool
    routes_missing: bool
    uses_majority: bool
    handles_absent_levels: bool
    costs: Floats
    may_be_missing: Bools


class RowArrays(NamedTuple):
    """The active rows, as in `SortedData`, and the permutation that moves them to child nodes.

    Attributes
    ----------
    x : shape (variable_count, row_count)
    entries : shape (variable_count, position_count)
    level_counts : shape (variable_count,)
    row_indices, y, order : shape (position_count,)
    row_sides : shape (position_count,)
        The side to which each row goes.
    position_shifts, old_positions : shape (position_count,)
        Each row's position in the children minus that in the parents, and the parent position of
        each child position.
    """

    x: Floats
    entries: Ints
    level_counts: Ints
    row_indices: Ints
    y: Floats
    order: Positions
    row_sides: Sides
    position_shifts: Shifts
    old_positions: Ints


class BuildArrays(NamedTuple):
    """The partially built tree, as in `NodeArrays`, and the frontier's candidate splits.

    Attributes
    ----------
    nodes : shape (node_capacity,)
    class_counts : shape (node_capacity, class_count)
        The weight of each class.
    splits : shape (split_capacity,)
    level_branches : shape (element_capacity,)
    splittable_indices : shape (node_capacity,)
        The frontiers of all depth levels, concatenated.
    candidates : shape (variable_count, frontier_capacity)
        The best split of each variable at each node.
    candidate_levels : shape (factor_count * position_count,)
        The levels that have a side in each candidate on a factor; see `level_lists`.
    """

    nodes: Records
    class_counts: Floats
    splits: Records
    level_branches: Indices
    splittable_indices: Ints
    candidates: Records
    candidate_levels: Indices


class ThreadBuffers(NamedTuple):
    """The variables and the scratch arrays of one thread.

    Attributes
    ----------
    variables : shape (thread_variable_count,)
    is_first, is_last
        The first and the last thread also permute the row arrays.
    node_levels, level_order, level_sides : shape (max_level_count,)
        The codes that a search considers; the same in search order; and the side of each code.
    level_class_counts : shape (max_level_count + 1, class_count)
    level_accumulators
        `level_class_counts`, viewed as integers if there are no weights.
    scratch : shape (8, max(max_level_count, class_count) + 8)
    mass_scratch
        `scratch`, viewed with the dtype of the masses.
    top_scores : shape (min(maxcompete + 1, variable_count),)
        Lower bounds on a node's largest cost-adjusted improvements, in descending order.
    top_agreements : shape (max_surrogates,)
        The largest agreements of a node's surrogates, in descending order.
    increments : shape (INCREMENT_COUNT,)
        See `gini_screen`.
    int_buffer, float_buffer : shape (position_count + 1,)
        Two views of the same memory.
    block_summaries : shape (position_count // BLOCK_SIZE, 3)
        A third view of that memory.
    """

    variables: Ints
    is_first: bool
    is_last: bool
    node_levels: Ints
    level_order: Ints
    level_sides: Sides
    level_class_counts: Floats
    level_accumulators: NDArray[Any]
    scratch: Floats
    mass_scratch: NDArray[Any]
    top_scores: Floats
    top_agreements: Floats
    increments: Ints
    int_buffer: Ints
    float_buffer: Floats
    block_summaries: Floats


class ClassConstants(NamedTuple):
    """The constants of a classification criterion; see `Impurity`.

    Attributes
    ----------
    class_masses, prior_ratios : shape (class_count,)
    loss : shape (class_count, class_count)
    has_exact_sums
        Whether every mass is a positive integer, so that summation order does not matter.
    can_prefilter
        Whether the prefilter's error bound holds.
    """

    class_masses: Floats
    prior_ratios: Floats
    loss: Floats
    uses_entropy: bool
    has_exact_sums: bool
    can_prefilter: bool


class CriterionArrays(NamedTuple):
    """The last arguments of `run_steps`, which select the split criterion.

    A disabled option is None, not False, because numba then does not compile its branch.

    Attributes
    ----------
    weights, masses : shape (position_count,)
        Copies that the kernels permute in place; None means all ones. A row's *mass* is its weight
        times its class's `class_masses`, through which priors and losses affect the impurity.
    is_regression, class_constants
        Exactly one is set, and selects the exact search.
    prefilters_by_moments
        Selects the squared-error prefilter.
    class_scales : shape (class_count,)
        Selects the multiclass prefilter instead, and converts class weights to masses.
    xlogx_table : shape (row_count + 1,)
        ``i * log(i)`` for entropy; None for the Gini index.
    """

    weights: Floats | None
    masses: Floats | Ints | None
    is_regression: Literal[True] | None = True
    class_constants: ClassConstants | None = None
    prefilters_by_moments: Literal[True] | None = True
    class_scales: Floats | None = None
    xlogx_table: Floats | None = None
