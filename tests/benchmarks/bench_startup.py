"""A new process that imports, fits and predicts, with a full and with an empty kernel cache."""

import compileall
import tempfile
from functools import partial

import tidytree
from tests.benchmarks.timing import Comparison, time_call
from tests.support.subprocesses import run_python

DATA_SCRIPT = """
import numpy as np, pandas as pd
d = pd.DataFrame(np.random.default_rng(0).normal(size=(500, 5))).add_prefix("x")
d["y"] = np.where(d["x0"] + d["x1"] > 0, "a", "b")
"""
TIDYTREE_SCRIPT = """
from tidytree import decision_tree
decision_tree("classification").fit("y ~ .", d).predict(d)
"""
SKLEARN_SCRIPT = """
from sklearn.tree import DecisionTreeClassifier
x = d.drop(columns="y")
DecisionTreeClassifier().fit(x, d["y"]).predict(x)
"""
# Factors, missing values and three classes need the largest number of kernels.
COMPILATION_SCRIPT = """
from tidytree import *
set_seed(1)
d = load_data("penguins")
{}("classification").fit("species ~ .", d).predict(d)
"""
MODELS = {"tree": "decision_tree", "forest": "rand_forest", "boosted model": "boost_tree"}


def run_with_empty_cache(model):
    with tempfile.TemporaryDirectory() as cache_directory:
        run_python("-c", COMPILATION_SCRIPT.format(model), NUMBA_CACHE_DIR=cache_directory)


def run_benchmarks(environment):
    # pip compiled scikit-learn's bytecode, but does not compile an editable install.
    compileall.compile_dir(tidytree.__path__[0], quiet=1)
    timing = time_call(partial(run_python, "-c", DATA_SCRIPT + TIDYTREE_SCRIPT), 6)
    baseline = time_call(partial(run_python, "-c", DATA_SCRIPT + SKLEARN_SCRIPT), 6)
    # A float has no peak memory, which tracemalloc cannot measure in another process.
    name = "Import, fit and predict in a new process"
    yield Comparison(name, float(timing), "scikit-learn", baseline, 1)
    for label, model in MODELS.items():
        seconds = float(time_call(partial(run_with_empty_cache, model), 0.1))
        name = f"First {label} with an empty kernel cache"
        yield Comparison(name, seconds, "scikit-learn", baseline, 1 / 4)
