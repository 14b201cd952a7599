import sqlite3
from contextlib import closing

import pytest

import tidytree as tt
from tests.support.instrumented_engines import create_instrumented_spec, create_tree_workflow

CARS, IRIS = tt.load_data("mtcars"), tt.load_data("iris")
CREDIT = tt.load_data("credit_data").iloc[::8]
SAVE_PREDICTIONS = tt.control_grid(save_pred=True)


@pytest.mark.parametrize(
    ("workflow", "threshold", "data", "message"),
    [
        (create_tree_workflow(), 30, CREDIT, "from 0 to 1, not 30"),
        (create_tree_workflow("Species ~ ."), 0.3, IRIS, "only to two classes"),
        (create_tree_workflow("mpg ~ .", "regression"), 0.3, CARS, "is numeric"),
    ],
)
def test_threshold_rejects_invalid_value_or_outcome(workflow, threshold, data, message):
    with pytest.raises(tt.TidytreeError, match=message):
        workflow.add_threshold(threshold).fit(data)


@pytest.mark.parametrize(("event_level", "event"), [(None, "bad"), ("second", "good")])
def test_threshold_determines_classes_of_predict_and_augment(event_level, event):
    fitted = create_tree_workflow().add_threshold(0.2, event_level).fit(CREDIT)
    table = fitted.augment(CREDIT)
    assert ((table[".pred_class"] == event) == (table[f".pred_{event}"] >= 0.2)).all()
    assert fitted.predict(CREDIT)[".pred_class"].equals(table[".pred_class"])
    assert not fitted.extract_fit_parsnip().predict(CREDIT).equals(fitted.predict(CREDIT))


def test_threshold_applies_to_class_one_when_outcome_is_zero_or_one():
    table = create_tree_workflow("am ~ hp", min_n=15).add_threshold(0.1).fit(CARS).augment(CARS)
    assert (table[".pred_class"] == (table[".pred_1"] >= 0.1)).all()


def test_threshold_determines_classes_of_rules_path_and_sql():
    data = CREDIT[["Status", "Seniority", "Amount", "Age"]]
    unadjusted = create_tree_workflow().fit(data)
    fitted = create_tree_workflow().add_threshold(0.2).fit(data)
    classes = fitted.predict(data)[".pred_class"].tolist()
    assert classes != unadjusted.predict(data)[".pred_class"].tolist()
    rules = fitted.rules()
    assert (rules[".pred_class"] == "bad").equals(rules[".pred_bad"] >= 0.2)
    leaf_classes = [fitted.path(data.iloc[[index]])[".pred_class"].iloc[-1] for index in range(40)]
    assert leaf_classes == classes[:40]
    with closing(sqlite3.connect(":memory:")) as database:
        data.to_sql("credit", database)
        cursor = database.execute(f"SELECT {fitted.to_sql('sqlite')} FROM credit ORDER BY rowid")
        assert [label for (label,) in cursor] == classes
    assert fitted.summary() == unadjusted.summary()
    assert str(fitted.extract_fit_engine()) == str(unadjusted.extract_fit_engine())


def test_threshold_applies_to_averaged_predictions():
    folds = tt.vfold_cv(CREDIT, 3, repeats=3, seed=1)
    workflow = create_tree_workflow().add_threshold(0.2)
    results = workflow.fit_resamples(folds, control=SAVE_PREDICTIONS)
    for table in results.augment(), results.collect_predictions(summarize=True):
        assert (table[".pred_class"] == "bad").equals(table[".pred_bad"] >= 0.2)


def test_augment_uses_threshold_of_each_outer_split_when_resampling_is_nested():
    nested = tt.nested_cv(CREDIT, tt.vfold_cv(v=3), tt.vfold_cv(v=2), seed=1)
    workflow, grid = create_tree_workflow().add_threshold(tt.tune()), {"threshold": [0.1, 0.2]}
    results = workflow.tune_grid(nested, grid=grid, metrics=tt.j_index, control=SAVE_PREDICTIONS)
    expected = results.collect_predictions().sort_values(".row")
    assert results.augment()[".pred_class"].tolist() == expected[".pred_class"].tolist()


def test_tuning_threshold_needs_one_fit_per_resample():
    fit_calls = []
    spec = create_instrumented_spec(lambda *_: fit_calls.append(1), "classification", value=0.4)
    workflow = tt.workflow("Status ~ .", spec).add_threshold(tt.tune())
    folds, grid = tt.vfold_cv(CREDIT, 4, seed=1), {"threshold": [0.3, 0.4, 0.5]}
    results = workflow.tune_grid(folds, grid=grid, metrics=tt.sens, control=SAVE_PREDICTIONS)
    assert len(fit_calls) == 4
    assert results.collect_metrics()["mean"].tolist() == [1, 1, 0]
    assert results.select_best()[".config"][0] == "pre0_mod0_post1"
    assert set(results.augment({"threshold": 0.3})[".pred_class"]) == {"bad"}
    assert set(results.fit_best().predict(CREDIT)[".pred_class"]) == {"bad"}
