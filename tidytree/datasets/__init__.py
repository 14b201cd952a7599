"""Bundled data sets."""

from tidytree.datasets.loading import load_data

__all__ = ["load_data"]
