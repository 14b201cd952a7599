"""Permutation importance, and the rules of a tree."""

from sklearn.ensemble import RandomForestRegressor
from sklearn.inspection import permutation_importance
from sklearn.tree import DecisionTreeRegressor

import tidytree as tt
from tests.benchmarks.timing import Comparison, assert_same_result, time_call
from tests.support.generated_data import generate_numeric_data


def compare_permutation_importance(model_name, data, spec, estimator):
    x, y = data.drop(columns="y"), data["y"]
    fitted = spec.fit("y ~ .", data, seed=1)
    estimator.set_params(random_state=1).fit(x, y)
    name = f"Permutation importance of {model_name}, {len(data):,} rows, 5 repeats"
    timing = time_call(lambda: fitted.vi("permute", data=data, metric=tt.rsq_trad, nsim=5, seed=1))
    baseline = time_call(
        lambda: permutation_importance(estimator, x, y, n_repeats=5, random_state=1)
    )
    importances = timing.result.set_index("Variable")["Importance"][x.columns]
    assert_same_result(name, importances, baseline.result.importances_mean, 0.02)
    return Comparison(name, timing, "scikit-learn", baseline, 2)


def run_benchmarks(environment):
    data = generate_numeric_data(10_000, class_count=0)
    yield compare_permutation_importance(
        "a tree",
        data,
        tt.decision_tree("regression", cost_complexity=0, tree_depth=10),
        DecisionTreeRegressor(max_depth=10, min_samples_split=20, min_samples_leaf=7),
    )
    yield compare_permutation_importance(
        "50 trees",
        data,
        tt.rand_forest(trees=50, mtry=4, min_n=5).set_mode("regression"),
        RandomForestRegressor(50, max_features=4, min_samples_split=6, n_jobs=-1),
    )
    if environment.rscripts:
        tree = tt.rpart("y ~ .", data, cp=0, maxdepth=8, xval=0)
        setup_code = "library(rpart.plot); tree <- rpart(y ~ ., d, cp = 0, maxdepth = 8, xval = 0)"
        r_call = "rpart.rules(tree, cover = TRUE)"
        baseline = environment.time_in_r(setup_code, r_call, "nrow(value)", d=data)
        name, timing = "Rules of a tree of depth 8", time_call(tree.rules)
        assert_same_result(name, len(timing.result), baseline.result)
        yield Comparison(name, timing, "rpart.rules", baseline, 2)
