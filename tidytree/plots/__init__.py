"""Build plotnine plots from tables and arrays."""
