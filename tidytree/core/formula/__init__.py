"""Parsing, term expansion and evaluation of R formulas."""
