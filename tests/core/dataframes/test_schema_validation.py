import numpy as np
import pandas as pd

from tidytree.core.dataframes.conversion import read_table
from tidytree.core.dataframes.schema_validation import validate_schema


def test_validate_schema_matches_numeric_levels_by_value():
    schema = read_table(pd.DataFrame({"x": pd.Categorical([1, 2])}), ["x"], "f()").schema
    new_table = read_table(pd.DataFrame({"x": [2.0, np.nan, 1.0]}), ["x"], "f()")
    assert validate_schema(new_table, schema, "f()", "error")["x"].values.tolist() == [1, -1, 0]
