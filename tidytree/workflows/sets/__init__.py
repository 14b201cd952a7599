"""Workflow sets: several workflows that are evaluated on the same resamples and ranked."""
