import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from lightgbm import LGBMClassifier, LGBMRegressor
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import (
    TransformedTargetRegressor,
    make_column_selector,
    make_column_transformer,
)
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import (
    ExtraTreesClassifier,
    HistGradientBoostingClassifier,
    VotingClassifier,
    VotingRegressor,
)
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, ShuffleSplit
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier, ExtraTreeRegressor
from sklearn.utils.parallel import Parallel, delayed
from xgboost import XGBClassifier, XGBRegressor

import tidytree as tt
from tidytree.core.runtime.threads import map_threads

IRIS, CARS = tt.load_data("iris"), tt.load_data("mtcars")


def test_fit_matches_direct_use_and_does_not_mutate_the_estimator():
    ridge, x = Ridge(), CARS.drop(columns="mpg")
    fitted = pickle.loads(pickle.dumps(tt.sklearn_model(ridge, alpha=3).fit("mpg ~ .", CARS)))
    assert_allclose(fitted.predict(CARS)[".pred"], Ridge(3).fit(x, CARS["mpg"]).predict(x))
    assert vars(ridge) == vars(Ridge())


def test_column_names_are_the_features_of_the_estimator():
    model = tt.sklearn_model(Ridge()).fit("Petal.Width ~ Species", IRIS).extract_fit_engine()
    assert model.column_names == ("Speciesversicolor", "Speciesvirginica")
    assert tuple(model.estimator.feature_names_in_) == model.column_names


@pytest.mark.parametrize(
    "spec", [tt.sklearn_model(Ridge, alpha=tt.tune()), tt.sklearn_model(Ridge(alpha=tt.tune()))]
)
def test_estimator_parameters_are_tunable(spec):
    folds = tt.vfold_cv(CARS, v=3, seed=1)
    tuned = tt.workflow("mpg ~ .", spec).tune_grid(folds, grid={"alpha": [1.0, 1e9]})
    fitted = tuned.select_best(metric="rmse").finalize_workflow().fit(CARS)
    assert fitted.extract_fit_engine().estimator.alpha == 1


def test_tune_bayes_rejects_initial_results_of_another_estimator_of_the_same_class():
    first, same, other = (
        tt.workflow("mpg ~ wt", tt.sklearn_model(Ridge(tt.tune(), fit_intercept=has_intercept)))
        for has_intercept in (True, True, False)
    )
    folds = tt.vfold_cv(CARS, v=2, seed=1)
    initial = first.tune_grid(folds, grid={"alpha": [1.0, 2.0, 3.0]})
    with pytest.raises(tt.TidytreeError, match="results of another workflow"):
        other.tune_bayes(folds, initial=initial)
    assert same._has_same_definition(first)


def test_estimator_receives_none_and_the_seed():
    spec = tt.sklearn_model(ExtraTreesClassifier(5, max_depth=2), max_depth=None)
    model, same_seed_model, other_seed_model = (
        spec.fit("Species ~ .", IRIS, seed=seed).extract_fit_engine() for seed in (1, 1, 2)
    )
    assert model.estimator.max_depth is None
    assert model.vi().equals(same_seed_model.vi())
    assert not model.vi().equals(other_seed_model.vi())


def test_finalize_model_accepts_none():
    spec = tt.sklearn_model(ExtraTreesClassifier(5, max_depth=2), max_depth=tt.tune())
    fitted = spec.finalize_model({"max_depth": None}).fit("Species ~ .", IRIS)
    assert fitted.extract_fit_engine().estimator.max_depth is None


def test_pipeline_receives_missing_values_weights_and_nested_parameters():
    data = CARS.assign(wt=CARS["wt"].mask(CARS["cyl"] == 6))
    x, y, weights = data.drop(columns="mpg"), data["mpg"], np.arange(1.0, 33)
    pipeline = make_pipeline(StandardScaler(), SimpleImputer(), Ridge())
    fitted = tt.sklearn_model(pipeline, ridge__alpha=9).fit("mpg ~ .", data, weights)
    pipeline.set_params(ridge__alpha=9).fit(x, y, ridge__sample_weight=weights)
    assert_allclose(fitted.predict(data)[".pred"], pipeline.predict(x))


def test_class_weight_is_keyed_by_label():
    spec = tt.sklearn_model(LogisticRegression(max_iter=999), class_weight={"virginica": 1e4})
    data = IRIS[50:]
    classes = spec.fit("Species ~ Sepal.Width", data).predict(data)[".pred_class"]
    assert set(classes) == {"virginica"}


@pytest.mark.parametrize("labels", [[True, False], [7, 2], [1.0, 0.0], [(1, 2), (0, 1)]])
def test_predicted_classes_have_the_type_of_the_labels(labels):
    y = pd.Series(pd.Categorical.from_codes([0, 1] * 4, pd.Index(labels, tupleize_cols=False)))
    data = pd.DataFrame({"x": [0.0, 1.0] * 4, "y": y})
    actual = tt.sklearn_model(DecisionTreeClassifier()).fit("y ~ x", data).augment(data)
    assert actual[".pred_class"].tolist() == y.tolist()
    assert actual.filter(like=".pred_").iloc[0, 1:].tolist() == [1, 0]


def test_predict_rejects_type_prob_when_estimator_has_no_predict_proba():
    fitted = tt.sklearn_model(LinearSVC()).fit("Species ~ .", IRIS)
    assert fitted.predict(IRIS)[".pred_class"].iloc[0] == "setosa"
    with pytest.raises(tt.TidytreeError, match="no probabilities"):
        fitted.predict(IRIS, "prob")


def test_library_errors_and_warnings_are_translated():
    original_filters = warnings.filters.copy()
    with pytest.warns(tt.TidytreeWarning, match="from LogisticRegression.*converge") as records:
        tt.sklearn_model(LogisticRegression(max_iter=1)).fit("Species ~ .", IRIS)
    assert [record.filename for record in records] == [__file__]
    with pytest.raises(tt.TidytreeError, match=r"failed in Ridge.*alpha"):
        tt.sklearn_model(Ridge(alpha=-1)).fit("mpg ~ .", CARS)
    with pytest.raises(tt.TidytreeError, match="Did you mean 'alpha'"):
        tt.sklearn_model(Ridge(), alfpha=1)
    with pytest.raises(tt.TidytreeError, match="classifier or regressor, not a DataFrame"):
        tt.sklearn_model(pd.DataFrame())
    assert warnings.filters == original_filters


def generate_mixed_data(row_count=90):
    """Return predictors with missing values, and an outcome whose levels are not sorted."""
    rng = np.random.default_rng(0)
    x, group = rng.normal(size=row_count), rng.choice(["u", "v", "w"], row_count)
    y = np.where(x + (group == "v") + rng.normal(size=row_count) > 0.5, "yes", "no")
    columns = {"g": pd.Categorical(group), "x": x, "y": pd.Categorical(y, ["yes", "no"])}
    return pd.DataFrame(columns).assign(z=np.where(np.arange(row_count) % 7, x**2, np.nan))


def create_encoding_pipeline(columns):
    branches = (OneHotEncoder(), columns), (SimpleImputer(), ["x", "z"])
    return make_pipeline(make_column_transformer(*branches), LogisticRegression())


@pytest.mark.parametrize(
    ("estimator", "group_dtype"),
    [
        (DummyClassifier(strategy="constant", constant="yes"), "category"),
        (DecisionTreeClassifier(max_depth=3, categorical_features=["g"], random_state=1), "str"),
        (HistGradientBoostingClassifier(max_iter=2, min_samples_leaf=3), "category"),
        (LGBMClassifier(n_estimators=2, min_data_per_group=2, verbose=-1, n_jobs=1), "category"),
        (create_encoding_pipeline(make_column_selector(dtype_include="category")), "category"),
        (create_encoding_pipeline(make_column_selector(dtype_include=object)), object),
        (
            FixedThresholdClassifier(
                create_encoding_pipeline(["g"]), threshold=0.2, pos_label="no"
            ),
            "str",
        ),
        (VotingClassifier([("a", create_encoding_pipeline([0]))], voting="soft"), "str"),
    ],
)
def test_estimator_receives_labels_factors_and_missing_values(estimator, group_dtype):
    data = generate_mixed_data().astype({"g": group_dtype})
    x = data.drop(columns="y")
    actual = tt.sklearn_model(estimator).fit("y ~ .", data).augment(x)
    expected = clone(estimator).fit(x, data["y"])
    assert_array_equal(actual[".pred_class"], expected.predict(x))
    assert_allclose(actual[[".pred_no", ".pred_yes"]], expected.predict_proba(x))


@pytest.mark.parametrize(
    "estimator",
    [
        XGBClassifier(n_estimators=2, n_jobs=1),
        GridSearchCV(LogisticRegression(), {"tol": [1e9, 1e-4]}, scoring="f1", cv=2),
        VotingClassifier([("a", LogisticRegression(class_weight={"yes": 1.1}))]),
        make_pipeline(StandardScaler(), HistGradientBoostingClassifier(max_iter=9)),
        make_pipeline(make_column_transformer(("passthrough", ["gv", "x"])), LogisticRegression()),
    ],
)
def test_estimator_receives_class_indices_or_dummies_when_it_needs_them(estimator):
    data = generate_mixed_data()
    classes = tt.sklearn_model(estimator).fit("y ~ g + x", data).predict(data)[".pred_class"]
    assert (classes == data["y"]).mean() > 0.65


@pytest.mark.parametrize(
    ("estimator", "argument"),
    [
        (GridSearchCV(make_pipeline(Ridge()), {"ridge__alpha": [1]}, cv=2), "ridge__sample_weight"),
        (TransformedTargetRegressor(Ridge(), func=np.log, inverse_func=np.exp), "sample_weight"),
        (VotingRegressor([("a", Ridge())]), "sample_weight"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*sample_weight")
def test_meta_estimator_receives_weights(estimator, argument):
    weights = np.arange(1.0, 33)
    actual = tt.sklearn_model(estimator).fit("mpg ~ wt", CARS, weights).predict(CARS)[".pred"]
    expected = clone(estimator).fit(CARS[["wt"]], CARS["mpg"], **{argument: weights})
    assert_allclose(actual, expected.predict(CARS[["wt"]]))


def test_weights_follow_metadata_requests():
    weights = np.arange(1.0, 33)
    with config_context(enable_metadata_routing=True):
        steps = [step.set_fit_request(sample_weight=True) for step in (StandardScaler(), Ridge())]
        spec = tt.sklearn_model(make_pipeline(*steps))
    scaler = spec.fit("mpg ~ wt", CARS, weights).extract_fit_engine().estimator[0]
    assert_allclose(scaler.mean_, np.average(CARS["wt"], weights=weights))


def test_seed_controls_splitters_and_estimators_in_a_grid():
    search = GridSearchCV(
        Pipeline([("a", Ridge())]), {"a": [ExtraTreeRegressor()]}, cv=ShuffleSplit(2)
    )
    first, repeated, other = (
        tt.sklearn_model(search)
        .fit("mpg ~ .", CARS, seed=seed)
        .extract_fit_engine()
        .estimator.best_score_
        for seed in (1, 1, 2)
    )
    assert first == repeated != other
    assert search.cv.random_state is search.param_grid["a"][0].random_state is None


@pytest.mark.filterwarnings("ignore:.*converge")
def test_liblinear_fit_is_reproducible_in_concurrent_threads():
    spec, data = tt.sklearn_model(LinearSVC(dual=True, max_iter=300)), generate_mixed_data(2000)
    with parallel_config(n_jobs=3):
        fits = map_threads(lambda _: spec.fit("y ~ x + g", data, seed=1), range(3))
    assert len({fitted.extract_fit_engine().estimator.coef_.tobytes() for fitted in fits}) == 1


@pytest.mark.parametrize(
    "estimator",
    [
        Ridge(),
        LGBMRegressor(n_estimators=1, verbose=-1, n_jobs=1),
        XGBRegressor(n_estimators=1, n_jobs=1),
    ],
)
def test_column_names_are_valid_and_unique_for_the_estimator(estimator):
    data = CARS.assign(g=np.where(CARS["am"], "[1, 2)", "<1"), h=CARS["vs"] > 0, hTRUE=CARS["hp"])
    fitted = tt.sklearn_model(estimator).fit("mpg ~ wt * g + h + hTRUE", data)
    assert fitted.predict(data)[".pred"].notna().all()


def test_warning_about_delayed_is_discarded():
    def identity(x):
        # This is the state of the filters while another thread starts a scikit-learn task.
        with warnings.catch_warnings():
            warnings.resetwarnings()
            return Parallel()([delayed(np.asarray)(x)])[0]

    spec = tt.sklearn_model(make_pipeline(FunctionTransformer(identity), Ridge()))
    with warnings.catch_warnings(record=True, action="always") as records:
        spec.fit("mpg ~ wt", CARS)
    assert not records


def test_histogram_booster_accepts_class_weights_by_label():
    estimator = HistGradientBoostingClassifier(max_iter=1, class_weight={"versicolor": 100})
    fitted = tt.sklearn_model(estimator).fit("Species ~ Sepal.Width", IRIS)
    assert (fitted.predict(IRIS)[".pred_class"] == "versicolor").mean() > 0.7


@pytest.mark.parametrize(
    "wrap_estimator",
    [lambda model: VotingRegressor([("a", model)]), lambda model: make_pipeline(None, model)],
)
def test_wrapped_booster_receives_factors(wrap_estimator):
    estimator = wrap_estimator(LGBMRegressor(n_estimators=1, verbose=-1))
    fitted = tt.sklearn_model(estimator).fit("Petal.Width ~ Species", IRIS)
    assert fitted.extract_fit_engine().column_names == ("Species",)
