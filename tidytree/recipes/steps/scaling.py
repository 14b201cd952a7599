"""Steps that center and scale numeric columns."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any, override

import numpy as np
from attrs import frozen

from tidytree.core.arrays import Floats
from tidytree.core.errors import TidytreeValueError
from tidytree.core.expressions import ColumnReference, Expression
from tidytree.core.outcome.transformations import Affine
from tidytree.core.parameters.argument_types import Number
from tidytree.core.selectors import Columns
from tidytree.core.storable import storable
from tidytree.core.table import Schema
from tidytree.core.validation import validate_number
from tidytree.recipes.computations import MatrixComputation
from tidytree.recipes.operations import (
    Learned,
    Operation,
    build_transformation_operation,
)
from tidytree.recipes.row_blocks import map_row_blocks
from tidytree.recipes.statistics import compute_mean, compute_mean_and_std_dev, compute_range
from tidytree.recipes.training_data import TrainingData


def step_center(training: TrainingData, *columns: Columns, na_rm: bool = True) -> Learned:
    """Subtract the training mean from numeric columns.

    Parameters
    ----------
    na_rm
        Whether to exclude missing values from the mean. If False, they are an error.
    """
    selected = training.numeric(columns)
    training.require_finite(selected, allow_missing=na_rm)
    means = training.map_columns(partial(compute_mean, weights=training.weights), selected)
    operations = [
        build_transformation_operation(name, Affine(center=mean)) for name, mean in means.items()
    ]
    return Learned(operations, {"terms": list(means), "value": list(means.values())})


def step_scale(
    training: TrainingData,
    *columns: Columns,
    factor: Annotated[float, partial(validate_number, low=1e-9)] = 1.0,
    na_rm: bool = True,
) -> Learned:
    """Divide numeric columns by their training standard deviation.

    Parameters
    ----------
    factor
        The number of standard deviations to divide by; 2 makes columns comparable with 0/1
        dummy columns.
    na_rm
        Whether to exclude missing values from the estimate. If False, they are an error.
    """
    _, std_devs = _estimate_means_and_std_devs(training, columns, na_rm)
    divisors = {name: factor * std_dev for name, std_dev in std_devs.items()}
    operations = [
        build_transformation_operation(name, Affine(divisor=divisor))
        for name, divisor in divisors.items()
    ]
    return Learned(operations, {"terms": list(divisors), "value": list(divisors.values())})


def step_normalize(training: TrainingData, *columns: Columns, na_rm: bool = True) -> Learned:
    """Standardize numeric columns to a training mean of 0 and a standard deviation of 1.

    Parameters
    ----------
    na_rm
        Whether to exclude missing values from the estimates. If False, they are an error.
    """
    means, std_devs = _estimate_means_and_std_devs(training, columns, na_rm)
    operations = [
        build_transformation_operation(name, Affine(center=mean, divisor=std_devs[name]))
        for name, mean in means.items()
    ]
    estimates = {
        "terms": [*means, *std_devs],
        "statistic": ["mean"] * len(means) + ["sd"] * len(std_devs),
        "value": [*means.values(), *std_devs.values()],
    }
    return Learned(operations, estimates)


def step_range(
    training: TrainingData,
    *columns: Columns,
    min: Number = 0.0,
    max: Number = 1.0,
    clipping: bool = True,
) -> Learned:
    """Rescale numeric columns linearly, so that their training range is from `min` to `max`.

    Parameters
    ----------
    min
        The lower bound of the new range, and the value of a constant column.
    max
        The upper bound of the new range.
    clipping
        Whether to clip new values to the range. Held-out truth is never clipped.
    """
    if min >= max:
        raise TidytreeValueError(
            f"{training.caller} needs min to be less than max, not {min:g} and {max:g}."
        )
    selected = training.numeric(columns)
    training.require_finite(selected)
    ranges = training.map_columns(compute_range, selected)
    training.warn_columns(
        (name for name, (lower, upper) in ranges.items() if not lower < upper),
        f"found zero variance in {{}}, and sets the values to {min:g}. "
        "step_zv() removes such columns.",
    )
    operations = [
        _build_range_operation(name, input_range, (min, max), clipping)
        for name, input_range in ranges.items()
    ]
    minimums, maximums = np.reshape(list(ranges.values()), (-1, 2)).T
    return Learned(operations, {"terms": list(ranges), "min": minimums, "max": maximums})


def step_spatialsign(training: TrainingData, *columns: Columns, na_rm: bool = True) -> Learned:
    """Divide numeric columns by each row's Euclidean norm. `step_normalize` usually comes first.

    A row of zeros has no direction, and becomes missing.

    Parameters
    ----------
    na_rm
        Whether to exclude missing values from the norm. If False, their rows become missing.
    """
    names = tuple(training.numeric(columns))
    return Learned([Operation(names, names, _SpatialSign(na_rm))] if names else [])


@storable("recipe_spatial_sign")
@frozen(eq=False)
class _SpatialSign(MatrixComputation):
    """Each input divided by the norm of its row, without missing values if `ignores_missing`."""

    ignores_missing: bool

    @override
    def compute_matrix(self, columns: Sequence[Floats]) -> Floats:
        results = np.empty((len(columns), len(columns[0])))

        def divide_block(rows: slice) -> None:
            block = results[:, rows]
            np.stack([values[rows] for values in columns], out=block)
            with np.errstate(all="ignore"):
                squares = np.einsum("ij,ij->j", block, block)
                if self.ignores_missing and (missing_mask := np.isnan(squares)).any():
                    squares[missing_mask] = np.nansum(block[:, missing_mask] ** 2, axis=0)
                block /= np.sqrt(squares)

        map_row_blocks(divide_block, *results.shape)
        return results

    @override
    def build_expressions(self, schema: Schema) -> Sequence[Expression]:
        inputs: list[Any] = list(map(ColumnReference, schema))
        norm = np.sqrt(sum(np.fmax(x * x, 0.0) if self.ignores_missing else x * x for x in inputs))
        return [x / norm for x in inputs]


def _estimate_means_and_std_devs(
    training: TrainingData, columns: Columns, na_rm: bool
) -> tuple[dict[str, float], dict[str, float]]:
    """Return the means and standard deviations by name. A zero or undefined one becomes 1."""
    selected = training.numeric(columns)
    statistic = partial(compute_mean_and_std_dev, weights=training.weights)
    moments = training.map_columns(statistic, selected)
    means = {name: mean for name, (mean, _) in moments.items()}
    std_devs = {name: std_dev for name, (_, std_dev) in moments.items()}
    degenerate_names = [name for name, std_dev in std_devs.items() if not 0 < std_dev < np.inf]
    # An infinite value makes the standard deviation undefined, so other columns need no scan.
    columns_to_check = {name: selected[name] for name in degenerate_names} if na_rm else selected
    training.require_finite(columns_to_check, allow_missing=na_rm)
    training.warn_columns(
        degenerate_names,
        "found zero variance in {}, and does not scale the values. step_zv() removes such columns.",
    )
    return means, std_devs | dict.fromkeys(degenerate_names, 1.0)


def _build_range_operation(
    name: str, input_range: tuple[float, float], output_range: tuple[float, float], clipping: bool
) -> Operation:
    """Return the operation that maps `input_range` of the column `name` to `output_range`."""
    (input_min, input_max), (output_min, output_max) = input_range, output_range
    if input_min < input_max:
        # R's order of operations, which determines the last bit.
        rescale = Affine(input_min, output_max - output_min, input_max - input_min, output_min)
        bounds = output_range if clipping else None
    else:
        center = input_min if np.isfinite(input_min) else 0.0
        rescale, bounds = Affine(center, shift=output_min), (output_min, output_min)
    return build_transformation_operation(name, rescale, bounds)
