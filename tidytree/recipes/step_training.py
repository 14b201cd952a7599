"""Sequential training of a recipe's steps, with checks for name conflicts and outcome leakage."""

from collections.abc import Mapping, Sequence
from operator import attrgetter

import numpy as np
from attrs import evolve

from tidytree.core.arrays import Floats
from tidytree.core.errors import TidytreeValueError, format_list
from tidytree.core.outcome.path import OutcomePath
from tidytree.core.table import Table
from tidytree.recipes.execution_plan import Stage
from tidytree.recipes.operations import Learned, Operation
from tidytree.recipes.outcome_tracking import OutcomeTracker
from tidytree.recipes.roles import Roles
from tidytree.recipes.step import Step
from tidytree.recipes.steps.row_sampling import SAMPLING_STEPS
from tidytree.recipes.trained_step import TrainedStep
from tidytree.recipes.training_data import TrainingData


def train_steps(
    steps: Sequence[Step], table: Table, roles: Roles, weights: Floats | None, weighted_steps: bool
) -> tuple[tuple[TrainedStep, ...], Table, Roles, Mapping[str, OutcomePath]]:
    """Train each of `steps` on the output of the previous one.

    `table.row_indices` must index `weights`, which the steps receive only if `weighted_steps`.
    Returns the trained steps, and the table, the roles and the path of each outcome after the last
    step.
    """
    trained_steps = []
    outcome_derived_names = set(roles.outcomes)
    tracker = OutcomeTracker(
        {
            name: OutcomePath(name, table[name].type if name in table.columns else None)
            for name in roles.outcomes
        }
    )
    for step in steps:
        row_weights = get_row_weights(table, weights)
        if step.learn in SAMPLING_STEPS and row_weights is not None and row_weights.any():
            # A row of weight 0 must not count toward its class, or be the origin of new rows.
            indices = np.flatnonzero(row_weights)
            table, row_weights = table.take_rows(indices), row_weights[indices]
        step_weights = row_weights if weighted_steps else None
        training = TrainingData(table, roles, step_weights, step.caller, step.role, step.skip)
        learned = step.learn(training, *step.columns, **step.arguments)
        _reject_name_conflicts(learned, training)
        names = learned._transform_names(list(roles))
        roles = Roles({name: roles.get(name, (step.role,)) for name in names})
        outcome_derived_names = _trace_outcome(learned, outcome_derived_names, roles, step.caller)
        stages, table = _build_and_run_stages(learned, step, table, tracker, roles)
        table = table.select_columns(name for name in roles if name in table.columns)
        trained_steps.append(TrainedStep(step, learned, stages))
    paths = {name: tracker.paths[name] for name in roles.outcomes}
    return tuple(trained_steps), table, roles, paths


def get_row_weights(table: Table, weights: Floats | None) -> Floats | None:
    """Return the `weights` of the rows of `table`. A synthetic row has the mean positive weight."""
    if weights is None:
        return None
    mean_weight = weights.sum() / (np.count_nonzero(weights) or 1)
    return np.append(weights, mean_weight)[table.row_indices]


def has_added_rows(table: Table) -> bool:
    """Return whether `table` has a synthetic row, or more than one copy of an input row."""
    counts = np.bincount(table.row_indices + 1, minlength=1)
    return bool(counts[0] or counts.max() > 1)


def _build_and_run_stages(
    learned: Learned, step: Step, table: Table, tracker: OutcomeTracker, roles: Roles
) -> tuple[tuple[Stage, ...], Table]:
    """Return the stages of `learned` and their output. Each stage records its input types."""
    groups = [learned]
    if learned.is_sequential:
        groups = [evolve(learned, operations=group) for group in _group_independent(learned)]
    stages = []
    for group in groups:
        schema = {name: table[name].type for name in group.input_names}
        stages.append(Stage(step.caller, schema, group.operations, group.row_change, step.skip))
        inputs, table = table, stages[-1].transform_table(table)
        tracker.record_stage(stages[-1], inputs, table, roles.outcomes)
    return tuple(stages), table


def _group_independent(learned: Learned) -> list[list[Operation]]:
    """Split the operations into runs in which none reads or replaces an earlier one's output."""
    groups: list[list[Operation]] = []
    output_names = set[str]()
    for operation in learned.operations:
        if not (groups and output_names.isdisjoint(operation.input_names + operation.output_names)):
            groups.append([])
            output_names.clear()
        groups[-1].append(operation)
        output_names.update(operation.output_names)
    return groups


def _reject_name_conflicts(learned: Learned, training: TrainingData) -> None:
    """Raise an error if an operation would overwrite a column that is not among its inputs."""
    if learned.is_sequential:
        return
    existing_names = set(training.roles)
    conflicts = []
    for operation in learned.operations:
        for name in operation.output_names:
            if name in existing_names and name not in operation.input_names:
                conflicts.append(name)
            existing_names.add(name)
    training.reject_columns(
        conflicts,
        "would create {}, but a column with that name already exists",
        "Rename the existing column, or change the names that the step generates.",
    )


def _trace_outcome(
    learned: Learned, outcome_derived_names: set[str], roles: Roles, caller: str
) -> set[str]:
    """Return the columns derived from the outcome after a step, or raise if one is a predictor."""
    derived_names = set(outcome_derived_names)
    # A lag is from an earlier row, so it does not reveal the outcome of its own.
    for operation in filter(attrgetter("is_row_wise"), learned.operations):
        if source_names := [name for name in operation.input_names if name in derived_names]:
            predictor_names = [
                name for name in operation.output_names if "predictor" in roles.get(name, ())
            ]
            if predictor_names:
                raise TidytreeValueError(
                    f"{caller} would build {format_list(predictor_names, max_items=3)} from the "
                    f"outcome ({format_list(source_names)}), which is absent from new data and "
                    "must not leak into a predictor.\nSelect only predictors, for example with "
                    "all_nominal_predictors() or all_numeric_predictors(), or pass role='outcome'."
                )
            derived_names.update(operation.output_names)
    return derived_names.union(roles.outcomes)
