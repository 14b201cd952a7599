"""Tuning parameters, their default ranges and the `tune()` placeholder."""
