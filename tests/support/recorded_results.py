"""Access to the R results that the scripts in tests/recorded/ saved."""

import json
from functools import cache
from pathlib import Path

RECORDED_DIRECTORY = Path(__file__).parents[1] / "recorded"


@cache
def load_recorded_results(name):
    return json.loads((RECORDED_DIRECTORY / f"{name}.json").read_text(encoding="utf-8"))
