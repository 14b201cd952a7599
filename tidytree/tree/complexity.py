"""Cost-complexity pruning: the complexity of each split, and the table of nested subtrees.

A split's *complexity* is the penalty per split at which pruning removes it, in units of risk.
"""

import heapq
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tidytree.core.arrays import Floats, Ints
from tidytree.core.errors import TidytreeValueError
from tidytree.core.validation import validate_number


def validate_cp(value: object, name: str, caller: str) -> float:
    """Return `value` as a non-negative float. A negative value is usually a base-10 exponent."""
    cp = validate_number(value, name, caller)
    if cp < 0:
        raise TidytreeValueError(
            f"{caller} needs {name} to be 0 or more, not {value}.\n"
            f"If that is an exponent, pass 10**{value}."
        )
    return cp


def compute_complexities(children: Ints, risks: Floats) -> Floats:
    """Return each node's complexity by weakest-link pruning; it is 0 at a leaf.

    `children` is that of `Topology`, and `risks` has shape (node_count,).
    """
    families = [(index, *pair) for index, pair in enumerate(children.tolist()) if pair[0] >= 0]
    complexities = np.zeros(len(risks))
    # For each subtree, a max-heap of the groups of splits that are pruned together, as
    # (complexity, reduction in risk, split count).
    heaps: dict[int, list[tuple[float, float, int]]] = {}
    for index, left, right in reversed(families):
        smaller, heap = sorted((heaps.pop(left, []), heaps.pop(right, [])), key=len)
        for group in smaller:
            heapq.heappush_max(heap, group)
        reduction, split_count = max(risks[index] - risks[left] - risks[right], 0), 1
        # A descendant of greater complexity is pruned only together with this split.
        while heap and heap[0][0] > reduction / split_count:
            _, group_reduction, group_size = heapq.heappop_max(heap)
            reduction, split_count = reduction + group_reduction, split_count + group_size
        complexities[index] = reduction / split_count
        heapq.heappush_max(heap, (complexities[index], reduction, split_count))
        heaps[index] = heap
    for index, left, right in families:
        for child in (left, right):
            complexities[child] = min(complexities[child], complexities[index])
    return complexities


def compute_cp_table(
    children: Ints, risks: Floats, node_complexities: Floats, alpha: float
) -> tuple[Floats, dict[str, NDArray[Any]]]:
    """Return the complexity of each nested subtree, and the columns of rpart's ``cptable``.

    The subtrees are ordered from the root alone to the full tree. Their complexities are clamped
    from below to `alpha` unless the tree has no split. `children` is that of `Topology`; `risks`
    and `node_complexities` have shape (node_count,).
    """
    internal_mask, complexities = children[:, 0] >= 0, node_complexities
    if internal_mask[0]:
        complexities = np.unique(np.maximum(complexities, alpha))
    subtree_count = len(complexities)
    # The index, in ascending order of complexity, of the first subtree without each split.
    prune_indices = np.searchsorted(complexities, node_complexities[internal_mask])
    left_risks, right_risks = risks[children[internal_mask].T]
    risk_reductions = risks[internal_mask] - left_risks - right_risks
    risk_increases = np.bincount(prune_indices, risk_reductions, subtree_count)
    pruned_counts = np.bincount(prune_indices, minlength=subtree_count)
    split_counts = internal_mask.sum() - np.cumsum(pruned_counts)
    subtree_risks = risks[~internal_mask].sum() + np.cumsum(risk_increases)
    return complexities[::-1], {
        "CP": normalize_risks(complexities[::-1], risks[0]),
        "nsplit": split_counts[::-1],
        "rel error": normalize_risks(subtree_risks[::-1], risks[0]),
    }


def normalize_risks(risks: Floats, root_risk: float) -> Floats:
    """Return `risks` divided by `root_risk`, or NaN if that is 0."""
    return risks * (1 / float(root_risk) if root_risk else np.nan)
