"""The optimized Latin hypercubes of R's sfd package; see LICENSE.sfd.

stored_designs.xz is written by tests/recorded/export_stored_designs.R. It starts with little-endian
16-bit integers: the number of designs, then each design's type index, point count and dimension
count. The low bytes of all ranks follow, and then their high bytes. A design's ranks are in
column-major order and omit the first column, which is always ascending.
"""

from functools import cache
from pathlib import Path
from typing import Any, Literal, get_args
lazy import lzma

import numpy as np
from numpy.typing import NDArray

from tidytree.core.arrays import Ints

type StoredDesignType = Literal["audze_eglais", "max_min_l1", "max_min_l2", "uniform"]

# In R's order of preference, which is also the order of the file's type indices.
STORED_DESIGN_TYPES: tuple[str, ...] = get_args(StoredDesignType.__value__)


def find_stored_design(design_type: str, point_count: int, dimension_count: int) -> Ints | None:
    """Return the design of `design_type`, which may be ``"any"``, or None if there is none.

    The result has shape (dimension_count, point_count). Each row is a permutation of the ranks.
    """
    if dimension_count == 1:
        return None
    offsets, rank_bytes = _load_designs()
    for name in STORED_DESIGN_TYPES if design_type == "any" else [design_type]:
        if (offset := offsets.get((name, point_count, dimension_count))) is not None:
            low, high = rank_bytes[:, offset : offset + point_count * (dimension_count - 1)]
            ranks = high.astype(np.int64) << 8 | low
            return np.vstack([np.arange(point_count), ranks.reshape(-1, point_count)])
    return None


@cache
def _load_designs() -> tuple[dict[tuple[str, int, int], int], NDArray[Any]]:
    """Return each design's offset by type and shape, and the rank bytes of shape (2, count)."""
    content = lzma.decompress(Path(__file__).with_name("stored_designs.xz").read_bytes())
    design_count = int.from_bytes(content[:2], "little")
    index = np.frombuffer(content, "<u2", 3 * design_count, offset=2)
    offsets, offset = {}, 0
    for type_index, point_count, dimension_count in index.reshape(-1, 3).tolist():
        offsets[STORED_DESIGN_TYPES[type_index], point_count, dimension_count] = offset
        offset += point_count * (dimension_count - 1)
    return offsets, np.frombuffer(content, np.uint8, offset=2 + index.nbytes).reshape(2, -1)
