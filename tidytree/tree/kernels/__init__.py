"""Numba kernels and record dtypes that every tree builder shares."""
