"""Scores, predictions and candidate selection after resampling or tuning."""
