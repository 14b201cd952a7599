"""Fills the kernel cache by running small analyses, so that no kernel's types are listed twice."""

from collections.abc import Callable, Collection
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from multiprocessing import get_context
from operator import call
from typing import Any, Literal

import numpy as np
import pandas as pd
from tqdm import tqdm

from tidytree import models, recipes, resampling, tree, tuning
from tidytree.core import tree_depth, trees
from tidytree.core.runtime.threads import get_thread_limit

_ROW_COUNT = 300
_MODES: frozendict[str, Literal["regression", "classification"]] = frozendict(
    number="regression", binary="classification", multiclass="classification"
)


def _generate_data(row_count: int = _ROW_COUNT) -> pd.DataFrame:
    generator = np.random.default_rng(0)
    a, b, noise = generator.normal(size=(3, row_count))
    number = a + b + noise
    return pd.DataFrame(
        {
            "a": a,
            "b": b.round(1),
            "incomplete": np.where(noise > 1, np.nan, a),
            "group": pd.Categorical(generator.choice(list("pqrst"), row_count)),
            "number": number,
            "binary": pd.Categorical(np.where(number > 0, "p", "q")),
            "multiclass": pd.Categorical.from_codes(
                np.digitize(number, [-1, 1]), pd.Index([*"pqr"])
            ),
        }
    )


def _fit_tree(outcome: str, predictors: str) -> None:
    data = _generate_data()
    tree.rpart(f"{outcome} ~ {predictors}", data, seed=1).predict(data)


def _resample_tree() -> None:
    folds = resampling.vfold_cv(_generate_data(), v=2, seed=1)
    models.decision_tree("regression").fit_resamples("number ~ a + b", folds, seed=1)


def _fit_tree_variants(outcome: str, predictors: str) -> None:
    """Fit a tree with each kind of weights and criterion, each of which has its own kernel."""
    data = _generate_data()
    counts = np.arange(_ROW_COUNT) % 3 + 1.0
    criteria: list[dict[str, Any]] = [{}]
    if outcome != "number":
        prior = [0.3, 0.7] if outcome == "binary" else [0.2, 0.3, 0.5]
        criteria += [{"prior": prior}]
        criteria += [options | {"split": "information"} for options in criteria]
    for weights, options in product([None, counts, counts / 7], criteria):
        fitted = tree.rpart(f"{outcome} ~ {predictors}", data, weights=weights, seed=1, **options)
        fitted.predict(data)
    fitted.predict_parts(data)
    tree.rpart(f"{outcome} ~ a", data, seed=1).predict(_generate_data(20_000))
    spec = models.decision_tree(_MODES[outcome])
    spec.fit(f"{outcome} ~ {predictors}", data).model_profile(data, "a")


def _fit_models(*specs: models.ModelSpec, predictors: str = "a + b + group") -> None:
    data = _generate_data()
    for spec, (outcome, mode) in product(specs, _MODES.items()):
        if spec.mode in (mode, None):
            spec.set_mode(mode).fit(f"{outcome} ~ {predictors}", data, seed=1).augment(data)


def _fit_forests() -> None:
    spec = models.rand_forest(trees=5)
    _fit_models(
        spec.set_engine("ranger", importance="permutation"),
        spec.set_engine("ranger", importance="impurity_corrected"),
    )
    folds = resampling.vfold_cv(_generate_data(), v=2, seed=1)
    spec.set_mode("regression").fit_resamples("number ~ a + b", folds, seed=1)


def _fit_boosted_trees() -> None:
    spec = models.boost_tree("regression", trees=3)
    _fit_models(
        models.boost_tree(trees=3),
        spec.set_engine("xgboost", objective="reg:quantileerror", quantile_alpha=0.5),
    )
    data = _generate_data(100_000)
    spec.set_args(tree_depth=8).fit("number ~ a + b", data, seed=1).predict(data)


def _fit_linear_models() -> None:
    data = _generate_data()
    specs = models.linear_reg(), models.logistic_reg(), models.multinom_reg()
    for outcome, default_spec in zip(_MODES, specs, strict=True):
        for spec in default_spec, default_spec.set_args(penalty=0.01).set_engine("glmnet"):
            spec.fit(f"{outcome} ~ a + b", data, seed=1).augment(data)


def _fit_other_models() -> None:
    spec = models.naive_Bayes()
    _fit_models(models.nearest_neighbor(), spec, spec.set_engine("klaR", usekernel=False))
    _fit_models(models.discrim_flexible())
    # Many rows of few columns are searched with a k-d tree.
    data = _generate_data(20_000)
    models.nearest_neighbor("regression").fit("number ~ a + b", data).predict(data)


def _prepare_data() -> None:
    data = _generate_data()
    for row_count in 100, _ROW_COUNT, 100_000:  # the row indices have different integer types
        resampling.initial_split(_generate_data(row_count), seed=1)
    resampling.loo_cv(data.head(10))
    resampling.group_vfold_cv(data, "group", v=2, balance="observations", seed=1)
    tuning.grid_max_entropy(trees(), tree_depth(), seed=1)
    steps = recipes.recipe("number ~ a + b + incomplete", data).step_impute_knn("incomplete")
    steps.step_normalize("a").prep()


_TREE_FORMULAS = tuple(
    product(("multiclass", "binary", "number"), ("a + b + incomplete + group", "a + b"))
)
# Tasks start in this order. The first ones share no large kernel, and the later trees reuse the
# subroutines that the first has compiled by then.
_TASKS: tuple[tuple[str, Callable[[], None]], ...] = (
    ("trees", partial(_fit_tree, *_TREE_FORMULAS[0])),
    ("forests", _fit_forests),
    ("boosting", _fit_boosted_trees),
    ("linear", _fit_linear_models),
    ("other", _fit_other_models),
    ("data", _prepare_data),
    *(("trees", partial(_fit_tree, *formula)) for formula in _TREE_FORMULAS[1:]),
    ("trees", _resample_tree),
    *(("tree-options", partial(_fit_tree_variants, *formula)) for formula in _TREE_FORMULAS[::2]),
)
FAMILIES = tuple(dict(_TASKS))


def precompile_kernels(families: Collection[str] = FAMILIES) -> None:
    """Compile and cache the kernels of `families`, with one process on each available core."""
    tasks = [task for family, task in _TASKS if family in families]
    # numba compiles on one thread at a time, so concurrency needs processes.
    with ProcessPoolExecutor(get_thread_limit(), get_context("spawn")) as executor:
        list(tqdm(executor.map(call, tasks), "precompile", len(tasks), disable=None))
