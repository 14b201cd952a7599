"""The step functions, by family.

Each takes the `TrainingData` and returns a `Learned`. Its docstring becomes that of the `Recipe`
method, to which `step_method` adds the entries for ``*columns``, `role`, `skip` and `id`.
"""
