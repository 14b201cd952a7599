"""The data frames of the fits that were recorded from R."""

import pandas as pd


def build_recorded_frame(columns):
    return pd.DataFrame(
        {
            name: pd.Categorical(column["values"], column["levels"], column["ordered"])
            if "levels" in column
            else column["values"]
            for name, column in columns.items()
        }
    )
