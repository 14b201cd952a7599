import numpy as np
from numpy.testing import assert_array_equal

from tidytree.core.runtime.jit import compile_kernel
from tidytree.tree.kernels.intrinsics import view_array
from tidytree.tree.kernels.routing import ROUTING_SPLIT_DTYPE


@compile_kernel
def copy_as_uint16(array, out):
    view = view_array(array, np.uint16)
    for i in range(len(view)):
        out[i] = view[i]
    return len(view)


def test_view_array_matches_numpy_view():
    expected = np.arange(64, dtype=np.uint16)
    for array in expected.view(np.uint8), expected.view(ROUTING_SPLIT_DTYPE):
        out = np.zeros_like(expected)
        assert copy_as_uint16(array, out) == len(expected)
        assert_array_equal(out, expected)
