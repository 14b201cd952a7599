"""Each private interface and fast path against its simpler alternative, in a user's call."""

from functools import partial
from unittest.mock import patch

import numpy as np

import tidytree as tt
from tests.benchmarks.bench_startup import DATA_SCRIPT, TIDYTREE_SCRIPT
from tests.benchmarks.timing import Comparison, time_call
from tests.support.generated_data import generate_numeric_data, generate_wide_data
from tests.support.subprocesses import run_python

# A private interface needs a larger gain, because a library upgrade can break it.
PRIVATE_INTERFACE_TARGET, FAST_PATH_TARGET = 1.2, 1.1

PUBLIC_CACHE_SCRIPT = """
from tidytree.core.runtime import jit
del jit._FastLoadingCache.load_overload
"""


class PublicBlockView:
    """`BlockView` with pandas' public API. Columns of the same dtype count as one block."""

    def __init__(self, data, column_indices):
        self.data, self.column_indices = data, np.array(column_indices)
        self.block_indices = data.dtypes.to_numpy()[self.column_indices].tolist()
        self.numeric_dtypes = {
            dtype: dtype
            for dtype in set(self.block_indices)
            if isinstance(dtype, np.dtype) and dtype.kind in "fiu"
        }

    def __getitem__(self, index):
        return self.data.iloc[:, self.column_indices[index]].values

    def to_numeric_matrix(self):
        numeric_mask = list(map(self.numeric_dtypes.__contains__, self.block_indices))
        numeric = self.data.take(self.column_indices[numeric_mask], axis=1)
        return np.array(numeric.to_numpy(np.float64).T, order="C")


def compare_with_patch(
    name, function, baseline_name, patch_path, replacement, target=FAST_PATH_TARGET
):
    """Compare `function` with itself while `replacement` is at `patch_path` in tidytree."""
    patched = patch(f"tidytree.{patch_path}", replacement)(lambda: function())
    timing, baseline = time_call(function), time_call(patched)
    return Comparison(name, timing, baseline_name, baseline, target, is_noisy=True)


def run_benchmarks(environment):
    wide, tree_spec = generate_wide_data(), tt.decision_tree("classification")
    predict_wide = partial(tree_spec.fit("y ~ .", wide).predict, wide)
    yield compare_with_patch(
        "Block manager: predict with a tree, 675 x 147",
        predict_wide,
        "pandas' public API",
        "core.dataframes.conversion.BlockView",
        PublicBlockView,
        PRIVATE_INTERFACE_TARGET,
    )
    script = DATA_SCRIPT + TIDYTREE_SCRIPT
    timing = time_call(partial(run_python, "-c", script), 6)
    baseline = time_call(partial(run_python, "-c", PUBLIC_CACHE_SCRIPT + script), 6)
    name = "Cache loader: import, fit and predict in a new process"
    yield Comparison(name, float(timing), "numba's cache=True", baseline, PRIVATE_INTERFACE_TARGET)

    yield compare_with_patch(
        "Column matrix: predict with a tree, 675 x 147",
        predict_wide,
        "separate columns",
        "core.dataframes.conversion.MAX_MATRIX_ROWS",
        0,
    )
    numeric = generate_numeric_data(10_000)
    boosted = tt.boost_tree("classification", trees=100).fit("y ~ .", numeric)
    yield compare_with_patch(
        "Leaf masks: predict with 100 boosted trees, 10,000 x 20",
        partial(boosted.predict, numeric),
        "tiles",
        "tree.ensemble_sums.MAX_LEAF_COUNT",
        0,
    )
    deep = tt.boost_tree("classification", trees=100, tree_depth=10).fit("y ~ .", numeric)
    yield compare_with_patch(
        "Tiles: predict with 100 boosted trees of depth 10, 10,000 x 20",
        partial(deep.predict, numeric),
        "general routing",
        "tree.ensemble_sums._MIN_ROWS_PER_NODE_FOR_TILES",
        np.inf,
    )
    yield compare_with_patch(
        "Column descent: predict with a tree, 1,000,000 x 20",
        partial(tree_spec.fit("y ~ .", numeric).predict, generate_numeric_data(1_000_000)),
        "general routing",
        "tree.table_routing._MIN_ROWS_FOR_COLUMN_DESCENT",
        np.inf,
    )
    resamples = tt.bootstraps(generate_numeric_data(500, 8), 200, seed=1)
    resample_tree = partial(tree_spec.fit_resamples, "y ~ .", resamples, metrics=tt.accuracy)
    yield compare_with_patch(
        "Ranked subsets: a tree on 200 bootstraps, 500 x 8",
        resample_tree,
        "a sort per resample",
        "workflows.workflow_data._MAX_SUBSET_ROWS",
        0,
    )
    large = generate_numeric_data(100_000)
    spatial_sign = tt.recipe("y ~ .", large).step_spatialsign(tt.all_predictors()).prep()
    yield compare_with_patch(
        "Baked matrices: step_spatialsign, 100,000 x 20",
        partial(spatial_sign.bake, large),
        "a copy",
        "recipes.baked_frame._find_matrices",
        lambda *arguments: (),
    )
    classes = large[["y"]].assign(fit=large["y"].array[::-1], group=np.arange(len(large)) % 8)
    yield compare_with_patch(
        "Counted rows: equalized_odds, 100,000 rows",
        partial(tt.equalized_odds("group"), classes.astype("category"), "y", "fit"),
        "the rows of each group",
        "scoring.groupwise_metrics._count_equal_rows",
        lambda inputs, by: inputs,
    )
    yield compare_with_patch(
        "Sliced design: a tree on 200 bootstraps, 500 x 8",
        resample_tree,
        "a design per resample",
        "workflows.workflow_data.WorkflowData.sliceable_training_input",
        None,
    )
    yield compare_with_patch(
        "Mixed precision: logistic, 20,000 x 200",
        partial(tt.logistic_reg().fit, "y ~ .", generate_numeric_data(20_000, 200)),
        "float64 only",
        "numerics.linear.mixed_precision._MIN_FLOAT32_CELLS",
        np.inf,
    )
    lasso_spec = tt.linear_reg(penalty=0, engine="glmnet")
    yield compare_with_patch(
        "Covariance compression: lasso path, 50,000 x 100",
        partial(lasso_spec.fit, "y ~ .", generate_numeric_data(50_000, 100, class_count=0)),
        "the full matrix",
        "numerics.linear.covariance_compression._MIN_COMPRESSION_CELLS",
        np.inf,
    )
