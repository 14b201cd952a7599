"""Validation of the options that depend on the data, and construction of the builder's inputs."""

import reprlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from attrs import evolve

from tidytree.core.arrays import Floats
from tidytree.core.errors import TidytreeValueError, format_list
from tidytree.core.preprocessor import Design
from tidytree.tree.cart.builder import BuildConfig
from tidytree.tree.cart.controls import Controls
from tidytree.tree.cart.criteria import Criterion, Impurity, SquaredError
from tidytree.tree.cart.sorted_data import SortedData, sort_training_data


def prepare_build(
    design: Design, controls: Controls, caller: str, rounds_as_rpart: bool = True
) -> tuple[SortedData, BuildConfig]:
    """Return the sorted rows of `design`, and a config that gives every split surrogates.

    Unless `rounds_as_rpart`, the work that only reproduces rpart's rounding errors is skipped.
    """
    costs = validate_predictors(design, controls, caller)
    criterion = build_criterion(design, controls, caller)
    if not rounds_as_rpart and isinstance(criterion, Impurity):
        criterion = evolve(criterion, class_masses=criterion.class_masses.round(12))
    y = np.array(design.outcome.values, dtype=np.float64)
    weights = None if design.weights is None else np.array(design.weights)
    uses_rpart_tie_order = rounds_as_rpart and not criterion.has_exact_sums(weights)
    data = sort_training_data(design.predictors, y, weights, uses_rpart_tie_order)
    return data, BuildConfig(criterion, controls, costs, np.ones(len(costs), dtype=bool))


def validate_predictors(design: Design, controls: Controls, caller: str) -> Floats:
    """Raise unless a tree can use the predictors of `design`; return the cost of each."""
    names = list(design.predictors.columns)
    if not names:
        raise TidytreeValueError(f"{caller} needs at least one predictor to grow a tree.")
    if design.offsets:
        raise TidytreeValueError(
            f"{caller} cannot apply {format_list(design.offsets)} in a tree.\n"
            "Use poisson_reg() or Poisson boosting, or make it an ordinary predictor."
        )
    if interactions := [":".join(term) for term in design.terms or () if len(term) > 1]:
        raise TidytreeValueError(
            f"{caller} cannot use the interaction {format_list(interactions)} in a tree.\n"
            "A tree models interactions through its splits: join the predictors with +."
        )
    costs = np.ones(len(names))
    if controls.cost is not None:
        costs = _validate_vector(controls.cost, names, "cost", "predictor", 1.0, caller)
        if not (costs > 0).all():
            raise TidytreeValueError(
                f"{caller} needs every cost to be greater than 0, not {costs.min():g}."
            )
    return costs


def build_criterion(design: Design, controls: Controls, caller: str) -> Criterion:
    """Return the criterion for the outcome of `design`, with the prior and loss in `controls`."""
    outcome = design.outcome
    if not outcome.type.is_factor:
        class_options = {"prior": controls.prior, "loss": controls.loss, "split": controls.split}
        if invalid_names := [name for name, value in class_options.items() if value is not None]:
            raise TidytreeValueError(
                f"{caller} cannot use {format_list(invalid_names)} in regression, and the outcome "
                f"{design.outcome_name!r} is numeric.\n"
                f"Omit {format_list(invalid_names)}, or fit a classification tree."
            )
        return SquaredError()
    levels = outcome.type.levels
    prior = None if controls.prior is None else _validate_prior(controls.prior, levels, caller)
    loss = None if controls.loss is None else _validate_loss(controls.loss, levels, caller)
    uses_entropy = controls.split == "information"
    return Impurity.from_outcome(outcome.values, design.weights, prior, loss, uses_entropy)


def _validate_prior(value: Any, levels: Sequence[Any], caller: str) -> Floats:
    """Return `value` as one positive probability for each class in `levels`."""
    prior = _validate_vector(value, levels, "prior", "class", np.nan, caller)
    if not ((prior > 0).all() and abs(prior.sum() - 1) < 1e-8):
        raise TidytreeValueError(
            f"{caller} needs prior to be greater than 0 for each of {format_list(levels)} and to "
            f"sum to 1, not {prior.tolist()}."
        )
    return prior


def _validate_loss(value: Any, levels: Sequence[Any], caller: str) -> Floats:
    """Return `value` as a loss matrix with a row and a column for each class in `levels`."""
    loss = _to_finite_array(value, (len(levels), len(levels)))
    if loss is None or loss.diagonal().any() or (loss < 0).any() or not loss.any(axis=1).all():
        raise TidytreeValueError(
            f"{caller} needs loss to be a matrix with a row (true class) and a column (predicted "
            f"class) for each of {format_list(levels)}, with a zero diagonal, no negative value "
            f"and no all-zero row, not {reprlib.repr(value if loss is None else loss.tolist())}."
        )
    return loss


def _validate_vector(
    value: Any, keys: Sequence[Any], name: str, key_noun: str, default: float, caller: str
) -> Floats:
    """Return the argument `name` as one finite number for each of `keys`.

    `value` is a sequence in the order of `keys`, or a mapping whose omitted keys get `default`.
    `key_noun` describes a key in error messages.
    """
    values = value
    if isinstance(value, Mapping):
        if unknown_keys := [key for key in value if key not in keys]:
            raise TidytreeValueError(
                f"{caller} needs each key of {name} to be a {key_noun}, not "
                f"{format_list(unknown_keys)}.\nUse {format_list(keys, 'or')}."
            )
        values = [value.get(key, default) for key in keys]
    vector = _to_finite_array(values, (len(keys),))
    if vector is None:
        raise TidytreeValueError(
            f"{caller} needs {name} to have one finite number for each {key_noun} "
            f"({format_list(keys)}), not {reprlib.repr(value)}."
        )
    return vector


def _to_finite_array(value: Any, shape: tuple[int, ...]) -> Floats | None:
    """Return `value` as a float array, or None unless it is numeric, finite and of `shape`."""
    try:
        array = np.array(value, dtype=np.float64)
    except TypeError, ValueError:
        return None
    return array if array.shape == shape and np.isfinite(array).all() else None
