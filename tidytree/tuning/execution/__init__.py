"""Evaluation of candidates on resamples, on threads or on a cluster."""
