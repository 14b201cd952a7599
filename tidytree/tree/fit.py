"""Fit a `Tree` with the CART builder, which itself returns only arrays."""

from tidytree.core.preprocessor import Design
from tidytree.core.rcompat.random import RandomStream
from tidytree.tree.cart.controls import Controls
from tidytree.tree.tree import Tree
lazy from tidytree.tree.cart.fit import fit_cart


def fit_tree(
    design: Design, controls: Controls, stream: RandomStream, dropped_row_count: int, caller: str
) -> Tree:
    """Fit rpart's tree to the validated `design`; see `fit_cart` for the parameters."""
    return Tree(fit_cart(design, controls, stream, dropped_row_count, caller))
