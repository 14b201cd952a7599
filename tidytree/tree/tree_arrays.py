"""`TreeArrays`: the one format of fitted trees, which every builder emits."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from attrs import evolve, frozen
from numpy.typing import NDArray

from tidytree.core.arrays import Floats, Ints
from tidytree.core.runtime.threads import raise_if_cancelled
from tidytree.core.storable import require, require_shape, storable
from tidytree.tree.kernels.dtypes import Records
from tidytree.tree.kernels.routing import (
    ROWS_PER_BATCH,
    FlatMatrix,
    Indices,
    add_tree_values,
    find_nodes,
)
from tidytree.tree.tree_validation import validate_structure, validate_variables

# In rows times trees; about 0.1 s, after which a kernel returns to check for Ctrl-C.
MAX_PATHS_PER_CALL = 2**21


@storable("trees")
@frozen(eq=False)
class TreeArrays:
    """The nodes and splits of one or more trees.

    Each tree is a contiguous range of every array, and its indices are relative to that range. Node
    0 is the root, a parent precedes its children, and the left child precedes the right one.

    A row starts at split 0, or stops at the root if there is none. A split sends it to one of three
    branches: `MISSING` if its `variable` is NaN, `LOW` if that is below the `threshold`, and
    otherwise `HIGH`. The branch's element of `children` is the index of the next split or, if
    negative, the bitwise complement of the index of the node at which the row stops.

    An internal node has a primary split, followed by any surrogate splits, all with its index as
    their `node`. `LOW` and `HIGH` lead to its two children, in either order. `MISSING` leads to the
    next surrogate, to a child, or to the node itself.

    A split on an unordered factor has a NaN threshold, and a list at its `level_offset` in
    `level_branches`: a header with the list's length and the branch of unlisted levels, then at
    least one code with its branch, ascending. Lookup is fastest if the codes are 0, 1, 2 and so on.

    Attributes
    ----------
    offsets : shape (tree_count + 1, 3)
        The index of each tree's first node, split and element of `level_branches`.
    covers : shape (node_count,)
        The training weight of each node.
    values : shape (node_count, output_count)
        What each node contributes to a prediction: a mean, class probabilities or a score.
    splits : shape (split_count,)
        `ROUTING_SPLIT_DTYPE` records. `variable` indexes the matrix of `predictor_matrix`.
    level_branches : shape (element_count,)
        Each element is ``number << BRANCH_BITS | branch``.
    """

    offsets: Ints
    covers: Floats
    values: NDArray[Any]
    splits: Records
    level_branches: Indices

    @classmethod
    def from_tree(
        cls, covers: Floats, values: NDArray[Any], splits: Records, level_branches: Indices
    ) -> Self:
        """Wrap the arrays of a single tree."""
        offsets = np.array([(0, 0, 0), (len(covers), len(splits), len(level_branches))])
        return cls(offsets, covers, values, splits, level_branches)

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Return a copy of all trees in `parts`, none of which is from `slice_trees`."""
        sizes = np.concatenate([[(0, 0, 0)], *(np.diff(part.offsets, axis=0) for part in parts)])
        arrays = zip(
            *((x.covers, x.values, x.splits, x.level_branches) for x in parts), strict=True
        )
        return cls(sizes.cumsum(axis=0), *map(np.concatenate, arrays))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def _validate_stored(self) -> None:
        require_shape(self.covers, (None,), "covers")
        require_shape(self.values, (len(self.covers), None), "values")
        require(self.values.dtype == np.float64, "values must be float64")
        validate_structure(self.offsets, len(self.covers), self.splits, self.level_branches)

    def _from_stored(self) -> Self:
        offsets, values = np.ascontiguousarray(self.offsets), np.ascontiguousarray(self.values)
        return evolve(self, offsets=offsets, values=values)

    def validate_dimensions(self, level_counts: Ints, output_count: int) -> None:
        """Raise unless these trees, from a model file, suit their variables and `output_count`.

        `level_counts` has an element per variable, which is 0 unless it is an unordered factor.
        """
        require_shape(self.values, (None, output_count), "values")
        validate_variables(self.offsets, self.splits, self.level_branches, level_counts)

    def slice_trees(self, start: int, stop: int) -> Self:
        """Return a view of the trees from `start` up to `stop`, for `add_values`."""
        return evolve(self, offsets=self.offsets[start : stop + 1])

    def extract_tree(self, tree_index: int) -> Self:
        """Return a copy of only the tree at `tree_index`."""
        nodes, splits, levels = (
            slice(*pair) for pair in self.offsets[tree_index : tree_index + 2].T
        )
        arrays = self.covers[nodes], self.values[nodes], self.splits[splits]
        return self.from_tree(*map(np.copy, (*arrays, self.level_branches[levels])))

    def route_matrix(self, x: Floats) -> Indices:
        """Return the index of the node at which each row stops, if this is a single tree.

        `x` has shape (variable_count, row_count).
        """
        row_indices = np.arange(x.shape[1], dtype=np.uint32)
        node_indices, batch = allocate_routing_buffers(x.shape[1])
        find_nodes(
            self.splits, self.level_branches, flatten_matrix(x), row_indices, node_indices, batch
        )
        return node_indices

    def add_values(self, x: Floats, totals: NDArray[Any]) -> None:
        """Add each tree's values for the rows of `x` to `totals`, in tree order.

        `x` has shape (variable_count, row_count), and `totals` (row_count, output_count).
        """
        flat_x, step = flatten_matrix(x), MAX_PATHS_PER_CALL // (len(totals) + 1) + 1
        row_indices = np.arange(len(totals), dtype=np.uint32)
        buffers = allocate_routing_buffers(len(totals))
        for start in range(0, len(self), step):
            raise_if_cancelled()
            offsets = self.offsets[start : start + step + 1]
            arrays = offsets, self.splits, self.level_branches, self.values
            add_tree_values(*arrays, flat_x, row_indices, totals, *buffers)


def flatten_matrix(x: Floats) -> FlatMatrix:
    """Return a flat view of `x`, of shape (variable_count, row_count), in either memory layout."""
    if x.flags.f_contiguous:
        return FlatMatrix(x.ravel("F"), 1, len(x))
    return FlatMatrix(x.ravel(), x.shape[1], 1)


def allocate_routing_buffers(row_count: int) -> tuple[Indices, NDArray[np.int32]]:
    """Return the arguments `node_indices` and `batch` of `route_rows`."""
    return np.empty(row_count, np.uint32), np.empty((2, ROWS_PER_BATCH), np.int32)
