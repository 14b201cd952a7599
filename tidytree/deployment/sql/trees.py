"""Trees as ``CASE`` expressions."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

from attrs import define, field

from tidytree.deployment.sql.terms import Part, Term, TermBuilder
from tidytree.tree.kernels.routing import BRANCH_BITS, BRANCH_MASK, HIGH, LOW, MISSING
from tidytree.tree.tree_arrays import TreeArrays
from tidytree.tree.tree_sum import TreeSum


class TreeVariable(NamedTuple):
    """The value of a variable. It is a factor's labels if `labels` has their literals by code."""

    term: Term
    labels: dict[int, str] | None = None


class _Split(NamedTuple):
    """A record of `ROUTING_SPLIT_DTYPE`."""

    threshold: float
    variable: int
    level_offset: int
    node: int
    children: list[int]


class TreeStructure(NamedTuple):
    """The routing of one tree, which all of its outputs share.

    Attributes
    ----------
    node_range
        Its rows of `TreeArrays.values`.
    branches
        By internal node, with children before parents: the `LOW` child of its primary split, the
        `HIGH` child, and the node for a row that no split assigns.
    splits
        By internal node: each split in order of precedence, and whether its `LOW` branch leads to
        the first child.
    """

    node_range: slice
    branches: dict[int, tuple[int, int, int]]
    splits: dict[int, list[tuple[_Split, bool]]]
    level_branches: list[int]


def read_structures(arrays: TreeArrays) -> list[TreeStructure]:
    """Return the structure of each tree in `arrays`."""
    structures = []
    for start, stop in pairwise(arrays.offsets.tolist()):
        node_range, split_range, level_range = map(slice, start, stop, strict=True)
        fields = (arrays.splits[name][split_range].tolist() for name in _Split._fields)
        records = list(map(_Split, *fields, strict=True))
        branches: dict[int, tuple[int, int, int]] = {}
        splits: dict[int, list[tuple[_Split, bool]]] = {}
        for split in records:
            low, high, missing = [~x if x < 0 else records[x].node for x in split.children]
            first, second, _ = branches.get(split.node) or (low, high, missing)
            branches[split.node] = first, second, missing
            splits.setdefault(split.node, []).append((split, low == first))
        branches = dict(sorted(branches.items(), reverse=True))
        level_branches = arrays.level_branches[level_range].tolist()
        structures.append(TreeStructure(node_range, branches, splits, level_branches))
    return structures


@define
class TreeWriter:
    """Writes trees on `variables`. `newline` separates clauses, and `indent` is added per level."""

    builder: TermBuilder
    variables: Sequence[TreeVariable] | dict[int, TreeVariable]
    newline: str = " "
    indent: str = ""
    _comparisons: dict[float, tuple[str, str]] = field(factory=dict)

    def write_tree(
        self, tree: TreeStructure, values: list[Any], format_value: Callable[[Any], str]
    ) -> Term:
        """Return the element of `values`, by node, for the node at which a row stops.

        The more deeply nested child continues its parent's ``CASE``, which limits the nesting to
        log2 of the leaf count at any tree depth. A subtree with one value becomes that value.
        """
        values, depths = values.copy(), [0] * len(values)
        for node, (first, second, fallback) in tree.branches.items():
            first_depth, second_depth = depths[first], depths[second]
            if (
                first_depth
                or second_depth
                or not values[first] == values[second] == values[fallback]
            ):
                depths[node] = max(first_depth, second_depth) + (first_depth == second_depth)
            else:
                values[node] = values[first]
        parts: list[Part] = []

        def write_subtree(node: int, newline: str) -> None:
            if not depths[node]:
                parts.append(format_value(values[node]))
                return
            indented = newline + self.indent
            parts.append("CASE")
            while depths[node]:
                first, second, fallback = tree.branches[node]
                is_first = (depths[first], first) < (depths[second], second)
                nested, remaining = (first, second) if is_first else (second, first)
                condition = self._write_routing(tree, node, is_first, fallback == nested)
                parts.extend((f"{indented}WHEN ", *condition, " THEN "))
                write_subtree(nested, indented)
                if fallback == node:
                    value = format_value(values[node])
                    parts.extend((f"{indented}WHEN (", *condition, f") IS NULL THEN {value}"))
                node = remaining
            parts.append(f"{indented}ELSE {format_value(values[node])}{newline}END")

        write_subtree(0, self.newline)
        return Term(parts, depth=depths[0] and depths[0] + 2, is_inline=not depths[0])

    def _write_routing(
        self, tree: TreeStructure, node: int, is_first: bool, is_fallback: bool
    ) -> list[Part]:
        """Return whether `node` sends a row to its first or second child; NULL if no split does."""
        splits = tree.splits[node]
        parts: list[Part] = []
        for split, is_low_first in splits:
            parts.append(", ")
            parts += self._write_split(tree, split, LOW if is_first == is_low_first else HIGH)
        if len(splits) == 1 and not is_fallback:
            return parts[1:]
        parts[0] = "COALESCE("
        parts.append(", TRUE)" if is_fallback else ")")
        return parts

    def _write_split(self, tree: TreeStructure, split: _Split, branch: int) -> Sequence[Part]:
        """Return whether `split` takes `branch`; NULL if it takes `MISSING`."""
        term, labels = self.variables[split.variable]
        threshold = split.threshold
        if not math.isnan(threshold):
            if labels is None:
                comparisons = self._comparisons.get(threshold) or self._add_comparisons(threshold)
                return term, comparisons[branch]
            branches, default = {code: int(code >= threshold) for code in labels}, MISSING
        else:
            header, offset = tree.level_branches[split.level_offset], split.level_offset + 1
            elements = tree.level_branches[offset : offset + (header >> BRANCH_BITS)]
            branches = {element >> BRANCH_BITS: element & BRANCH_MASK for element in elements}
            default = header & BRANCH_MASK
            if labels is not None:
                branches, default = {code: branches.get(code, default) for code in labels}, MISSING
        results = {branch: "TRUE", 1 - branch: "FALSE", MISSING: "NULL"}
        parts: list[Part] = ["CASE"]
        for candidate, result in results.items():
            codes = [code for code, taken in branches.items() if taken == candidate != default]
            if codes:
                literals = ", ".join(map(labels.__getitem__ if labels else str, codes))
                parts += [" WHEN ", term, f" IN ({literals}) THEN {result}"]
        otherwise = f" IS NOT NULL THEN {results[default]} END"
        return [*parts, " END"] if default == MISSING else [*parts, " WHEN ", term, otherwise]

    def _add_comparisons(self, threshold: float) -> tuple[str, str]:
        """Cache and return the tests for `LOW` and `HIGH`, such as `` < 2.5``."""
        format_number = self.builder.dialect.format_number
        # A builder that compares with <= stores the successor of its threshold.
        text, previous = map(format_number, (threshold, math.nextafter(threshold, -math.inf)))
        if len(previous) < len(text) and math.isfinite(threshold):
            return self._comparisons.setdefault(threshold, (f" <= {previous}", f" > {previous}"))
        return self._comparisons.setdefault(threshold, (f" < {text}", f" >= {text}"))


@define
class TreeSumWriter:
    """Writes the sums of trees of one query."""

    builder: TermBuilder
    _writers: dict[tuple[Term, ...], TreeWriter] = field(factory=dict)
    # By the `id` of the splits and of the offsets, which the sums of reason codes share. The arrays
    # are kept so that no others can reuse those ids.
    _structures: dict[tuple[int, int], tuple[TreeArrays, list[TreeStructure]]] = field(factory=dict)

    def write_sum(self, node: TreeSum, variables: Sequence[Term]) -> Term:
        """Return `node` on `variables`. It adds in the same order, so that classes tie equally."""
        builder = self.builder
        if (writer := self._writers.get(key := tuple(variables))) is None:
            writer = self._writers[key] = TreeWriter(builder, list(map(TreeVariable, variables)))
        format_value = cache(builder.dialect.format_number)
        terms = [builder.build_number(node.initial)] if node.initial else []
        for arrays in node.chunks:
            if (ids := (id(arrays.splits), id(arrays.offsets))) not in self._structures:
                self._structures[ids] = arrays, read_structures(arrays)
            for tree in self._structures[ids][1]:
                values = arrays.values[tree.node_range, node.output_index].astype(float).tolist()
                terms.append(writer.write_tree(tree, values, format_value))
        terms = terms or [builder.build_number(0)]
        return builder.build_chain("+", terms, "number")
