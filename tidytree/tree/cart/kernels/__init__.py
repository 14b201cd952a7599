"""Numba kernels of the CART builder.

`entries` describes the data layout, `state` the arrays and their shapes, and `build_level` the
order in which the kernels run.
"""
