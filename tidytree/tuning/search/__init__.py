"""Search strategies: grid, racing, Bayesian optimization and nested resampling."""
