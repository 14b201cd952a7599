"""The independent component analysis step: FastICA (Hyvärinen, 1999), with R's starting values."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np

from tidytree.core.arrays import Floats
from tidytree.core.columns import MAX_FINITE_MAGNITUDE
from tidytree.core.parameters import dials
from tidytree.core.parameters.argument_types import (
    Integer,
    NonNegativeInteger,
    NonNegativeNumber,
    PositiveInteger,
    PositiveNumber,
    validate_arguments,
)
from tidytree.core.rcompat.collation import get_collation_key
from tidytree.core.rcompat.number_formatting import build_numbered_names
from tidytree.core.rcompat.random import resolve_stream
from tidytree.core.runtime.threads import map_threads, raise_if_cancelled, single_blas_thread
from tidytree.core.selectors import Columns
from tidytree.recipes.argument_types import merge_options
from tidytree.recipes.operations import Learned
from tidytree.recipes.projection import (
    Projection,
    learn_projection,
    require_complete_columns,
)
from tidytree.recipes.row_blocks import map_row_blocks
from tidytree.recipes.training_data import TrainingData

_DEFAULT_OPTIONS = frozendict(fun="logcosh", alpha=1.0, method="C", maxit=200, tol=1e-4)
_OPTION_TYPES = frozendict(
    fun=Literal["logcosh", "exp"],
    alpha=PositiveNumber,
    method=Literal["C", "R"],
    maxit=PositiveInteger,
    tol=NonNegativeNumber,
)
# A principal component with less than this fraction of the first one's variance is rounding error.
_MIN_RELATIVE_VARIANCE = 1e-14


def step_ica(
    training: TrainingData,
    *columns: Columns,
    num_comp: Annotated[NonNegativeInteger, dials.num_comp((1, 4))] = 5,
    options: Mapping[str, Any] | None = None,
    seed: Integer | None = None,
    prefix: str = "IC",
    keep_original_cols: bool = False,
) -> Learned:
    """Replace numeric columns with independent components, which have unit variance.

    The columns are centered but not scaled, so `step_normalize` usually comes first.

    Parameters
    ----------
    num_comp
        The maximum number of components. With 0, the columns are unchanged.
    options
        ``fun``, ``alpha``, ``maxit``, ``tol`` and ``method``, as for R's ``fastICA``.
    seed
        The seed for the starting values. By default, it is drawn when the step is declared.
    prefix
        The prefix of the new names.
    keep_original_cols
        Whether to keep the selected columns.
    """
    settings = merge_options(options, _DEFAULT_OPTIONS, training.caller)
    settings = validate_arguments(settings, _OPTION_TYPES, training.caller)
    selected = training.numeric(columns)
    if not selected or num_comp == 0:
        return Learned()
    names = list(selected)
    blocks, centers, covariance = _center_blocks(training, selected)
    axes, variances, _ = np.linalg.svd(covariance)
    count = min(num_comp, int((variances > _MIN_RELATIVE_VARIANCE * variances[0]).sum()))
    if not count:
        training.reject_columns(names, "found zero variance in {}", "Select columns that vary.")
    whitening = (axes[:, :count] / np.sqrt(variances[:count])).T
    initial = resolve_stream(seed, training.caller).draw_normal(count**2).reshape(count, count)
    # R's two implementations fill the matrix in different orders.
    initial = initial if settings.pop("method") == "C" else initial.T
    with single_blas_thread:
        blocks = map_threads(partial(np.matmul, whitening), blocks)
        loadings = _compute_unmixing(blocks, initial, **settings) @ whitening
    order = sorted(range(len(names)), key=lambda index: get_collation_key(names[index]))
    estimates = {
        "terms": [names[index] for index in order for _ in range(count)],
        "component": list(build_numbered_names(prefix, count)) * len(names),
        "value": loadings.T[order].ravel(),
    }
    projection = Projection(centers, np.ones(len(names)), loadings)
    return learn_projection(names, projection, estimates, prefix, keep_original_cols)


def _center_blocks(
    training: TrainingData, selected: Mapping[str, Floats]
) -> tuple[Sequence[Floats], Floats, Floats]:
    """Return `selected` as centered blocks (columns, rows), its means and its covariance matrix.

    The covariance has the divisor n.
    """
    row_count = len(training.table)

    def copy_block(rows: slice) -> tuple[Floats, Floats]:
        block = np.array([values[rows] for values in selected.values()])
        with np.errstate(all="ignore"):
            return block, block.sum(axis=1)

    def center_block(block: Floats) -> Floats:
        with np.errstate(all="ignore"):
            block -= centers[:, None]
            return block @ block.T

    blocks, sums = zip(*map_row_blocks(copy_block, len(selected), row_count), strict=True)
    with np.errstate(all="ignore"), single_blas_thread:
        centers = np.sum(sums, axis=0) / row_count
        products = np.sum(map_threads(center_block, blocks), axis=0)
        # This bounds every value, so the columns are scanned only if one may be invalid.
        if not np.sqrt(products.trace()) + np.abs(centers).max() < MAX_FINITE_MAGNITUDE:
            require_complete_columns(training, selected)
    return blocks, centers, products / row_count


def _compute_update(unmixing: Floats, fun: str, alpha: float, z: Floats) -> Floats:
    """Return the sum of FastICA's update over the rows of `z`, of shape (components, rows)."""
    if fun == "logcosh":
        gradients = (alpha * unmixing) @ z
        np.tanh(gradients, out=gradients)
        curvatures = alpha * (z.shape[1] - np.vecdot(gradients, gradients))
    else:
        sources = unmixing @ z
        densities = np.exp(-0.5 * sources**2)
        gradients = sources * densities
        curvatures = densities.sum(axis=1) - np.vecdot(gradients, sources)
    return np.asarray(gradients @ z.T - curvatures[:, None] * unmixing)


def _compute_unmixing(
    blocks: Sequence[Floats], initial: Floats, fun: str, alpha: float, maxit: int, tol: float
) -> Floats:
    """Return the rotation that makes the whitened `blocks` of rows most non-Gaussian."""
    unmixing = _orthogonalize(initial)
    for _ in range(maxit - 1):
        raise_if_cancelled()
        updates = map_threads(partial(_compute_update, unmixing, fun, alpha), blocks)
        previous, unmixing = unmixing, _orthogonalize(np.sum(updates, axis=0))
        if np.abs(np.abs((unmixing * previous).sum(axis=1)) - 1).max() <= tol:
            break
    return unmixing


def _orthogonalize(matrix: Floats) -> Floats:
    """Return the orthogonal matrix that is nearest to `matrix`."""
    left, _, right = np.linalg.svd(matrix)
    return np.asarray(left @ right)
