import inspect
from typing import get_args

import pytest

import tidytree as tt

CARS, IRIS = tt.load_data("mtcars"), tt.load_data("iris")
TREE = tt.decision_tree("regression", min_n=5)
MODEL_FUNCTIONS = [
    name for name in tt.models.__all__ if name[0].islower() and name != "sklearn_model"
]


def test_settings_are_read_only():
    with pytest.raises(TypeError):
        TREE.settings["min_n"] = -3
    assert TREE.settings == {"min_n": 5}


@pytest.mark.parametrize("name", MODEL_FUNCTIONS)
def test_engine_annotation_lists_the_declared_engines(name):
    function = getattr(tt, name)
    literal, _ = get_args(inspect.get_annotations(function)["engine"])
    assert get_args(literal) == tuple(function().kind.engines)


@pytest.mark.parametrize("name", MODEL_FUNCTIONS)
def test_every_main_argument_is_validated_and_has_a_tuning_range(name):
    function = getattr(tt, name)
    argument_names = [
        parameter_name
        for parameter_name in inspect.signature(function).parameters
        if parameter_name not in ("mode", "engine")
    ]
    tunable_spec = function(**dict.fromkeys(argument_names, tt.tune()))
    assert [argument.name for argument in tunable_spec._list_tunable_arguments()] == argument_names
    for argument_name in argument_names:
        assert isinstance(tunable_spec.extract_parameter_dials(argument_name), tt.Parameter)
        with pytest.raises(tt.TidytreeError, match=argument_name):
            function(**{argument_name: [-1]})


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (CARS, CARS["mpg"], "among the predictors"),
        (CARS[["wt"]], CARS["mpg"][::-1], "different indexes"),
        (CARS[["wt"]], [1, 2], "each of 32 rows"),
    ],
)
def test_fit_xy_rejects_invalid_outcome(x, y, message):
    with pytest.raises(tt.TidytreeError, match=message):
        TREE.fit_xy(x, y)


def test_fit_xy_accepts_classes_as_series_array_or_list():
    spec, x = tt.decision_tree("classification"), IRIS.iloc[:, :4]
    for y in IRIS["Species"], IRIS["Species"].array, IRIS["Species"].tolist():
        assert (spec.fit_xy(x, y).predict(x)[".pred_class"] == list(y)).mean() == 0.96


def test_tidy_suggests_option_when_engine_has_no_such_option():
    with pytest.raises(tt.TidytreeError, match=r"'confint'.*'lm'.*\nDid you mean 'conf_int'"):
        tt.linear_reg().fit("mpg ~ wt", CARS).tidy(confint=True)
