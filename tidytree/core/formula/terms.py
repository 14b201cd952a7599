"""Expansion of one side of a formula into terms, in R's order."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain, product

from attrs import define, field, frozen

from tidytree.core.errors import TidytreeValueError
from tidytree.core.formula.parser import Call, Constant, Dot, Expression, format_expression

# The ascending indices of the variables that a term multiplies.
type _Term = tuple[int, ...]

_MAX_TERM_PRODUCTS = 50_000
_SUM_OPERATORS = ("+", "-", "(")
_INTERACTION_OPERATORS = (":", "*", "/", "%in%", "^")


@frozen(eq=False)
class FormulaTerms:
    """One side of a formula after expansion.

    Parameters
    ----------
    terms
        The variable labels of each term: main effects, then two-way interactions, and so on.
    variables
        The expression of each variable in `terms`, by label.
    intercept
        Whether the model has an intercept.
    """

    terms: tuple[tuple[str, ...], ...]
    variables: Mapping[str, Expression]
    intercept: bool

    @cached_property
    def has_only_columns(self) -> bool:
        """Whether every term is a single untransformed column."""
        has_only_main_effects = set(map(len, self.terms)) <= {1}
        return has_only_main_effects and set(map(type, self.variables.values())) <= {str}


def expand_terms(
    side: Expression, dot_names: Sequence[str], caller: str, outcome_name: str | None = None
) -> FormulaTerms:
    """Expand `side`, in which ``.`` represents the columns `dot_names`.

    As in R, a main effect of `outcome_name` is dropped.
    """
    if isinstance(side, Dot) and outcome_name not in dot_names:
        variables = frozendict(zip(dot_names, dot_names, strict=True))
        return FormulaTerms(tuple(zip(dot_names)), variables, True)
    expander = _TermExpander(dot_names, caller)
    terms = sorted(expander.expand_node(side, is_added=True), key=len)
    if outcome_name in expander.variable_indices:
        terms = [term for term in terms if term != (expander.variable_indices[outcome_name],)]
    labels = list(expander.variable_indices)
    return FormulaTerms(
        tuple([tuple([labels[index] for index in term]) for term in terms]),
        frozendict({labels[index]: expander.variables[index] for term in terms for index in term}),
        expander.intercept,
    )


def list_term_operands(side: Expression) -> list[Expression]:
    """Return the operands of the formula operators in `side`: columns, calls, dots, constants."""
    operands, stack = [], [side]
    while stack:
        node = stack.pop()
        if isinstance(node, Call) and node.function in (*_SUM_OPERATORS, *_INTERACTION_OPERATORS):
            stack.extend(reversed(node.arguments))
        else:
            operands.append(node)
    return operands


@define
class _TermExpander:
    """The state of one expansion. Variables are indexed in order of first appearance.

    The parameter `is_added` is false inside a subtracted expression.
    """

    dot_names: Sequence[str]
    caller: str
    variable_indices: dict[str, int] = field(factory=dict)
    variables: list[Expression] = field(factory=list)
    intercept: bool = True

    def expand_node(self, node: Expression, is_added: bool) -> Iterable[_Term]:
        if isinstance(node, Dot):
            return [self.register_variable(name) for name in self.dot_names]
        if isinstance(node, Constant):
            self.set_intercept(node, is_added)
            return []
        if isinstance(node, Call):
            if node.function in _SUM_OPERATORS:
                return self.expand_sum(node, is_added)
            if node.function in _INTERACTION_OPERATORS:
                return self.expand_interaction(node, is_added)
        return [self.register_variable(node)]

    def register_variable(self, node: Expression) -> _Term:
        """Assign an index to the variable `node` if it is new, and return its main effect."""
        label = format_expression(node)
        index = self.variable_indices.setdefault(label, len(self.variables))
        if index == len(self.variables):
            self.variables.append(node)
        elif isinstance(node, str) != isinstance(self.variables[index], str):
            raise TidytreeValueError(
                f"{self.caller} cannot distinguish the column {label!r} from the term with the "
                "same text.\nRename the column."
            )
        return (index,)

    def set_intercept(self, node: Constant, is_added: bool) -> None:
        if node.value not in (0, 1):
            raise TidytreeValueError(
                f"{self.caller} cannot use {format_expression(node)} as a term of a formula.\n"
                "Enclose arithmetic in I(), as in I(2 * x), and a column name in backticks."
            )
        self.intercept = bool(node.value) == is_added

    def expand_sum(self, node: Expression, is_added: bool) -> Iterable[_Term]:
        # The left operands are followed in a loop, as a long sum would exceed the recursion limit.
        signed_operands = []
        while isinstance(node, Call) and node.function in _SUM_OPERATORS:
            signed_operands.append((node.function != "-", node.arguments[-1]))
            if len(node.arguments) == 1:
                break
            node = node.arguments[0]
        else:
            signed_operands.append((True, node))
        terms: dict[_Term, None] = {}
        for is_positive, operand in reversed(signed_operands):
            for term in self.expand_node(operand, is_added == is_positive):
                if is_positive:
                    terms[term] = None
                else:
                    terms.pop(term, None)
        return terms

    def expand_interaction(self, node: Call, is_added: bool) -> Iterable[_Term]:
        left = tuple(self.expand_node(node.arguments[0], is_added))
        if node.function == "^":
            return self.expand_power(left, node.arguments[1])
        right = tuple(self.expand_node(node.arguments[1], is_added))
        if node.function == "%in%":
            return self.cross_terms(left, ":", (_merge_terms(right),))
        return self.cross_terms(left, node.function, right)

    def expand_power(self, base: tuple[_Term, ...], exponent: Expression) -> tuple[_Term, ...]:
        order = exponent.value if isinstance(exponent, Constant) else None
        if not isinstance(order, float) or not order.is_integer() or order < 1:
            raise TidytreeValueError(
                f"{self.caller} needs a positive integer after '^' in a formula, as in (a + b)^2.\n"
                "For a power of a column, write I(x^0.5)."
            )
        terms = base
        for _ in range(min(int(order), len(base)) - 1):
            terms = self.cross_terms(base, ":", terms)
        return terms

    def cross_terms(
        self, left: tuple[_Term, ...], operator: str, right: tuple[_Term, ...]
    ) -> tuple[_Term, ...]:
        """Return the distinct terms of ``(left) operator (right)``, for ``:``, ``*`` or ``/``."""
        if not left or not any(right):
            return () if operator == ":" else left
        if len(left) * len(right) > _MAX_TERM_PRODUCTS:
            raise TidytreeValueError(
                f"{self.caller} would have to cross {len(left):,} terms with {len(right):,}, which "
                f"exceeds the limit of {_MAX_TERM_PRODUCTS:,} products.\n"
                "List the required interactions explicitly."
            )
        # `(a + b) / c` nests c in all variables on the left: it is `a + b + a:b:c`.
        outer_terms = (_merge_terms(left),) if operator == "/" else left
        interactions = map(_merge_terms, product(outer_terms, right))
        operand_terms = {":": (), "/": left, "*": left + right}[operator]
        return tuple(dict.fromkeys(chain(operand_terms, interactions)))


def _merge_terms(terms: Iterable[_Term]) -> _Term:
    """Return the term that multiplies all variables of `terms`."""
    return tuple(sorted(set(chain.from_iterable(terms))))
