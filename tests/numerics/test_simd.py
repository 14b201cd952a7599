import numpy as np
from numpy.testing import assert_allclose

from tidytree.core.runtime.jit import compile_kernel
from tidytree.numerics.simd import compute_exp, compute_log


@compile_kernel
def evaluate_exp_and_log(values, exponentials, logarithms):
    for i, value in enumerate(values):
        exponentials[i], logarithms[i] = compute_exp(value), compute_log(np.exp(value))


def test_exp_and_log_are_accurate_to_machine_precision():
    values = np.concatenate([np.linspace(-700, 700, 20_001), np.geomspace(1e-12, 1, 500)])
    exponentials, logarithms = np.empty((2, len(values)))
    evaluate_exp_and_log(values, exponentials, logarithms)
    assert_allclose(exponentials, np.exp(values), rtol=1e-15)
    assert_allclose(logarithms, values, rtol=1e-15, atol=3e-16)
