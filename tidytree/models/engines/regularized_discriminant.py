"""Friedman's regularized discriminant analysis, as R's klaR computes it."""

from functools import partial

import numpy as np
from attrs import frozen

from tidytree.core.arrays import Floats
from tidytree.core.errors import TidytreeValueError, format_list
from tidytree.core.preprocessor import Design
from tidytree.core.runtime.threads import single_blas_thread
from tidytree.core.storable import storable
from tidytree.models.engine import Engine, FitContext, Settings
from tidytree.models.engines.common.constant_models import fit_unless_constant
from tidytree.models.engines.common.matrix_models import build_training_matrix
from tidytree.models.engines.common.outcome_encoding import OutcomeEncoder
from tidytree.models.engines.common.probabilities import ClassPriors
from tidytree.models.engines.common.scaling import Scaler
from tidytree.models.engines.discriminants import MIN_RELATIVE_VARIANCE, QuadraticDiscriminant
lazy from tidytree.numerics.linear.lapack import dpotrf, dtrtri

_ARGUMENTS = ("frac_common_cov", "frac_identity")


@storable("regularized_discriminant_fit")
@frozen(eq=False, repr=False)
class RegularizedDiscriminant(QuadraticDiscriminant):
    """Normal classes whose covariances are shrunk toward a common one and toward a sphere."""

    _title = "Regularized discriminant analysis"


def _fit_rda(design: Design, settings: Settings, context: FitContext) -> RegularizedDiscriminant:
    caller, encoder = context.caller, OutcomeEncoder.from_column(design.outcome)
    if missing_names := [name for name in _ARGUMENTS if name not in settings]:
        raise TidytreeValueError(
            f"{caller} needs {format_list(missing_names)} for discrim_regularized().\n"
            "Set a value from 0 to 1, or search for one with tune()."
        )
    common_fraction, identity_fraction = (settings[name] for name in _ARGUMENTS)
    model_matrix, x = build_training_matrix(design, caller)
    y, column_count = encoder.encode_column(design.outcome), x.shape[1]
    priors, sizes = encoder.compute_priors(y, settings.get("prior"), caller), np.bincount(y)
    center, means = x[0].copy(), np.empty((len(sizes), column_count))
    scatters = np.empty((len(sizes), column_count, column_count))
    for index in range(len(sizes)):
        rows = x.T.compress(y == index, axis=1) - center[:, None]
        means[index] = rows.mean(axis=1)
        rows -= means[index, :, None]
        scatters[index] = rows @ rows.T
    pooled = scatters.sum(axis=0) / max(len(y) - len(sizes), 1)
    covariances = scatters / np.maximum(sizes - 1, 1)[:, None, None]
    covariances = (1 - common_fraction) * covariances + common_fraction * pooled
    diagonals = np.einsum("kii->ki", covariances)
    mean_variances = diagonals.mean(axis=1, keepdims=True)
    covariances *= 1 - identity_fraction
    diagonals += identity_fraction * mean_variances
    # The shrinkage is in the units of the data, but the factorization needs comparable scales.
    scales = np.sqrt(diagonals.mean(axis=0))
    scales[scales == 0] = 1
    with single_blas_thread:
        matrices = np.array(list(map(_compute_whitening, covariances / scales / scales[:, None])))
    # The trace of a covariance's inverse is dominated by its smallest eigenvalue.
    traces = np.einsum("kij,kij->k", matrices, matrices)
    if len(singular_indices := np.flatnonzero(~(traces * MIN_RELATIVE_VARIANCE < 1))):
        labels = format_list(encoder.labels[index] for index in singular_indices)
        raise TidytreeValueError(
            f"{caller} found columns that are constant or collinear within {labels}.\n"
            "Raise frac_identity or frac_common_cov, or remove those columns."
        )
    intercepts = np.log(priors) + np.log(np.einsum("kii->ki", matrices)).sum(axis=1)
    scaler = Scaler(center, scales)
    return RegularizedDiscriminant(
        model_matrix, encoder, scaler, means / scales, matrices, intercepts
    )


def _compute_whitening(covariance: Floats) -> Floats:
    """Return the inverse of the upper Cholesky factor of `covariance`; NaN if that is singular."""
    factor, failure = dpotrf(covariance)
    return np.full_like(covariance, np.nan) if failure else np.ascontiguousarray(dtrtri(factor)[0])


KLAR = Engine(
    "klaR",
    ("classification",),
    partial(fit_unless_constant, _fit_rda),
    arguments=_ARGUMENTS,
    options=frozendict(prior=ClassPriors),
)
