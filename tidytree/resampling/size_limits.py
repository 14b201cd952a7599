"""Limits on the size of a set of resamples."""

from tidytree.core.errors import TidytreeValueError

_MAX_SPLIT_COUNT = 10**6
_MAX_TOTAL_ROW_COUNT = 10**11


def validate_row_count(row_count: int, caller: str) -> int:
    """Return `row_count`, the number of rows to resample, or raise if it is 0."""
    if not row_count:
        raise TidytreeValueError(f"{caller} needs at least 1 row, but data has 0 rows.")
    return row_count


def validate_split_count(split_count: int, row_count: int, argument: str, caller: str) -> None:
    """Raise if `split_count` splits of `row_count` rows exceed the limits. Call before sampling.

    `argument` names the parameter that the user should reduce.
    """
    if split_count > _MAX_SPLIT_COUNT or split_count * row_count > _MAX_TOTAL_ROW_COUNT:
        raise TidytreeValueError(
            f"{caller} would create {split_count:,} splits of {row_count:,} rows; the limits are "
            f"{_MAX_SPLIT_COUNT:,} splits, and {_MAX_TOTAL_ROW_COUNT:,} for splits times rows.\n"
            f"Reduce {argument}."
        )
