"""`Translator`: column expressions to the terms that compute the same values in a database."""

import math
from collections.abc import Mapping, Sequence
from itertools import batched

import numpy as np

from tidytree.core.columns import Column, ColumnType
from tidytree.core.expressions import (
    Cast,
    ColumnReference,
    Conditional,
    Cut,
    Expression,
    FunctionCall,
    LinearCombination,
    Lookup,
    Membership,
    Validation,
    sort_nodes,
)
from tidytree.core.prediction_expressions import NoExpressionError
from tidytree.deployment.sql.labels import LabelEncoder, get_label_kind
from tidytree.deployment.sql.rewrites import (
    DATE_REWRITES,
    FUNCTION_REWRITES,
    build_local_microseconds,
)
from tidytree.deployment.sql.terms import (
    FALSE,
    MAX_OPERAND_COUNT,
    NULL,
    TRUE,
    Term,
    TermBuilder,
    TermKind,
)
from tidytree.deployment.sql.text_functions import (
    CASE_FUNCTIONS,
    TEXT_FUNCTIONS,
    concatenate_texts,
    convert_case,
)
from tidytree.deployment.sql.trees import TreeSumWriter
from tidytree.tree.tree_sum import TreeSum

_ARITHMETIC_OPERATORS = frozendict(add="+", subtract="-", multiply="*")
_COMPARISON_OPERATORS = frozendict(
    equal="=", not_equal="<>", less="<", less_equal="<=", greater=">", greater_equal=">="
)
_NO_NUMBERS = Column(np.empty(0))


class Translator:
    """Translates the expressions of one query, whose `inputs` have a term and a type by name."""

    def __init__(self, builder: TermBuilder, inputs: Mapping[str, tuple[Term, ColumnType]]) -> None:
        self._builder, self._inputs = builder, inputs
        self._encoder, self._tree_writer = LabelEncoder(builder), TreeSumWriter(builder)
        self._terms: dict[Expression, Term] = {}
        # The value of each node for no rows, which gives its type. That of a constant is scalar.
        self._samples: dict[Expression, Column] = {}
        self._local_times: dict[tuple[Term, str], Expression] = {}

    @np.errstate(all="ignore")
    def translate(self, expression: Expression) -> Term:
        """Return the term for `expression`, or raise a `NoExpressionError`."""
        for node in sort_nodes([expression], self._terms):
            sample = self._samples[node] = self._compute_sample(node)
            if sample.values.ndim:
                self._terms[node] = self._translate_node(node)
            else:
                self._terms[node] = self._translate_constant(float(sample.values), sample.type)
        return self._terms[expression]

    def translate_output(self, expression: Expression) -> Term:
        """Return the term for `expression` as a result column of its type."""
        term, column_type = self.translate(expression), self._samples[expression].type
        if column_type.is_factor:
            return self._encoder.format_labels(self._get_value(expression), column_type)
        if column_type.kind in ("date", "duration"):
            raise NoExpressionError(f"a computed column that is {column_type}")
        if column_type.kind == "boolean":
            return self._builder.to_condition(term)
        return self._get_value(expression)

    def _compute_sample(self, node: Expression) -> Column:
        if isinstance(node, ColumnReference):
            column_type = self._inputs[node.name][1]
            return Column(np.empty(0, np.int64 if column_type.is_factor else float), column_type)
        samples = [self._samples[child] for child in node.children]
        if isinstance(node, TreeSum):
            return _NO_NUMBERS
        # For each dummy variable of a factor, `compute` would read all of its levels.
        if isinstance(node, Lookup) and not node.type.is_factor and samples[0].values.ndim:
            return Column(_NO_NUMBERS.values, node.type)
        return node.compute(*samples)

    def _translate_constant(
        self, value: float, column_type: ColumnType, kind: TermKind | None = None
    ) -> Term:
        """Return the literal for a number or a level code, of `kind` if it is a level."""
        if column_type.is_factor:
            if value < 0:
                return NULL
            label = column_type.levels[int(value)]
            return self._encoder.encode_label(label, kind or get_label_kind([label]))
        if column_type.kind == "boolean" and kind is None and not math.isnan(value):
            return TRUE if value else FALSE
        return self._builder.build_number(value)

    def _get_number(self, node: Expression) -> Term:
        """Return the translated `node` as a number that may be NaN, or as text."""
        return self._builder.to_number(self._terms[node])

    def _get_value(self, node: Expression) -> Term:
        """Return the translated `node` as a number other than NaN, or as text."""
        return self._builder.remove_nan(self._get_number(node))

    def _get_condition(self, node: Expression) -> Term:
        return self._builder.to_condition(self._terms[node])

    def _get_text(self, node: Expression) -> Term:
        return self._encoder.convert_to_text(self._terms[node], self._samples[node].type)

    def _get_constant(self, node: Expression) -> float:
        """Return the value of a constant number, and NaN for any other `node`."""
        values = self._samples[node].values
        return math.nan if values.ndim else float(values)

    def _unify_values(self, nodes: Sequence[Expression]) -> tuple[list[Term], TermKind]:
        """Return the values of `nodes` as terms of one kind, and that kind."""
        terms = list(map(self._get_value, nodes))
        if {term.kind for term in terms if term is not NULL} == {"text"}:
            return terms, "text"
        levels = (self._samples[node].type.levels for node in nodes)
        return list(map(self._encoder.convert_to_numbers, terms, levels, strict=True)), "number"

    def _translate_node(self, node: Expression) -> Term:
        builder = self._builder
        match node:
            case ColumnReference(name=name):
                return self._inputs[name][0]
            case FunctionCall():
                return self._translate_call(node)
            case Conditional(operands=operands):
                (*results, default), kind = self._unify_values([*operands[1::2], operands[-1]])
                conditions = map(self._get_condition, operands[:-1:2])
                return builder.build_case(zip(conditions, results, strict=True), default, kind)
            case LinearCombination():
                return self._translate_linear_combination(node)
            case Cast(operand=operand):
                return self._get_value(operand) if node.type.is_factor else self._terms[operand]
            case Membership(operand=operand, keys=keys):
                return self._encoder.build_membership(self._get_value(operand), keys)
            case Lookup():
                return self._translate_lookup(node)
            case Cut():
                return self._translate_cut(node)
            case Validation(operands=(operand, _), severity="error"):
                # The query makes every output of such a row NULL.
                return self._terms[operand]
            case Validation(operands=(operand, condition)):
                value = self._get_value(operand)
                return builder.build_case(
                    [(self._get_condition(condition), NULL)], value, value.kind
                )
            case TreeSum():
                variables = list(map(self._get_value, node.variables))
                return self._tree_writer.write_sum(node, variables)
        raise NoExpressionError(getattr(node, "label", f"the operation {type(node).__name__}"))

    def _translate_linear_combination(self, node: LinearCombination) -> Term:
        builder = self._builder
        terms = (
            [builder.build_number(node.intercept)] if node.intercept or not node.operands else []
        )
        for weight, operand in zip(node.weights.tolist(), node.operands, strict=True):
            factors = [builder.build_number(weight), self._get_number(operand)]
            terms.append(builder.build_chain("*", factors, "number", may_be_nan=True))
        return builder.build_chain("+", terms, "number", may_be_nan=True)

    def _translate_lookup(self, node: Lookup) -> Term:
        operand = self._get_value(node.operand)
        kind = get_label_kind(node.type.levels) if node.type.is_factor else "number"
        if node.keeps_unmatched and operand.kind != "text":
            kind = "number"
        *results, default, missing = (
            self._translate_constant(value, node.type, kind) for value in node.values.tolist()
        )
        if node.keeps_unmatched:
            levels = self._samples[node.operand].type.levels
            is_same_kind = kind == operand.kind
            default = operand if is_same_kind else self._encoder.convert_to_numbers(operand, levels)
        results_by_key = dict(zip(node.keys, results, strict=True))
        return self._encoder.build_lookup(operand, results_by_key, default, missing, kind)

    def _translate_cut(self, node: Cut) -> Term:
        builder, operand = self._builder, self._get_value(node.operand)
        kind = get_label_kind(node.type.levels) if node.type.is_factor else "number"
        operators = ["<=" if node.is_right_closed else "<"] * len(node.edges)
        if node.includes_outer_edge:
            operators[0], operators[-1] = "<", "<="
        cases = []
        for index, (operator, edge) in enumerate(zip(operators, node.edges.tolist(), strict=True)):
            is_below = builder.build_chain(
                operator, [operand, builder.build_number(edge)], "condition"
            )
            result = self._translate_constant(index - 1, node.type, kind) if index else NULL
            cases.append((is_below, result))
        return builder.build_case(cases, NULL, kind)

    def _translate_call(self, node: FunctionCall) -> Term:
        builder, name, operands = self._builder, node.function, node.operands
        first_type = self._samples[operands[0]].type
        if name in _ARITHMETIC_OPERATORS or name in ("divide", "power"):
            return self._translate_arithmetic(name, operands)
        if name in _COMPARISON_OPERATORS:
            values, _ = self._unify_values(operands)
            return builder.build_chain(_COMPARISON_OPERATORS[name], values, "condition")
        if name in TEXT_FUNCTIONS:
            return TEXT_FUNCTIONS[name](self._encoder, self._get_text(operands[0]), *node.options)
        if name in CASE_FUNCTIONS:
            levels = list(map(str, first_type.levels))
            return convert_case(name, self._encoder, self._get_text(operands[0]), levels)
        if name in DATE_REWRITES:
            date = self._terms[operands[0]], repr(first_type.zone)
            if date not in self._local_times:
                self._local_times[date] = build_local_microseconds(operands[0], first_type)
            return self.translate(DATE_REWRITES[name](self._local_times[date]))
        if name in FUNCTION_REWRITES and not builder.dialect.get_template(name):
            return self.translate(FUNCTION_REWRITES[name](*node.options, *operands))
        match name:
            case "and" | "or":
                conditions = dict.fromkeys(map(self._get_condition, operands))
                return builder.build_chain(name.upper(), list(conditions), "condition")
            case "not":
                condition = self._get_condition(operands[0])
                return builder.apply_template("negate_condition", condition, kind="condition")
            case "is_missing":
                return builder.build_null_test([self._get_value(_find_missing_source(operands[0]))])
            case "coalesce" | "minimum" | "maximum":
                return self._reduce_values(name, *self._unify_values(operands))
            case "concatenate":
                return concatenate_texts(self._encoder, list(map(self._get_text, operands)))
            case "to_number" if first_type.is_factor:
                return self._encoder.parse_labels(self._get_value(operands[0]), first_type.levels)
            case "to_number":
                return self._get_number(operands[0])
        return builder.apply_template(name, *map(self._get_value, operands))

    def _translate_arithmetic(self, name: str, operands: Sequence[Expression]) -> Term:
        builder, constant = self._builder, self._get_constant(operands[-1])
        is_regular = math.isfinite(constant) and constant != 0
        if name == "power" and constant == 0.5:
            return builder.apply_template("sqrt", self._get_value(operands[0]))
        if name == "power" or (name == "divide" and not is_regular):
            if name == "power" and constant > 0 and constant.is_integer():
                name = "unguarded_power"
            values = map(self._get_value, operands)
            return builder.apply_template(name, *values, may_be_nan=name == "divide")
        terms = list(map(self._get_number, operands))
        # With a regular constant, the result is NaN only if the other operand is.
        may_be_nan = terms[0].may_be_nan or len(terms) > 2 or not is_regular
        return builder.build_chain(
            _ARITHMETIC_OPERATORS.get(name, "/"), terms, "number", may_be_nan
        )

    def _reduce_values(self, name: str, values: Sequence[Term], kind: TermKind) -> Term:
        """Return the function `name` of any number of `values`."""
        builder = self._builder
        result = values[0]
        for batch in batched(values[1:], MAX_OPERAND_COUNT, strict=False):
            arguments = builder.build_list([result, *batch])
            if name == "coalesce":
                result = builder.build(["COALESCE(", *arguments.parts, ")"], kind)
            else:
                has_null = builder.build_null_test([result, *batch])
                result = builder.apply_template(name, arguments, has_null)
        return builder.apply_template("collate", result, kind=kind) if kind == "text" else result


def _find_missing_source(node: Expression) -> Expression:
    """Return the simplest expression that is missing in the same rows as `node`.

    The dummy variables of a factor then need only one test.
    """
    while isinstance(node, Lookup):
        missing_mask = node.values < 0 if node.type.is_factor else np.isnan(node.values)
        if missing_mask[:-1].any() or not missing_mask[-1]:
            break
        node = node.operand
    return node
