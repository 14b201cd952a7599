"""Column selection by name, type or role."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from numbers import Integral
from typing import Literal, NoReturn

from attrs import frozen

from tidytree.core.base import Value
from tidytree.core.dataframes.conversion import require_columns
from tidytree.core.errors import TidytreeTypeError, TidytreeValueError, truncate_text
from tidytree.core.validation import validate_choice, validate_instance

type Columns = str | int | Selector | Iterable[Columns]
type TypeName = Literal[
    "numeric", "nominal", "factor", "unordered", "ordered", "logical", "date", "datetime"
]

_KINDS_BY_TYPE_NAME: Mapping[TypeName, tuple[str, ...]] = frozendict(
    {
        "numeric": ("number",),
        "nominal": ("factor", "ordered"),
        "factor": ("factor", "ordered"),
        "unordered": ("factor",),
        "ordered": ("ordered",),
        "logical": ("boolean",),
        "date": ("date",),
        "datetime": ("date",),
    }
)


@frozen
class SelectorScope:
    """The `names` of the columns that can be selected, with their `kinds` and `roles` by name."""

    names: Sequence[str]
    kinds: Mapping[str, str] = frozendict()
    roles: Mapping[str, Sequence[str]] = frozendict()


@frozen(repr=False)
class Selector(Value):
    """A selection of columns, as returned by functions such as `all_of` and `starts_with`.

    ``-a`` is the complement, ``a & b`` the intersection and ``a | b`` the union.
    """

    _text: str
    _rule: Literal["all", "any", "range", "pattern", "kind", "role", "not", "and", "or"]
    _operands: tuple[Selector | str, ...]

    def __repr__(self) -> str:
        return truncate_text(self._text)

    def __neg__(self) -> Selector:
        return Selector(f"-{self._text}", "not", (self,))

    __invert__ = __neg__

    def __and__(self, other: Columns) -> Selector:
        return Selector(f"({self._text} & {other!r})", "and", (self, as_selector(other, "&")))

    def __or__(self, other: Columns) -> Selector:
        return Selector(f"({self._text} | {other!r})", "or", (self, as_selector(other, "|")))

    def __ror__(self, other: Columns) -> Selector:
        return as_selector(other, "|") | self

    def __bool__(self) -> NoReturn:
        raise TidytreeTypeError(
            "A selector has no truth value. Combine selectors with & and |, and exclude with -."
        )

    def _select_names(self, scope: SelectorScope, caller: str, strict: bool = True) -> list[str]:
        """Return the selected names of `scope`, in order. If `strict`, named columns must exist."""
        strings = [operand for operand in self._operands if isinstance(operand, str)]
        selections = [
            operand._select_names(scope, caller, strict)
            for operand in self._operands
            if isinstance(operand, Selector)
        ]
        names = scope.names
        if self._rule == "range" or (strict and self._rule == "all"):
            require_columns(strings, names, caller)
        match self._rule:
            case "all" | "any":
                return _intersect_names(dict.fromkeys(strings), names)
            case "range":
                first_index, last_index = map(names.index, strings)
                step = 1 if first_index <= last_index else -1
                return [names[index] for index in range(first_index, last_index + step, step)]
            case "pattern":
                matching = (filter(re.compile(pattern).search, names) for pattern in strings)
                return list(dict.fromkeys(chain.from_iterable(matching)))
            case "kind":
                return [name for name in names if scope.kinds.get(name) in strings]
            case "role":
                return [name for name in names if strings[0] in scope.roles.get(name, ())]
            case "not":
                excluded = set(selections[0])
                return [name for name in names if name not in excluded]
            case "and":
                return _intersect_names(*selections)
            case "or":
                return list(dict.fromkeys(selections[0] + selections[1]))


def resolve_columns(
    columns: Columns, scope: SelectorScope, caller: str, strict: bool = True
) -> list[str]:
    """Return the names in `scope` that `columns` selects. If `strict`, named columns must exist.

    The items of `columns` apply in order. An exclusion removes names from the preceding selection,
    or from all columns if it is the first item.
    """
    selected: list[str] = []
    for index, selector in enumerate(flatten_selectors(columns, caller)):
        names = selector._select_names(scope, caller, strict)
        if selector._rule == "not" and index > 0:
            selected = _intersect_names(selected, names)
        else:
            selected += names
    return list(dict.fromkeys(selected))


def _intersect_names(names: Iterable[str], allowed_names: Iterable[str]) -> list[str]:
    return list(filter(set(allowed_names).__contains__, names))


def flatten_selectors(columns: Columns, caller: str) -> list[Selector]:
    """Convert `columns` to a flat list of selectors. Consecutive names become one `all_of`."""
    items = [columns] if isinstance(columns, str | Integral | Selector) else columns
    if not isinstance(items, Iterable) or getattr(items, "ndim", 1) > 1:
        raise TidytreeTypeError(
            f"{caller} needs column names or selectors such as all_predictors(), "
            f"not a {type(columns).__name__}."
        )
    selectors: list[Selector] = []
    names: list[str] = []
    for item in items:
        if isinstance(item, str | Integral):
            names.append(str(item))
            continue
        if names:
            selectors.append(all_of(names))
            names = []
        selectors += [item] if isinstance(item, Selector) else flatten_selectors(item, caller)
    return [*selectors, all_of(names)] if names else selectors


def as_selector(columns: Columns, caller: str) -> Selector:
    """Convert `columns` to one selector that selects the same names as `resolve_columns`."""
    combined, *remaining = flatten_selectors(columns, caller) or [all_of([])]
    for selector in remaining:
        combined = combined & selector if selector._rule == "not" else combined | selector
    return combined


def _normalize_names(names: str | int | Iterable[str | int]) -> tuple[str, ...]:
    return (str(names),) if isinstance(names, str | int) else tuple(map(str, names))


def _create_pattern_selector(
    function_name: str, match: str | Sequence[str], template: str, ignore_case: bool
) -> Selector:
    """Return a selector whose regular expressions are `template` filled with each of `match`."""
    patterns = []
    for item in match if isinstance(match, list | tuple) else [match]:
        text = validate_instance(item, str, "match", f"{function_name}()", "text")
        pattern = template.format(text if function_name == "matches" else re.escape(text))
        patterns.append(f"(?i:{pattern})" if ignore_case else pattern)
        try:
            re.compile(patterns[-1])
        except re.PatternError as error:
            raise TidytreeValueError(
                f"{function_name}() needs match to be a regular expression, but cannot parse "
                f"{text!r}: {error.msg}."
            ) from None
    return Selector(f"{function_name}({match!r})", "pattern", tuple(patterns))


def all_of(names: str | int | Iterable[str | int]) -> Selector:
    """Select columns by name. ``-all_of("age")`` excludes a column.

    Parameters
    ----------
    names
        One or more column names, which must all exist. An integer is a name, not a position.
    """
    names = _normalize_names(names)
    return Selector(f"all_of({list(names)!r})", "all", names)


def any_of(names: str | int | Iterable[str | int]) -> Selector:
    """Select columns by name, and ignore the names that do not exist.

    Parameters
    ----------
    names
        One or more column names. An integer is a name, not a position.
    """
    names = _normalize_names(names)
    return Selector(f"any_of({list(names)!r})", "any", names)


def col_range(first: str | int, last: str | int) -> Selector:
    """Select consecutive columns, like R's ``first:last``.

    Parameters
    ----------
    first, last
        The names of the first and the last column. Both are included.
    """
    return Selector(f"col_range({first!r}, {last!r})", "range", (str(first), str(last)))


def num_range(prefix: str, range: Iterable[int], suffix: str = "", width: int = 0) -> Selector:
    """Select numbered columns such as ``x1`` and ``x2``, and ignore those that do not exist.

    Parameters
    ----------
    prefix
        The text before the number.
    range
        The numbers.
    suffix
        The text after the number.
    width
        The minimum number of digits. Shorter numbers are padded with zeros.
    """
    return any_of(f"{prefix}{str(number).zfill(width)}{suffix}" for number in range)


def everything() -> Selector:
    """Select all columns."""
    return Selector("everything()", "pattern", ("",))


def starts_with(match: str | Sequence[str], ignore_case: bool = True) -> Selector:
    """Select the columns whose names start with a prefix.

    Parameters
    ----------
    match
        The prefix, or a list of alternative prefixes.
    ignore_case
        Whether the comparison is case-insensitive.
    """
    return _create_pattern_selector("starts_with", match, "^{}", ignore_case)


def ends_with(match: str | Sequence[str], ignore_case: bool = True) -> Selector:
    """Select the columns whose names end with a suffix.

    Parameters
    ----------
    match
        The suffix, or a list of alternative suffixes.
    ignore_case
        Whether the comparison is case-insensitive.
    """
    return _create_pattern_selector("ends_with", match, "{}$", ignore_case)


def contains(match: str | Sequence[str], ignore_case: bool = True) -> Selector:
    """Select the columns whose names contain a substring.

    Parameters
    ----------
    match
        The literal substring, or a list of alternative substrings.
    ignore_case
        Whether the comparison is case-insensitive.
    """
    return _create_pattern_selector("contains", match, "{}", ignore_case)


def matches(match: str | Sequence[str], ignore_case: bool = True) -> Selector:
    """Select the columns whose names match a regular expression.

    Parameters
    ----------
    match
        The pattern, or a list of alternative patterns. It may match any part of a name.
    ignore_case
        Whether the comparison is case-insensitive.
    """
    return _create_pattern_selector("matches", match, "{}", ignore_case)


def has_role(match: str = "predictor") -> Selector:
    """Select columns by their role in a recipe.

    Parameters
    ----------
    match
        The role: ``"predictor"``, ``"outcome"`` or a custom role.
    """
    return Selector(f"has_role({match!r})", "role", (match,))


def has_type(match: TypeName = "numeric") -> Selector:
    """Select columns by type.

    Parameters
    ----------
    match
        ``"numeric"``, ``"nominal"`` (or ``"factor"``), ``"unordered"``, ``"ordered"``,
        ``"logical"`` or ``"date"`` (or ``"datetime"``).
    """
    validate_choice(match, "match", "has_type()", _KINDS_BY_TYPE_NAME)
    return Selector(f"has_type({match!r})", "kind", _KINDS_BY_TYPE_NAME[match])


def all_predictors() -> Selector:
    """Select a recipe's predictors."""
    return Selector("all_predictors()", "role", ("predictor",))


def all_outcomes() -> Selector:
    """Select a recipe's outcome."""
    return Selector("all_outcomes()", "role", ("outcome",))


def all_numeric() -> Selector:
    """Select the numeric columns of any role. Booleans and durations are not numeric."""
    return Selector("all_numeric()", "kind", _KINDS_BY_TYPE_NAME["numeric"])


def all_nominal() -> Selector:
    """Select the text and categorical columns of any role."""
    return Selector("all_nominal()", "kind", _KINDS_BY_TYPE_NAME["nominal"])


def all_numeric_predictors() -> Selector:
    """Select the numeric predictors."""
    return Selector("all_numeric_predictors()", "and", (all_predictors(), all_numeric()))


def all_nominal_predictors() -> Selector:
    """Select the text and categorical predictors."""
    return Selector("all_nominal_predictors()", "and", (all_predictors(), all_nominal()))


def all_ordered_predictors() -> Selector:
    """Select the predictors that are ordered categoricals."""
    return Selector("all_ordered_predictors()", "and", (all_predictors(), has_type("ordered")))


def all_unordered_predictors() -> Selector:
    """Select the predictors that are text or unordered categoricals."""
    return Selector("all_unordered_predictors()", "and", (all_predictors(), has_type("unordered")))


def all_logical_predictors() -> Selector:
    """Select the boolean predictors."""
    return Selector("all_logical_predictors()", "and", (all_predictors(), has_type("logical")))


def all_date_predictors() -> Selector:
    """Select the predictors that are dates or times."""
    return Selector("all_date_predictors()", "and", (all_predictors(), has_type("date")))


# The selectors that the formula of `step_interact` may call.
SELECTORS_BY_NAME: Mapping[str, Callable[..., Selector]] = frozendict(
    (function.__name__, function)
    for function in (
        *(all_of, any_of, col_range, everything, starts_with, ends_with, contains, matches),
        *(has_role, has_type, all_predictors, all_outcomes, all_numeric, all_nominal),
        *(all_numeric_predictors, all_nominal_predictors, all_ordered_predictors),
        *(all_unordered_predictors, all_logical_predictors, all_date_predictors),
    )
)
