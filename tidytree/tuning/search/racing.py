"""Racing: after each resample, candidates significantly worse than the best are eliminated."""

from statistics import NormalDist
from typing import Literal, override

import numpy as np
import pandas as pd
from attrs import frozen
lazy from plotnine import ggplot

from tidytree.core.arrays import Bools, Floats, Ints
from tidytree.core.errors import TidytreeValueError, format_count
from tidytree.tuning.controls import RaceControl
from tidytree.tuning.execution.session import SearchState
from tidytree.tuning.results.comparability import (
    SUMMARY_SIZE,
    compute_unscored_fractions,
    require_same_truth,
)
from tidytree.tuning.results.resample_results import ParameterSelection
from tidytree.tuning.results.score_arrays import compute_included_mask, convert_to_loss
from tidytree.tuning.results.tune_results import MetricName, TuneResults
from tidytree.tuning.search.grid import GridSearch
lazy from tidytree.plots.tuning import plot_race


@frozen(eq=False, repr=False)
class RaceResults(TuneResults):
    """The results of `tune_race_anova`. Tables and selection omit the eliminated candidates.

    Attributes
    ----------
    order
        The indices of the resamples, in the order of evaluation.
    """

    order: Ints

    @override
    def collect_metrics(
        self,
        summarize: bool = True,
        type: Literal["long", "wide"] = "long",
        all_configs: bool = False,
    ) -> pd.DataFrame:
        """Return the ``mean``, ``n`` and ``std_err`` of each candidate's metrics over resamples.

        Parameters
        ----------
        summarize
            If False, return the ``.estimate`` of each resample instead.
        type
            ``"long"`` for one row per metric, or ``"wide"`` for one column per metric.
        all_configs
            Whether to include the eliminated candidates.
        """
        table = super().collect_metrics(summarize, type)
        if all_configs:
            return table
        return table[self._get_remaining_mask(table)].reset_index(drop=True)

    @override
    def collect_predictions(
        self,
        summarize: bool = False,
        parameters: ParameterSelection = None,
        all_configs: bool = False,
    ) -> pd.DataFrame:
        """Return the assessment set predictions, the outcome and ``.row``, a position in the data.

        This requires ``save_pred=True`` in the control.

        Parameters
        ----------
        summarize
            Whether to average the predictions of a row that is in several assessment sets.
        parameters
            The candidates to include, even if eliminated, such as the result of `select_best`.
        all_configs
            Whether to include the eliminated candidates when `parameters` is None.
        """
        table = super().collect_predictions(summarize, parameters)
        if all_configs or parameters is not None:
            return table
        return table[self._get_remaining_mask(table)].reset_index(drop=True)

    def plot_race(self) -> ggplot:
        """Plot each candidate's cumulative mean of the first metric, until its elimination."""
        arrays = self._score_arrays
        scores = pd.DataFrame(arrays.scores[self.order, :, 0], columns=list(self.candidates))
        means = scores.expanding().mean().where(arrays.attempted_mask[self.order])
        means = means.assign(stage=np.arange(1, len(means) + 1))
        table = means.melt("stage", var_name=".config", value_name="mean").dropna()
        table = table.assign(finished=self._get_remaining_mask(table))
        return plot_race(table, arrays.metric_names[0])

    @override
    def _rank_remaining_candidates(self, metric: MetricName, caller: str) -> pd.DataFrame:
        ranking = self._rank_candidates(metric, caller)
        return ranking[self._get_remaining_mask(ranking)]

    def _get_remaining_mask(self, table: pd.DataFrame) -> Bools:
        """Return a mask of the rows of `table` whose ``.config`` was not eliminated."""
        resample_counts = self._score_arrays.attempted_mask.sum(axis=0)
        remaining_configs = np.array([*self.candidates])[resample_counts == resample_counts.max()]
        return table[".config"].isin(remaining_configs).to_numpy()


@frozen(eq=False)
class RacingSearch(GridSearch):
    """A grid search that eliminates candidates that are significantly worse on the first metric."""

    control: RaceControl

    @override
    def run_search(self, search: SearchState) -> None:
        """Evaluate all candidates on the burn-in resamples, then eliminate after each resample."""
        control, order = self.control, self._order_resamples(search)
        remaining_candidates = self._add_grid(search)
        metric = search.session.context.metrics.metrics[0]
        scores = np.full((len(search.resamples), len(remaining_candidates)), np.nan)
        summaries = np.full((*scores.shape, SUMMARY_SIZE), np.nan)
        tie_count = processed_task_count = 0
        search.evaluate_candidates(remaining_candidates, order[: control.burn_in])
        for completed_count in range(control.burn_in, len(order)):
            if len(remaining_candidates) == 1:
                search.evaluate_candidates(remaining_candidates, order[completed_count:])
                return
            for task_result in search.task_results[processed_task_count:]:
                first_scores = [values[0] for values in task_result.scores.values()]
                scores[task_result.resample_index, list(task_result.scores)] = first_scores
                for index, summary in task_result.summaries.items():
                    summaries[task_result.resample_index, index] = summary
            processed_task_count = len(search.task_results)

            indices = np.array(sorted(remaining_candidates))
            evaluated = np.ix_(order[:completed_count], indices)
            require_same_truth(summaries[evaluated], metric, search.session.caller)
            losses = convert_to_loss(scores[evaluated], metric)
            unscored = compute_unscored_fractions(summaries[evaluated], np.isfinite(losses))
            # A score from fewer rows is not comparable, so it is treated as a failure.
            losses[:, unscored > unscored.min()] = np.nan
            keep_mask = compute_keep_mask(losses, control.alpha)
            if keep_mask.sum() == 2:
                tie_count += 1
                if tie_count > control.num_ties:
                    total_losses = np.nansum(losses[:, keep_mask], axis=0)
                    keep_mask = indices == indices[keep_mask][np.argmin(total_losses)]
            remaining_candidates = {
                index: remaining_candidates[index] for index in indices[keep_mask].tolist()
            }
            if control.verbose_elim and not keep_mask.all():
                print(
                    f"After {completed_count} resamples: {(~keep_mask).sum()} dropped, "
                    f"{keep_mask.sum()} remain."
                )
            search.evaluate_candidates(remaining_candidates, [order[completed_count]])

    @override
    def build_results(self, search: SearchState) -> RaceResults:
        order = np.array(list(dict.fromkeys(search.evaluation_order)))
        return RaceResults(*search.build_result_fields(), self.parameters, order)

    def _order_resamples(self, search: SearchState) -> list[int]:
        """Validate the resamples of `search`, and return their indices in evaluation order."""
        resamples, caller, burn_in = search.resamples, search.session.caller, self.control.burn_in
        order = np.flatnonzero(compute_included_mask(resamples))
        if search.is_pooled:
            raise TidytreeValueError(
                f"{caller} needs per-resample scores, which leave-one-out does not compute.\n"
                "Use vfold_cv() with fewer folds, or tune_grid()."
            )
        if len(order) <= burn_in:
            raise TidytreeValueError(
                f"{caller} needs more than burn_in = {burn_in} resamples, but got "
                f"{format_count(len(order), 'resample')}.\nAdd resamples, or use tune_grid()."
            )
        if self.control.randomize:
            # As in R, the folds are shuffled within each repeat, and the repeats stay in order.
            repeat_ids = np.take(resamples.ids, order) if resamples.ids2 else np.zeros(len(order))
            order = order[np.lexsort((search.stream.draw_uniform(len(order)), repeat_ids))]
        return list(order.tolist())


def compute_keep_mask(losses: Floats, alpha: float) -> Bools:
    """Return a mask of the candidates that are not worse than the best at significance `alpha`.

    `losses` has shape (resample_count, candidate_count). The test is an analysis of variance with
    a random effect for each resample, which has a closed form for a balanced design. Candidates
    with fewer finite losses than the others are eliminated.
    """
    finite_mask = np.isfinite(losses)
    finite_counts = finite_mask.sum(axis=0)
    keep_mask: Bools = finite_counts == finite_counts.max()
    balanced_losses = losses[finite_mask[:, keep_mask].all(axis=1)][:, keep_mask]
    resample_count, candidate_count = balanced_losses.shape
    if resample_count < 2 or candidate_count < 2:
        return keep_mask
    means = balanced_losses.mean(axis=0)
    centered = balanced_losses - means
    residuals = centered - centered.mean(axis=1, keepdims=True)
    residual_variance = (residuals**2).sum() / ((resample_count - 1) * (candidate_count - 1))
    pooled_variance = (centered**2).sum() / ((resample_count - 1) * candidate_count)
    # The pooled variance is smaller when the variance of the resample effect is estimated as 0.
    variance = min(residual_variance, pooled_variance)
    margin = NormalDist().inv_cdf(1 - alpha / 2) * np.sqrt(2 * variance / resample_count)
    keep_mask[keep_mask] = means - means.min() <= margin
    return keep_mask
