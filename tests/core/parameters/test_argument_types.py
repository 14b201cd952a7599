from typing import Annotated, Literal

import pytest

import tidytree as tt
from tidytree.core.parameters.argument_types import (
    PositiveInteger,
    Proportion,
    get_tuning_parameter,
    strip_metadata,
    validate_arguments,
)

type TunableCount = Annotated[PositiveInteger, tt.min_n()]
type Method = Literal["a", "b"]


@pytest.mark.parametrize(
    ("annotation", "value", "expected"),
    [
        (PositiveInteger, 3.0, 3),
        (TunableCount | None, None, None),
        (TunableCount | None, 2.0, 2),
        (TunableCount, tt.tune(), tt.tune()),
        (Method, "b", "b"),
        (bool, 1, True),
        (list[int], "not validated", "not validated"),
    ],
)
def test_validate_arguments_returns_converted_value(annotation, value, expected):
    actual = validate_arguments({"x": value}, {"x": annotation}, "f()")["x"]
    assert (actual, type(actual)) == (expected, type(expected))


@pytest.mark.parametrize(
    ("annotation", "value"),
    [(TunableCount | None, 0), (TunableCount, None), (Proportion, 2), (Method, "c"), (str, 1)],
)
def test_validate_arguments_names_caller_and_argument_when_value_is_invalid(annotation, value):
    with pytest.raises(tt.TidytreeError, match=r"f\(\) needs x to be"):
        validate_arguments({"x": value}, {"x": annotation}, "f()")


def test_metadata_is_found_through_aliases_and_optional():
    assert get_tuning_parameter(TunableCount | None) == tt.min_n()
    assert get_tuning_parameter(PositiveInteger) is None
    assert strip_metadata(TunableCount | None) == int | None
