"""Resampling schemes: the functions that create splits."""
