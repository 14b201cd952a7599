"""Unpenalized coefficients with their covariance, Wald tests and intervals."""

import numpy as np
import pandas as pd
from attrs import frozen
lazy from scipy import special

from tidytree.core.additive_score import AdditiveScore
from tidytree.core.arrays import Floats
from tidytree.core.errors import TidytreeValueError, emit_warning, format_list
from tidytree.core.expressions import (
    Expression,
)
from tidytree.core.storable import require_indices, storable
from tidytree.core.table import Schema, Table
from tidytree.core.validation import validate_number
from tidytree.models.engines.common.importance import build_signed_importance_table
from tidytree.models.engines.common.linear import (
    build_linear_expressions,
    build_linear_score,
    build_prediction_matrix,
    compute_linear_predictor,
    warn_constant_columns,
)
from tidytree.numerics.linear.least_squares import Regressors, Solution
from tidytree.numerics.model_matrix import ModelMatrix

ALIAS_TOLERANCE = 1e-7


@storable("coefficients")
@frozen(eq=False)
class Coefficients:
    """The estimates for the columns of a model matrix that are not aliased.

    Attributes
    ----------
    sigma
        The multiplier of the unscaled standard errors of `solution`: the root of the dispersion.
    degrees_of_freedom
        Those of the t tests; infinite if the dispersion is known.
    """

    model_matrix: ModelMatrix
    solution: Solution
    sigma: float
    degrees_of_freedom: float

    def _validate_stored(self) -> None:
        require_indices(self.solution.columns, len(self.model_matrix.names), "columns")

    @property
    def std_errors(self) -> Floats:
        """The standard error of each estimate."""
        row_norms = np.hypot.reduce(self.solution.inverse_cholesky_factor, 1, initial=0)
        return np.asarray(self.sigma * row_norms)

    @property
    def column_coefficients(self) -> Floats:
        """The coefficient of each column of `model_matrix`; 0 for an aliased one."""
        return self._expand_to_columns(self.solution.coefficients, 0.0)

    def compute_wald_intervals(self, level: float) -> Floats:
        """Return confidence bounds with coverage `level`, of shape (estimates, 2)."""
        half_widths = self.std_errors * compute_critical_value(level, self.degrees_of_freedom)
        return self.solution.coefficients[:, None] + np.outer(half_widths, [-1, 1])

    def build_table(self, bounds: Floats | None = None, exponentiate: bool = False) -> pd.DataFrame:
        """Return the ``tidy()`` table, with missing values in the row of an aliased column."""
        return build_coefficient_table(
            self.model_matrix.names,
            self._expand_to_columns(self.solution.coefficients),
            self._expand_to_columns(self.std_errors),
            self.degrees_of_freedom,
            None if bounds is None else self._expand_to_columns(bounds),
            exponentiate,
        )

    def compute_importance(self) -> pd.DataFrame:
        """Return the ``vi()`` table, which ranks the columns by their absolute test statistic."""
        statistics = self.build_table()["statistic"].to_numpy()
        return build_signed_importance_table(self.model_matrix.names, statistics)

    def predict_eta(self, predictors: Table) -> Floats:
        """Return the linear predictor of each row of `predictors`."""
        return self._compute_eta(build_prediction_matrix(self.model_matrix, predictors), predictors)

    def build_eta_expression(self, schema: Schema) -> Expression:
        """Return `predict_eta` as an expression of the predictors in `schema`."""
        return build_linear_expressions(self.model_matrix, schema, self.column_coefficients[None])[
            0
        ]

    def build_score(self, schema: Schema, link: str) -> AdditiveScore:
        """Return `predict_eta` as a score on the scale of `link`."""
        return build_linear_score(self.model_matrix, schema, self.column_coefficients, link)

    def predict_eta_bounds(
        self, predictors: Table, critical_value: float, includes_noise: bool = False
    ) -> Floats:
        """Return the linear predictor minus and plus `critical_value` standard errors.

        The result has shape (2, rows). `includes_noise` adds the variance of a new outcome.
        """
        x, solution = build_prediction_matrix(self.model_matrix, predictors), self.solution
        with np.errstate(all="ignore"):
            leverages = np.square(x[:, solution.columns] @ solution.inverse_cholesky_factor).sum(
                axis=1
            )
            half_widths = critical_value * self.sigma * np.sqrt(leverages + includes_noise)
            return self._compute_eta(x, predictors) + np.outer([-1, 1], half_widths)

    def _compute_eta(self, x: Floats, predictors: Table) -> Floats:
        offset = self.model_matrix.compute_offset(predictors)
        return compute_linear_predictor(x, self.column_coefficients, offset)

    def _expand_to_columns(self, values: Floats, fill_value: float = np.nan) -> Floats:
        """Expand axis 0 of `values` from estimates to columns, with `fill_value` where aliased."""
        expanded = np.full((len(self.model_matrix.names), *values.shape[1:]), fill_value)
        expanded[self.solution.columns] = values
        return expanded


def build_coefficient_table(
    terms: tuple[str, ...],
    estimates: Floats,
    std_errors: Floats,
    degrees_of_freedom: float,
    bounds: Floats | None,
    exponentiate: bool,
) -> pd.DataFrame:
    """Return `estimates` with their t tests, and with the confidence `bounds` (terms, 2) if any.

    `exponentiate` applies only to `estimates` and `bounds`.
    """
    with np.errstate(all="ignore"):
        statistics = estimates / std_errors
        transform = np.exp if exponentiate else np.asarray
        columns = {
            "term": terms,
            "estimate": transform(estimates),
            "std.error": std_errors,
            "statistic": statistics,
            "p.value": 2 * special.stdtr(degrees_of_freedom, -np.abs(statistics)),
        }
        if bounds is not None:
            columns["conf.low"], columns["conf.high"] = transform(bounds).T
    return pd.DataFrame(columns)


def compute_critical_value(level: float, degrees_of_freedom: float) -> float:
    """Return the quantile of Student's t for a two-sided interval with coverage `level`."""
    return float(special.stdtrit(degrees_of_freedom, (1 + level) / 2))


def validate_conf_level(conf_level: float) -> float:
    """Return the argument `conf_level` of ``tidy()`` if it is strictly between 0 and 1."""
    if (level := validate_number(conf_level, "conf_level", "tidy()", 0, 1)) in (0, 1):
        raise TidytreeValueError(f"tidy() needs conf_level to be between 0 and 1, not {level:g}.")
    return level


def warn_aliased_columns(
    model_matrix: ModelMatrix,
    regressors: Regressors,
    solution: Solution,
    caller: str,
    consequence: str = "so each has a missing coefficient",
) -> None:
    """Warn of the columns that `solution` omits, as either constant or linearly dependent."""
    constant_names: list[str] = []
    dependent_names: list[str] = []
    column_count, row_count = regressors.x.shape
    for column_index in sorted(set(range(column_count)).difference(solution.columns.tolist())):
        names = dependent_names if np.ptp(regressors.x[column_index]) else constant_names
        names.append(model_matrix.names[column_index])
    warn_constant_columns(model_matrix, constant_names, consequence, caller)
    if dependent_names:
        hint = (
            f"There are {column_count:,} columns for {row_count:,} rows: use a penalty, with the "
            "engine 'glmnet'."
            if column_count > row_count
            else "Remove dependent columns, for example with step_lincomb()."
        )
        emit_warning(
            f"{caller} found {format_list(dependent_names)} to be linearly dependent on earlier "
            f"columns, {consequence}.\n{hint}"
        )
