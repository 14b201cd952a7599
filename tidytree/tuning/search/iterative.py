"""The loop and the results of the searches that evaluate one new candidate per iteration."""

import re
import time
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal, Protocol, override

import numpy as np
from attrs import frozen
lazy from plotnine import ggplot

from tidytree.core.arrays import Floats, Ints
from tidytree.core.errors import TidytreeValueError
from tidytree.core.parameters.parameter import Parameter
from tidytree.core.rcompat.number_formatting import round_significant
from tidytree.core.validation import validate_choice
from tidytree.tuning.controls import IterativeControl
from tidytree.tuning.execution.session import SearchState
from tidytree.tuning.execution.task_results import combine_by_resample
from tidytree.tuning.protocol import Candidate
from tidytree.tuning.results.comparability import require_same_truth
from tidytree.tuning.results.tune_results import MetricName, TuneResults
from tidytree.tuning.search.grid import GridSearch
lazy from tidytree.plots.tuning import plot_iterations, plot_parameter_history

_ITERATION_PATTERN = re.compile(r"[Ii]ter(\d+)$")


@frozen(eq=False, repr=False)
class IterativeResults(TuneResults):
    """The base class of `BayesResults` and `AnnealResults`."""

    @override
    def autoplot(
        self,
        type: Literal["marginals", "performance", "parameters"] = "marginals",
        metric: MetricName = None,
    ) -> ggplot:
        """Plot the metrics against the parameters, or either of them against the iteration.

        Parameters
        ----------
        type
            ``"marginals"`` for the plot of `TuneResults.autoplot`, ``"performance"`` for the
            metrics by iteration, or ``"parameters"`` for the parameter values by iteration.
        metric
            The metric to plot, or its name. By default, all metrics.
        """
        validate_choice(type, "type", "autoplot()", ("marginals", "performance", "parameters"))
        if type == "performance":
            return plot_iterations(self._build_plot_table(metric))
        if type == "parameters":
            return plot_parameter_history(
                self._build_summary_table(np.array([0])), self.parameters.by_id
            )
        return super().autoplot(type, metric)

    @override
    def _build_candidate_columns(
        self, candidate_indices: Ints, value_columns: Mapping[str, Any]
    ) -> dict[str, Any]:
        iterations = np.array([_parse_iteration(config) for config in self.candidates])
        columns = super()._build_candidate_columns(candidate_indices, value_columns)
        return columns | {".iter": iterations[candidate_indices]}


class Optimizer(Protocol):
    """The state of an iterative search, which selects each next candidate."""

    def propose_candidate(self, losses: Floats, no_improvement_count: int) -> Candidate | None:
        """Return the next candidate, or None to stop. `losses` are those of all candidates."""

    def update_state(self, losses: Floats, iteration: int) -> tuple[bool, str]:
        """Return whether the last of `losses` is an improvement, and a remark for the log."""


@frozen(eq=False)
class IterativeSearch(GridSearch):
    """The base of the strategies that evaluate an initial grid, then one candidate per iteration.

    Attributes
    ----------
    initial_results
        Earlier results to resume from, instead of evaluating the grid.
    """

    control: IterativeControl
    max_iteration_count: int
    initial_results: TuneResults | None

    # The prefixes that R adds to the ``.config`` of an initial candidate, and to an iteration.
    _INITIAL_PREFIX: ClassVar[str]
    _ITERATION_PREFIX: ClassVar[str]

    @property
    @override
    def max_round_count(self) -> int:
        """One round for each iteration, and one for the initial grid."""
        return self.max_iteration_count + (self.initial_results is None)

    @override
    def run_search(self, search: SearchState) -> None:
        """Iterate until a limit is reached or the optimizer has no candidate.

        The limits are `max_iteration_count` and the control's ``no_improve`` and ``time_limit``.
        """
        control = self.control
        deadline = time.monotonic() + 60 * control.time_limit
        if (initial := self.initial_results) is None:
            super().run_search(search)
        else:
            candidates = self._prefix_configs(initial.candidates)
            search.restore_results(candidates, initial._score_arrays, initial.resamples)
        parameters = self.parameters._list_parameters(search.session.caller)
        first_iteration = get_last_iteration(search) + 1
        losses, no_improvement_count = _compute_losses(search), 0
        optimizer = self._create_optimizer(search, parameters, losses)
        for iteration in range(first_iteration, first_iteration + self.max_iteration_count):
            if no_improvement_count >= control.no_improve or time.monotonic() > deadline:
                return
            if (candidate := optimizer.propose_candidate(losses, no_improvement_count)) is None:
                return
            config = f"{self._ITERATION_PREFIX}{iteration}"
            search.evaluate_candidates(search.add_candidates({config: candidate}))
            losses = _compute_losses(search)
            is_improvement, remark = optimizer.update_state(losses, iteration)
            no_improvement_count = 0 if is_improvement else no_improvement_count + 1
            if control.verbose_iter:
                suffix = f" ({remark})" if remark else ""
                print(f"Iteration {iteration}: {_format_last_candidate(search)}{suffix}")

    def _create_optimizer(
        self, search: SearchState, parameters: Sequence[Parameter], losses: Floats
    ) -> Optimizer:
        """Return the optimizer for `search`, whose initial candidates have `losses`."""
        raise NotImplementedError

    @property
    @override
    def _needs_ranges(self) -> bool:
        return True

    @override
    def _create_candidates(self, search: SearchState) -> dict[str, Candidate]:
        return self._prefix_configs(super()._create_candidates(search))

    def _prefix_configs(self, candidates: Mapping[str, Candidate]) -> dict[str, Candidate]:
        return {self._INITIAL_PREFIX + config: values for config, values in candidates.items()}


def encode_candidates(
    parameters: Sequence[Parameter], candidates: Sequence[Candidate], caller: str
) -> Floats:
    """Map `candidates` to unit coordinates, of shape (candidate_count, dimension_count)."""
    blocks = []
    for parameter in parameters:
        values = [candidate[parameter.name] for candidate in candidates]
        blocks.append(parameter._to_unit_coordinates(values, caller))
    return np.hstack(blocks)


def get_last_iteration(search: SearchState) -> int:
    """Return the number of the last iteration of `search`, or 0 if it has only an initial grid."""
    return max(map(_parse_iteration, search.candidates))


def _parse_iteration(config: str) -> int:
    """Return the iteration number in the name `config`, or 0 for an initial candidate."""
    return int(match[1]) if (match := _ITERATION_PATTERN.search(config)) else 0


def _format_last_candidate(search: SearchState) -> str:
    """Format the parameter values and the first metric of the last candidate of `search`."""
    arrays, candidate = search.build_score_arrays(), next(reversed(search.candidates.values()))
    values = ", ".join(
        f"{parameter_id}={round_significant(value, 3) if isinstance(value, float) else value}"
        for parameter_id, value in candidate.items()
    )
    return f"{values} gives {arrays.metric_names[0]} {arrays.summarize_scores().mean[-1, 0]:.4g}"


def _compute_losses(search: SearchState) -> Floats:
    """Return each candidate's loss on the first metric; NaN if others scored more rows."""
    # Otherwise each iteration would merge the tasks of all previous ones.
    search.task_results = combine_by_resample(search.task_results)
    arrays = search.build_score_arrays()
    require_same_truth(arrays.summaries, arrays.metrics.metrics[0], search.session.caller)
    means, unscored = arrays.summarize_scores().mean[:, 0], arrays.compute_unscored_fractions(0)
    finite_mask = np.isfinite(means)
    complete_mask = finite_mask & (unscored == unscored[finite_mask].min(initial=1))
    if not complete_mask.any():
        raise TidytreeValueError(
            f"{search.session.caller} cannot optimize {arrays.metric_names[0]!r}, which is "
            "undefined for every initial candidate.\nList another metric first in metrics."
        )
    return np.where(complete_mask, arrays.to_loss(means, 0), np.nan)
