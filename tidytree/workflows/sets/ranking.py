"""Tables that combine and rank the results of several workflows."""

from collections.abc import Callable, Mapping
from typing import cast

import numpy as np
import pandas as pd

from tidytree.core.errors import TidytreeValueError, emit_warning, format_list
from tidytree.core.rcompat.random import RandomStream
from tidytree.scoring.metric import Metric
from tidytree.tuning.execution.session import has_same_splits
from tidytree.tuning.protocol import list_parameter_ids
from tidytree.tuning.results.comparability import create_scale_error, has_same_truth, is_scale_free
from tidytree.tuning.results.resample_results import ResampleResults
from tidytree.workflows.workflow import Workflow

_KEY_COLUMNS = ["wflow_id", ".config"]
_RANK_COLUMNS = [*_KEY_COLUMNS, ".metric", "mean", "std_err", "n", "preprocessor", "model", "rank"]


def concatenate_tables(
    results_by_id: Mapping[str, ResampleResults],
    collect_table: Callable[[ResampleResults], pd.DataFrame],
) -> pd.DataFrame:
    """Concatenate ``collect_table(results)`` of each workflow.

    Columns that identify the workflow replace the parameter columns.
    """
    keys, tables = [], []
    for id, results in results_by_id.items():
        workflow, table = cast(Workflow, results._workflow), collect_table(results)
        parameter_ids = list_parameter_ids(workflow)
        labels = {"preproc": workflow._preprocessor_name, "model": workflow._model_name}
        keys.append({"wflow_id": id, **labels})
        tables.append(table.drop(columns=[".iter", *parameter_ids], errors="ignore"))
    values = pd.concat([table for table in tables if len(table)] or tables, ignore_index=True)
    row_keys = pd.DataFrame(keys).take(np.arange(len(keys)).repeat(list(map(len, tables))))
    row_keys.insert(1, ".config", values.pop(".config").array)
    return row_keys.reset_index(drop=True).join(values)


def get_default_metric(results_by_id: Mapping[str, ResampleResults]) -> str:
    """Return the name of the first metric of the first workflow."""
    return next(iter(results_by_id.values()))._score_arrays.metric_names[0]


def rank_candidates(
    results_by_id: Mapping[str, ResampleResults], metric: object, select_best: bool, caller: str
) -> pd.DataFrame:
    """Return all metrics of each candidate, with its ``rank`` by `metric`.

    A candidate ranks after all that were scored on more of the held-out rows. With `select_best`,
    only the best candidate of each workflow is included.
    """
    first_scores = next(iter(results_by_id.values()))._score_arrays
    metric_name = first_scores.resolve_metric_name(metric, caller)
    metric_index = first_scores.metric_names.index(metric_name)
    _validate_comparable(results_by_id, metric_name, caller)
    _require_same_truth(results_by_id, first_scores.metrics.metrics[metric_index], caller)

    table = concatenate_tables(results_by_id, _summarize_metrics)
    table = table.rename(columns={"preproc": "preprocessor"})
    scores = table[table[".metric"] == metric_name]
    fractions = {
        id: _compute_unscored_fractions(results, metric_name)
        for id, results in results_by_id.items()
    }
    scores = scores.assign(
        unscored=[fractions[id][config] for id, config in scores[_KEY_COLUMNS].to_numpy()],
        loss=first_scores.to_loss(scores["mean"].to_numpy(), metric_index),
    )
    if select_best:
        scores = scores.sort_values(["unscored", "loss"])
        scores = scores.drop_duplicates("wflow_id").sort_index()
    # R breaks ties with the first random numbers of seed 1.
    tie_breakers = RandomStream(1).draw_uniform(len(scores))
    order = np.lexsort((tie_breakers, scores["loss"], scores["unscored"]))
    _warn_of_demoted_candidates(scores.take(order), caller)
    ranks = scores[_KEY_COLUMNS].take(order).assign(rank=np.arange(1, len(order) + 1))
    return ranks.merge(table, on=_KEY_COLUMNS)[_RANK_COLUMNS]


def _validate_comparable(
    results_by_id: Mapping[str, ResampleResults], metric_name: str, caller: str
) -> None:
    """Require `metric_name` in all results, and warn if their resamples differ."""
    if unmeasured_ids := [
        id
        for id, results in results_by_id.items()
        if metric_name not in results._score_arrays.metric_names
    ]:
        raise TidytreeValueError(
            f"{caller} cannot rank by {metric_name!r}, which was not measured for "
            f"{format_list(unmeasured_ids)}.\nUse the same metrics for every workflow."
        )
    first_resamples = next(iter(results_by_id.values())).resamples
    if differing_ids := [
        id
        for id, results in results_by_id.items()
        if not has_same_splits(results.resamples, first_resamples)
    ]:
        emit_warning(
            f"{caller} compares scores from different resamples: those of "
            f"{format_list(differing_ids)} differ."
        )


def _require_same_truth(
    results_by_id: Mapping[str, ResampleResults], metric: Metric, caller: str
) -> None:
    """Raise an error if `metric` is not on the same scale for all workflows and candidates."""
    (first_id, first), *_ = results_by_id.items()

    def is_comparable(results: ResampleResults) -> bool:
        arrays, first_arrays = results._score_arrays, first._score_arrays
        if has_same_splits(results.resamples, first.resamples):
            return has_same_truth(np.hstack([arrays.summaries, first_arrays.summaries]), metric)
        return is_scale_free(metric) or arrays.step_labels == first_arrays.step_labels

    for id, results in results_by_id.items():
        if not has_same_truth(results._score_arrays.summaries, metric):
            cause = f"the candidates of {id!r} transform the outcome differently"
            raise create_scale_error(cause, metric, caller)
    if differing_ids := [id for id, results in results_by_id.items() if not is_comparable(results)]:
        cause = f"the outcome of {format_list(differing_ids)} differs from that of {first_id!r}"
        raise create_scale_error(cause, metric, caller)


def _compute_unscored_fractions(results: ResampleResults, metric_name: str) -> dict[str, float]:
    """Return `ScoreArrays.compute_unscored_fractions` of `metric_name` by ``.config``."""
    arrays = results._score_arrays
    fractions = arrays.compute_unscored_fractions(arrays.metric_names.index(metric_name))
    return dict(zip(results.candidates, fractions.tolist(), strict=True))


def _warn_of_demoted_candidates(ranking: pd.DataFrame, caller: str) -> None:
    """Warn if a candidate in `ranking` has the best score, but on fewer rows than the first."""
    demoted_ids = ranking["wflow_id"][ranking["loss"] < ranking["loss"].iloc[0]].unique()
    if len(demoted_ids):
        emit_warning(
            f"{caller} ranks candidates of {format_list(demoted_ids)} lower despite a better "
            "score, which is from fewer held-out rows. See collect_notes(), and impute or drop "
            "missing predictors."
        )


def _summarize_metrics(results: ResampleResults) -> pd.DataFrame:
    table = results.collect_metrics()
    # `LastFit.collect_metrics` has ``.estimate`` instead of ``mean``.
    return table if "mean" in table else ResampleResults.collect_metrics(results)
