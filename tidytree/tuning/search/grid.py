"""Grid search, the base of all strategies. A strategy selects the candidates and resamples."""

from numbers import Real
from typing import Self

from attrs import evolve, frozen

from tidytree.tuning.candidates import GridTable, format_config_names, parse_grid
from tidytree.tuning.execution.session import SearchState
from tidytree.tuning.parameter_sets import ParameterSet
from tidytree.tuning.protocol import Candidate
from tidytree.tuning.results.tune_results import TuneResults
from tidytree.tuning.space_filling import create_space_filling_grid

type Grid = int | GridTable


@frozen(eq=False)
class GridSearch:
    """The strategy that evaluates every candidate on every resample.

    Attributes
    ----------
    grid
        A table of candidates, or the size of a space-filling grid over `parameters`.
    """

    parameters: ParameterSet
    grid: Grid

    @property
    def max_round_count(self) -> int:
        """The maximum number of passes over the resamples."""
        return 1

    def finalize_ranges(self, search: SearchState) -> Self:
        """Return the strategy with its unknown upper bounds derived from the data of `search`."""
        if not self._needs_ranges:
            return self
        parameters = self.parameters._list_parameters(search.session.caller)
        if all(parameter._is_finalized for parameter in parameters):
            return self
        bound_workflow = search.session.context.bound_workflow
        predictor_count = bound_workflow.count_predictors(
            search.resamples._source_row_indices, search.stream
        )
        return evolve(self, parameters=self.parameters._with_upper_bounds(predictor_count))

    def run_search(self, search: SearchState) -> None:
        """Evaluate the candidates, and accumulate their results in `search`."""
        search.evaluate_candidates(self._add_grid(search))

    def build_results(self, search: SearchState) -> TuneResults:
        """Return the results that `search` has accumulated so far."""
        return TuneResults(*search.build_result_fields(), self.parameters)

    @property
    def _needs_ranges(self) -> bool:
        """Whether the strategy generates candidates from the parameter ranges."""
        return isinstance(self.grid, Real)

    def _add_grid(self, search: SearchState) -> dict[int, Candidate]:
        """Register the grid's rows in ``.config`` order, and return them by index in row order."""
        candidates = self._create_candidates(search)
        configs = sorted(candidates)
        indices = search.add_candidates({config: candidates[config] for config in configs})
        index_by_config = dict(zip(configs, indices, strict=True))
        return {index_by_config[config]: candidate for config, candidate in candidates.items()}

    def _create_candidates(self, search: SearchState) -> dict[str, Candidate]:
        """Return the rows of the grid by ``.config``; one empty candidate if nothing is tuned."""
        workflow, caller, grid = search.session.workflow, search.session.caller, self.grid
        if not self.parameters:
            return {format_config_names(workflow, [{}])[0]: frozendict()}
        if isinstance(grid, Real | int):
            parameters = self.parameters._list_parameters(caller)
            grid = create_space_filling_grid(
                parameters, grid, "the number of candidates", search.stream, caller
            )
        return parse_grid(workflow, grid, caller)
