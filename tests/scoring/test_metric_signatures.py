import inspect
import pydoc
import re
from typing import Literal

import pandas as pd
import pytest

import tidytree as tt

BUILTIN_METRICS = [value for value in vars(tt.scoring).values() if isinstance(value, tt.Metric)]


@tt.numeric_metric("minimize")
def scaled_error(truth: pd.Series[float], estimate, weights=None, scale: float = 1, offset=0):
    """Compute a scaled error.

    Parameters
    ----------
    truth, estimate : array
        The inputs of the formula.
    scale : float
        The multiplier.

    Notes
    -----
    For tests.
    """
    return scale * abs(truth - estimate).mean() + offset


def format_parameter_names(function):
    return " ".join(inspect.signature(function).parameters)


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (tt.rmse, "data truth estimate na_rm case_weights"),
        (tt.kap, "data truth estimate weighting na_rm case_weights"),
        (tt.f_meas, "data truth estimate beta estimator na_rm case_weights event_level"),
        (tt.roc_auc, "data truth probabilities estimate estimator na_rm case_weights event_level"),
        (tt.mn_log_loss_vec, "truth estimate sum na_rm case_weights event_level"),
        (scaled_error.vec, "truth estimate scale offset na_rm case_weights"),
    ],
)
def test_signature_lists_applicable_parameters_in_order(function, expected):
    assert format_parameter_names(function) == expected


@pytest.mark.parametrize("metric", BUILTIN_METRICS, ids=lambda metric: metric.name)
def test_signature_defaults_reproduce_default_call(binary_data, metric):
    names = {
        "numeric": (".pred_no", ".pred_yes"),
        "class": ("truth", ".pred_class"),
        "probability": ("truth", ".pred_yes"),
    }[metric.kind]
    vectors = [binary_data[name] for name in names]
    expected = metric.vec(*vectors)
    frame_call = inspect.signature(metric).bind(binary_data, *names)
    vector_call = inspect.signature(metric.vec).bind(*vectors)
    frame_call.apply_defaults()
    vector_call.apply_defaults()
    assert metric(*frame_call.args, **frame_call.kwargs)[".estimate"].item() == expected
    assert metric.vec(*vector_call.args) == metric.vec(**vector_call.arguments) == expected


def test_signature_has_evaluated_annotations():
    estimator = inspect.signature(tt.sens_vec).parameters["estimator"]
    choices = Literal["binary", "macro", "macro_weighted", "micro", "per_class"]
    assert estimator.annotation == choices | None
    assert inspect.signature(tt.sens).return_annotation is pd.DataFrame
    assert inspect.signature(scaled_error).parameters["scale"].annotation is float


def test_signature_shows_tweaked_arguments_as_defaults():
    metric = tt.metric_tweak("f2", tt.f_meas, beta=2, na_rm=False)
    parameters = inspect.signature(metric).parameters
    assert (parameters["beta"].default, parameters["na_rm"].default) == (2, False)


@pytest.mark.parametrize("metric", [*BUILTIN_METRICS, scaled_error], ids=lambda metric: metric.name)
def test_help_shows_signature_and_documents_every_parameter(metric):
    for function, name in [(metric, metric.name), (metric.vec, f"{metric.name}_vec")]:
        help_text = pydoc.plain(pydoc.render_doc(function))
        assert f"\n{name}(" in help_text
        assert metric.formula.__doc__.splitlines()[0] in help_text
        documented_names = re.findall(r"^\*?(\w+)\n {4}\S", function.__doc__, re.MULTILINE)
        assert " ".join(documented_names).removesuffix(" float") == format_parameter_names(function)


def test_docstring_keeps_option_descriptions_and_other_sections():
    assert "scale\n    The multiplier.\noffset\n" in scaled_error.__doc__
    assert scaled_error.__doc__.endswith("Notes\n-----\nFor tests.")
    assert "The inputs of the formula" not in scaled_error.__doc__


def test_metric_class_keeps_its_docstring_and_signature():
    assert inspect.getdoc(tt.Metric).startswith("A performance measure.")
    assert format_parameter_names(tt.Metric).startswith("name direction formula")


def test_metric_ignores_inapplicable_shared_arguments():
    assert tt.rmse_vec([1, 2], [1, 2], True, None, "second") == 0
    assert tt.accuracy_vec([1, 2], [1, 2], estimator="multiclass", event_level="second") == 1
