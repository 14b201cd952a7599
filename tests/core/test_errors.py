import pandas as pd
import pytest

import tidytree as tt
from tidytree.core.errors import capture_warnings, emit_warning

# The class "c" is never predicted, so its precision is undefined.
PREDICTIONS = pd.DataFrame({"truth": list("abca"), "estimate": list("abab"), "group": 1}).astype(
    dict.fromkeys(["truth", "estimate"], pd.CategoricalDtype(list("abc")))
)
INCOMPLETE_DATA = pd.DataFrame({"x": [1.0, 2.0, 3.0, 4.0], "y": [1.0, 3.0, 2.0, None]})


@pytest.mark.parametrize(
    "user_function",
    [
        lambda: tt.precision(PREDICTIONS, "truth", "estimate"),
        lambda: PREDICTIONS.pipe(tt.precision, "truth", "estimate"),
        lambda: PREDICTIONS.groupby("group").pipe(tt.precision, "truth", "estimate"),
        lambda: tt.linear_reg().fit("y ~ x", INCOMPLETE_DATA),
    ],
    ids=["function", "frame_pipe", "groupby_pipe", "method"],
)
def test_emit_warning_points_at_user_line(user_function):
    with pytest.warns(tt.TidytreeWarning) as records:
        user_function()
    locations = {(record.filename, record.lineno) for record in records}
    assert locations == {(__file__, user_function.__code__.co_firstlineno)}


def test_capture_warnings_collects_messages_only_inside_block():
    with capture_warnings() as messages:
        emit_warning("inside")
    with pytest.warns(tt.TidytreeWarning, match="outside"):
        emit_warning("outside")
    assert messages == ["inside"]
