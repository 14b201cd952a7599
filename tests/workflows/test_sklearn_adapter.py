import pickle

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.inspection import permutation_importance
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import tidytree as tt

CREDIT = tt.load_data("credit_data").head(900)
X, Y = CREDIT.drop(columns="Status"), CREDIT["Status"]
CARS = tt.load_data("mtcars")
WORKFLOW = tt.workflow("Status ~ .", tt.decision_tree("classification"))


@pytest.mark.parametrize("metric_name", ["accuracy", "roc_auc"])
@pytest.mark.parametrize("levels", [["bad", "good"], ["good", "bad"]])
def test_cross_val_score_equals_fit_resamples_when_folds_are_the_same(metric_name, levels):
    data = CREDIT.assign(Status=Y.cat.reorder_categories(levels))
    folds = tt.vfold_cv(data, v=3, seed=1)
    # scikit-learn's event is the last class in sort order.
    event_level = "first" if levels[0] == "good" else "second"
    metric = tt.metric_tweak(metric_name, getattr(tt, metric_name), event_level=event_level)
    expected = WORKFLOW.fit_resamples(folds, metrics=metric).collect_metrics()
    scores = cross_val_score(
        WORKFLOW.as_sklearn(), X, data["Status"], cv=folds, scoring=metric_name
    )
    assert scores.mean() == pytest.approx(expected["mean"].item())


def test_grid_search_sets_step_placeholders_and_model_arguments():
    recipe = tt.recipe("Status ~ .", CREDIT).step_other("Job", threshold=tt.tune("rare"))
    workflow = tt.workflow(recipe, tt.decision_tree("classification"))
    grid = {"rare": [0.01, 0.2], "tree_depth": np.array([1, 4])}
    search = GridSearchCV(workflow.as_sklearn(), grid, cv=3).fit(X, Y)
    assert search.best_params_["tree_depth"] == 4
    assert search.best_estimator_.workflow_.extract_spec_parsnip().settings == {"tree_depth": 4}


def test_estimator_accepts_array_from_pipeline():
    workflow = tt.workflow("mpg ~ .", tt.decision_tree("regression", min_n=4))
    x, y = CARS.drop(columns="mpg"), CARS["mpg"]
    pipeline = make_pipeline(StandardScaler(), workflow.as_sklearn()).fit(x, y)
    assert_allclose(pipeline.predict(x), workflow.fit(CARS).predict(CARS)[".pred"])


def test_estimator_rejects_array_when_formula_names_columns():
    workflow = tt.workflow("mpg ~ wt", tt.decision_tree("regression"))
    with pytest.raises(tt.TidytreeError, match="set_output"):
        workflow.as_sklearn().fit(CARS[["wt"]].to_numpy(), CARS["mpg"])


def test_permutation_importance_is_zero_for_unused_column():
    workflow = tt.workflow("mpg ~ wt", tt.decision_tree("regression"))
    x, y = CARS[["hp", "wt"]], CARS["mpg"]
    result = permutation_importance(workflow.as_sklearn().fit(x, y), x, y, random_state=0)
    assert result.importances_mean[0] == 0 < result.importances_mean[1]


def test_fit_matches_rows_by_position_and_uses_sample_weight():
    weights = np.arange(len(X)) % 3
    estimator = WORKFLOW.as_sklearn().fit(X.set_axis(X.index[::-1]), Y, sample_weight=weights)
    expected = WORKFLOW.add_case_weights("w").fit(CREDIT.assign(w=weights)).predict(X, "prob")
    assert_allclose(estimator.predict_proba(X), expected)


def test_estimator_supports_clone_pickle_and_tags():
    estimator = WORKFLOW.as_sklearn().set_params(min_n=50).fit(X, Y)
    assert is_classifier(estimator)
    assert not is_regressor(estimator)
    assert (pickle.loads(pickle.dumps(estimator)).predict(X) == estimator.predict(X)).all()
    assert clone(estimator).get_params()["min_n"] == 50
    assert "min_n=50" in estimator._repr_html_()
    with pytest.raises(NotFittedError):
        clone(estimator).predict(X)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("mode", ["classification", "regression"])
def test_estimator_passes_check_estimator(mode):
    expected_failures = {
        "check_sample_weight_equivalence_on_dense_data": "As in rpart, min_n counts rows and not "
        "weights, so a row of weight 2 differs from two rows."
    }
    estimator = tt.workflow("y ~ .", tt.decision_tree(mode)).as_sklearn()
    results = check_estimator(estimator, expected_failed_checks=expected_failures)
    assert {item["check_name"] for item in results if item["status"] == "xfail"} == {
        *expected_failures
    }


def test_predict_matches_array_columns_to_training_columns():
    x, y = CARS[["hp", "wt"]], CARS["mpg"]
    estimator = tt.workflow("mpg ~ wt", tt.decision_tree("regression")).as_sklearn().fit(x, y)
    assert_allclose(estimator.predict(x.to_numpy()), estimator.predict(x[["wt", "hp"]]))
    with pytest.raises(tt.TidytreeError, match=r"X has 3 features, but .* expecting 2"):
        estimator.predict(np.ones((4, 3)))


def test_clone_has_independent_copy_of_metadata_requests():
    with sklearn.config_context(enable_metadata_routing=True):
        estimator = WORKFLOW.as_sklearn().set_fit_request(sample_weight="w")
        cloned = clone(estimator)
        estimator.set_fit_request(sample_weight=False)
        assert cloned.get_metadata_routing().fit.requests["sample_weight"] == "w"


def test_estimator_errors_name_the_cause():
    with pytest.raises(tt.TidytreeError, match="Did you mean 'min_n'"):
        WORKFLOW.as_sklearn().set_params(minn=2)
    with pytest.raises(tt.TidytreeError, match="untransformed"):
        tt.workflow("log(mpg) ~ .", tt.decision_tree("regression")).as_sklearn()
    tunable = WORKFLOW.update_model(WORKFLOW.spec.set_args(min_n=tt.tune()))
    with pytest.raises(tt.TidytreeError, match="min_n"):
        tunable.as_sklearn().fit(X, Y)
