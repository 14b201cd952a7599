"""Decoding of the data frames in the recorded rpart results."""

import pandas as pd


def decode_recorded_frame(columns):
    """Return a DataFrame from recorded `columns`; those with levels become categorical."""
    return pd.DataFrame(
        {
            name: pd.Categorical(column["values"], column["levels"], column["ordered"])
            if "levels" in column
            else column["values"]
            for name, column in columns.items()
        }
    )
