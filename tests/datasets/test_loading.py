import re
from importlib.resources import files
from typing import get_args

import pytest

from tidytree import TidytreeError, load_data
from tidytree.datasets.loading import DatasetName

DOCUMENTED_SHAPES = re.findall(r"``(\w+)`` +(\d+) x (\d+)", load_data.__doc__)


@pytest.mark.parametrize(("name", "row_count", "column_count"), DOCUMENTED_SHAPES)
def test_load_data_returns_documented_shape(name, row_count, column_count):
    assert load_data(name).shape == (int(row_count), int(column_count))


def test_dataset_names_match_documentation_and_files():
    file_names = {path.name for path in (files("tidytree.datasets") / "data").iterdir()}
    names = set(get_args(DatasetName.__value__))
    assert names == {name for name, _, _ in DOCUMENTED_SHAPES}
    assert file_names == {"CREDITS.md", *(f"{name}.json.xz" for name in names)}


def test_load_data_preserves_r_level_order():
    assert list(load_data("hpc_data")["class"].cat.categories) == ["VF", "F", "M", "L"]
    assert load_data("attrition")["Education"].cat.ordered


def test_load_data_suggests_name_when_misspelled():
    with pytest.raises(TidytreeError, match="Did you mean 'Sacramento'"):
        load_data("sacramento")
