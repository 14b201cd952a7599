"""The builder's records of nodes and splits. Fitted trees are converted to `TreeArrays`."""

import numpy as np
from numpy.typing import NDArray

type Sides = NDArray[np.uint8]
type Positions = NDArray[np.uint32]
type Shifts = NDArray[np.int32]

# The side to which a split sends a row. An UNASSIGNED row goes on to the surrogate splits; a
# STOPPED row enters neither child. The first three equal the branches of a level list.
LEFT, RIGHT, UNASSIGNED, STOPPED = range(4)

NODE_DTYPE = np.dtype(
    [
        ("parent", "i8"),  # node index; -1 at a root
        ("left", "i8"),  # node index; -1 at a leaf. The right child is at `left + 1`
        ("depth", "i8"),
        ("start", "i8"),  # position of the node's first row during training
        ("row_count", "i8"),
        ("usable_count", "i8"),  # number of rows with a positive weight
        ("primary", "i8"),  # split index; -1 at a leaf
        ("first_surrogate", "i8"),  # split index
        ("surrogate_count", "i8"),
        ("weight", "f8"),
        ("value", "f8"),  # mean outcome, or predicted class code
        ("risk", "f8"),  # sum of squares, or misclassification cost
        ("complexity_bound", "f8"),  # upper bound on the complexity of a split of this node
        ("max_improvement", "f8"),  # over this node's candidate splits
        ("left_weight", "f8"),  # weight that the primary split sends left
        ("right_weight", "f8"),
        # The next four are inputs of the split prefilter.
        ("mass", "f8"),  # weight, scaled by class priors and losses
        ("center", "f8"),  # mass-weighted mean outcome
        ("score_scale", "f8"),  # converts a reduction in squared error to an improvement
        ("error_margin", "f8"),  # at least twice the error of an estimated improvement
        ("is_splittable", "?"),  # whether the node is searched for a split
        ("needs_surrogates", "?"),
    ],
    align=True,
)

SPLIT_DTYPE = np.dtype(
    [
        ("improve", "f8"),  # `gain` divided by the variable's cost; for a surrogate, the agreement
        ("window_first", "i4"),  # inclusive range of the node's entries that contains the best cut
        ("window_last", "i4"),
        ("variable", "i4"),  # predictor index
        ("level_count", "i4"),  # 0 unless the variable is an unordered factor
        ("gain", "f8"),  # improvement before cost; for a surrogate, the adjusted agreement
        ("below", "f8"),  # the training values adjacent to the cut
        ("above", "f8"),
        ("cut", "f8"),
        ("level_offset", "i8"),  # of a factor's list in `level_branches`; otherwise -1
        ("node", "i4"),  # node index
        ("assigned_count", "i4"),  # number of levels that have a side
        ("count", "i4"),  # number of usable rows; for a surrogate, of the rows that it routed
        ("kind", "u1"),  # PRIMARY, COMPETITOR or SURROGATE
        ("low_side", "u1"),  # side of the values below the cut
        ("is_searched", "?"),  # false for a candidate on a factor that is constant in its node
    ],
    align=True,
)
