"""Linear and quadratic discriminants on scikit-learn, with the unbiased covariances of R's MASS."""

from functools import partial
from typing import Any, ClassVar

import numpy as np
from attrs import field, frozen
lazy from sklearn.discriminant_analysis import (
    LinearDiscriminantAnalysis,
    QuadraticDiscriminantAnalysis,
)

from tidytree.core.additive_score import AdditiveScore
from tidytree.core.arrays import Floats, Ints
from tidytree.core.errors import TidytreeValueError, format_count, format_list
from tidytree.core.expressions import (
    LinearCombination,
)
from tidytree.core.prediction_expressions import (
    PredictionExpressions,
    build_softmax,
)
from tidytree.core.predictions import Predictions
from tidytree.core.preprocessor import Design
from tidytree.core.runtime.threads import partition_rows, single_blas_thread
from tidytree.core.storable import (
    NOT_STORED,
    require,
    require_shape,
    storable,
)
from tidytree.core.table import Schema
from tidytree.models.engine import Engine, FitContext, Settings
from tidytree.models.engines.common.constant_models import fit_unless_constant
from tidytree.models.engines.common.library_errors import translate_library_errors
from tidytree.models.engines.common.linear import (
    build_linear_score,
    build_softmax_score,
    combine_expressions,
)
from tidytree.models.engines.common.matrix_models import MatrixModel, build_training_matrix
from tidytree.models.engines.common.outcome_encoding import OutcomeEncoder
from tidytree.models.engines.common.probabilities import ClassPriors, compute_softmax
from tidytree.models.engines.common.scaling import Scaler

# A class's covariance is singular if its variance in some direction is at most this fraction of a
# predictor's overall variance.
MIN_RELATIVE_VARIANCE = 1e-14
_PREFILTER_ROW_COUNT = 100
_ROWS_PER_BLOCK = 2048


@frozen(eq=False, repr=False)
class Discriminant(MatrixModel):
    """The fitted engine of `discrim_linear`, `discrim_quad` or `discrim_regularized`."""

    _title: ClassVar[str]

    estimator: Any = field(default=None, kw_only=True, metadata=NOT_STORED)

    def __repr__(self) -> str:
        classes = format_count(self._encoder.class_count, "class", "classes")
        return f"{self._title} of {classes} on {format_count(len(self.column_names), 'column')}"


@storable("linear_discriminant_fit")
@frozen(eq=False, repr=False)
class LinearDiscriminant(Discriminant):
    """Normal classes with a common covariance.

    Attributes
    ----------
    estimator
        scikit-learn's ``LinearDiscriminantAnalysis``, fitted on `column_names`. None after
        `load_model`.
    """

    _title = "Linear discriminant analysis"

    # The log posteriors, up to a constant per row, are ``slopes @ x + intercepts``.
    _slopes: Floats
    _intercepts: Floats

    def _validate_stored(self) -> None:
        require(class_count := self._encoder.class_count, "encoder must have classes")
        require_shape(self._slopes, (class_count, len(self.column_names)), "slopes")
        require_shape(self._intercepts, (class_count,), "intercepts")

    def _predict_matrix(self, x: Floats, include_probabilities: bool) -> Predictions:
        with single_blas_thread:
            log_posteriors = (self._slopes @ x.T).T + self._intercepts
        return self._encoder.decode_probabilities(compute_softmax(log_posteriors))

    def _build_score(self, schema: Schema, level_code: int, /) -> AdditiveScore:
        def build_score(row: Floats) -> AdditiveScore:
            return build_linear_score(self._model_matrix, schema, row[1:], intercept=row[0])

        coefficients = np.column_stack([self._intercepts, self._slopes])
        return build_softmax_score(build_score, coefficients, self._encoder, level_code)

    def _build_expressions(self, schema: Schema) -> PredictionExpressions:
        columns = self._model_matrix.build_expressions(schema)
        scores = combine_expressions(columns, self._slopes, self._intercepts)
        return self._encoder.decode_expressions(build_softmax(scores))


@storable("quadratic_discriminant_fit")
@frozen(eq=False, repr=False)
class QuadraticDiscriminant(Discriminant):
    """Normal classes with separate covariances.

    Attributes
    ----------
    estimator
        For `discrim_quad`, scikit-learn's ``QuadraticDiscriminantAnalysis``, fitted on the
        standardized `column_names`. None after `load_model`.
    """

    _title = "Quadratic discriminant analysis"

    _scaler: Scaler
    # With scaled x, the log posterior of class k is, up to a constant per row,
    # ``intercepts[k] - sum(((x - means[k]) @ whitening_matrices[k]) ** 2) / 2``.
    _means: Floats
    _whitening_matrices: Floats
    _intercepts: Floats

    def _validate_stored(self) -> None:
        require(class_count := self._encoder.class_count, "encoder must have classes")
        shape = class_count, len(self.column_names)
        self._scaler.validate_width(shape[1])
        require_shape(self._means, shape, "means")
        require_shape(self._whitening_matrices, (*shape, shape[1]), "whitening_matrices")
        require_shape(self._intercepts, (class_count,), "intercepts")

    def _predict_matrix(self, x: Floats, include_probabilities: bool) -> Predictions:
        distances, scaler = np.empty((len(self._means), len(x))), self._scaler
        # A block has a row per column, which makes each loop long and contiguous.
        for rows in partition_rows(len(x), _ROWS_PER_BLOCK, 1):
            block = (x[rows].T - scaler.center[:, None]) / scaler.scale[:, None]
            for index, matrix in enumerate(self._whitening_matrices):
                whitened = matrix.T @ (block - self._means[index, :, None])
                np.einsum("ij,ij->j", whitened, whitened, out=distances[index, rows])
        return self._encoder.decode_probabilities(
            compute_softmax(self._intercepts - distances.T / 2)
        )

    def _build_expressions(self, schema: Schema) -> PredictionExpressions:
        columns = self._scaler.scale_expressions(self._model_matrix.build_expressions(schema))
        scores = []
        for index, matrix in enumerate(self._whitening_matrices):
            whitened = combine_expressions(columns, matrix.T, -self._means[index] @ matrix)
            squares, weights = [value * value for value in whitened], np.full(len(whitened), -0.5)
            scores.append(LinearCombination(squares, weights, self._intercepts[index]))
        return self._encoder.decode_expressions(build_softmax(scores))


def _fit_lda(design: Design, settings: Settings, context: FitContext) -> LinearDiscriminant:
    caller, encoder = context.caller, OutcomeEncoder.from_column(design.outcome)
    model_matrix, x = build_training_matrix(design, caller)
    y = encoder.encode_column(design.outcome)
    _reject_separating_columns(model_matrix.names, x, y, caller)
    priors = encoder.compute_priors(y, settings.get("prior"), caller)
    lda = LinearDiscriminantAnalysis(priors=priors)
    # numpy and scipy have separate BLAS thread pools, whose busy waiting slows each other.
    with translate_library_errors("scikit-learn", caller, (RuntimeWarning,)), single_blas_thread:
        lda.fit(x, y)
    # The variance is computed here because scikit-learn's divisor depends on its version.
    first_direction = lda.scalings_[:, :1].sum(axis=1)
    residuals = np.einsum("ij,j", x, first_direction) - (lda.means_ @ first_direction).take(y)
    variance = float(np.einsum("i,i", residuals, residuals)) / (len(y) - encoder.class_count)
    centroids, variance = (lda.means_ - lda.xbar_) @ lda.scalings_, variance or 1.0
    slopes = centroids @ lda.scalings_.T / variance
    intercepts = np.log(priors) - slopes @ lda.xbar_ - (centroids**2).sum(axis=1) / (2 * variance)
    model_matrix = model_matrix.with_means(x, None)
    return LinearDiscriminant(model_matrix, encoder, slopes, intercepts, estimator=lda)


def _reject_separating_columns(
    column_names: tuple[str, ...], x: Floats, y: Ints, caller: str
) -> None:
    """Raise for columns of `x` that vary only between classes, which scikit-learn would ignore."""
    example_row_indices = np.empty(y.max() + 1, dtype=np.int64)
    example_row_indices[y] = np.arange(len(y))
    class_examples, first_rows = x[example_row_indices], slice(_PREFILTER_ROW_COUNT)
    candidate_mask = (x[first_rows] == class_examples[y[first_rows]]).all(axis=0)
    candidate_mask &= np.ptp(class_examples, axis=0) > 0
    invalid_names = [
        column_names[index]
        for index in np.flatnonzero(candidate_mask)
        if (x[:, index] == class_examples[y, index]).all()
    ]
    if invalid_names:
        raise TidytreeValueError(
            f"{caller} needs predictors to vary within classes, but {format_list(invalid_names)} "
            "has one value per class.\nRemove it; it may be an encoding of the outcome."
        )


def _fit_qda(design: Design, settings: Settings, context: FitContext) -> QuadraticDiscriminant:
    caller, encoder = context.caller, OutcomeEncoder.from_column(design.outcome)
    model_matrix, x = build_training_matrix(design, caller)
    y = encoder.encode_column(design.outcome)
    scaler, class_sizes, column_count = Scaler.from_matrix(x), np.bincount(y), x.shape[1]
    x = scaler.scale_values(x)
    if labels := [encoder.labels[index] for index in np.flatnonzero(class_sizes <= column_count)]:
        raise TidytreeValueError(
            f"{caller} needs more rows in each class than its "
            f"{format_count(column_count, 'column')}, but has too few in {format_list(labels)}.\n"
            "Use fewer predictors, or discrim_linear()."
        )
    priors = encoder.compute_priors(y, settings.get("prior"), caller)
    qda = QuadraticDiscriminantAnalysis(priors=priors, tol=MIN_RELATIVE_VARIANCE)
    with translate_library_errors("scikit-learn", caller):
        try:
            qda.fit(x, y)
        except np.linalg.LinAlgError:
            raise _create_singularity_error(model_matrix.names, x, y, encoder, caller) from None
    # Rescale the eigenvalues to sum to the unbiased total variance, whatever divisor they had.
    residuals = x - qda.means_[y]
    variances = np.bincount(y, np.einsum("ij,ij->i", residuals, residuals)) / (class_sizes - 1)
    qda.scalings_ = [
        eigenvalues * variance / eigenvalues.sum()
        for eigenvalues, variance in zip(qda.scalings_, variances, strict=True)
    ]
    matrices = np.ascontiguousarray(qda.rotations_ / np.sqrt(qda.scalings_)[:, None])
    intercepts = np.log(priors) - np.log(qda.scalings_).sum(axis=1) / 2
    return QuadraticDiscriminant(
        model_matrix, encoder, scaler, qda.means_, matrices, intercepts, estimator=qda
    )


def _create_singularity_error(
    column_names: tuple[str, ...], x: Floats, y: Ints, encoder: OutcomeEncoder, caller: str
) -> TidytreeValueError:
    """Return an error that names, by class, the columns in the null space of its covariance."""
    details = []
    for class_index, label in enumerate(encoder.labels):
        class_rows = x[y == class_index]
        residuals = class_rows - class_rows.mean(axis=0)
        _, singular_values, directions = np.linalg.svd(residuals, full_matrices=False)
        null_space = directions[singular_values**2 <= MIN_RELATIVE_VARIANCE * len(class_rows)]
        column_indices = np.flatnonzero((np.abs(null_space) > 1e-6).any(axis=0))
        if names := [column_names[index] for index in column_indices]:
            details.append(f"{format_list(names)} in the class {label!r}")
    return TidytreeValueError(
        f"{caller} found columns that are constant or collinear within a class: "
        f"{'; '.join(details)}.\nRemove some of them, or use discrim_linear()."
    )


LDA, QDA = (
    Engine(
        "MASS",
        ("classification",),
        partial(fit_unless_constant, fit_engine),
        options=frozendict(prior=ClassPriors),
    )
    for fit_engine in (_fit_lda, _fit_qda)
)
