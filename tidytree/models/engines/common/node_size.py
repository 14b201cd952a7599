"""The upper limit on the argument ``min_n`` of tree models."""

from tidytree.core.errors import emit_warning


def limit_min_n(min_n: int, row_count: int, caller: str) -> int:
    """Return `min_n`, or `row_count` with a warning if `min_n` exceeds it."""
    if min_n <= row_count:
        return min_n
    emit_warning(
        f"{caller} got min_n = {min_n:,}, but there are only {row_count:,} rows, so it uses "
        f"min_n = {row_count:,}."
    )
    return row_count
