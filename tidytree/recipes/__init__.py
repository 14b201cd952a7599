"""Preprocessing that is estimated on training data and applied to new data."""

from tidytree.recipes.recipe import Recipe, recipe
from tidytree.recipes.steps.model_imputation import imp_vars
from tidytree.recipes.trained_recipe import TrainedRecipe

__all__ = ["Recipe", "TrainedRecipe", "imp_vars", "recipe"]
