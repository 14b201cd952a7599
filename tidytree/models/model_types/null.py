"""The null model, which ignores the predictors."""

from typing import Literal

from tidytree.models.engine import BOTH_MODES, Engine
from tidytree.models.model_type import ModelType, OptionalMode
from tidytree.models.spec import ModelSpec, create_spec


def null_model(
    mode: OptionalMode = "classification", engine: Literal["parsnip"] | Engine = "parsnip"
) -> ModelSpec:
    """Specify a baseline that predicts the mean outcome, or the most frequent class, for every row.

    Parameters
    ----------
    mode
        ``"classification"`` or ``"regression"``.
    engine
        ``"parsnip"``.

    Examples
    --------
    >>> null_model("regression").fit("mpg ~ .", load_data("mtcars")).extract_fit_engine()
    Always predicts 20.0906
    """
    return create_spec(NULL_MODEL, mode, engine)


NULL_MODEL = ModelType._from_function(null_model, "Null model", BOTH_MODES, parsnip="null.PARSNIP")
