"""Format a tree as R's ``print()`` does."""

from collections.abc import Sequence
from itertools import batched

from tidytree.core.errors import format_count
from tidytree.core.rcompat.collation import format_level
from tidytree.core.rcompat.number_formatting import format_numbers, round_significant
from tidytree.tree.export.nodes import Node, SplitCondition, build_nodes
from tidytree.tree.export.split_formatting import format_value
from tidytree.tree.tree_data import TreeData

_MAX_CLASSES_FOR_FULL_PRECISION = 4


def format_tree(tree: TreeData) -> str:
    """Format `tree` with R's header and one line per node."""
    nodes_by_number = build_nodes(tree)
    nodes = list(nodes_by_number.values())
    risks = format_numbers(round_significant(node.risk) for node in nodes)
    number_width = len(str(max(nodes_by_number)))
    column_names = "loss, yval, (yprob)" if tree.outcome_type.is_factor else "deviance, yval"
    lines = [
        format_row_count(tree),
        "",
        f"node), split, n, {column_names}",
        "      * denotes terminal node",
        "",
    ]
    for node, risk, prediction in zip(nodes, risks, _format_predictions(nodes), strict=True):
        parent = nodes_by_number.get(node.number // 2)
        condition = format_rpart_condition(parent.splits[0], node.number % 2) if parent else "root"
        prefix = "  " * node.depth + str(node.number).rjust(number_width)
        leaf_marker, size = "*" if node.is_leaf else " ", format_size(node.row_count)
        lines.append(f"{prefix}) {condition} {size} {risk} {prediction} {leaf_marker}")
    if tree.no_split_reason:
        lines += ["", f"No split: {tree.no_split_reason}."]
    return "\n".join(lines)


def format_row_count(tree: TreeData) -> str:
    """Format the numbers of training rows and dropped rows of `tree`."""
    row_count = format_size(tree.node_statistics.row_counts[0].item())
    if not tree.dropped_row_count:
        return f"n= {row_count} "
    dropped_rows = format_count(tree.dropped_row_count, "observation").replace(",", "")
    return f"n={row_count} ({dropped_rows} deleted due to missingness)"


def format_size(row_count: float) -> str:
    """Format an integer `row_count` exactly, and a fractional cover to R's 7 digits."""
    return str(row_count) if isinstance(row_count, int) else f"{row_count:.7g}"


def format_rpart_condition(split: SplitCondition, side: int) -> str:
    """Format the condition for `side` of `split` like ``x< 2.45``, ``x>=2.45`` or ``f=a,b``."""
    if split.column_type.is_factor:
        return f"{split.variable}={','.join(map(format_level, split.levels_by_side[side]))}"
    operator = "< " if side == split.low_side else ">="
    return f"{split.variable}{operator}{format_rpart_threshold(split)}"


def format_rpart_threshold(split: SplitCondition) -> str:
    """Format the threshold of `split` to R's 7 digits, or more if the partition requires them."""
    if split.column_type.kind in ("date", "duration"):
        return format_value(split.threshold, split.column_type)
    for digits in range(7, 17):
        text = f"{split.threshold:.{digits}g}"
        if split.value_below < float(text) <= split.value_above:
            return text
    return format_value(split.threshold)


def _format_predictions(nodes: Sequence[Node]) -> list[str]:
    """Format the mean, or the class and probabilities, of all `nodes` with common precision."""
    class_count = len(nodes[0].probabilities)
    if not class_count:
        return format_numbers(round_significant(node.value) for node in nodes)
    probabilities = [probability for node in nodes for probability in node.probabilities]
    if class_count <= _MAX_CLASSES_FOR_FULL_PRECISION:
        texts = format_numbers(probabilities, nsmall=7)
    else:
        texts = [f"{probability:.2g}" for probability in probabilities]
    return [
        f"{format_level(node.value)} ({' '.join(node_texts)})"
        for node, node_texts in zip(nodes, batched(texts, class_count, strict=True), strict=True)
    ]
