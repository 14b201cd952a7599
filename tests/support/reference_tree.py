"""A reference implementation of rpart's algorithm: recursive, exhaustive and unoptimized.

It covers the Gini index, squared error, weights, factors and missing values, but not surrogates.
`rows` is always a collection of row indices.
"""

import math
from itertools import pairwise

import pandas as pd


def sort_like_rpart(rows, key):
    """Sort `rows` by `key`, with ties in the order of rpart's quicksort."""
    if len(rows) <= 11:
        return sorted(rows, key=key)
    rows = list(rows)
    pivot = sorted(key(rows[i]) for i in (0, (len(rows) - 1) // 2, -1))[1]
    high_indices = [i for i, row in enumerate(rows) if key(row) >= pivot]
    low_indices = [i for i, row in enumerate(rows) if key(row) <= pivot]
    for i, j in zip(high_indices, reversed(low_indices), strict=False):
        if i < j and key(rows[i]) != key(rows[j]):
            rows[i], rows[j] = rows[j], rows[i]
    low_end = max((i + 1 for i, row in enumerate(rows) if key(row) < pivot), default=0)
    high_start = min((i for i, row in enumerate(rows) if key(row) > pivot), default=len(rows))
    rows[:low_end] = sort_like_rpart(rows[:low_end], key)
    rows[high_start:] = sort_like_rpart(rows[high_start:], key)
    return rows


def sum_in_order(values):
    """Add `values` from left to right; the builtin `sum` compensates for rounding errors."""
    total = 0.0
    for value in values:
        total += value
    return total


class SquaredErrorCriterion:
    """A group's totals are its summed deviation from the mean of the usable rows, and weight."""

    def __init__(self, y, weights):
        self.y, self.weights = y, weights

    def sum_weights(self, rows):
        return sum_in_order(self.weights[i] for i in rows)

    def compute_mean(self, rows):
        return sum_in_order(self.y[i] * self.weights[i] for i in rows) / self.sum_weights(rows)

    def compute_risk(self, rows):
        mean = self.compute_mean(rows)
        return sum_in_order((self.y[i] - mean) * (self.y[i] - mean) * self.weights[i] for i in rows)

    def compute_totals(self, rows, usable_rows):
        mean = self.compute_mean(usable_rows)
        deviation = sum_in_order((self.y[i] - mean) * self.weights[i] for i in rows)
        return [deviation, self.sum_weights(rows)]

    def compute_level_key(self, totals):
        return totals[0] / totals[1]

    def score_split(self, low, high, node_totals, risk):
        """Return the score to maximize, the improvement, and whether the low group goes left."""
        score = low[0] * low[0] / low[1] + low[0] * low[0] / high[1]
        return score, score / risk, low[0] < 0


class GiniCriterion:
    """A group's totals are the weight of each class, followed by the group's mass."""

    def __init__(self, y, weights):
        self.y, self.weights, self.classes = y, weights, range(max(y) + 1)
        priors = [count / sum_in_order(weights) for count in self.count_classes(range(len(y)))]
        losses = [[prior * (j != k) for j in self.classes] for k, prior in enumerate(priors)]
        total_loss = sum_in_order(loss for row in losses for loss in row) or 1
        self.class_masses = [
            sum_in_order(row) / (total_loss * (prior or 1))
            for row, prior in zip(losses, priors, strict=True)
        ]

    def count_classes(self, rows):
        return [sum_in_order(self.weights[i] for i in rows if self.y[i] == k) for k in self.classes]

    def compute_totals(self, rows, usable_rows):
        mass = sum_in_order(self.class_masses[self.y[i]] * self.weights[i] for i in rows)
        return [*self.count_classes(rows), mass]

    def compute_risk(self, rows):
        counts = self.count_classes(rows)
        return sum(counts) - max(counts)

    def compute_level_key(self, totals):
        return totals[0] / totals[-1]

    def compute_proportion(self, totals, k):
        return self.class_masses[k] * totals[k] / totals[-1]

    def compute_impurity(self, *group_totals):
        impurity = 0.0
        for k in self.classes:
            for totals in group_totals:
                proportion = self.compute_proportion(totals, k)
                impurity += totals[-1] * (proportion * (1 - proportion))
        return impurity

    def score_split(self, low, high, node_totals, risk):
        """Return the score to maximize, the improvement, and whether the low group goes left."""
        impurity = self.compute_impurity(low, high)
        low_mean, high_mean = (
            sum_in_order(self.compute_proportion(totals, k) * k for k in self.classes)
            for totals in (low, high)
        )
        return -impurity, self.compute_impurity(node_totals) - impurity, low_mean < high_mean


class ReferenceTree:
    """`nodes` lists (node number, variable, row count, complexity) in depth-first order."""

    def __init__(self, predictors, y, weights, cp, minsplit, minbucket, maxdepth):
        if isinstance(y.dtype, pd.CategoricalDtype):
            self.criterion = GiniCriterion(y.cat.codes.tolist(), weights)
            self.is_multiclass = len(self.criterion.classes) != 2
        else:
            self.criterion = SquaredErrorCriterion(y.tolist(), weights)
            self.is_multiclass = False
        self.minsplit, self.minbucket, self.maxdepth = minsplit, minbucket, maxdepth
        all_rows = list(range(len(predictors)))
        self.values, self.level_counts, self.orders = {}, {}, {}
        for name, column in predictors.items():
            if isinstance(column.dtype, pd.CategoricalDtype):
                self.level_counts[name] = len(column.cat.categories)
                self.values[name] = [code if code >= 0 else None for code in column.cat.codes]
                self.orders[name] = all_rows
            else:
                self.values[name] = [None if math.isnan(x) else x for x in column]
                self.orders[name] = sort_like_rpart(all_rows, column.fillna(0).tolist().__getitem__)
        self.root_risk, self.max_improvement = self.criterion.compute_risk(all_rows), 0.0
        self.alpha = cp * self.root_risk
        self.nodes = self.build_subtree(1, all_rows, self.root_risk)["nodes"]

    def list_scan_steps(self, name, usable_rows):
        """List (rows to move, whether they enter the low group, whether a split may follow)."""
        values, criterion = self.values[name], self.criterion
        if name not in self.level_counts:
            return [([i], True, values[i] != values[j]) for i, j in pairwise(usable_rows)]
        levels = range(self.level_counts[name])
        groups = [[i for i in usable_rows if values[i] == level] for level in levels]
        if not self.is_multiclass:
            groups = [rows for rows in groups if rows]
            groups.sort(
                key=lambda rows: criterion.compute_level_key(
                    criterion.compute_totals(rows, usable_rows)
                )
            )
            return [(rows, True, True) for rows in groups[:-1]]
        groups = [rows for rows in groups[:-1] if rows]
        changes = [((i & -i).bit_length() - 1, i ^ i // 2) for i in range(1, 2 ** len(groups))]
        return [(groups[bit], bool(gray_code >> bit & 1), True) for bit, gray_code in changes]

    def find_best_split(self, name, rows, risk):
        """Return the improvement, left rows and right rows of the best split on `name`."""
        values, criterion = self.values[name], self.criterion
        usable_rows = [i for i in self.orders[name] if i in rows and values[i] is not None]
        best_score, best_split = -math.inf, (0, None, None)
        if not usable_rows:
            return best_split
        node_totals = criterion.compute_totals(usable_rows, usable_rows)
        low, high, low_rows = [0.0] * len(node_totals), node_totals, set()
        for moved_rows, enters_low, can_split in self.list_scan_steps(name, usable_rows):
            totals = criterion.compute_totals(moved_rows, usable_rows)
            changes = [total if enters_low else -total for total in totals]
            low = [total + change for total, change in zip(low, changes, strict=True)]
            high = [total - change for total, change in zip(high, changes, strict=True)]
            low_rows = low_rows ^ set(moved_rows)
            if can_split and self.minbucket <= len(low_rows) <= len(usable_rows) - self.minbucket:
                score, improvement, is_low_left = criterion.score_split(
                    low, high, node_totals, risk
                )
                if score > best_score:
                    groups = (low_rows, set(usable_rows) - low_rows)
                    best_score = score
                    best_split = (improvement, *(groups if is_low_left else groups[::-1]))
        return best_split

    def build_subtree(self, number, rows, complexity_bound):
        """Return the nodes of the subtree at node `number`, with its pruning state."""
        risk = self.criterion.compute_risk(rows)
        bound = min(risk, complexity_bound)
        best_improvement, best_name, left_rows, right_rows = 0, None, None, None
        if len(rows) >= self.minsplit and number < 2**self.maxdepth and bound > self.alpha:
            for name in self.values:
                improvement, *groups = self.find_best_split(name, set(rows), risk)
                self.max_improvement = max(self.max_improvement, improvement)
                if improvement > 1e-10 * self.max_improvement and improvement > best_improvement:
                    best_improvement, best_name, (left_rows, right_rows) = improvement, name, groups

        def build_leaf(complexity):
            return {
                "node_risk": risk,
                "risk": risk,
                "split_count": 0,
                "complexity": complexity,
                "nodes": [(number, "<leaf>", len(rows), complexity)],
            }

        if best_name is None:
            return build_leaf(self.alpha)

        order = next(iter(self.orders.values()))
        left_rows, right_rows = (
            [i for i in order if i in side] for side in (left_rows, right_rows)
        )
        left = self.build_subtree(2 * number, left_rows, bound - self.alpha)
        estimate = max((risk - left["risk"]) / (left["split_count"] + 1), risk - left["node_risk"])
        right_bound = min(complexity_bound, estimate) - self.alpha
        right = self.build_subtree(2 * number + 1, right_rows, right_bound)

        def count_splits():
            return left["split_count"] + right["split_count"] + 1

        def compute_complexity():
            return (risk - (left["risk"] + right["risk"])) / count_splits()

        for child in (left, right) if left["complexity"] < right["complexity"] else (right, left):
            if compute_complexity() <= child["complexity"]:
                break
            child.update(risk=child["node_risk"], split_count=0)
        complexity = compute_complexity()
        if complexity <= self.alpha:
            return build_leaf(complexity)
        descendants = [
            (*node[:3], min(node[3], complexity)) for node in left["nodes"] + right["nodes"]
        ]
        return {
            "node_risk": risk,
            "risk": left["risk"] + right["risk"],
            "split_count": count_splits(),
            "complexity": complexity,
            "nodes": [(number, best_name, len(rows), complexity), *descendants],
        }
