"""Split criteria: squared error for regression, and impurity for classification."""

from typing import Self

import numpy as np
from attrs import frozen

from tidytree.core.arrays import Floats, Ints
from tidytree.core.columns import Column
from tidytree.tree.cart.kernels.state import ClassConstants, CriterionArrays

# The square of a sum of integer weights must fit in an int64.
_MAX_TOTAL_INTEGER_WEIGHT = 2**31


@frozen
class SquaredError:
    """The criterion for regression."""

    class_count = 0

    def has_exact_sums(self, weights: Floats | None) -> bool:
        """Return False: for any `weights`, the order of tied rows can change a sum."""
        return False

    def build_arrays(self, y: Floats, weights: Floats | None) -> CriterionArrays:
        """Return the kernel arguments for rows with outcomes `y` and `weights`."""
        return CriterionArrays(_copy_optional(weights), _copy_optional(weights))

    def compute_errors(self, truth: Floats, estimate: Floats) -> Floats:
        """Return the squared difference of `truth` and `estimate`."""
        return (truth - estimate) ** 2


@frozen(eq=False)
class Impurity:
    """The criterion for classification: the Gini index or the entropy.

    Attributes
    ----------
    xlogx_table : shape (row_count + 1,)
        ``i * log(i)`` for entropy; None for the Gini index.
    loss : shape (class_count, class_count)
        The cost of each true class (row) and predicted class (column).
    prior_ratios : shape (class_count,)
        Each class's prior, divided by its proportion of the training weight.
    class_masses : shape (class_count,)
        The multiplier of each class's weight in the impurity.
    probability_factors : shape (class_count,)
        The multiplier of each class's weight in a node's probabilities.
    """

    xlogx_table: Floats | None
    loss: Floats
    prior_ratios: Floats
    class_masses: Floats
    probability_factors: Floats

    @classmethod
    def from_outcome(
        cls,
        codes: Ints,
        weights: Floats | None,
        prior: Floats | None,
        loss: Floats | None,
        uses_entropy: bool,
    ) -> Self:
        """Compute the constants from the training rows' class `codes` and `weights`.

        With the default `prior` and `loss` (None), the ratios and masses are 1 only up to
        rounding, and that rounding decides rpart's ties.
        """
        class_totals = np.bincount(codes, weights).astype(np.float64)
        class_count = len(class_totals)
        proportions = class_totals / (len(codes) if weights is None else weights.cumsum()[-1])
        if prior is None:
            prior = proportions if weights is None else _compute_prior(codes, weights, class_count)
        prior = prior[:class_count]
        loss = 1 - np.eye(class_count) if loss is None else loss[:class_count, :class_count].copy()
        expected_losses, absent_mask = loss * prior[:, None], class_totals == 0
        proportions = proportions + absent_mask
        total_loss = expected_losses.cumsum()[-1] or 1.0
        class_masses = expected_losses.cumsum(axis=1)[:, -1] / (total_loss * proportions)
        class_masses[absent_mask] = 1.0
        xlogx_table = None
        if uses_entropy:
            counts = np.arange(len(codes) + 1, dtype=np.float64)
            xlogx_table = counts * np.log(np.maximum(counts, 1))
        probability_factors = prior / np.maximum(class_totals, 1)
        return cls(xlogx_table, loss, prior / proportions, class_masses, probability_factors)

    @property
    def uses_entropy(self) -> bool:
        """Whether the impurity is the entropy, which rpart calls information."""
        return self.xlogx_table is not None

    @property
    def class_count(self) -> int:
        """The number of classes, up to the last one that occurs in the training data."""
        return len(self.loss)

    def has_exact_sums(self, weights: Floats | None) -> bool:
        """Return whether all masses for `weights` are integers, so that sums have no rounding."""
        return set(self.class_masses.tolist()) == {1} and _has_integer_weights(weights)

    def build_arrays(self, y: Floats, weights: Floats | None) -> CriterionArrays:
        """Return the kernel arguments for rows with class codes `y` and `weights`."""
        masses = weights
        if any(abs(mass - 1) >= 1e-12 for mass in self.class_masses.tolist()):
            masses = self.class_masses[y.astype(np.int64)] * (1 if weights is None else weights)
        has_exact_sums = self.has_exact_sums(weights) and (
            weights is None or bool(weights.all() and weights.sum() < _MAX_TOTAL_INTEGER_WEIGHT)
        )
        constants = ClassConstants(
            self.class_masses,
            self.prior_ratios,
            self.loss,
            self.uses_entropy,
            has_exact_sums,
            # Rounding can make a class's weight negative. Its entropy is then NaN and rpart skips
            # the cut, which the prefilter cannot predict.
            can_prefilter=not self.uses_entropy or _has_integer_weights(weights),
        )
        if self.class_count == 2 and not self.uses_entropy:
            return CriterionArrays(
                _copy_optional(weights),
                _copy_optional(masses),
                is_regression=None,
                class_constants=constants,
            )
        # Scales of exactly 1 keep the running sums of unweighted counts exact.
        class_scales = np.ones(self.class_count) if masses is None else self.class_masses
        return CriterionArrays(
            _copy_optional(weights),
            None if masses is None else masses.astype(np.int64 if has_exact_sums else float),
            is_regression=None,
            class_constants=constants,
            prefilters_by_moments=None,
            class_scales=class_scales,
            xlogx_table=self.xlogx_table,
        )

    def compute_errors(self, truth: Floats, estimate: Floats) -> Floats:
        """Return the prior-adjusted loss of predicting the codes `estimate` for `truth`."""
        true_codes, predicted_codes = truth.astype(np.int64), estimate.astype(np.int64)
        return self.prior_ratios[true_codes] * self.loss[true_codes, predicted_codes]


type Criterion = SquaredError | Impurity


def _has_integer_weights(weights: Floats | None) -> bool:
    return weights is None or Column(weights).is_integer_valued()


def _copy_optional(values: Floats | None) -> Floats | None:
    return None if values is None else values.copy()


def _compute_prior(codes: Ints, weights: Floats, class_count: int) -> Floats:
    """Return each class's proportion of `weights`, summed in extended precision like R's sum()."""
    extended_totals = np.zeros(class_count, dtype=np.longdouble)
    np.add.at(extended_totals, codes, weights.astype(np.longdouble))
    totals = extended_totals.astype(np.float64)
    return totals / float(np.cumsum(totals, dtype=np.longdouble)[-1])
