"""Simulated annealing: a random walk that accepts worse candidates with decreasing probability."""

import math
from collections.abc import Sequence
from typing import ClassVar, override

import numpy as np
from attrs import define, frozen

from tidytree.core.arrays import Floats
from tidytree.core.parameters.parameter import Parameter
from tidytree.tuning.controls import AnnealControl
from tidytree.tuning.execution.session import SearchState
from tidytree.tuning.protocol import Candidate
from tidytree.tuning.search.iterative import IterativeResults, IterativeSearch, Optimizer
from tidytree.tuning.search.neighborhood import Neighborhood


@frozen(eq=False, repr=False)
class AnnealResults(IterativeResults):
    """The results of `tune_sim_anneal`. Tables have ``.iter``, which is 0 for the initial grid."""


@frozen(eq=False)
class AnnealingSearch(IterativeSearch):
    """The strategy that walks from the best initial candidate through random neighbors."""

    control: AnnealControl

    _INITIAL_PREFIX: ClassVar[str] = "initial_"
    _ITERATION_PREFIX: ClassVar[str] = "Iter"

    @override
    def build_results(self, search: SearchState) -> AnnealResults:
        return AnnealResults(*search.build_result_fields(), self.parameters)

    @override
    def _create_optimizer(
        self, search: SearchState, parameters: Sequence[Parameter], losses: Floats
    ) -> Optimizer:
        neighborhood = Neighborhood(parameters, self.control, search.stream, search.session.caller)
        best_index = int(np.nanargmin(losses))
        best_candidate = list(search.candidates.values())[best_index]
        return _Annealer(neighborhood, {best_index: best_candidate}, best_index, best_index)


@define(eq=False)
class _Annealer:
    """The position of the walk; implements `Optimizer`.

    Attributes
    ----------
    visited
        The best initial candidate and every proposal, by candidate index.
    stale_count
        The number of iterations since the last new best candidate or restart.
    """

    neighborhood: Neighborhood
    visited: dict[int, Candidate]
    current_index: int
    best_index: int
    stale_count: int = 0

    def propose_candidate(self, losses: Floats, no_improvement_count: int) -> Candidate:
        current, visited = self.visited[self.current_index], list(self.visited.values())
        candidate = self.visited[len(losses)] = self.neighborhood.draw_neighbor(current, visited)
        return candidate

    def update_state(self, losses: Floats, iteration: int) -> tuple[bool, str]:
        control, index = self.neighborhood.control, len(losses) - 1
        loss, current_loss = float(losses[index]), float(losses[self.current_index])
        (uniform,) = self.neighborhood.stream.draw_uniform(1)
        # The loss of the previous best is NaN if this candidate was scored on more rows.
        if np.nanargmin(losses) == index:
            self.best_index, self.current_index, self.stale_count = index, index, 0
            return True, "the best"
        is_improvement, self.stale_count = loss < current_loss, self.stale_count + 1
        if self.stale_count >= control.restart:
            self.current_index, self.stale_count = self.best_index, 0
            return is_improvement, "restart from the best"
        # The NaN loss of a failed candidate satisfies neither condition.
        tolerance = -math.log(uniform) / (control.cooling_coef * iteration) / 100
        if is_improvement or loss - current_loss <= tolerance * abs(current_loss):
            self.current_index = index
            return is_improvement, "better" if is_improvement else "accepted"
        return False, "discarded"
