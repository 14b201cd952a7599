"""The regularization path of the elastic net, with glmnet's penalty scale and stopping rules."""

import math
from collections.abc import Callable, Iterator
from typing import Self

import numpy as np
from attrs import evolve, frozen
lazy from scipy.special import logsumexp

from tidytree.core.arrays import Bools, Floats
from tidytree.core.runtime.threads import raise_if_cancelled
from tidytree.numerics.linear.active_set import GramElasticNet
from tidytree.numerics.linear.coordinate_descent import solve_at_penalty
from tidytree.numerics.linear.covariance_compression import compress_rows
from tidytree.numerics.linear.descent_state import FAMILY_CODES, STATUS_DTYPE, DescentState
from tidytree.numerics.linear.least_squares import Regressors
from tidytree.numerics.linear.magnitudes import compute_unit
from tidytree.numerics.linear.matrix_products import allocate_packing_buffer
from tidytree.numerics.linear.newton import PenalizedLoss
from tidytree.numerics.linear.regularization_path import DataUnits, RegularizationPath
from tidytree.numerics.linear.standardization import standardize_columns

# At this penalty, every penalized coefficient is 0.
_NULL_MODEL_PENALTY = 1e35

# The default path ends early once the deviance ratio stops increasing or is almost 1.
_MIN_PATH_LENGTH = 5
_MIN_DEVIANCE_RATIO_GAIN = 1e-5
_MAX_DEVIANCE_RATIO = 0.999

# Smaller Poisson outcomes are rescaled, because the ridge solver's tolerance is absolute.
_MIN_POISSON_MAGNITUDE = 1e-3

MIN_NEWTON_DECREMENT = 1e-13

# Up to this size, a Gaussian model computes its Gram matrix once and needs no screening.
_MAX_GRAM_COLUMNS = 500


@frozen(eq=False)
class ElasticNetOptions:
    """The options of a path. They have glmnet's names, except `mixture` and `path_values`.

    `non_negative` is glmnet's ``lower.limits = 0``.
    """

    mixture: float = 1.0
    standardize: bool = True
    intercept: bool = True
    penalty_factor: Floats | None = None
    path_values: Floats | None = None
    nlambda: int = 100
    lambda_min_ratio: float | None = None
    thresh: float = 1e-7
    maxit: int = 100_000
    non_negative: bool = False


@frozen(eq=False)
class ElasticNetProblem:
    """The standardized training data and the options of an elastic net.

    Attributes
    ----------
    family
        A key of `FAMILY_CODES`.
    x
        Shape (column_count, row_count). Column 0 is the intercept.
    y
        Shape (score_count, row_count): the outcome, or an indicator for each class with a score.
    weights, total_weight
        The case weights divided by their sum, and that sum.
    non_constant_mask, column_norms
        The fields of the `Standardization` of `x`.
    penalty_factors
        The multiplier of each column's penalty: 0 for the intercept, and 1 on average otherwise.
    units
        The standardization of `x` and `y`.
    offset
        Shape (row_count,): a fixed term of a binomial or Poisson linear predictor. Otherwise None.
    """

    family: str
    options: ElasticNetOptions
    x: Floats
    y: Floats
    weights: Floats
    total_weight: float
    non_constant_mask: Bools
    column_norms: Floats
    penalty_factors: Floats
    units: DataUnits
    offset: Floats | None = None

    @classmethod
    def from_matrix(
        cls, family: str, matrix: Floats, y: Floats, weights: Floats, options: ElasticNetOptions
    ) -> Self:
        """Create a problem, standardizing the column-major `matrix` in place.

        `matrix` has shape (row_count, column_count), with the intercept in column 0. `y` has shape
        (score_count, row_count), and the positive `weights` (row_count,).
        """
        x, total_weight = matrix.T, float(weights.sum())
        weights = weights / total_weight
        centers, scales, non_constant_mask, column_norms = standardize_columns(
            x, weights, options.intercept, options.standardize
        )
        eta_center, eta_scale, y_scale = 0.0, 1.0, 1.0
        if family == "gaussian":
            if options.intercept:
                eta_center = float(np.sum(weights * y) if np.ptp(y) else y[0, 0])
            unit = compute_unit(y := y - eta_center)
            eta_scale = y_scale = unit * math.sqrt(np.sum(weights * np.square(y / unit))) or 1.0
            y = y / y_scale
        elif family == "poisson" and options.intercept:
            y_scale = compute_unit(y, _MIN_POISSON_MAGNITUDE)
            y, eta_center = y / y_scale, math.log(y_scale)
        factors = np.ones(len(x) - 1) if options.penalty_factor is None else options.penalty_factor
        factors = np.append(0.0, factors * len(factors) / (factors.sum() or 1))
        return cls(
            family,
            options,
            x,
            y,
            weights,
            total_weight,
            non_constant_mask,
            column_norms,
            factors,
            DataUnits(centers, scales, eta_center, eta_scale, y_scale),
        )

    @classmethod
    def from_compressed_rows(
        cls,
        build_rows: Callable[[slice], Floats],
        column_count: int,
        y: Floats,
        weights: Floats,
        options: ElasticNetOptions,
    ) -> Self | None:
        """Create a Gaussian problem on synthetic rows, or return None if that does not apply.

        `build_rows`, `column_count`, `y` and `weights` are the arguments of `compress_rows`.
        """
        if column_count > _MAX_GRAM_COLUMNS or not options.intercept:
            return None
        if (compressed := compress_rows(build_rows, column_count, y, weights)) is None:
            return None
        equal_weights = np.full(len(compressed.y), weights.sum() / len(compressed.y))
        problem = cls.from_matrix(
            "gaussian", compressed.matrix, compressed.y[None], equal_weights, options
        )
        units = evolve(
            problem.units,
            centers=compressed.column_means + problem.units.centers,
            eta_center=compressed.y_mean + problem.units.eta_center,
        )
        return evolve(problem, units=units)

    def solve_path(self, min_penalty: float) -> RegularizationPath:
        """Solve along the path until it ends or reaches a penalty of at most `min_penalty`."""
        state, compute_loss = self._create_null_state(), self._create_loss_function()
        status, null_loss = state.status[0], compute_loss(state)
        if self.family != "gaussian":
            status["threshold"] *= null_loss
        penalties: list[float] = []
        solutions, deviance_ratios = [], []
        is_complete = has_converged = True
        units = self.units
        for penalty, previous_penalty in self._generate_penalties(state):
            raise_if_cancelled()
            if null_loss > 0:
                has_converged = solve_at_penalty(state, penalty, previous_penalty)
            if not has_converged and penalties:
                break
            if not penalties and self.options.path_values is None:
                # Report the null model at the penalty where the first predictor enters.
                penalty = self._compute_max_penalty(state)
            penalties.append(penalty * units.penalty_scale)
            solutions.append(state.beta.copy())
            if self.family == "gaussian" or null_loss <= 0:
                deviance_ratios.append(float(status["deviance_ratio"]))
            else:
                deviance_ratios.append(1 - compute_loss(state) / null_loss)
            if not has_converged or self._has_path_ended(deviance_ratios):
                break
            if penalties[-1] <= min_penalty:
                is_complete = penalties[-1] == 0
                break
        null_deviance = 2 * null_loss * self.total_weight * units.penalty_scale * units.eta_scale
        is_continued = is_complete and has_converged and deviance_ratios[-1] > _MAX_DEVIANCE_RATIO
        return RegularizationPath(
            np.array(penalties),
            units.unstandardize_coefficients(np.array(solutions)),
            np.array(deviance_ratios),
            null_deviance,
            int(status["pass_count"]),
            is_complete,
            has_converged,
            units,
            self._create_continuation(solutions[-1]) if is_continued else None,
        )

    def compute_null_intercepts(self) -> Floats:
        """Return the intercepts of the model without predictors, of shape (score_count,)."""
        means = np.einsum("ki,i", self.y, self.weights)
        if self.family == "gaussian" or not self.options.intercept:
            return np.zeros(len(means))
        intercepts: Floats = np.log(np.maximum(means, 1e-300))
        if self.offset is not None:
            intercepts -= logsumexp(self.offset, b=self.weights)
        if self.family == "binomial":
            intercepts -= np.log1p(-means)
            if self.offset is not None:
                loss = PenalizedLoss(
                    "binomial", self.x[:1], self.y, self.weights, np.zeros(1), self.offset
                )
                intercepts = loss.minimize_from(intercepts[None], MIN_NEWTON_DECREMENT)[0]
        elif self.family == "multinomial":
            intercepts -= intercepts.mean()
        return intercepts

    def _create_continuation(self, beta: Floats) -> GramElasticNet | None:
        """Return the problem to solve below a path that ends at `beta` with an almost perfect fit.

        With more rows than columns, such a Gaussian fit is not overfitted: one predictor dominates,
        and the others have yet to enter. Returns None for any other problem.
        """
        (column_count, row_count), options = self.x.shape, self.options
        is_default_lasso_path = options.mixture > 0 and options.path_values is None
        is_least_squares = self.family == "gaussian" and not options.non_negative
        if not is_least_squares or row_count < column_count or not is_default_lasso_path:
            return None
        regressors, mask = Regressors(self.x, self.units.centers), self.non_constant_mask[1:]
        gram, moments = regressors.compute_products(
            np.arange(1, column_count), self.weights, self.y[0]
        )
        factors = self.penalty_factors[1:]
        return GramElasticNet(
            gram * np.outer(mask, mask),
            moments * mask,
            factors * options.mixture,
            factors * (1 - options.mixture),
            beta[0, 1:],
        )

    def _generate_penalties(self, state: DescentState) -> Iterator[tuple[float, float]]:
        """Yield each standardized penalty with the previous one, which is 0 at the start.

        The default path reads `state` after the caller has solved it at the first penalty.
        """
        options, previous_penalty = self.options, 0.0
        if options.path_values is not None:
            penalties = np.sort(options.path_values)[::-1] / self.units.penalty_scale
        else:
            yield _NULL_MODEL_PENALTY, 0.0
            previous_penalty = self._compute_max_penalty(state)
            predictor_count, row_count = len(self.x) - 1, len(self.weights)
            ratio = options.lambda_min_ratio or (0.01 if row_count < predictor_count else 1e-4)
            penalties = previous_penalty * ratio ** np.linspace(0, 1, options.nlambda)[1:]
        for penalty in penalties.tolist():
            yield penalty, previous_penalty
            previous_penalty = penalty

    def _compute_max_penalty(self, state: DescentState) -> float:
        """Return the penalty at which the first predictor enters the null model in `state`."""
        abs_gradients = state.abs_gradients
        if state.status[0]["has_fixed_gram"]:
            gradients = state.gradients[state.candidate_indices]
            abs_gradients = np.where(self.non_constant_mask, np.abs(gradients), 0)
        penalized_mask = self.penalty_factors > 0
        entry_penalties = abs_gradients[penalized_mask] / self.penalty_factors[penalized_mask]
        return float(np.max(entry_penalties, initial=0)) / max(self.options.mixture, 1e-3)

    def _has_path_ended(self, deviance_ratios: list[float]) -> bool:
        """Return whether glmnet ends its default path after these `deviance_ratios`."""
        if self.options.path_values is not None or len(deviance_ratios) < _MIN_PATH_LENGTH:
            return False
        ratio = deviance_ratios[-1]
        if self.options.non_negative:
            # The gain is 0 for as long as the constraint excludes the columns that would enter.
            return ratio > _MAX_DEVIANCE_RATIO
        if self.family == "poisson":
            gain = ratio - deviance_ratios[-_MIN_PATH_LENGTH]
            min_gain = 10 * _MIN_DEVIANCE_RATIO_GAIN * ratio
        else:
            gain = ratio - deviance_ratios[-2]
            min_gain = _MIN_DEVIANCE_RATIO_GAIN * (ratio if self.family == "gaussian" else 1)
        return gain < min_gain or ratio > _MAX_DEVIANCE_RATIO

    def _create_loss_function(self) -> Callable[[DescentState], float]:
        """Return a function that computes half the mean deviance of a state.

        For the Gaussian family, it always returns that of the null model.
        """
        family, y = self.family, self.y
        weighted_y, saturated_term = (self.weights * y).ravel(), 0.0
        if family == "poisson":
            saturated_term = float(np.sum(weighted_y * (np.log(y + (y == 0)) - 1)))

        def compute_loss(state: DescentState) -> float:
            if family == "gaussian":
                return float(np.einsum("i,i", weighted_y, state.y[0])) / 2
            log_partition = state.exp_eta[0] if family == "poisson" else np.log(state.normalizers)
            partition_term = np.einsum("i,i", state.weights, log_partition)
            outcome_term = np.einsum("i,i", weighted_y, state.eta.ravel())
            return float(saturated_term + partition_term - outcome_term)

        return compute_loss

    def _create_null_state(self) -> DescentState:
        """Return the coordinate descent state of the model without predictors."""
        (column_count, row_count), score_count, options = self.x.shape, len(self.y), self.options
        is_gaussian = self.family == "gaussian"
        has_fixed_gram = is_gaussian and column_count <= _MAX_GRAM_COLUMNS
        status = np.zeros(1, STATUS_DTYPE)
        status["family"], status["mixture"] = FAMILY_CODES[self.family], options.mixture
        status["threshold"], status["max_pass_count"] = options.thresh, options.maxit
        status["updates_intercept"] = options.intercept and not is_gaussian
        status["has_fixed_gram"], status["is_non_negative"] = has_fixed_gram, options.non_negative

        beta = np.zeros((score_count, column_count))
        beta[:, 0] = self.compute_null_intercepts()
        eta = np.repeat(beta[:, :1], row_count, axis=1)
        if self.offset is not None:
            eta += self.offset
        exp_eta, normalizers = np.exp(eta), np.ones(row_count)
        if self.family in ("binomial", "multinomial"):
            normalizers = exp_eta.sum(axis=0) + (self.family == "binomial")
        residuals = self.weights * (self.y if is_gaussian else self.y - exp_eta / normalizers)
        gram_capacity = min(column_count, _MAX_GRAM_COLUMNS)
        screens_in_float32 = column_count > row_count and options.standardize
        state = DescentState(
            status=status,
            x=self.x,
            y=self.y,
            weights=self.weights,
            x_float32=self.x[: column_count if screens_in_float32 else 0].astype(np.float32),
            penalty_factors=self.penalty_factors,
            beta=beta,
            eta=eta,
            exp_eta=exp_eta,
            normalizers=normalizers,
            working_weights=np.empty(row_count),
            residuals=residuals,
            curvatures=np.zeros(column_count),
            beta_changes=np.empty(column_count),
            gram=np.empty((gram_capacity, gram_capacity)),
            gradients=np.empty(column_count),
            packing_buffer=allocate_packing_buffer(0 if has_fixed_gram else gram_capacity),
            abs_gradients=np.full(column_count, -1.0),
            gradient_errors=np.zeros(column_count),
            column_norms=self.column_norms,
            reference_residuals=residuals.copy(),
            candidate_columns=np.zeros(column_count, dtype=np.int64),
            candidate_indices=np.full(column_count, -1),
            active_columns=np.empty(column_count, dtype=np.int64),
            active_mask=np.arange(column_count) == 0,
            sweep_counts=np.full((score_count, 2), 2),
        )
        if has_fixed_gram:
            columns = np.append(np.flatnonzero(self.non_constant_mask), 0)
            state.candidate_indices[columns] = np.arange(len(columns))
            regressors, indices = Regressors(self.x, self.units.centers), slice(len(columns))
            products = regressors.compute_products(columns, self.weights, self.y[0])
            state.gram[indices, indices], state.gradients[indices] = products
        else:
            state.abs_gradients[self.non_constant_mask], state.gradient_errors[:] = 0.0, np.inf
        return state
