import signal
import threading

import numpy as np
import pandas as pd
import polars  # noqa: F401  # Its signal handler makes waits without a timeout ignore Ctrl-C.
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from joblib import parallel_config

from tests.support.generated_data import generate_wide_data
from tests.support.reference_tree import ReferenceTree
from tests.support.tree_data import STEP_DATA, draw_training_data
from tidytree import TidytreeError, bag_tree, load_data, rpart, vfold_cv
from tidytree.tree.cart import builder

NOISE_DATA = pd.DataFrame(np.random.default_rng(1).random((2000, 3)), columns=["y", "a", "b"])
FIT_FUNCTIONS = {
    "tree": lambda: rpart("y ~ .", NOISE_DATA, cp=0, minsplit=2, xval=0),
    "forest": lambda: bag_tree("regression").fit("y ~ .", NOISE_DATA),
    "tuning": lambda: bag_tree("regression").fit_resamples("y ~ .", vfold_cv(NOISE_DATA)),
}
LIMITS = st.fixed_dictionaries(
    {
        "cp": st.sampled_from([0, 0.01, 0.05]),
        "minsplit": st.integers(2, 12),
        "minbucket": st.integers(1, 4),
        "maxdepth": st.sampled_from([2, 4, 30]),
    }
)


@pytest.mark.filterwarnings("ignore::tidytree.TidytreeWarning")
@settings(max_examples=300)
@given(draw_training_data(), LIMITS, st.sampled_from([0, 4]))
def test_builder_matches_reference_implementation(training_data, limits, maxcompete):
    predictors, y, weights = training_data
    reference = ReferenceTree(predictors, y, weights.tolist(), **limits)
    # Without weights, rpart drops the rows in which every predictor is missing.
    if (weights == 1).all() and predictors.notna().any(axis=1).all():
        weights = None
    options = {"xval": 0, "maxsurrogate": 0, "maxcompete": maxcompete, **limits}
    frame = rpart("y ~ .", predictors.assign(y=y), weights, **options).frame
    actual_nodes = list(zip(frame["node"], frame["var"], frame["n"], strict=True))
    assert actual_nodes == [node[:3] for node in reference.nodes]
    if reference.root_risk:
        expected = [node[3] * (1 / reference.root_risk) for node in reference.nodes]
        assert frame["complexity"].tolist() == expected


@pytest.mark.parametrize(("level_count", "class_count"), [(40, 3), (200, 2), (92, 0)])
def test_builder_separates_outcome_when_factor_has_many_levels(level_count, class_count):
    codes = np.tile(np.arange(level_count), 30)
    y = (codes % class_count).astype(str) if class_count else codes % 2 * 1.5
    data = pd.DataFrame({"f": codes.astype(str), "y": y})
    assert rpart("y ~ f", data, seed=1).predict(data).iloc[:, 0].tolist() == y.tolist()


@pytest.mark.filterwarnings("ignore::tidytree.TidytreeWarning")
@pytest.mark.parametrize("class_count", [0, 2, 3])
def test_builder_finds_same_tree_in_bounded_space_when_most_levels_are_absent(class_count):
    rng = np.random.default_rng(class_count)
    codes = pd.DataFrame(rng.integers(-1, 8, (120, 2)), columns=["f", "g"])
    y = codes["f"] + codes["g"] + rng.normal(size=120)
    y = pd.qcut(y, class_count) if class_count else y
    results = []
    # The last level is used in both, because an exhaustive search treats it differently.
    for stride in (1, 1000):
        levels = np.arange(7 * stride + 1) / stride
        data = codes.apply(lambda x, levels=levels: pd.Categorical(x.where(x >= 0), levels))
        tree = rpart("y ~ .", data.assign(y=y), cp=0, minsplit=4, xval=3, seed=1)
        results.append((tree.splits, tree.cptable, tree.predict(data[::-1], "node")))
    for actual, expected in zip(*results, strict=True):
        pd.testing.assert_frame_equal(actual, expected, check_exact=True)
    assert len(tree._data.arrays.level_branches) <= 9 * len(tree.splits)


@pytest.mark.parametrize(
    "data",
    [
        STEP_DATA.assign(x=np.repeat([0, 1e-7], 20)),
        STEP_DATA.assign(y=STEP_DATA["y"] + 1e12),
        STEP_DATA.assign(y=STEP_DATA["y"] * 1e-12),
    ],
)
def test_builder_finds_split_when_scale_is_extreme(data):
    assert rpart("y ~ x", data).frame["n"].tolist() == [40, 20, 20]


def test_rpart_rejects_integers_that_are_equal_as_floats():
    with pytest.raises(TidytreeError, match="integers in 'x'"):
        rpart("y ~ x", STEP_DATA.assign(x=np.repeat([2**53, 2**53 + 1], 20)))


def test_builder_makes_no_split_between_adjacent_floats():
    data = STEP_DATA.assign(x=np.repeat([1, np.nextafter(1, 2)], 20))
    assert rpart("y ~ x", data).frame["n"].tolist() == [40]


def test_builder_matches_rpart_cut_when_weights_span_sixteen_orders_of_magnitude():
    rng = np.random.default_rng(237)
    data = pd.DataFrame({"x": rng.normal(size=300).round(), "z": rng.normal(size=300)})
    data["y"] = data["x"] + rng.normal(size=300)
    assert "z< 0.6471221" in str(rpart("y ~ .", data, 10.0 ** rng.integers(-8, 9, 300), xval=0))


def test_builder_retains_best_splits_when_maxcompete_and_maxsurrogate_are_small():
    iris = load_data("iris")
    all_splits = rpart("Species ~ .", iris, xval=0).splits.query("node == 1")
    tree = rpart("Species ~ .", iris, xval=0, maxcompete=1, maxsurrogate=2)
    expected = all_splits["var"].iloc[[0, 1, 4, 5]].tolist()
    assert tree.splits.query("node == 1")["var"].tolist() == expected


@pytest.mark.parametrize("class_count", [3, 9, 300])
def test_builder_skips_only_variables_that_it_would_not_retain(class_count):
    data = generate_wide_data(400, 12, class_count).round(1)
    data.iloc[::7, 0] = np.nan
    options = {"cp": 0, "minsplit": 4, "xval": 0}
    # With room for every variable, no score bounds a search.
    complete = rpart("y ~ .", data, maxcompete=11, maxsurrogate=11, usesurrogate=0, **options)
    limited = rpart("y ~ .", data, maxcompete=1, maxsurrogate=2, usesurrogate=0, **options)
    ranks = complete.splits.groupby(["node", "kind"], observed=True).cumcount()
    expected = complete.splits[ranks < np.where(complete.splits["kind"] == "surrogate", 2, 1)]
    pd.testing.assert_frame_equal(limited.splits, expected.reset_index(drop=True))


@pytest.mark.filterwarnings("ignore::tidytree.TidytreeWarning")
@pytest.mark.parametrize("method", ["class", "anova"])
def test_builder_is_independent_of_thread_count(method):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(40_000, 8)).round(2)).add_prefix("x")
    data["y"] = (data["x0"] + data["x1"] * data["x2"]).clip(-1, 1).round()
    data["f"] = rng.choice(list("abcd"), len(data))
    data.loc[::7, "x0"] = np.nan
    trees = []
    for thread_count in (1, 3):
        with parallel_config(n_jobs=thread_count):
            trees.append(rpart("y ~ .", data, method=method, cp=1e-4, xval=3, seed=1))
    for name in ("frame", "splits", "cptable"):
        pd.testing.assert_frame_equal(*(getattr(tree, name) for tree in trees), check_exact=True)


@pytest.mark.parametrize("thread_count", [1, 2])
def test_builder_finds_same_splits_when_factors_are_searched_separately(thread_count, monkeypatch):
    rng = np.random.default_rng(2)
    level_counts = {"y": 3, "small": 3, "medium": 7, "large": 9}
    factors = {
        name: rng.integers(size, size=400).astype(str) for name, size in level_counts.items()
    }
    data = NOISE_DATA.head(400).assign(**factors)
    data = data.mask(rng.random((400, 6)) < 0.05).dropna(subset="y")
    monkeypatch.setattr(builder, "_MIN_ENTRIES_FOR_THREADING", 0)
    with parallel_config(n_jobs=thread_count):
        expected = rpart("y ~ .", data, cp=0, xval=0).splits
        monkeypatch.setattr(builder, "_MAX_FACTOR_LEVELS_FOR_SINGLE_CALL", 3)
        pd.testing.assert_frame_equal(rpart("y ~ .", data, cp=0, xval=0).splits, expected)


@pytest.mark.parametrize("thread_count", [1, 2])
@pytest.mark.parametrize("fit_name", FIT_FUNCTIONS)
def test_builder_stops_between_steps_when_interrupted(fit_name, thread_count, monkeypatch):
    run_steps, existing_threads = builder.run_steps, set(threading.enumerate())
    first_call_lock, interrupt_handled, kernel_calls = threading.Lock(), threading.Event(), []

    def interrupt_and_run_steps(*arguments):
        if first_call_lock.acquire(blocking=False):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        kernel_calls.append(interrupt_handled.wait(0.05))
        return run_steps(*arguments)

    monkeypatch.setattr(builder, "_MAX_ENTRIES_FOR_SINGLE_CALL", 0)
    monkeypatch.setattr(builder, "run_steps", interrupt_and_run_steps)
    with parallel_config(n_jobs=thread_count), pytest.raises(KeyboardInterrupt):
        FIT_FUNCTIONS[fit_name]()
    interrupt_handled.set()
    for thread in set(threading.enumerate()) - existing_threads:
        if thread.name.startswith("ThreadPool"):
            thread.join()
    # One complete tree needs more than 100 steps.
    assert len(kernel_calls) < 60
