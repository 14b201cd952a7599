"""The few best scores of a node so far, in descending order, which bound the remaining searches."""

import numpy as np

from tidytree.core.arrays import Floats
from tidytree.core.runtime.jit import compile_inline


@compile_inline
def insert_top_score(top_scores: Floats, score: float) -> None:
    """Insert `score` in the descending 1-D `top_scores`, and drop the smallest value."""
    if score > top_scores[-1]:
        for i in range(len(top_scores)):
            if score > top_scores[i]:
                score, top_scores[i] = top_scores[i], score


@compile_inline
def reset_top_scores(top_scores: Floats) -> None:
    """Fill the 1-D `top_scores` with negative infinity."""
    for i in range(len(top_scores)):
        top_scores[i] = -np.inf
