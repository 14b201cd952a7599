"""Conversion between DataFrames and tables, with schema and data quality validation."""
