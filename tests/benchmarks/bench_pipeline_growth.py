"""The growth of steps, resampling, metrics, searches and postprocessing with their input.

The second dimension of a feature is its predictors, unless the name ends in another one.
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import tidytree as tt
from tests.benchmarks.growth import compare_growth

NUMERIC, NOMINAL = tt.all_numeric_predictors(), tt.all_nominal_predictors()
TREE = tt.decision_tree(tree_depth=4, cost_complexity=0)
TUNED_TREE = tt.decision_tree(cost_complexity=tt.tune(), min_n=tt.tune())


def generate_data(row_count, column_count=8, class_count=3, level_count=6):
    """Return skewed numbers and text in equal parts, a time, and the outcome `y`.

    `y` is text, or numeric if `class_count` is 0. `x0` and `g0` have missing values.
    """
    rng = np.random.default_rng(7)
    x = rng.gamma(2, size=(row_count, column_count // 2))
    levels = np.array([f"Région {index}" for index in range(level_count)], object)
    labels = pd.DataFrame(rng.choice(levels, x.shape)).add_prefix("g")
    data = pd.DataFrame(x).add_prefix("x").join(labels)
    data[["x0", "g0"]] = data[["x0", "g0"]].mask(rng.random((row_count, 2)) < 0.05)
    y = x[:, 0] - x[:, 1] + (labels.g1 == levels[0]) + rng.normal(size=row_count)
    if class_count:
        y = "class" + pd.qcut(y, class_count, labels=False).astype(str)
    return data.assign(y=y)


def generate_predictions(row_count, class_count=2, group_count=2):
    """Return the truth `y`, overconfident predictions of it, and the column `group`."""
    rng = np.random.default_rng(7)
    levels = np.array([f"class{index:02}" for index in range(class_count)], object)
    scores = rng.normal(size=(row_count, class_count))
    odds = np.exp(2 * scores)
    data = pd.DataFrame(odds / odds.sum(axis=1, keepdims=True), columns=".pred_" + levels)
    data[".pred_class"] = levels[scores.argmax(axis=1)]
    data["y"] = levels[(scores + rng.gumbel(size=scores.shape)).argmax(axis=1)]
    return data.assign(group=rng.integers(group_count, size=row_count).astype(str))


def list_prediction_calls(fitted, data):
    """Return the calls that predict `data`, also after saving and loading `fitted`."""
    with tempfile.TemporaryDirectory() as directory:
        fitted.save(path := Path(directory, "model.tidytree"))
        loaded = tt.load_model(path)
    calls = {"predict": lambda: fitted.predict(data), "loaded": lambda: loaded.predict(data)}
    return calls | ({"augment": lambda: fitted.augment(data)} if hasattr(fitted, "augment") else {})


def list_workflow_calls(workflow, data, resamples=None, **options):
    resamples = resamples or tt.vfold_cv(data, 2, seed=1)
    tuned = workflow.update_model(workflow.spec.set_args(tree_depth=tt.tune()))
    return {
        "fit": lambda: workflow.fit(data, seed=1, **options),
        "tune_grid": lambda: tuned.tune_grid(resamples, grid={"tree_depth": [2, 4]}, seed=1),
        **list_prediction_calls(workflow.fit(data, seed=1, **options), data),
    }


def prepare_step(add_step, row_count, column_count, **options):
    return list_step_calls(add_step, generate_data(row_count, column_count, **options))


def list_step_calls(add_step, data, resamples=None):
    recipe = add_step(tt.recipe("y ~ .", data))
    spec = TREE.set_mode("regression" if data.y.dtype.kind == "f" else "classification")
    trained = recipe.prep()
    calls = list_workflow_calls(tt.workflow(recipe, spec), data, resamples)
    return calls | {"prep": recipe.prep, "bake": lambda: trained.bake(data)}


def prepare_level_step(add_step, row_count, level_count):
    return prepare_step(add_step, row_count, 4, class_count=2, level_count=level_count)


def prepare_time_step(add_step, row_count, column_count):
    data = generate_data(row_count, column_count)
    times = pd.Timestamp("2024-01-01", tz="Europe/Paris") + pd.to_timedelta(
        np.arange(row_count) * 997, "s"
    )
    data = data.assign(**{f"t{index}": times for index in range(column_count // 4)})
    return list_step_calls(
        add_step, data, tt.validation_set(tt.initial_validation_time_split(data))
    )


def add_traced_columns(recipe):
    names = [name for name in recipe.summary()["variable"] if name.startswith("x")]
    return recipe.step_mutate(
        **{
            f"z{name}": lambda d, name=name: np.where(
                d.g1.str.endswith("1"), np.log1p(d[name]), d[name] - d[name].mean()
            )
            for name in names
        }
    ).step_filter(pd.col("x1") < 9)


def impute(recipe):
    return recipe.step_impute_mean("x0")


def prepare_resampling(row_count, group_count):
    data = pd.DataFrame({"g1": np.arange(row_count) % group_count})
    schemes = {"group_mc_cv": tt.group_mc_cv, "group_bootstraps": tt.group_bootstraps}
    return {
        name: lambda scheme=scheme: [
            (split.analysis_rows, split.assessment_rows) for split in scheme(data, "g1", seed=1)
        ]
        for name, scheme in schemes.items()
    }


def prepare_regression_intervals(row_count, column_count):
    data = generate_data(row_count, 2 * column_count, 0).filter(regex="^[xy]")
    return {"lm": lambda: tt.reg_intervals("y ~ .", data, times=20, seed=1)}


def prepare_fairness(row_count, group_count):
    data = generate_predictions(row_count, 2, group_count)
    factories = tt.demographic_parity, tt.equal_opportunity, tt.equalized_odds
    return {
        factory.__name__: partial(factory("group"), data, "y", ".pred_class")
        for factory in factories
    }


def prepare_cost(row_count, class_count):
    data = generate_predictions(row_count, class_count)
    return {"metric": partial(tt.classification_cost, data, "y", list(data)[:class_count])}


def prepare_results(row_count, candidate_count):
    folds = tt.vfold_cv(generate_data(row_count, 4, 2), 3, seed=1)
    workflow = tt.workflow("y ~ .", TUNED_TREE.set_mode("classification"))
    control = tt.control_grid(save_pred=True)
    results = workflow.tune_grid(folds, grid=candidate_count, control=control, seed=1)
    metrics = tt.metric_set(tt.mcc, tt.pr_auc)
    return {
        "int_pctl": lambda: results.int_pctl(times=20, seed=1),
        "compute_metrics": lambda: results.compute_metrics(metrics),
    }


def prepare_grids(size, parameter_count):
    parameters = {f"p{index}": tt.mixture() for index in range(parameter_count)}
    grids = tt.grid_latin_hypercube, tt.grid_max_entropy, tt.grid_space_filling
    return {grid.__name__: partial(grid, size=size, seed=1, **parameters) for grid in grids}


def prepare_searches(row_count, candidate_count):
    folds = tt.vfold_cv(generate_data(row_count, 4), 5, seed=1)
    workflow = tt.workflow("y ~ .", TUNED_TREE.set_mode("classification"))
    options = {"metrics": tt.brier_class, "seed": 1}
    bayes = tt.control_bayes(no_improve=candidate_count)
    annealing = tt.control_sim_anneal(verbose_iter=False)
    return {
        "racing": lambda: workflow.tune_race_anova(folds, grid=3 * candidate_count, **options),
        "Bayesian": lambda: workflow.tune_bayes(
            folds, iter=candidate_count, control=bayes, **options
        ),
        "annealing": lambda: workflow.tune_sim_anneal(
            folds, iter=candidate_count, control=annealing, **options
        ),
    }


def prepare_tailor(tailor, class_count, row_count, column_count):
    spec = TREE.set_mode("classification" if class_count else "regression")
    split = tt.initial_split(generate_data(row_count, column_count, class_count), seed=1)
    workflow = tt.workflow("y ~ .", spec).add_tailor(tailor)
    return list_workflow_calls(workflow, split.training(), data_calibration=split.testing())


def prepare_calibration(method, dimension, row_count, count):
    data = generate_predictions(row_count, **{dimension: count})
    by = "group" if dimension == "group_count" else None
    estimate = partial(getattr(tt, f"cal_estimate_{method}"), data, "y", by=by)
    validate = partial(getattr(tt, f"cal_validate_{method}"), tt.vfold_cv(data, 2, seed=1), "y")
    apply = partial(tt.cal_apply, data, estimate())
    return {"cal_estimate": estimate, "cal_apply": apply, "cal_validate": validate}


def prepare_conformal(method, row_count, column_count):
    split = tt.initial_split(generate_data(row_count, column_count, 0), 0.5, seed=1)
    data, held_out = split.training(), split.testing()
    workflow = tt.workflow("y ~ .", TREE.set_mode("regression"))
    fitted, control = workflow.fit(data), tt.control_resamples(save_pred=True, extract=lambda x: x)
    calibrate = {
        "split": lambda: fitted.int_conformal_split(held_out),
        "cv": workflow.fit_resamples(
            tt.vfold_cv(data, 3, seed=1), control=control
        ).int_conformal_cv,
        "quantile": lambda: fitted.int_conformal_quantile(data, held_out, ntree=10, seed=1),
    }[method]
    return {"calibrate": calibrate, **list_prediction_calls(calibrate(), data)}


def prepare_stack(class_count, row_count, workflow_count):
    data = generate_data(row_count, 4 + 2 * workflow_count, class_count)
    spec = TUNED_TREE.set_mode("classification" if class_count else "regression")
    formulas = {f"f{index}": f"y ~ x0 + x1 + x{index + 2}" for index in range(workflow_count)}
    run_set = partial(
        tt.workflow_set(formulas, {"tree": spec}).workflow_map,
        resamples=tt.vfold_cv(data, 2, seed=1),
        grid=2,
        control=tt.control_stack_grid(),
        seed=1,
    )
    results = run_set()
    blend = partial(tt.stacks().add_candidates(results).blend_predictions, times=2, seed=1)
    model_stack = blend()
    return {
        "workflow_map": run_set,
        "rank_results": results.rank_results,
        "add_candidates": lambda: tt.stacks().add_candidates(results),
        "blend_predictions": blend,
        "fit_members": model_stack.fit_members,
        **list_prediction_calls(model_stack.fit_members(), data),
    }


STEPS = frozendict(
    step_pls=lambda recipe: impute(recipe).step_pls(NUMERIC),
    step_ica=lambda recipe: impute(recipe).step_ica(NUMERIC, num_comp=3, seed=1),
    step_spatialsign=lambda recipe: recipe.step_spatialsign(NUMERIC),
    step_impute_bag=lambda recipe: recipe.step_impute_bag("x0", "g0", trees=3, seed_val=1),
    step_mutate=add_traced_columns,
)
LEVEL_STEPS = frozendict(
    step_clean_levels=lambda recipe: recipe.step_clean_levels(NOMINAL),
    step_regex=lambda recipe: recipe.step_regex("g1", pattern="[12]$"),
    step_dummy_hash=lambda recipe: recipe.step_dummy_hash(NOMINAL, num_terms=8),
    step_lencode_glm=lambda recipe: recipe.step_lencode_glm(NOMINAL),
)
TIME_STEPS = frozendict(
    step_time=lambda r: r.step_time(tt.starts_with("t"), keep_original_cols=False),
    step_lag=lambda recipe: recipe.step_lag(NUMERIC, lag=(1, 2)).step_rm(tt.starts_with("t")),
)
# Each has the outcome's class count.
TAILORS = frozendict(
    binary=(tt.tailor().adjust_probability_calibration().adjust_equivocal_zone(0.1), 2),
    multinomial=(tt.tailor().adjust_probability_calibration(), 3),
    numeric=(tt.tailor().adjust_numeric_calibration().adjust_numeric_range(-2, 2), 0),
)


def list_features():
    """Yield each feature's name, function, base row count and second dimension, and powers."""
    for name, add_step in STEPS.items():
        yield name, partial(prepare_step, add_step), 2000, 10, {}
    for name, add_step in LEVEL_STEPS.items():
        yield name, partial(prepare_step, add_step, class_count=2), 2000, 10, {}
        yield f"{name} by levels", partial(prepare_level_step, add_step), 2000, 50, {}
    for name, add_step in TIME_STEPS.items():
        yield name, partial(prepare_time_step, add_step), 2000, 10, {}
    # With a seed, a bootstrap must advance the stream by R's groups**2 draws.
    powers = {"column_power": {"group_bootstraps": 2}}
    yield "Grouped resampling by groups", prepare_resampling, 5000, 100, powers
    yield "reg_intervals", prepare_regression_intervals, 1000, 4, {"column_power": 2}
    yield "Fairness by groups", prepare_fairness, 10_000, 20, {}
    yield "classification_cost by classes", prepare_cost, 10_000, 4, {}
    yield "Tuning results by candidates", prepare_results, 1000, 3, {}
    # Each update of a maximum entropy design changes the inverse of a square matrix.
    powers = {"row_power": {"grid_max_entropy": 2}}
    yield "Grids by size and parameters", prepare_grids, 20, 2, powers
    yield "Searches by candidates", prepare_searches, 300, 4, {}
    for name, arguments in TAILORS.items():
        yield f"Tailor, {name}", partial(prepare_tailor, *arguments), 2000, 10, {}
    for method in "logistic", "beta", "isotonic_boot":
        prepare = partial(prepare_calibration, method, "group_count")
        yield f"Calibration, {method}, by groups", prepare, 2000, 2, {}
    for method in "multinomial", "isotonic":
        prepare = partial(prepare_calibration, method, "class_count")
        yield f"Calibration, {method}, by classes", prepare, 2000, 3, {}
    for method in "split", "cv", "quantile":
        yield f"int_conformal_{method}", partial(prepare_conformal, method), 1000, 8, {}
    for name, class_count in ("regression", 0), ("3 classes", 3):
        yield f"Stacking, {name}, by workflows", partial(prepare_stack, class_count), 500, 2, {}


def run_benchmarks(environment):
    for *arguments, powers in list_features():
        yield from compare_growth(*arguments, **powers)
