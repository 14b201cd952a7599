"""Solvers for least squares, generalized linear models and the elastic net.

In this package `x` is a transposed model matrix, of shape (column_count, row_count), so that each
model column is contiguous. A *score* is one linear predictor: a multinomial model has several.
"""
