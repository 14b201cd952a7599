import sys
from pathlib import Path

from tests.support.subprocesses import run_python

ROOT = Path(__file__).parent.parent


def list_loaded_packages(statement):
    script = f"{statement}; import sys; print(*sys.modules)"
    return {name.partition(".")[0] for name in run_python("-c", script).stdout.split()}


def test_quickstart_prints_metrics_tree_and_confusion_matrix():
    output = run_python(ROOT / "vignettes" / "quickstart.py").stdout
    assert all(text in output for text in ("std_err", "1) root 1514", "Truth"))


def test_import_loads_only_pandas_numpy_and_attrs():
    baseline = list_loaded_packages("import pandas, numpy, attrs")
    loaded = list_loaded_packages("from tidytree import *")
    assert loaded - baseline - sys.stdlib_module_names == {"tidytree"}


def test_import_preserves_garbage_collector_state():
    script = """
import gc, importlib, tidytree
print(gc.isenabled(), gc.get_freeze_count())
gc.disable()
gc.freeze()
importlib.reload(tidytree)
print(gc.isenabled(), gc.get_freeze_count() > 0)
"""
    assert run_python("-c", script).stdout.split() == ["True", "0", "False", "True"]


def test_lapack_loads_lazily_and_inherits_the_blas_limit():
    script = """
import sys, threadpoolctl, tidytree as tt
from tidytree.core.runtime.threads import single_blas_thread
tt.logistic_reg(penalty=0.01, engine="glmnet")
print("scipy.linalg" in sys.modules)
with single_blas_thread:
    import tidytree.numerics.linear.lapack
    pools = threadpoolctl.threadpool_info()
    counts = {pool["num_threads"] for pool in pools if pool["user_api"] == "blas"}
print("scipy.linalg" in sys.modules, counts <= {1})
"""
    output = run_python("-c", script, OPENBLAS_NUM_THREADS="2").stdout
    assert output.split() == ["False", "True", "True"]
