"""Array computations for steps and engines: model matrices, bases, solvers, neighbor search."""
