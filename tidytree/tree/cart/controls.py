"""rpart's options for growing a tree, and their validation."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, get_args

from attrs import frozen

from tidytree.core.errors import TidytreeValueError
from tidytree.core.validation import validate_choice, validate_integer
from tidytree.tree.complexity import validate_cp

type SplitCriterion = Literal["gini", "information"]

MAX_TREE_DEPTH = 30
MAX_TREE_COUNT = 100_000
_DEFAULT_MINSPLIT = 20
_SPLIT_CRITERIA = get_args(SplitCriterion.__value__)
# The minimum and, if there is one, the maximum of each integer option.
_INTEGER_BOUNDS: Mapping[str, tuple[int, ...]] = frozendict(
    minsplit=(0,),
    minbucket=(0,),
    maxdepth=(1, MAX_TREE_DEPTH),
    maxcompete=(0,),
    maxsurrogate=(0,),
    usesurrogate=(0, 2),
    surrogatestyle=(0, 1),
)


@frozen
class Controls:
    """Validated options, under R's names; `rpart` documents them."""

    minsplit: int = _DEFAULT_MINSPLIT
    minbucket: int = 7
    cp: float = 0.01
    maxdepth: int = MAX_TREE_DEPTH
    maxcompete: int = 4
    maxsurrogate: int = 5
    usesurrogate: int = 2
    surrogatestyle: int = 0
    split: SplitCriterion | None = None
    cost: Sequence[float] | Mapping[str, float] | None = None
    prior: Sequence[float] | Mapping[Any, float] | None = None
    loss: Sequence[Sequence[float]] | None = None
    xval: int | Sequence[int] = 0


def validate_controls(options: Mapping[str, Any], caller: str) -> Controls:
    """Validate the `options` that do not depend on the data; None selects the default.

    As in R, `minsplit` and `minbucket` each default to a value derived from the other.
    """
    values = {name: value for name, value in options.items() if value is not None}
    for name in values.keys() & _INTEGER_BOUNDS.keys():
        values[name] = validate_integer(values[name], name, caller, *_INTEGER_BOUNDS[name])
    if "cp" in values:
        values["cp"] = validate_cp(values["cp"], "cp", caller)
    if "split" in values:
        validate_choice(values["split"], "split", caller, _SPLIT_CRITERIA)
    if "xval" in values and not hasattr(values["xval"], "__len__"):
        values["xval"] = validate_integer(values["xval"], "xval", caller, 0)
        if values["xval"] == 1:
            raise TidytreeValueError(f"{caller} needs xval to be 0 or at least 2 folds, not 1.")
    if "minsplit" not in values:
        values["minsplit"] = 3 * values["minbucket"] if "minbucket" in values else _DEFAULT_MINSPLIT
    values["minbucket"] = max(values.get("minbucket", round(values["minsplit"] / 3)), 1)
    return Controls(**values)
