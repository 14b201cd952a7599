"""Penalized cubic spline bases of one variable, in the parameterization of R's mgcv.

The parameterization determines the initial smoothing parameters and the null space penalty, so it
affects the fit.
"""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
from attrs import frozen

from tidytree.core.arrays import Floats
from tidytree.core.rcompat.random import RandomStream
from tidytree.core.storable import require, require_shape, storable

type BasisType = Literal["tp", "cr"]

_MAX_KNOT_COUNT = 2000
_KNOT_SEED = 1
_MAX_DENSE_KNOT_COUNT = 80
_MAX_DENSE_KNOTS_PER_EIGENPAIR = 5
_LANCZOS_SEED = 0
_LANCZOS_STEPS_PER_CHECK = 4
_LANCZOS_TOLERANCE = 1e-13


@storable("cubic_splines")
@frozen(eq=False)
class CubicSplines:
    """Functions that are cubic between `knots`, and linear beyond the first and last.

    Attributes
    ----------
    knots
        Strictly ascending, of shape (knots,).
    values, slopes
        Each function's value and derivative at each knot, of shape (functions, knots).
    """

    knots: Floats
    values: Floats
    slopes: Floats

    def evaluate(self, x: Floats) -> Floats:
        """Return the functions at the finite values `x`, in shape (functions, len(x))."""
        knots = self.knots
        inside = np.clip(x, knots[0], knots[-1])
        left = np.searchsorted(knots[1:-1], inside, side="right")
        right = left + 1
        width = knots[right] - knots[left]
        t, excess = (inside - knots[left]) / width, x - inside
        right_weight = t * t * (3 - 2 * t)
        result: Floats = self.values.take(left, axis=1) * (1 - right_weight)
        result += self.values.take(right, axis=1) * right_weight
        result += self.slopes.take(left, axis=1) * (width * t * (1 - t) ** 2 + excess * (1 - t))
        result += self.slopes.take(right, axis=1) * (width * t * t * (t - 1) + excess * t)
        return result

    def combine(self, coefficients: Floats) -> CubicSplines:
        """Return the linear combinations in the rows of `coefficients` (results, functions)."""
        return CubicSplines(self.knots, coefficients @ self.values, coefficients @ self.slopes)

    def _validate_stored(self) -> None:
        require_shape(self.values, (*self.values.shape[:1], self.knots.size), "values")
        require_shape(self.slopes, self.values.shape, "slopes")
        require_shape(self.knots, (self.knots.size,), "knots")
        require(len(self.knots) > 1 and (np.diff(self.knots) > 0).all(), "knots must ascend")


class SmoothBasis(NamedTuple):
    """`splines` that sum to 0 over the training rows, their values there, and their penalty."""

    splines: CubicSplines
    columns: Floats
    penalty: Floats


def build_smooth_basis(
    x: Floats, counts: Floats, dimension: int, basis_type: BasisType
) -> SmoothBasis:
    """Return ``dimension - 1`` functions of `x`, which has at least `dimension` distinct values.

    Each element of `x` represents its element of `counts` rows.
    """
    distinct, row_count = np.unique(x), counts.sum()
    if basis_type == "tp":
        center = float(x @ counts / row_count)
        splines, penalty = _build_thin_plate_splines(distinct, center, dimension)
    else:
        splines, penalty = _build_cardinal_splines(distinct, dimension)
    columns = splines.evaluate(x)
    scales = np.ones(dimension)
    if basis_type == "tp":
        scales = np.sqrt(row_count / np.einsum("ij,ij,j->i", columns, columns, counts))
    transform = _reflect_onto_axis(columns @ counts * scales, 0)[1:] * scales
    return SmoothBasis(
        splines.combine(transform), transform @ columns, transform @ penalty @ transform.T
    )


def _build_thin_plate_splines(
    distinct: Floats, center: float, dimension: int
) -> tuple[CubicSplines, Floats]:
    """Return the thin plate regression splines of Wood (2003), and their penalty."""
    knots = distinct
    if len(knots) > _MAX_KNOT_COUNT:
        indices = RandomStream(_KNOT_SEED).sample_without_replacement(len(knots), _MAX_KNOT_COUNT)
        knots = knots[np.sort(indices)]
    span = knots[-1] - knots[0]
    u = (knots - center) / span
    eigenvalues, eigenvectors = _compute_kernel_eigenpairs(u, dimension)
    # The weights of the knots must be orthogonal to the linear functions.
    null_space = np.eye(dimension)
    for constraint in (eigenvectors.sum(axis=1), eigenvectors @ u):
        null_space = _reflect_onto_axis(null_space @ constraint, -1)[:-1] @ null_space
    weights = null_space @ eigenvectors
    values = np.vstack([_create_kernel_product(u)(weights), np.ones_like(u), u])
    kernel_slopes = _create_kernel_product(u, is_derivative=True)(weights)
    slopes = np.vstack([kernel_slopes, np.zeros_like(u), np.ones_like(u)])
    penalty = np.zeros((dimension, dimension))
    penalty[:-2, :-2] = (null_space * eigenvalues) @ null_space.T
    return CubicSplines(knots, values, slopes / span), penalty


def _compute_kernel_eigenpairs(u: Floats, count: int) -> tuple[Floats, Floats]:
    """Return the `count` eigenpairs of ``|u_i - u_j|^3`` of largest magnitude, by descending value.

    The eigenvectors are rows.
    """
    if len(u) <= max(_MAX_DENSE_KNOT_COUNT, _MAX_DENSE_KNOTS_PER_EIGENPAIR * count):
        return _select_eigenpairs(np.abs(u[:, None] - u) ** 3, count)
    # Lanczos iteration. The spectrum decays so fast that it needs few steps and no restart, and
    # scipy's `eigsh` would spend twice as long on its own overhead.
    multiply_weights = _create_kernel_product(u)
    vector = np.random.default_rng(_LANCZOS_SEED).normal(size=len(u))
    diagonal: list[float] = []
    basis, norms = np.empty((0, len(u))), [math.sqrt(vector.dot(vector))]
    size = 2 * count + _LANCZOS_STEPS_PER_CHECK
    while True:
        basis = np.concatenate([basis, np.empty((size - len(basis), len(u)))])
        for index in range(len(diagonal), size):
            basis[index] = vector / norms[-1]
            vector, previous = multiply_weights(basis[index]), basis[: index + 1]
            diagonal.append(vector.dot(basis[index]))
            # One pass would leave rounding errors as large as the result.
            for _ in range(2):
                vector -= previous.dot(vector).dot(previous)
            norms.append(math.sqrt(vector.dot(vector)))
        eigenvalues, vectors = _select_eigenpairs(
            np.diag(diagonal) + np.diag(norms[1:-1], -1), count
        )
        residuals = norms[-1] * np.abs(vectors[:, -1])
        if size == len(u) or (residuals <= _LANCZOS_TOLERANCE * np.abs(eigenvalues)).all():
            return eigenvalues, vectors @ basis
        size = min(size + max(_LANCZOS_STEPS_PER_CHECK, size // 8), len(u))


def _select_eigenpairs(matrix: Floats, count: int) -> tuple[Floats, Floats]:
    """Return `_compute_kernel_eigenpairs` for the symmetric `matrix`, from its lower triangle."""
    eigenvalues, vectors = np.linalg.eigh(matrix)
    indices = np.sort(np.argsort(np.abs(eigenvalues))[-count:])[::-1]
    return eigenvalues[indices], vectors[:, indices].T


def _create_kernel_product(u: Floats, is_derivative: bool = False) -> Callable[[Floats], Floats]:
    """Return the function ``weights @ |u_i - u_j|^3``, or its derivative by ``u_j``.

    It takes linear time, for ascending `u` and `weights` of shape (..., knots).
    """
    binomials = np.array([[3], [-6], [3]] if is_derivative else [[1], [-3], [3], [-1]])
    powers = np.vander(u, len(binomials), increasing=True).T.copy()
    factors = 2 * binomials * powers[::-1]

    def multiply_weights(weights: Floats) -> Floats:
        # Half the difference between the sums up to each knot and those after it.
        moments = (weights[..., None, :] * powers).cumsum(axis=-1)
        moments -= moments[..., -1:] / 2
        return np.asarray(np.einsum("...ij,ij->...j", moments, factors))

    return multiply_weights


def _build_cardinal_splines(distinct: Floats, dimension: int) -> tuple[CubicSplines, Floats]:
    """Return the natural splines that are 1 at one knot and 0 at the others, and their penalty."""
    knots = np.quantile(distinct, np.linspace(0, 1, dimension))
    span = knots[-1] - knots[0]
    widths = np.diff(knots) / span
    secants = np.diff(np.eye(dimension), axis=1) / widths
    slope_changes = np.diff(secants, axis=1)
    off_diagonal = np.diag(widths[1:-1] / 6, 1)
    band = np.diag((widths[:-1] + widths[1:]) / 3) + off_diagonal + off_diagonal.T
    inner_curvatures = np.linalg.solve(band, slope_changes.T).T
    curvatures = np.pad(inner_curvatures, ((0, 0), (1, 1)))
    left_slopes = secants - widths * (2 * curvatures[:, :-1] + curvatures[:, 1:]) / 6
    last_slopes = secants[:, -1] + widths[-1] * curvatures[:, -2] / 6
    slopes = np.column_stack([left_slopes, last_slopes]) / span
    return CubicSplines(knots, np.eye(dimension), slopes), inner_curvatures @ slope_changes.T


def _reflect_onto_axis(vector: Floats, axis: int) -> Floats:
    """Return the Householder matrix that maps `vector` to a multiple of the unit vector `axis`."""
    normal = vector.copy()
    normal[axis] += np.copysign(np.linalg.norm(vector), vector[axis])
    return np.asarray(np.eye(len(vector)) - np.outer(normal, normal * (2 / (normal @ normal))))
