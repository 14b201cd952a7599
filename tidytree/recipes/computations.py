"""`Computation`: what a built-in step computes, as data that can be run, saved and translated.

A step that is row-wise arithmetic or a lookup uses `ExpressionComputation`. It has a class of its
own only if it has no expressions, if it needs matrix arithmetic, or if it is common on wide data,
where compiling an expression per column would slow training.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import override

import numpy as np
from attrs import frozen

from tidytree.core.arrays import Floats
from tidytree.core.columns import Column
from tidytree.core.expressions import (
    ColumnReference,
    Evaluator,
    Expression,
    build_lookup,
    call_function,
    substitute_columns,
)
from tidytree.core.outcome.transformations import Transformation
from tidytree.core.storable import storable
from tidytree.core.table import Schema
from tidytree.numerics.model_matrix import ModelMatrix


class Computation(ABC):
    """The `compute` of an `Operation`. A subclass is a `storable` frozen attrs class.

    In both methods with a `schema`, that has the operation's inputs in order.
    """

    __slots__ = ()

    @abstractmethod
    def __call__(self, *columns: Column) -> Sequence[Column]:
        """Return the output columns for the input `columns`."""

    def build_expressions(self, schema: Schema) -> Sequence[Expression] | None:
        """Return an expression for each output, or None if there are no such expressions."""
        return None

    def validate_inputs(self, schema: Schema) -> None:  # noqa: B027
        """After loading, check what a call with no rows would not reveal."""


class MatrixComputation(Computation):
    """A computation whose outputs are the rows of one matrix, which `bake` need not copy."""

    __slots__ = ()

    @abstractmethod
    def compute_matrix(self, columns: Sequence[Floats]) -> Floats:
        """Return a new array of shape (output_count, row_count) for the input `columns`."""

    @override
    def __call__(self, *columns: Column) -> Sequence[Column]:
        return list(map(Column, self.compute_matrix([column.values for column in columns])))


@storable("recipe_expressions")
@frozen(eq=False)
class ExpressionComputation(Computation):
    """`expressions`, in which `input_names` stand for the operation's inputs, in order.

    Operations on different columns can therefore share one instance, and compile it once.
    """

    input_names: tuple[str, ...]
    expressions: tuple[Expression, ...]

    @cached_property
    def _evaluator(self) -> Evaluator:
        return Evaluator(self.expressions)

    @override
    def __call__(self, *columns: Column) -> Sequence[Column]:
        inputs = dict(zip(self.input_names, columns, strict=True))
        return self._evaluator.compute_columns(inputs, len(columns[0].values))

    @override
    def build_expressions(self, schema: Schema) -> Sequence[Expression]:
        inputs = dict(zip(self.input_names, map(ColumnReference, schema), strict=True))
        return substitute_columns(self.expressions, inputs)


@storable("recipe_transformation")
@frozen(eq=False)
class TransformationComputation(Computation):
    """`transformation` of one numeric column, clipped to `bounds` unless that is None."""

    transformation: Transformation
    bounds: tuple[float, float] | None = None

    @override
    def __call__(self, *columns: Column) -> Sequence[Column]:
        values = self.transformation(columns[0].values)
        return [Column(np.clip(values, *self.bounds) if self.bounds else values)]

    @override
    def build_expressions(self, schema: Schema) -> Sequence[Expression]:
        result = self.transformation.build_expression(ColumnReference(*schema))
        if self.bounds:
            lower, upper = self.bounds
            result = call_function("minimum", call_function("maximum", result, lower), upper)
        return [result]


def build_matrix_expressions(model_matrix: ModelMatrix, schema: Schema) -> list[Expression]:
    """Return the columns of `model_matrix`, which are missing for a level outside `schema`."""
    factors: dict[str, Expression] = {
        name: build_lookup(ColumnReference(name), {x: x for x in column_type.levels}, column_type)
        for name, column_type in schema.items()
        if column_type.is_factor
    }
    return substitute_columns(model_matrix.build_expressions(schema), factors)


def stack_columns(columns: Sequence[Floats]) -> Floats:
    """Return the 1-D arrays `columns` as a column-major (rows, columns) matrix."""
    return np.array(columns, dtype=np.float64).T


def split_columns(matrix: Floats) -> list[Column]:
    """Return the columns of `matrix` (rows, columns), each contiguous in memory."""
    return [Column(values) for values in np.ascontiguousarray(matrix.T)]
