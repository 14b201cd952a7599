"""Models and the uses of a fitted model, at ten times the rows and ten times the columns."""

import tempfile
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import tidytree as tt
from tests.benchmarks.growth import compare_growth

ROW_COUNT, COLUMN_COUNT, EXPLAINED_ROW_COUNT = 1_000, 10, 10
SMOOTH_NAMES = ["x0", "x1", "x2"]
# These predict all columns once for each column.
PER_COLUMN_POWERS = {"permutation importance": 2, "profiles of all columns": 2, "sampled SHAP": 2}
# A dense solver's time is quadratic in the columns while there are many more rows.
SOLVER_POWERS = {"fit": 2, "tune_grid": 2}


class Model(NamedTuple):
    """A `class_count` of 0 is regression. `column_powers` are those of `compare_growth`."""

    spec: tt.ModelSpec
    class_count: int
    grid: dict
    column_powers: dict = frozendict()
    has_sql: bool = True
    has_exact_contributions: bool = True


FOREST, BOOSTING = tt.rand_forest(trees=20), tt.boost_tree("classification", trees=15)
GAM_OPTIONS = {
    "grid": {"adjust_deg_free": [1, 2]},
    "column_powers": SOLVER_POWERS,
    "has_sql": False,
}
NODE_GRID, TERM_GRID = {"min_n": [5, 20]}, {"num_terms": [4, 8]}
MODELS = {
    "ranger": Model(FOREST.set_mode("classification"), 4, NODE_GRID),
    "ranger with quantiles": Model(
        FOREST.set_mode("regression").set_engine("ranger", quantreg=True, importance="permutation"),
        0,
        NODE_GRID,
    ),
    "xgboost": Model(BOOSTING, 4, {"trees": [5, 15]}),
    "GAM": Model(tt.gen_additive_mod("regression"), 0, **GAM_OPTIONS),
    "Binomial GAM": Model(tt.gen_additive_mod("classification"), 2, **GAM_OPTIONS),
    "MARS of degree 2": Model(tt.mars("regression", prod_degree=2), 0, TERM_GRID),
    "Binomial MARS": Model(tt.mars("classification"), 2, TERM_GRID),
    "Bagged MARS": Model(
        tt.bag_mars("regression").set_engine("earth", times=3),
        0,
        TERM_GRID,
        has_exact_contributions=False,
    ),
    "Flexible discriminant": Model(tt.discrim_flexible(), 4, TERM_GRID),
    "Regularized discriminant": Model(
        tt.discrim_regularized(frac_common_cov=0.5, frac_identity=0.5),
        4,
        {"frac_identity": [0.2, 0.8]},
        # Each class has a matrix of columns x columns.
        SOLVER_POWERS | {"to_sql_query": 2, "model_profile": 2, "sampled SHAP": 3},
        has_exact_contributions=False,
    ),
}


def generate_data(row_count, column_count, class_count):
    """Return numbers, counts and text in the ratio 3:1:1, of which 3% are missing."""
    rng = np.random.default_rng(7)
    generators = (
        lambda: rng.normal(size=row_count),
        lambda: rng.lognormal(size=row_count).round(2),
        lambda: rng.uniform(-3, 3, size=row_count),
        lambda: rng.poisson(4, size=row_count),
        lambda: rng.choice(["north", "south", "east", "west"], row_count, p=[0.4, 0.3, 0.2, 0.1]),
    )
    x = pd.DataFrame({f"x{index}": generators[index % 5]() for index in range(column_count)})
    y = x.x0 * (x.x3 > 3) + np.log1p(x.x1) + np.sin(x.x2) + (x.x4 == "south")
    y += rng.normal(size=row_count)
    if class_count:
        y = pd.qcut(y, class_count, labels=list("abcd"[:class_count])).astype(str)
    return x.mask(rng.random(x.shape) < 0.03).assign(y=y)


def create_workflow(spec, data):
    """Return a workflow that imputes, unless the engine accepts missing values."""
    recipe, formula = tt.recipe("y ~ .", data), None
    if not spec.engine.takes_missing:
        recipe = recipe.step_impute_median(tt.all_numeric_predictors())
        recipe = recipe.step_impute_mode(tt.all_nominal_predictors())
    if spec.engine.takes_smooths:
        linear_terms = data.columns.drop([*SMOOTH_NAMES, "y"])
        formula = "y ~ " + " + ".join([*(f"s({name})" for name in SMOOTH_NAMES), *linear_terms])
    return tt.workflow(recipe).add_model(spec, formula=formula)


def prepare_model_calls(model, path, row_count, column_count):
    data = generate_data(row_count, column_count, model.class_count)
    workflow = create_workflow(model.spec, data)
    tunable = create_workflow(model.spec.set_args(**dict.fromkeys(model.grid, tt.tune())), data)
    fitted = workflow.fit(data, seed=1)
    fitted.save(path)
    loaded, record, rows = tt.load_model(path), data.iloc[0].to_dict(), data[:EXPLAINED_ROW_COUNT]
    pd.testing.assert_frame_equal(loaded.augment(rows), fitted.augment(rows), check_exact=True)
    folds, event = tt.vfold_cv(data, v=2, seed=1), "a" if model.class_count else None
    calls = {
        "fit": partial(workflow.fit, data, seed=1),
        "predict": partial(fitted.predict, data),
        "augment": partial(fitted.augment, data),
        "tune_grid": partial(tunable.tune_grid, folds, grid=pd.DataFrame(model.grid)),
        "save": partial(fitted.save, path),
        "load_model": partial(tt.load_model, path),
        "predict when loaded": partial(loaded.predict, data),
        "one record": partial(loaded.predict, record),
        "model_profile": partial(loaded.model_profile, data, ["x0", "x4"], grid_points=20),
        "permutation importance": partial(loaded.vi, "permute", data=data, seed=1),
    }
    if model.has_sql:
        calls["to_sql_query"] = partial(loaded.to_sql_query, "duckdb")
    if model.has_exact_contributions:
        calls["SHAP"] = partial(loaded.predict_parts, rows, event=event)
        calls["reasons"] = lambda: loaded.predict_parts(data, "break_down", event=event).reasons()
    else:
        calls["sampled SHAP"] = partial(loaded.predict_parts, rows, event=event, data=rows, seed=1)
    return calls


def prepare_explanation_calls(row_count, column_count):
    data = generate_data(row_count, column_count, 4)
    fitted, records = create_workflow(BOOSTING, data).fit(data, seed=1), data.to_dict("records")
    return {
        "records": partial(fitted.predict, records),
        "multi_predict": partial(fitted.multi_predict, data, "prob", trees=[5, 10, 15]),
        "SHAP importance": partial(fitted.vi, "shap", data=data),
        "SQL reasons": partial(fitted.to_sql_query, "duckdb", reasons=3, event="a"),
        "profiles of all columns": partial(fitted.model_profile, data, grid_points=5),
        "accumulated profile": partial(fitted.model_profile, data, "x0", "accumulated"),
        "joint profile": partial(fitted.model_profile, data, ["x0", "x4"], joint=True),
    }


def prepare_report_calls(path, row_count, column_count):
    data = generate_data(row_count, column_count, 2)
    fitted = create_workflow(BOOSTING, data).fit(data, seed=1)
    return {"write_report": partial(fitted.write_report, path, data)}


def run_benchmarks(environment):
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "output")
        features = [
            *(
                (name, partial(prepare_model_calls, model, path), model.column_powers)
                for name, model in MODELS.items()
            ),
            ("Uses of boosted trees", prepare_explanation_calls, {}),
            ("Report", partial(prepare_report_calls, path), {}),
        ]
        for name, prepare_calls, powers in features:
            yield from compare_growth(
                name,
                prepare_calls,
                ROW_COUNT,
                COLUMN_COUNT,
                column_power=PER_COLUMN_POWERS | powers,
            )
