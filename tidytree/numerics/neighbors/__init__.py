"""Nearest-neighbor search and voting. `search` and `votes` are the entry points.

A *power sum* is a Minkowski distance raised to its power, which ranks rows without taking a root.
"""
