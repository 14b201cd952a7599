"""The kernels of the boosting builder. `planning` lists the phases of a tree."""
