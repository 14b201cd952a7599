import numpy as np
import pandas as pd
import pytest

import tidytree as tt
from tests.support.resampling_data import list_row_indices


def create_class_frame(**class_counts):
    return pd.DataFrame({"y": np.repeat(list(class_counts), list(class_counts.values()))})


def count_events(data):
    return (data["y"] == "yes").sum()


@pytest.mark.parametrize("seed", range(5))
def test_rare_class_is_stratified_by_default(seed):
    data, options = create_class_frame(no=190, yes=10), {"strata": "y", "seed": seed}
    assert [count_events(split.assessment()) for split in tt.vfold_cv(data, **options)] == [1] * 10
    assert count_events(tt.initial_split(data, 0.8, **options).testing()) == 2
    assert count_events(tt.initial_validation_split(data, **options).training()) == 6
    assert {count_events(split.analysis()) for split in tt.bootstraps(data, **options)} == {10}


def test_rare_class_is_pooled_as_in_r_when_it_has_enough_rows():
    data, options = create_class_frame(no=1900, yes=100), {"strata": "y", "seed": 1}
    expected = list_row_indices(tt.vfold_cv(data, pool=0.1, **options))
    assert list_row_indices(tt.vfold_cv(data, **options)) == expected


def test_vfold_cv_fills_every_fold_when_strata_are_small():
    with pytest.warns(tt.TidytreeWarning, match="'a' and 'b'.*10 folds"):
        folds = tt.vfold_cv(create_class_frame(a=6, b=6), strata="y")
    assert [len(split.assessment_rows) for split in folds] == [2, 2] + [1] * 8


def test_vfold_cv_keeps_unequal_fold_sizes_as_in_r():
    folds = tt.vfold_cv(create_class_frame(a=21, b=21, c=21, d=21, e=21), strata="y")
    assert [len(split.assessment_rows) for split in folds] == [15] + [10] * 9


def test_initial_split_keeps_training_size_when_classes_are_singletons():
    data = create_class_frame(common=80, **{f"singleton{index}": 1 for index in range(20)})
    with pytest.warns(tt.TidytreeWarning, match="singleton0"):
        assert len(tt.initial_split(data, strata="y").training()) == 75


@pytest.mark.parametrize("dtype", ["category", "object", "string", "string[pyarrow]"])
def test_strata_are_independent_of_dtype(dtype):
    data = pd.DataFrame({"y": ["b", "A", None, "a"] * 15})
    actual = tt.vfold_cv(data.astype(dtype), 3, strata="y", seed=1)
    assert list_row_indices(actual) == list_row_indices(tt.vfold_cv(data, 3, strata="y", seed=1))
