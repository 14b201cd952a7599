"""Loading of the bundled data sets."""

import json
import lzma
from pathlib import Path
from typing import Literal, get_args

import pandas as pd

from tidytree.core.errors import TidytreeValueError, suggest_names

type DatasetName = Literal[
    "Sacramento",
    "attrition",
    "cells",
    "concrete",
    "credit_data",
    "hpc_cv",
    "hpc_data",
    "iris",
    "mtcars",
    "penguins",
    "solubility_test",
    "two_class_example",
]

_DATASET_NAMES = get_args(DatasetName.__value__)
_DATA_DIRECTORY = Path(__file__).parent / "data"


def load_data(name: DatasetName) -> pd.DataFrame:
    """Load a data set of R's modeldata or datasets package, with factors in R's level order.

    ===================== ========== ==========================================================
    Name                  Size       Contents and source
    ===================== ========== ==========================================================
    ``attrition``         1470 x 31  Fictional staff records (IBM Watson Analytics)
    ``cells``             2019 x 58  Quality of cell images (Hill, LaPan, Li and Haney 2007)
    ``concrete``          1030 x 9   Strength of concrete mixtures (Yeh 2006)
    ``credit_data``       4454 x 14  Loans, with NAs (Belanche Muñoz, via Gaston Sanchez)
    ``hpc_cv``            3467 x 7   Four-class predictions (Kuhn and Johnson 2013)
    ``hpc_data``          4331 x 8   Run times of computing jobs (Kuhn and Johnson 2013)
    ``iris``              150 x 5    Iris flowers (Anderson 1935; Fisher 1936)
    ``mtcars``            32 x 11    Road tests (Motor Trend 1974; Henderson and Velleman 1981)
    ``penguins``          344 x 7    Palmer Station penguins (Gorman, Williams and Fraser 2014)
    ``Sacramento``        932 x 9    House prices (SpatialKey, from the Sacramento Bee)
    ``solubility_test``   316 x 2    Numeric predictions (Kuhn and Johnson 2013)
    ``two_class_example`` 500 x 4    Two-class predictions (modeldata)
    ===================== ========== ==========================================================

    Parameters
    ----------
    name
        The name of a data set in the table above.

    Examples
    --------
    >>> load_data("penguins").shape
    (344, 7)
    """
    if name not in _DATASET_NAMES:
        raise TidytreeValueError(
            f"load_data() has no data set {name!r}. {suggest_names([str(name)], _DATASET_NAMES)}"
        )
    # Unlike pandas' default CSV parser, JSON restores every float exactly.
    columns = json.loads(lzma.decompress((_DATA_DIRECTORY / f"{name}.json.xz").read_bytes()))
    return pd.DataFrame(
        {
            column_name: pd.Categorical.from_codes(**values) if isinstance(values, dict) else values
            for column_name, values in columns.items()
        }
    )
