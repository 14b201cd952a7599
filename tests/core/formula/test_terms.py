from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tidytree.core.formula.parser import parse_formula
from tidytree.core.formula.terms import expand_terms


def expand_side(text):
    _, side = parse_formula(f"~ {text}", "f()")
    return expand_terms(side, ["a", "b", "c"], "f()").terms


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(a + b):(c + d)", "a:c a:d b:c b:d"),
        ("(a + b) * c", "a b c a:c b:c"),
        ("a * b * c", "a b c a:b a:c b:c a:b:c"),
        ("(a + b) / (c + d)", "a b a:b:c a:b:d"),
        ("a / b / c", "a a:b a:b:c"),
        ("(a + b) %in% (c + d)", "a:c:d b:c:d"),
        (".^2 - a:c", "a b c a:b b:c"),
        ("(a + b):(b + a)", "a b a:b"),
        ("b:a + a:b + a:a", "a b:a"),
    ],
)
def test_expand_terms_returns_distinct_terms_by_degree(text, expected):
    assert [":".join(term) for term in expand_side(text)] == expected.split()


@given(st.integers(1, 6), st.integers(1, 7))
def test_expand_terms_expands_power_to_all_combinations(variable_count, exponent):
    names = [f"x{index}" for index in range(variable_count)]
    expected = [term for size in range(1, exponent + 1) for term in combinations(names, size)]
    assert list(expand_side(f"({' + '.join(names)})^{exponent}")) == expected
