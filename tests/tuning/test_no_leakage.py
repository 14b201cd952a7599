"""A fit must not depend on the values in its assessment rows."""

import numpy as np
import pandas as pd
import pytest
from attrs import evolve

import tidytree as tt
from tests.support.instrumented_engines import create_instrumented_spec, create_tree_workflow

RNG = np.random.default_rng(0)
DATA = pd.DataFrame(RNG.normal(size=(120, 3)), columns=["a", "b", "c"])
DATA["y"] = pd.Categorical(np.where(DATA["a"] + RNG.normal(size=120) > 0.7, "no", "yes"))
DATA.loc[::9, "b"] = np.nan


def perturb_rows(row_indices):
    """Return a copy of DATA with different predictors and outcomes at `row_indices`."""
    data = DATA.copy()
    data.iloc[row_indices, :3] = data.iloc[row_indices, :3] * -50 + 7
    data.iloc[row_indices, 3] = np.where(data["y"].iloc[row_indices] == "no", "yes", "no")
    return data


def create_imputation_recipe(data):
    return tt.recipe("y ~ .", data).step_impute_mean("b")


@pytest.mark.parametrize(
    "create_preprocessor",
    [
        lambda data: (
            create_imputation_recipe(data)
            .step_normalize(tt.all_predictors())
            .step_pca("a", "b", "c")
        ),
        lambda data: tt.recipe("y ~ .", data).step_impute_knn("b").step_ns("a", deg_free=3),
        lambda data: create_imputation_recipe(data).step_downsample("y", seed=1),
        lambda data: create_imputation_recipe(data).step_upsample("y", seed=1),
        lambda data: create_imputation_recipe(data).step_smote("y", seed=1),
        lambda data: "y ~ scale(a) + poly(c, 2)",
    ],
)
@pytest.mark.parametrize("method_name", ["fit_resamples", "last_fit"])
def test_preprocessing_is_independent_of_assessment_rows(create_preprocessor, method_name):
    designs, folds = [], tt.vfold_cv(DATA, 4, seed=1)[:1]

    def record_design(design, _):
        designs.append(design.predictors.assign_columns({"y": design.outcome}).to_frame())

    spec = create_instrumented_spec(record_design, "classification")
    control = tt.control_grid(save_pred=True)
    for data in DATA, perturb_rows(folds[0].assessment_rows):
        flow, resamples = tt.workflow(create_preprocessor(data), spec), evolve(folds, data=data)
        split_argument = resamples[0] if method_name == "last_fit" else resamples
        results = getattr(flow, method_name)(split_argument, control=control, seed=1)
        assert results.collect_predictions()[".row"].tolist() == folds[0].assessment_rows.tolist()
    pd.testing.assert_frame_equal(*designs, check_exact=True)


def test_nested_selection_is_independent_of_outer_assessment_rows():
    nested = tt.nested_cv(DATA, tt.vfold_cv(v=3), tt.vfold_cv(v=3), seed=1)[:1]
    control = tt.control_grid(extract=repr)
    flow = create_tree_workflow("y ~ .", min_n=tt.tune()).add_threshold(tt.tune())
    results = []
    for data in DATA, perturb_rows(nested[0].assessment_rows):
        inner_sets = tuple(evolve(inner, data=data) for inner in nested._inner_resamples)
        resamples = evolve(nested, data=data, inner_resamples=inner_sets)
        results.append(flow.tune_grid(resamples, grid=8, metrics=tt.j_index, control=control))
    original, perturbed = results
    pd.testing.assert_frame_equal(
        original.inner[0].collect_metrics(), perturbed.inner[0].collect_metrics()
    )
    pd.testing.assert_frame_equal(original.collect_extracts(), perturbed.collect_extracts())
    assert repr(original.inner[0].fit_best()) == repr(perturbed.inner[0].fit_best())
    assert not original.collect_metrics().equals(perturbed.collect_metrics())


def test_nested_fits_use_only_outer_analysis_rows_when_outer_split_is_bootstrap():
    nested = tt.nested_cv(DATA, tt.bootstraps(times=1), tt.vfold_cv(v=3), seed=1)
    fitted_indices = []
    spec = create_instrumented_spec(
        lambda design, _: fitted_indices.extend(design.predictors.row_indices), value=tt.tune()
    )
    spec.tune_grid("a ~ c", nested, grid=2, metrics=tt.rmse)
    assert set(fitted_indices) == set(nested[0].analysis_rows)


def test_unknown_upper_bound_is_derived_from_resampled_rows_only():
    nested = tt.nested_cv(DATA, tt.vfold_cv(v=3), tt.vfold_cv(v=2), seed=1)
    data = DATA.assign(is_assessment=np.isin(DATA.index, nested[0].assessment_rows) * 1.0)
    recipe = tt.recipe("y ~ .", data).step_zv(tt.all_predictors())
    forest = tt.rand_forest("classification", mtry=tt.tune(), trees=2)
    results = forest.tune_grid(recipe, evolve(nested[0].inner_resamples, data=data))
    assert results.collect_metrics()["mtry"].max() == 3
