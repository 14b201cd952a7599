"""Least squares regression, with the statistics of R's lm()."""

import math
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd
from attrs import evolve, frozen
lazy from scipy.special import fdtrc

from tidytree.core.additive_score import AdditiveScore
from tidytree.core.arrays import Floats
from tidytree.core.base import Value
from tidytree.core.columns import NUMBER, Column, ColumnType
from tidytree.core.errors import format_count
from tidytree.core.prediction_expressions import (
    PredictionExpressions,
)
from tidytree.core.predictions import Predictions
from tidytree.core.preprocessor import Design
from tidytree.core.storable import require, require_shape, storable
from tidytree.core.table import Schema, Table
from tidytree.models.engine import Engine, FitContext, Settings
from tidytree.models.engines.common.coefficients import (
    ALIAS_TOLERANCE,
    Coefficients,
    compute_critical_value,
    validate_conf_level,
    warn_aliased_columns,
)
from tidytree.models.engines.common.constant_models import drop_zero_weight_rows
from tidytree.models.engines.common.linear import format_model_summary, validate_statistics
from tidytree.models.engines.common.outcome_encoding import validate_outcome_type
from tidytree.models.engines.common.regression_data import RegressionData, translate_range_error
from tidytree.models.engines.common.regression_summary import format_lm_summary
from tidytree.numerics.linear.glm_families import compute_gaussian_log_likelihood
from tidytree.numerics.linear.least_squares import Regressors, sum_over_chunks
from tidytree.numerics.linear.magnitudes import compute_unit
from tidytree.numerics.model_matrix import learn_model_matrix

_STATISTIC_NAMES = (
    *("r.squared", "adj.r.squared", "sigma", "statistic", "p.value", "df"),
    *("logLik", "AIC", "BIC", "deviance", "df.residual", "nobs"),
)


@storable("lm_residuals")
@frozen(eq=False)
class _Residuals:
    """Weighted residuals. Pickling and saving retain only their quartiles, which few fits need."""

    values: Floats
    is_weighted: bool

    def compute_quartiles(self) -> Floats:
        """Return the five quartiles of `values`, which are also their own quartiles."""
        return np.asarray(np.quantile(self.values, np.linspace(0, 1, 5)))

    def _to_stored(self) -> _Residuals:
        return _Residuals(self.compute_quartiles(), self.is_weighted)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Residuals, (self.compute_quartiles(), self.is_weighted)

    def _validate_stored(self) -> None:
        require_shape(self.values, (5,), "values")
        require(np.isfinite(self.values).all(), "values must be finite")


@storable("lm_fit")
@frozen(eq=False, repr=False)
class LeastSquares(Value):
    """A fitted linear regression. It stores no training rows."""

    _interval_types: ClassVar[tuple[str, ...]] = ("conf_int", "pred_int")

    _coefficients: Coefficients
    _statistics: frozendict[str, float]
    _residuals: _Residuals

    def _validate_stored_schema(self, predictors: Schema, outcome: ColumnType) -> None:
        self._coefficients.model_matrix.validate_schema(predictors)
        validate_outcome_type(NUMBER, outcome)
        validate_statistics(self._statistics, _STATISTIC_NAMES)

    def predictions(self, predictors: Table, probabilities: bool) -> Predictions:
        """Predict the mean outcome of each row of `predictors`.

        Parameters
        ----------
        predictors
            New rows, with the training column types and no missing values.
        probabilities
            Ignored in regression.
        """
        return Predictions(Column(self._coefficients.predict_eta(predictors)))

    def _build_score(self, schema: Schema, level_code: int, /) -> AdditiveScore:
        return self._coefficients.build_score(schema, "identity")

    def _build_expressions(self, schema: Schema) -> PredictionExpressions:
        return PredictionExpressions(self._coefficients.build_eta_expression(schema))

    def _predict_interval(
        self, predictors: Table, type: Literal["conf_int", "pred_int"], level: float
    ) -> dict[str, Floats]:
        """Return the columns ``.pred_lower`` and ``.pred_upper``.

        Parameters
        ----------
        predictors
            New rows, with the training column types and no missing values.
        type
            ``"conf_int"`` bounds the mean, and ``"pred_int"`` a new outcome of weight 1.
        level
            The coverage of the interval.
        """
        coefficients = self._coefficients
        critical_value = compute_critical_value(level, coefficients.degrees_of_freedom)
        includes_noise = type == "pred_int"
        lower, upper = coefficients.predict_eta_bounds(predictors, critical_value, includes_noise)
        return {".pred_lower": lower, ".pred_upper": upper}

    def tidy(
        self, conf_int: bool = False, conf_level: float = 0.95, exponentiate: bool = False
    ) -> pd.DataFrame:
        """Return one row per coefficient, with its t test.

        Parameters
        ----------
        conf_int
            Whether to add the columns ``conf.low`` and ``conf.high``.
        conf_level
            The coverage of the confidence intervals.
        exponentiate
            Whether to exponentiate the estimates and their bounds, for an outcome on a log scale.
        """
        level = validate_conf_level(conf_level)
        bounds = self._coefficients.compute_wald_intervals(level) if conf_int else None
        return self._coefficients.build_table(bounds, exponentiate)

    def glance(self) -> pd.DataFrame:
        """Return one row with R squared, the F test, the likelihood and the degrees of freedom."""
        return pd.DataFrame([dict(self._statistics)])

    def vi(self) -> pd.DataFrame:
        """Return the columns in descending order of their absolute t statistic."""
        return self._coefficients.compute_importance()

    def summary(self) -> str:
        """Return R's summary: the residuals' quartiles, the t tests, R squared and the F test."""
        quartiles, is_weighted = self._residuals.compute_quartiles(), self._residuals.is_weighted
        return format_lm_summary(self._coefficients, self._statistics, quartiles, is_weighted)

    def __repr__(self) -> str:
        statistics = self._statistics
        return format_model_summary(
            f"Least squares on {format_count(int(statistics['nobs']), 'row')}",
            self.tidy().set_index("term"),
            f"Residual standard error {statistics['sigma']:.4g} on "
            f"{statistics['df.residual']:,} degrees of freedom; "
            f"R squared {statistics['r.squared']:.4g}, adjusted {statistics['adj.r.squared']:.4g}",
        )


def _fit_least_squares(design: Design, settings: Settings, context: FitContext) -> LeastSquares:
    caller, design = context.caller, drop_zero_weight_rows(design)
    model_matrix = learn_model_matrix(design, caller, drop_unused=not context.has_workflow_formula)
    data = RegressionData.from_design(design, model_matrix, caller)
    has_intercept, weights = model_matrix.intercept, data.weights
    model_matrix = model_matrix.with_means(data.x, weights)
    regressors = Regressors.from_matrix(data.x, has_intercept)
    y = data.y if data.offset is None else data.y - data.offset
    y_unit = compute_unit(y)
    y = y / y_unit
    y_center = np.einsum("i,i", weights, y) / weights.sum() if has_intercept else 0.0
    y -= y_center
    column_indices = np.arange(len(model_matrix.names))
    solution = regressors.solve_least_squares(column_indices, weights, y, ALIAS_TOLERANCE)
    warn_aliased_columns(model_matrix, regressors, solution, caller)

    fitted = np.zeros(len(y))
    sum_over_chunks(lambda rows: regressors.add_fitted(solution, rows, fitted), *regressors.x.shape)
    rank = len(solution.columns)
    residuals = y - fitted
    statistics = _compute_statistics(fitted, residuals, weights, rank, has_intercept, y_unit)
    is_weighted = design.weights is not None and bool(np.ptp(weights))
    if design.weights is not None or y_unit != 1:
        residuals *= np.sqrt(weights) * y_unit
    solution = regressors.unshift_solution(solution)
    intercept_mask = solution.columns == 0
    solution = evolve(solution, coefficients=solution.coefficients + y_center * intercept_mask)
    with translate_range_error(caller):
        solution = solution.scale_response(y_unit)
    sigma, residual_df = statistics["sigma"], statistics["df.residual"]
    coefficients = Coefficients(model_matrix, solution, sigma, residual_df)
    return LeastSquares(coefficients, frozendict(statistics), _Residuals(residuals, is_weighted))


@np.errstate(all="ignore")
def _compute_statistics(
    fitted: Floats, residuals: Floats, weights: Floats, rank: int, has_intercept: bool, unit: float
) -> dict[str, float]:
    """Return the columns of ``glance()``.

    `fitted` and `residuals` are multiples of `unit`. If `has_intercept`, `fitted` must be centered.
    """
    row_count, slope_count = len(weights), rank - has_intercept
    residual_df = row_count - rank
    explained = np.einsum("i,i,i", weights, fitted, fitted)
    deviance = np.einsum("i,i,i", weights, residuals, residuals) * (residual_df > 0)
    variance = deviance / residual_df
    r_squared = explained / (explained + deviance) if slope_count else np.float64(0)
    f_statistic = explained / slope_count / variance if slope_count else math.nan
    log_likelihood = compute_gaussian_log_likelihood(fitted, weights, deviance)
    log_likelihood -= row_count * math.log(unit)
    return {
        "r.squared": r_squared,
        "adj.r.squared": 1 - (1 - r_squared) * (row_count - has_intercept) / residual_df,
        "sigma": np.sqrt(variance) * unit,
        "statistic": f_statistic,
        "p.value": fdtrc(slope_count, residual_df, f_statistic),
        "df": slope_count or math.nan,
        "logLik": log_likelihood,
        "AIC": 2 * (rank + 1 - log_likelihood),
        "BIC": math.log(row_count) * (rank + 1) - 2 * log_likelihood,
        "deviance": deviance * unit * unit,
        "df.residual": residual_df,
        "nobs": row_count,
    }


LM = Engine("lm", ("regression",), _fit_least_squares, takes_weights=True, takes_offset=True)
