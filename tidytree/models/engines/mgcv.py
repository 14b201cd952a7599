"""Generalized additive models, with the results of R's mgcv."""

import math
from collections.abc import Sequence
from functools import partial
from typing import ClassVar, Literal, Self, override

import numpy as np
import pandas as pd
from attrs import evolve, frozen
from scipy.special import gammaln, ndtr, stdtr, xlogy
lazy from plotnine import ggplot

from tidytree.core.additive_score import AdditiveScore
from tidytree.core.arrays import Floats, Ints
from tidytree.core.base import Value
from tidytree.core.columns import Column, ColumnType
from tidytree.core.errors import TidytreeValueError, emit_warning, format_count, format_list
from tidytree.core.expressions import Expression, LinearCombination, call_function
from tidytree.core.prediction_expressions import PredictionExpressions
from tidytree.core.predictions import Predictions
from tidytree.core.preprocessor import Design
from tidytree.core.storable import require, require_indices, require_shape, storable
from tidytree.core.summary_text import SummaryText
from tidytree.core.table import Schema, Table
from tidytree.core.validation import validate_number
from tidytree.models.engine import BOTH_MODES, Engine, FitContext, Settings
from tidytree.models.engines.common.coefficients import compute_critical_value, validate_conf_level
from tidytree.models.engines.common.constant_models import fit_unless_constant
from tidytree.models.engines.common.linear import (
    CANONICAL_LINKS,
    build_linear_score,
    build_prediction_matrix,
    format_model_summary,
    select_class_score,
)
from tidytree.models.engines.common.outcome_encoding import OutcomeEncoder, validate_outcome_type
from tidytree.models.engines.common.regression_data import RegressionData
from tidytree.models.smooth_terms import read_smooth_options
from tidytree.numerics.additive.criteria import FamilyName, compute_means
from tidytree.numerics.additive.model import (
    AdditiveFit,
    Smooth,
    TooFewRowsError,
    fit_additive_model,
)
from tidytree.numerics.additive.significance import compute_smooth_test
from tidytree.numerics.linear.glm_families import compute_gaussian_log_likelihood
from tidytree.numerics.model_matrix import ModelMatrix, learn_model_matrix
lazy from tidytree.plots.smooths import plot_smooths

_CURVE_POINT_COUNT = 200
_MAX_COEFFICIENT_COUNT = 3000
_SCALE_NAMES = frozendict(gaussian="mean", binomial="log-odds", poisson="log of the mean")


@frozen(eq=False, repr=False)
class _SmoothTerm(Expression):
    """The smooth `index` of `fit` at `operand`; missing where that is infinite.

    It has no SQL, and `label` names it in that error.
    """

    operand: Expression
    fit: AdditiveFit
    index: int
    label: str

    @property
    @override
    def children(self) -> tuple[Expression, ...]:
        return (self.operand,)

    @override
    def replace_children(self, children: Sequence[Expression]) -> Self:
        return evolve(self, operand=children[0])

    @override
    def compute(self, *columns: Column) -> Column:
        x = columns[0].values
        return Column(self.fit.evaluate_smooth(self.index, np.where(np.isinf(x), np.nan, x)))


@storable("gam_fit")
@frozen(eq=False, repr=False)
class AdditiveModel(Value):
    """A fitted generalized additive model. Its knots are values of the training predictors."""

    _interval_types: ClassVar[tuple[str, ...]] = ("conf_int",)

    _model_matrix: ModelMatrix
    _encoder: OutcomeEncoder
    # The columns of the model matrix that hold the variable of each smooth.
    _smooth_indices: Ints
    _fit: AdditiveFit
    _statistics: frozendict[str, float]

    def predictions(self, predictors: Table, probabilities: bool) -> Predictions:
        """Predict each row of `predictors`. A row with an infinite value is predicted as missing.

        Parameters
        ----------
        predictors
            New rows, with the training column types and no missing values.
        probabilities
            Whether class probabilities are required.
        """
        eta = self._predict_link(self._build_matrix(predictors), predictors)
        row_indices = np.flatnonzero(np.isfinite(eta))
        means = compute_means(eta[row_indices], self._fit.family)
        if self._encoder.is_classification:
            matrix = np.column_stack([1 - means, means])
            result = self._encoder.decode_estimates((means >= 0.5).astype(np.int64), matrix)
        else:
            result = self._encoder.decode_estimates(means)
        return result.scatter_rows(row_indices, len(eta))

    def tidy(
        self,
        parametric: bool = False,
        conf_int: bool = False,
        conf_level: float = 0.95,
        exponentiate: bool = False,
    ) -> pd.DataFrame:
        """Return one row per smooth, with its effective degrees of freedom and its test.

        Parameters
        ----------
        parametric
            Whether to return the other coefficients instead, with their Wald tests.
        conf_int
            With `parametric`, whether to add the columns ``conf.low`` and ``conf.high``.
        conf_level
            The coverage of the confidence intervals.
        exponentiate
            With `parametric`, whether to exponentiate the estimates and their bounds.
        """
        fit, level = self._fit, validate_conf_level(conf_level)
        df = self._statistics["df.residual"] if fit.family == "gaussian" else math.inf
        if not parametric:
            if conf_int or exponentiate:
                raise TidytreeValueError(
                    "tidy() needs parametric=True for conf_int and exponentiate, because a smooth "
                    "has no single estimate.\nFor the interval of each smooth, see autoplot()."
                )
            tests = [compute_smooth_test(fit, index, df) for index in range(len(fit.bases))]
            reference_dfs, statistics, p_values = np.reshape(tests, (-1, 3)).T
            columns = {"edf": fit.effective_dfs, "ref.df": reference_dfs}
            columns |= {"statistic": statistics, "p.value": p_values}
            return pd.DataFrame({"term": pd.array(self._smooth_labels, dtype=str), **columns})
        errors = np.sqrt(np.abs(fit.covariance.diagonal()[: fit.parametric_count]))
        estimates = fit.coefficients[: fit.parametric_count].copy()
        aliased_mask = (errors == 0) & (estimates == 0)
        estimates[aliased_mask] = errors[aliased_mask] = np.nan
        with np.errstate(divide="ignore"):
            ratios = estimates / errors
        tails = ndtr(-np.abs(ratios)) if math.isinf(df) else stdtr(df, -np.abs(ratios))
        convert = np.exp if exponentiate else np.asarray
        columns = {"estimate": convert(estimates), "std.error": errors}
        columns |= {"statistic": ratios, "p.value": 2 * tails}
        if conf_int:
            half_widths = compute_critical_value(level, math.inf) * errors
            columns["conf.low"] = convert(estimates - half_widths)
            columns["conf.high"] = convert(estimates + half_widths)
        names = [self._model_matrix.names[index] for index in self._parametric_indices]
        return pd.DataFrame({"term": names, **columns})

    def glance(self) -> pd.DataFrame:
        """Return one row with the degrees of freedom, the likelihood and the adjusted R squared."""
        return pd.DataFrame([dict(self._statistics)])

    def autoplot(self, level: float = 0.95) -> ggplot:
        """Plot each smooth over the range of its variable, on the scale of the link.

        Parameters
        ----------
        level
            The coverage of the pointwise intervals.
        """
        fit, level = self._fit, validate_number(level, "level", "autoplot()", 0, 1)
        if not fit.bases:
            raise TidytreeValueError("autoplot() needs a smooth, but the formula has no s() term.")
        curves = []
        for index, (basis, block) in enumerate(zip(fit.bases, fit.smooth_slices, strict=True)):
            x = np.linspace(basis.knots[0], basis.knots[-1], _CURVE_POINT_COUNT)
            columns, estimates = basis.evaluate(x), fit.evaluate_smooth(index, x)
            variances = (fit.covariance[block, block] @ columns * columns).sum(axis=0)
            half_widths = compute_critical_value(level, math.inf) * np.sqrt(np.abs(variances))
            term = f"{self._smooth_labels[index]} ({fit.effective_dfs[index]:.1f} df)"
            bounds = {"lower": estimates - half_widths, "upper": estimates + half_widths}
            curves.append(pd.DataFrame({"term": term, "x": x, "estimate": estimates, **bounds}))
        return plot_smooths(pd.concat(curves, ignore_index=True), level, _SCALE_NAMES[fit.family])

    def summary(self) -> str:
        """Return the tests of the parametric coefficients and of the smooths."""
        return SummaryText(repr(self))

    def __repr__(self) -> str:
        statistics = self._statistics
        footer = (
            f"{statistics['df']:.4g} effective degrees of freedom; deviance "
            f"{statistics['deviance']:.4g}; adjusted R squared {statistics['adj.r.squared']:.4g}"
        )
        if self._fit.bases:
            footer = format_model_summary("Smooths", self.tidy().set_index("term"), footer)
        row_count = format_count(int(statistics["nobs"]), "row")
        title = f"Additive model of the {self._fit.family} family on {row_count}"
        return format_model_summary(title, self.tidy(parametric=True).set_index("term"), footer)

    @property
    def _parametric_indices(self) -> Ints:
        return np.delete(np.arange(len(self._model_matrix.names)), self._smooth_indices)

    @property
    def _smooth_labels(self) -> list[str]:
        """Each smooth's label without its options, as R prints it."""
        options = (
            read_smooth_options(self._model_matrix.names[i], "") for i in self._smooth_indices
        )
        return [f"s({option.variable})" for option in options if option]

    def _build_matrix(self, predictors: Table) -> Floats:
        x = build_prediction_matrix(self._model_matrix, predictors)
        x[np.isinf(x)] = np.nan
        return x

    def _predict_link(self, x: Floats, predictors: Table) -> Floats:
        eta = self._fit.predict_link(
            list(x.T[self._smooth_indices]), x[:, self._parametric_indices]
        )
        offset = self._model_matrix.compute_offset(predictors)
        return eta if offset is None else eta + offset

    def _predict_interval(self, predictors: Table, type: str, level: float) -> dict[str, Floats]:
        """Return bounds on the mean or on each probability, symmetric on the scale of the link."""
        x = self._build_matrix(predictors)
        errors = self._fit.compute_standard_errors(
            list(x.T[self._smooth_indices]), x[:, self._parametric_indices]
        )
        half_widths = compute_critical_value(level, self._statistics["df.residual"]) * errors
        eta_bounds = self._predict_link(x, predictors) + np.outer([-1, 1], half_widths)
        return self._encoder.decode_bounds(*compute_means(eta_bounds, self._fit.family))

    def _build_link_score(self, schema: Schema) -> AdditiveScore:
        """Return the linear predictor, with one term for each smooth."""
        fit, matrix = self._fit, self._model_matrix
        coefficients = np.ones(len(matrix.names))
        coefficients[self._parametric_indices] = fit.coefficients[: fit.parametric_count]
        score = build_linear_score(matrix, schema, coefficients, CANONICAL_LINKS[fit.family])
        terms = list(score.terms)
        for index, label in enumerate(self._smooth_labels):
            column_index = self._smooth_indices[index]
            terms[column_index] = _SmoothTerm(
                terms[column_index], fit, index, f"the smooth {label}"
            )
            if score.means is not None:
                # A smooth is constrained to a mean of 0.
                score.means[column_index] = 0.0
        return evolve(score, terms=terms)

    def _build_score(self, schema: Schema, level_code: int, /) -> AdditiveScore:
        return select_class_score(self._build_link_score(schema), self._encoder, level_code)

    def _build_expressions(self, schema: Schema) -> PredictionExpressions:
        score = self._build_link_score(schema)
        eta = LinearCombination(score.terms, score.weights, score.intercept)
        if self._fit.family == "binomial":
            mean = call_function("logistic", eta)
            return self._encoder.decode_expressions([1 - mean, mean])
        return PredictionExpressions(
            call_function("exp", eta) if self._fit.family == "poisson" else eta
        )

    def _validate_stored(self) -> None:
        column_count, fit = len(self._model_matrix.names), self._fit
        require_shape(self._smooth_indices, (len(fit.bases),), "smooth_indices")
        require_indices(self._smooth_indices, column_count, "smooth_indices")
        require(len(self._parametric_indices) == fit.parametric_count, "fit must match the columns")
        require(len(self._smooth_labels) == len(fit.bases), "smooth_indices must be of s() terms")
        class_count = 2 if fit.family == "binomial" else 0
        require(self._encoder.class_count == class_count, "encoder must match the family")
        # The summary raises an error for a missing statistic or a non-finite covariance.
        self.summary()

    def _validate_stored_schema(self, predictors: Schema, outcome: ColumnType) -> None:
        self._model_matrix.validate_schema(predictors)
        validate_outcome_type(self._encoder.outcome_type, outcome)


def _fit_additive_model(design: Design, settings: Settings, context: FitContext) -> AdditiveModel:
    caller = context.caller
    _validate_smooth_variables(design, caller)
    model_matrix = learn_model_matrix(design, caller, drop_unused=True)
    data = RegressionData.from_design(design, model_matrix, caller)
    model_matrix = model_matrix.with_means(data.x, data.weights)
    family = _resolve_family(data, settings, caller)
    smooths = _read_smooths(model_matrix, data.x, caller)
    smooth_indices = np.array(list(smooths), dtype=np.int64)
    parametric = np.delete(data.x, smooth_indices, axis=1)
    offset = model_matrix.compute_offset(design.predictors)
    try:
        fit = fit_additive_model(
            list(smooths.values()),
            data.y,
            data.weights,
            family=family,
            parametric=parametric,
            offset=0.0 if offset is None else offset,
            select=settings.get("select_features", False),
            gamma=settings.get("adjust_deg_free", 1.0),
            method=settings.get("method", "GCV.Cp"),
        )
    except TooFewRowsError:
        raise TidytreeValueError(
            f"{caller} needs more rows than unpenalized coefficients, which adjust_deg_free "
            f"multiplies, but has {format_count(len(data.y), 'row')}.\nRemove terms, or add rows."
        ) from None
    eta = fit.predict_link([smooth.x for smooth in smooths.values()], parametric)
    means = compute_means(eta if offset is None else eta + offset, family)
    statistics = _compute_statistics(fit, data, means)
    model = AdditiveModel(model_matrix, data.encoder, smooth_indices, fit, frozendict(statistics))
    aliased_mask = (fit.covariance.diagonal() == 0) & (fit.coefficients == 0)
    if len(indices := model._parametric_indices[aliased_mask[: fit.parametric_count]]):
        emit_warning(
            f"{caller} cannot estimate {format_list(model_matrix.names[i] for i in indices)}, "
            "which earlier columns determine, and uses a coefficient of 0.\n"
            "Remove such columns, for example with step_zv() or step_lincomb()."
        )
    return model


def _validate_smooth_variables(design: Design, caller: str) -> None:
    for name, column in design.predictors.get_non_numeric_columns().items():
        if (column.type.is_factor or column.type.kind == "boolean") and (
            options := read_smooth_options(name, caller)
        ):
            raise TidytreeValueError(
                f"{caller} needs a numeric variable in {name}, but it is categorical.\n"
                f"Add {options.variable} as an ordinary term."
            )
    for term in design.terms or ():
        if len(term) > 1 and any(read_smooth_options(name, caller) for name in term):
            raise TidytreeValueError(
                f"{caller} cannot use a smooth in the interaction {':'.join(term)}.\n"
                "For interactions that are not linear, use mars(prod_degree=2) or boost_tree()."
            )


def _resolve_family(data: RegressionData, settings: Settings, caller: str) -> FamilyName:
    if data.encoder.class_count > 2:
        raise TidytreeValueError(
            f"{caller} needs two classes for gen_additive_mod(), but {data.outcome_name!r} has "
            f"{format_list(data.encoder.labels)}.\nUse multinom_reg() or discrim_flexible()."
        )
    is_classification = data.encoder.is_classification
    family: FamilyName = settings.get("family", "binomial" if is_classification else "gaussian")
    if (family == "binomial") != is_classification:
        raise TidytreeValueError(
            f"{caller} cannot use family={family!r} in this mode: 'binomial' is the family of "
            "classification, and the others are for regression."
        )
    data.validate_outcome(family, caller)
    return family


def _read_smooths(model_matrix: ModelMatrix, x: Floats, caller: str) -> dict[int, Smooth]:
    """Return the smooths by their index in the columns of the model matrix `x`."""
    smooths, coefficient_count = {}, x.shape[1]
    for index, name in enumerate(model_matrix.names):
        if not (options := read_smooth_options(name, caller)):
            continue
        if (distinct_count := len(np.unique(x[:, index]))) < options.dimension:
            hint = f"Add k={distinct_count}, or use" if distinct_count > 2 else "Use"
            raise TidytreeValueError(
                f"{caller} needs at least k={options.dimension} distinct values for {name}, but "
                f"the training rows have {distinct_count}.\n"
                f"{hint} {options.variable} as an ordinary term."
            )
        smooths[index] = Smooth(
            x[:, index], options.dimension, options.basis_type, options.is_fixed
        )
        coefficient_count += options.dimension - 2
    if not 0 < coefficient_count <= _MAX_COEFFICIENT_COUNT:
        raise TidytreeValueError(
            f"{caller} needs 1 to {_MAX_COEFFICIENT_COUNT:,} coefficients for gen_additive_mod(), "
            f"but the formula has {coefficient_count:,}."
        )
    return smooths


def _compute_statistics(fit: AdditiveFit, data: RegressionData, means: Floats) -> dict[str, float]:
    """Return the columns of ``glance()``, for the fitted `means`."""
    y, weights, row_count = data.y, data.weights, len(data.y)
    log_likelihood, parameter_count = -fit.deviance / 2, fit.total_df
    if fit.family == "gaussian":
        with np.errstate(divide="ignore"):
            log_likelihood = compute_gaussian_log_likelihood(y, weights, np.float64(fit.deviance))
        parameter_count += 1
    elif fit.family == "poisson":
        log_likelihood += weights @ (xlogy(y, y) - y - gammaln(y + 1))
    residual_df, roots = row_count - fit.total_df, np.sqrt(weights)
    ratio = np.var(roots * (y - means)) / np.var(roots * (y - np.average(y, weights=weights)))
    return {
        "df": fit.total_df,
        "logLik": log_likelihood,
        "AIC": 2 * (parameter_count - log_likelihood),
        "BIC": math.log(row_count) * parameter_count - 2 * log_likelihood,
        "deviance": fit.deviance,
        "df.residual": residual_df,
        "nobs": row_count,
        "adj.r.squared": 1 - ratio * (row_count - 1) / residual_df,
        "npar": len(fit.coefficients),
    }


MGCV = Engine(
    "mgcv",
    BOTH_MODES,
    partial(fit_unless_constant, _fit_additive_model),
    arguments=("select_features", "adjust_deg_free"),
    options=frozendict(
        method=Literal["GCV.Cp", "REML"], family=Literal["gaussian", "binomial", "poisson"]
    ),
    takes_weights=True,
    takes_offset=True,
    takes_smooths=True,
)
