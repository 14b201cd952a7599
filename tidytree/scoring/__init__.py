"""Metrics, curves and confusion matrices."""

__all__: list[str] = []
