"""The docstring entries that all step methods have in common."""

import re
from collections.abc import Collection

_PARAMETERS_HEADING = "Parameters\n----------\n"
_SECTION_BOUNDARY = re.compile(r"\n\n(?=\w[\w ]*\n-{3,}\n)")
_COLUMNS_ENTRY = """\
*columns
    Column names, selectors such as `all_numeric_predictors`, or lists of them."""
_OPTION_ENTRIES = """\
role
    The role of the columns that the step creates.
skip
    Whether `TrainedRecipe.bake` omits the step for new data.
id
    The step's identifier in `TrainedRecipe.tidy`. By default, it is drawn from the random
    stream, as in R."""


def build_step_docstring(docstring: str, parameter_names: Collection[str]) -> str:
    """Add `role`, `skip` and `id` to the Parameters section of a step function's `docstring`.

    Also add ``*columns`` if it is among `parameter_names` and `docstring` has no entry for it.
    """
    description, *sections = _SECTION_BOUNDARY.split(docstring)
    entries = [
        section.removeprefix(_PARAMETERS_HEADING)
        for section in sections
        if section.startswith(_PARAMETERS_HEADING)
    ]
    if "columns" in parameter_names and "\n*columns" not in docstring:
        entries.insert(0, _COLUMNS_ENTRY)
    parameters = _PARAMETERS_HEADING + "\n".join([*entries, _OPTION_ENTRIES])
    other_sections = [text for text in sections if not text.startswith(_PARAMETERS_HEADING)]
    return "\n\n".join([description, parameters, *other_sections])
