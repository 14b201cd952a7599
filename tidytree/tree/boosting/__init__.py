"""Gradient boosting on histograms, with the arithmetic and random numbers of xgboost 3.2."""
