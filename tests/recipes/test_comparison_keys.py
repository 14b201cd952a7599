"""Comparison of recipe definitions."""

import pickle
import re
from functools import partial

import numpy as np
import pandas as pd
import pytest

from tidytree import all_numeric_predictors, recipe, tune

DATA = pd.DataFrame({"x": [1.0, 2, 3], "z": [4.0, 5, 7], "y": ["a", "b", "a"]})


def multiply_column(data, factor):
    return data.x * factor


def build_closure(value):
    return lambda data: data.x * value


def build_recursive_function(depth):
    def add_depth(data, remaining=depth):
        return add_depth(data, remaining - 1) + 1 if remaining else data.x

    return add_depth


def add_mutation(create_value):
    return lambda base: base.step_mutate(w=create_value())


# Every entry declares a different recipe, and creates new function objects on each call.
DECLARATIONS = {
    "no steps": lambda base: base,
    "column role": lambda base: base.update_role("z", new_role="id"),
    "center": lambda base: base.step_center("x"),
    "step function": lambda base: base.step_scale("x"),
    "column": lambda base: base.step_center("z"),
    "selector": lambda base: base.step_center(all_numeric_predictors()),
    "argument": lambda base: base.step_center("x", na_rm=False),
    "step role": lambda base: base.step_center("x", role="id"),
    "skip": lambda base: base.step_center("x", skip=True),
    "placeholder": lambda base: base.step_poly("x", degree=tune()),
    "named placeholder": lambda base: base.step_poly("x", degree=tune("power")),
    "drawn seed": lambda base: base.step_downsample("y"),
    "seed 1": lambda base: base.step_downsample("y", seed=1),
    "seed 2": lambda base: base.step_downsample("y", seed=2),
    "filter above": lambda base: base.step_filter(lambda data: data.x > 1),
    "filter below": lambda base: base.step_filter(lambda data: data.x < 1),
    "integer": add_mutation(lambda: 1),
    "boolean": add_mutation(lambda: True),
    "nan": add_mutation(lambda: float("nan")),
    "constant 1.5": add_mutation(lambda: lambda data: data.x * 1.5),
    "constant 2.5": add_mutation(lambda: lambda data: data.x * 2.5),
    "attribute": add_mutation(lambda: lambda data: data.z * 1.5),
    "module global": add_mutation(lambda: lambda data: np.log(data.x)),
    "global 2": add_mutation(lambda: eval("lambda data: data.x * k", {"k": 2})),
    "global 3": add_mutation(lambda: eval("lambda data: data.x * k", {"k": 3})),
    "default 2": add_mutation(lambda: lambda data, factor=2: data.x * factor),
    "default 3": add_mutation(lambda: lambda data, factor=3: data.x * factor),
    "partial 2": add_mutation(lambda: partial(multiply_column, factor=2)),
    "partial 3": add_mutation(lambda: partial(multiply_column, factor=3)),
    "recursion 1": add_mutation(lambda: build_recursive_function(1)),
    "recursion 2": add_mutation(lambda: build_recursive_function(2)),
    "class Series": add_mutation(lambda: pd.Series),
    "class Index": add_mutation(lambda: pd.Index),
    "closure 2": add_mutation(lambda: build_closure(2)),
    "closure 3": add_mutation(lambda: build_closure(3)),
    "closure set": add_mutation(lambda: build_closure({"a", "b"})),
    "closure pattern": add_mutation(lambda: build_closure(re.compile("a"))),
    "closure log": add_mutation(lambda: build_closure(np.log)),
    "closure exp": add_mutation(lambda: build_closure(np.exp)),
    "closure zeros": add_mutation(lambda: build_closure(np.zeros(3))),
    "closure nans": add_mutation(lambda: build_closure(np.full(3, np.nan))),
    "closure frame": add_mutation(lambda: build_closure(DATA.copy())),
    "closure other frame": add_mutation(lambda: build_closure(DATA.assign(y="a"))),
}


@pytest.mark.parametrize("declare", DECLARATIONS.values(), ids=DECLARATIONS)
def test_definition_ignores_ids_data_and_pickling(declare):
    first, second = declare(recipe("y ~ .", DATA)), declare(recipe("y ~ .", DATA.head(2)))
    assert first._get_definition() == second._get_definition()
    assert pickle.loads(pickle.dumps(first))._get_definition() == second._get_definition()


def test_definition_differs_when_declaration_differs():
    names_by_definition = {}
    for name, declare in DECLARATIONS.items():
        definition = declare(recipe("y ~ .", DATA))._get_definition()
        assert names_by_definition.setdefault(definition, name) == name
