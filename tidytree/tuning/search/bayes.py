"""Bayesian optimization: a Gaussian process of the observed losses selects each next candidate."""

from collections.abc import Sequence
from typing import Any, ClassVar, override

import numpy as np
from attrs import field, frozen

from tidytree.core.arrays import Floats
from tidytree.core.parameters.parameter import Parameter
from tidytree.core.rcompat.random import RandomStream
from tidytree.tuning.acquisition import AcquisitionFunction, exp_improve
from tidytree.tuning.candidates import get_candidate_key
from tidytree.tuning.controls import BayesControl
from tidytree.tuning.execution.session import SearchState
from tidytree.tuning.protocol import Candidate
from tidytree.tuning.search.gaussian_process import predict_posterior
from tidytree.tuning.search.iterative import (
    IterativeResults,
    IterativeSearch,
    Optimizer,
    encode_candidates,
    get_last_iteration,
)

_PROPOSALS_PER_ITERATION = 5000


@frozen(eq=False, repr=False)
class BayesResults(IterativeResults):
    """The results of `tune_bayes`. Tables have ``.iter``, which is 0 for the initial candidates."""


@frozen(eq=False)
class BayesianSearch(IterativeSearch):
    """The strategy that evaluates the proposal that its `objective` scores highest."""

    control: BayesControl
    objective: AcquisitionFunction = field(factory=exp_improve, kw_only=True)

    _INITIAL_PREFIX: ClassVar[str] = ""
    _ITERATION_PREFIX: ClassVar[str] = "iter"

    @override
    def build_results(self, search: SearchState) -> BayesResults:
        return BayesResults(*search.build_result_fields(), self.parameters)

    @override
    def _create_optimizer(
        self, search: SearchState, parameters: Sequence[Parameter], losses: Floats
    ) -> Optimizer:
        return _BayesianOptimizer(search, parameters, self.control.uncertain, self.objective)


@frozen(eq=False)
class _BayesianOptimizer:
    """Implements `Optimizer`. It explores after each `exploration_interval` non-improvements."""

    search: SearchState
    parameters: Sequence[Parameter]
    exploration_interval: float
    objective: AcquisitionFunction

    def propose_candidate(self, losses: Floats, no_improvement_count: int) -> Candidate | None:
        parameters, caller = self.parameters, self.search.session.caller
        evaluated = list(self.search.candidates.values())
        if not (proposals := _sample_proposals(parameters, evaluated, self.search.stream, caller)):
            return None
        columns = zip(parameters, zip(*proposals, strict=True), strict=True)
        mean, std_dev = predict_posterior(
            encode_candidates(parameters, evaluated, caller),
            # A failed candidate gets the largest loss, so that the search avoids its region.
            np.where(np.isnan(losses), np.nanmax(losses), losses),
            np.hstack([parameter._to_unit_coordinates(x, caller) for parameter, x in columns]),
        )
        if no_improvement_count > 0 and no_improvement_count % self.exploration_interval == 0:
            scores = std_dev
        else:
            iteration = get_last_iteration(self.search) + 1
            scores = self.objective._score_proposals(mean, std_dev, np.nanmin(losses), iteration)
        parameter_ids = [parameter.name for parameter in parameters]
        return frozendict(zip(parameter_ids, proposals[np.argmax(scores)], strict=True))

    def update_state(self, losses: Floats, iteration: int) -> tuple[bool, str]:
        is_best = bool(np.nanargmin(losses) == len(losses) - 1)
        return is_best, "the best" if is_best else ""


def _sample_proposals(
    parameters: Sequence[Parameter],
    evaluated: Sequence[Candidate],
    stream: RandomStream,
    caller: str,
) -> list[tuple[Any, ...]]:
    """Draw random values of `parameters`; return the distinct combinations not in `evaluated`."""
    parameter_ids = [parameter.name for parameter in parameters]
    evaluated_keys = {get_candidate_key(candidate, parameter_ids) for candidate in evaluated}
    columns = [
        parameter._sample_values(_PROPOSALS_PER_ITERATION, stream, caller)
        for parameter in parameters
    ]
    return [row for row in dict.fromkeys(zip(*columns, strict=True)) if row not in evaluated_keys]
