"""The signatures and docstrings of a metric and of its ``_vec`` form."""

import inspect
import re
import textwrap
from annotationlib import Format
from collections.abc import Callable, Mapping
from inspect import Parameter, Signature
from typing import Any, Literal, NamedTuple

import pandas as pd
from attrs import frozen
from numpy.typing import ArrayLike

from tidytree.core.selectors import Columns
from tidytree.scoring.input_conversion import FrameOrGroupBy
from tidytree.scoring.metric_input import EVENT_LEVELS, MetricKind

type Formula = Callable[..., Any]

_DESCRIPTION_WIDTH = 88
_SECTION_HEADING = re.compile(r"^(\w[\w ]*)\n-{3,}\n", re.MULTILINE)
_PARAMETER_ENTRY = re.compile(r"^(\S[^:\n]*)(?::.*)?\n((?:[ \t].*\n|\n)*)", re.MULTILINE)
_ESTIMATOR_DESCRIPTIONS = frozendict(
    binary="scores the event class of a two-class outcome",
    macro="averages the classes equally",
    macro_weighted="weights the classes by their frequency",
    micro="pools the counts of all classes",
    hand_till="averages over pairs of classes, and takes no case weights",
    per_class="returns one value per class",
)


class _ParameterSpec(NamedTuple):
    """One parameter of a metric. An empty `default` marks it as required."""

    name: str
    annotation: Any
    description: str
    default: Any = Parameter.empty


_DATA = _ParameterSpec("data", FrameOrGroupBy, "A DataFrame, or a GroupBy to score each group.")
_TRUTH_COLUMN = _ParameterSpec("truth", str | int, "The column of true values.")
_ESTIMATE_COLUMN = _ParameterSpec("estimate", str | int, "The column of predicted values.")
_PROBABILITY_COLUMNS = _ParameterSpec(
    "*probabilities",
    Columns,
    "The columns of class probabilities: one per class or, for two classes, only the event's. "
    "The default is the ``.pred_<class>`` columns.",
)
_PROBABILITY_KEYWORD = _ParameterSpec(
    "estimate", Columns, "The keyword form of `probabilities`.", ()
)
_WEIGHT_COLUMN = _ParameterSpec(
    "case_weights", str | int | None, "A column of finite, non-negative row weights.", None
)
_TRUTH_VECTOR = _ParameterSpec("truth", ArrayLike, "The true values: a Series, array or list.")
_ESTIMATE_VECTOR = _ParameterSpec(
    "estimate", ArrayLike, "The predicted values, of the same length as `truth`."
)
_PROBABILITY_MATRIX = _ParameterSpec(
    "estimate",
    ArrayLike,
    "The class probabilities: a matrix or DataFrame with one column per class or, for two "
    "classes, a vector of the event's probabilities.",
)
_WEIGHT_VECTOR = _ParameterSpec(
    "case_weights", ArrayLike | None, "One finite, non-negative weight per row.", None
)
_NA_RM = _ParameterSpec(
    "na_rm",
    bool,
    "If True, drop rows with a missing truth or prediction and warn. If False, such rows make "
    "the result NaN.",
    True,
)
_EVENT_LEVEL = _ParameterSpec(
    "event_level",
    Literal[*filter(None, EVENT_LEVELS)] | None,
    "Which of two classes is the event. The default is the first level, or 1 or True for a "
    "non-categorical 0/1 or boolean truth.",
    None,
)


@frozen
class MetricInterface:
    """The properties of a metric that determine its public parameters.

    Attributes
    ----------
    kind
        The type of prediction that the metric scores.
    formula
        The decorated function, which supplies the summary and the options' annotations.
    option_names
        The parameters of `formula` that users can set.
    estimators
        The valid values of ``estimator``; empty if the metric does not average over classes.
    fixed_arguments
        The values from `metric_tweak`, which replace the defaults.
    is_vector
        Whether this describes the ``_vec`` form.
    """

    kind: MetricKind
    formula: Formula
    option_names: tuple[str, ...]
    estimators: tuple[str, ...]
    fixed_arguments: Mapping[str, Any]
    is_vector: bool

    def build_signature(self) -> Signature:
        """Return the signature, which omits parameters that have no effect on this metric."""
        parameters = []
        is_keyword_only = False
        for name, annotation, _, default in self._list_parameters():
            kind = Parameter.KEYWORD_ONLY if is_keyword_only else Parameter.POSITIONAL_OR_KEYWORD
            if name.startswith("*"):
                parameter = Parameter(name[1:], Parameter.VAR_POSITIONAL)
                is_keyword_only = True
            else:
                parameter = Parameter(name, kind, default=self.fixed_arguments.get(name, default))
            parameters.append(parameter.replace(annotation=annotation))
        return Signature(parameters, return_annotation=self._describe_result()[0])

    def build_docstring(self) -> str:
        """Return the formula's docstring with complete Parameters and Returns sections."""
        summary, formula_sections = _split_sections(self.formula)
        entries = [_format_entry(spec.name, spec.description) for spec in self._list_parameters()]
        sections = {"Parameters": "\n".join(entries), "Returns": self._describe_result()[1]}
        sections |= {
            title: body for title, body in formula_sections.items() if title not in sections
        }
        blocks = [f"{title}\n{'-' * len(title)}\n{body}" for title, body in sections.items()]
        return "\n\n".join([summary or "Compute the metric.", *blocks])

    def _list_parameters(self) -> list[_ParameterSpec]:
        """Return the parameters in the positional order of `Metric._bind_positional_arguments`."""
        takes_probabilities = self.kind == "probability"
        if self.is_vector:
            specs = [
                _TRUTH_VECTOR,
                _PROBABILITY_MATRIX if takes_probabilities else _ESTIMATE_VECTOR,
            ]
        elif takes_probabilities:
            specs = [_DATA, _TRUTH_COLUMN, _PROBABILITY_COLUMNS, _PROBABILITY_KEYWORD]
        else:
            specs = [_DATA, _TRUTH_COLUMN, _ESTIMATE_COLUMN]
        specs += self._list_options()
        if self.estimators:
            specs.append(self._describe_estimator())
        specs += [_NA_RM, _WEIGHT_VECTOR if self.is_vector else _WEIGHT_COLUMN]
        if self.estimators or takes_probabilities:
            specs.append(_EVENT_LEVEL)
        # An option may reuse the name of a shared parameter; the first occurrence applies.
        specs_by_name: dict[str, _ParameterSpec] = {}
        for spec in specs:
            specs_by_name.setdefault(spec.name.lstrip("*"), spec)
        return list(specs_by_name.values())

    def _list_options(self) -> list[_ParameterSpec]:
        """Return the formula's options with their annotations, descriptions and defaults."""
        parameters = inspect.signature(self.formula, annotation_format=Format.FORWARDREF).parameters
        section = _split_sections(self.formula)[1].get("Parameters", "")
        descriptions = {
            name.strip(): textwrap.dedent(description).strip()
            for names, description in _PARAMETER_ENTRY.findall(f"{section}\n")
            for name in names.split(",")
        }
        return [
            _ParameterSpec(
                name,
                parameters[name].annotation,
                descriptions.get(name) or "Passed to the metric's formula.",
                parameters[name].default,
            )
            for name in self.option_names
        ]

    def _describe_estimator(self) -> _ParameterSpec:
        """Return the ``estimator`` parameter, restricted to the values in `estimators`."""
        choices = [f'``"{name}"`` {_ESTIMATOR_DESCRIPTIONS[name]}' for name in self.estimators]
        multiclass_default = '``"macro"``'
        if "hand_till" in self.estimators:
            multiclass_default = f'``"hand_till"``, or {multiclass_default} with case weights'
        description = f"How to combine the classes: {'; '.join(choices)}."
        if "estimator" not in self.fixed_arguments:
            description += (
                f' The default is ``"binary"`` for two classes, otherwise {multiclass_default}.'
            )
        return _ParameterSpec("estimator", Literal[*self.estimators] | None, description, None)

    def _describe_result(self) -> tuple[Any, str]:
        """Return the return annotation and the body of the Returns section."""
        if not self.is_vector:
            description = (
                "The group keys, if any, then ``.metric``, ``.estimator`` and ``.estimate``."
            )
            if self.estimators:
                description += ' With ``estimator="per_class"``, ``.level`` names the class.'
            return pd.DataFrame, _format_entry("pandas.DataFrame", description)
        if not self.estimators:
            return float, _format_entry("float", "The value of the metric.")
        description = 'The value of the metric; a Series by class with ``estimator="per_class"``.'
        return float | pd.Series, _format_entry("float or pandas.Series", description)


def _split_sections(formula: Formula) -> tuple[str, dict[str, str]]:
    """Return the summary of the docstring of `formula`, and its numpydoc sections by title."""
    summary, *parts = _SECTION_HEADING.split(inspect.getdoc(formula) or "")
    return summary.strip(), dict(zip(parts[::2], map(str.strip, parts[1::2]), strict=True))


def _format_entry(heading: str, description: str) -> str:
    """Return a numpydoc entry. A multiline `description` keeps its line breaks."""
    if "\n" not in description:
        description = textwrap.fill(description, _DESCRIPTION_WIDTH, break_on_hyphens=False)
    return f"{heading}\n{textwrap.indent(description, '    ')}"
