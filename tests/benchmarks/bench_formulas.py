"""Model matrices. This uses internal functions, because no public call stops before the fit."""

from functools import partial

import formulaic
import numpy as np
import pandas as pd

from tests.benchmarks.timing import Comparison, assert_same_result, time_call
from tidytree.core.dataframes.conversion import read_table
from tidytree.models.formula_bases import parse_model_formula
from tidytree.numerics.model_matrix import learn_model_matrix


def build_model_matrix(text, data):
    formula = parse_model_formula(text)
    table = read_table(data, formula._resolve_inputs(list(data), "fit()"), "fit()")
    _, design = formula._train_design(table, None, "fit()")
    return learn_model_matrix(design, "fit()").build_matrix(design.predictors, "fit()")


def compute_column_norms(matrix):
    return np.sort(abs(np.asarray(matrix)).sum(axis=0))


def run_benchmarks(environment):
    rng = np.random.default_rng(1)
    tall = pd.DataFrame(rng.uniform(1, 9, (400_000, 3)), columns=["y", "x", "z"])
    tall["g"] = pd.Categorical.from_codes(rng.integers(8, size=len(tall)), list("abcdefgh"))
    wide = pd.DataFrame(rng.normal(size=(500, 2000))).add_prefix("x").assign(y=1.0)
    for text, data in (("y ~ poly(x, 3) + log(z) * g", tall), ("y ~ .", wide)):
        name = f"Model matrix of {text}, {len(data):,} x {data.shape[1]:,}"
        timing = time_call(partial(build_model_matrix, text, data))
        baseline = time_call(partial(formulaic.model_matrix, text, data, output="numpy"))
        norms = compute_column_norms(timing.result)
        assert_same_result(name, norms, compute_column_norms(baseline.result.rhs))
        yield Comparison(name, timing, "formulaic", baseline, 2)
        if environment.rscripts:
            r_call = f"model.matrix({text}, d)"
            baseline = environment.time_in_r("", r_call, "sum(abs(value))", d=data)
            assert_same_result(name, norms.sum(), baseline.result)
            yield Comparison(name, timing, "R", baseline, 2)
