"""The random numbers that R spends on deciding whether a workflow should use sparse data."""

from tidytree.core.rcompat.random import RandomStream
from tidytree.recipes.recipe import Recipe

# The engines to which R can pass a sparse matrix.
_SPARSE_ENGINE_NAMES = frozenset({"glmnet", "LiblineaR", "parsnip", "ranger", "xgboost"})
_MAX_SAMPLE_SIZE = 1000


def draw_sparsity_sample(preprocessor: object, engine_name: str, stream: RandomStream) -> None:
    """Advance `stream` as R does at the start of ``fit()``, so that later draws match R's.

    R samples rows of the data that a recipe was declared on. Resampling and `last_fit` do not.
    """
    if (
        stream.is_seeded
        and engine_name in _SPARSE_ENGINE_NAMES
        and isinstance(preprocessor, Recipe)
    ):
        row_count = len(preprocessor._template.frame)
        stream.sample_without_replacement(row_count, min(row_count, _MAX_SAMPLE_SIZE))
