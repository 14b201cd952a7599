"""The exchange loop of maximum entropy designs."""

import math

from tidytree.core.arrays import Floats
from tidytree.core.runtime.jit import compile_kernel


@compile_kernel
def exchange_points(
    draws: Floats,
    variogram_range: float,
    points: Floats,
    correlations: Floats,
    inverse: Floats,
    sign: float,
    log_determinant: float,
    scratch: Floats,
) -> tuple[float, float]:
    """Try one exchange for each row of `draws`; return the new `sign` and `log_determinant`.

    A row of `draws`, of shape (exchange_count, p + 1), selects a point and gives its replacement.
    `points` has shape (n, p), `correlations` and its `inverse` (n, n); all three are updated.
    `scratch` has shape (4, n). An exchange changes one row and column of `correlations`, so the
    matrix determinant lemma and Woodbury's identity replace an O(n³) factorization with O(n²).
    """
    point_count, dimension_count = points.shape
    new_row, change, pivot_row, product = scratch[0], scratch[1], scratch[2], scratch[3]
    for draw_index in range(len(draws)):
        draw = draws[draw_index]
        replaced = int(draw[0] * point_count)
        for j in range(point_count):
            product[j] = 0.0
        for i in range(point_count):
            squared_distance = 0.0
            for k in range(dimension_count):
                difference = points[i, k] - draw[k + 1]
                squared_distance += difference * difference
            h = math.sqrt(squared_distance) / variogram_range
            # As in R, a pair beyond the range keeps its previous correlation.
            new_row[i] = correlations[replaced, i]
            if h <= 1 and i != replaced:
                new_row[i] = 1 - (1.5 * h - 0.5 * h * h * h)
            change[i] = weight = new_row[i] - correlations[replaced, i]
            if weight != 0:
                for j in range(point_count):
                    product[j] += weight * inverse[i, j]
        cross, pivot, quadratic = 1 + product[replaced], inverse[replaced, replaced], 0.0
        for i in range(point_count):
            quadratic += change[i] * product[i]
        ratio = cross * cross - pivot * quadratic
        new_sign = sign if ratio > 0 else -sign
        new_log_determinant = log_determinant + math.log(abs(ratio))
        # R compares the determinants themselves, which underflow to 0 in a dense design.
        if not new_sign * math.exp(new_log_determinant) >= sign * math.exp(log_determinant):
            continue
        sign, log_determinant = new_sign, new_log_determinant
        for k in range(dimension_count):
            points[replaced, k] = draw[k + 1]
        for i in range(point_count):
            correlations[replaced, i] = correlations[i, replaced] = new_row[i]
            pivot_row[i] = inverse[replaced, i]
        for i in range(point_count):
            pivot_weight = (quadratic * pivot_row[i] - cross * product[i]) / ratio
            product_weight = (pivot * product[i] - cross * pivot_row[i]) / ratio
            for j in range(point_count):
                inverse[i, j] += pivot_weight * pivot_row[j] + product_weight * product[j]
    return sign, log_determinant
