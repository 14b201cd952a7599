"""R's tidymodels for Python, over one fast tree engine."""

import gc as _gc
from typing import TYPE_CHECKING

# The imports create 200,000 objects that are never freed. Collections would only traverse them.
_is_gc_enabled = _gc.isenabled()
_gc.disable()
try:
    from tidytree import (
        core,
        datasets,
        deployment,
        models,
        postprocessing,
        recipes,
        resampling,
        scoring,
        tree,
        tuning,
        workflows,
    )
    from tidytree.core import *
    from tidytree.core.rcompat.function_stubs import FunctionStubs as _FunctionStubs
    from tidytree.core.version import __version__ as __version__
    from tidytree.datasets import *
    from tidytree.deployment import *
    from tidytree.models import *
    from tidytree.postprocessing import *
    from tidytree.recipes import *
    from tidytree.resampling import *
    from tidytree.scoring import *
    from tidytree.tree import *
    from tidytree.tuning import *
    from tidytree.workflows import *
finally:
    # This moves all objects to the oldest generation. It must not undo a user's `gc.freeze`.
    if not _gc.get_freeze_count():
        _gc.freeze()
        _gc.unfreeze()
    if _is_gc_enabled:
        _gc.enable()

# Type checkers cannot evaluate a computed list; without one, they follow the star imports.
if not TYPE_CHECKING:
    _PACKAGES = (
        core,
        datasets,
        deployment,
        models,
        postprocessing,
        recipes,
        resampling,
        scoring,
        tree,
        tuning,
        workflows,
    )
    __all__ = [name for package in _PACKAGES for name in package.__all__]
    _STUBS = _FunctionStubs([globals()[name] for name in __all__])
    __all__ = list(dict.fromkeys([*__all__, *_STUBS.list_exported_names()]))
    __getattr__ = _STUBS.create_stub
