"""`Engine`: the declaration through which fitting and tuning use any algorithm."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, Protocol

from attrs import field, frozen

from tidytree.core.arrays import Ints
from tidytree.core.dataframes.training_validation import Mode
from tidytree.core.parameters.parameter import Parameter
from tidytree.core.predictions import Predictions
from tidytree.core.preprocessor import Design
from tidytree.core.rcompat.random import RandomStream
from tidytree.core.table import Table

type Settings = Mapping[str, Any]
type SubsetPredictor = Callable[[Design, Ints, bool], Iterable[Predictions]]

BOTH_MODES: tuple[Mode, ...] = ("classification", "regression")


@frozen
class FitContext:
    """The inputs of one fit other than the data and the settings.

    Attributes
    ----------
    caller
        The user's call, for messages.
    stream
        The source of random numbers.
    input_row_count
        The number of training rows before unusable rows were dropped.
    has_workflow_formula
        Whether the design comes from ``add_formula()``, where R creates dummy variables first.
    has_frequency_weights
        Whether a case weight is the number of observations that its row represents.
    computed_factor_names
        The factors that a workflow's formula computes, such as ``factor(cyl)``.
    cache
        The values of `get_cached`. All candidates that are fitted to one design share it.
    """

    caller: str
    stream: RandomStream
    input_row_count: int
    has_workflow_formula: bool = False
    has_frequency_weights: bool = False
    computed_factor_names: frozenset[str] = frozenset()
    cache: dict[Hashable, Any] = field(factory=dict, eq=False, repr=False)

    def get_cached[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """Return ``compute()``, which runs once for each `key` and design.

        The value may depend only on `key` and on the design that `Engine.fit` received, and must
        not be modified.
        """
        if key not in self.cache:
            self.cache[key] = compute()
        value: T = self.cache[key]
        return value


class FittedEngine(Protocol):
    """The result of `Engine.fit`. `tidytree.models.capabilities` has the optional methods."""

    def predictions(self, predictors: Table, probabilities: bool) -> Predictions:
        """Predict each row of `predictors`.

        Parameters
        ----------
        predictors
            One or more rows, with the training column types, and with no missing values unless
            `Engine.takes_missing`.
        probabilities
            Whether class probabilities are required.
        """


@frozen
class Draws:
    """The random numbers that an engine takes from R's stream, if it takes the same ones as in R.

    In R, the fits of a resample share one stream. This declaration gives each fit its position in
    that stream without running the earlier fits, so they can run on different workers.

    Attributes
    ----------
    fit
        ``fit(design, settings, context)`` advances ``context.stream`` as `Engine.fit` does.
    predict
        ``predict(stream)`` makes the draws of one type of prediction, whose values are unused.
    """

    fit: Callable[[Design, Settings, FitContext], object]
    predict: Callable[[RandomStream], object] | None = None


def _predict_with_method(fit: FittedEngine, predictors: Table, probabilities: bool) -> Predictions:
    return fit.predictions(predictors, probabilities)


def _count_design_predictors(design: Design, context: FitContext) -> int:
    return len(design.predictors.columns) - len(design.offsets)


@frozen(repr=False)
class Engine:
    """An algorithm that fits one type of model.

    Parameters
    ----------
    name
        The name that `ModelSpec.set_engine` accepts; the same as in R.
    modes
        The modes that it supports.
    fit
        ``fit(design, settings, context)`` trains on a validated `Design` and returns a
        `FittedEngine`. ``settings`` holds the arguments and options that the user set.
    arguments
        The main arguments of the model that it uses. Setting any other is an error.
    options
        The names that `ModelSpec.set_engine` accepts; None accepts any. A mapping also gives each
        option's annotation, which declares its validator and its tuning range.
    parameters
        Tuning ranges by name, which override those of the annotations.
    check
        ``check(settings, caller)`` raises an error for an invalid combination of settings, before
        there is any data. Settings that are marked with `tune()` are omitted.
    takes_missing
        Whether it accepts missing values in predictors, and therefore also unseen levels.
    takes_empty_rows
        Whether it also trains on rows in which every predictor is missing.
    takes_weights
        Whether it accepts case weights.
    takes_offset
        Whether it applies `Design.offsets`, from ``offset()`` in a formula.
    takes_smooths
        Whether it fits the ``s()`` terms of a formula; see `tidytree.models.smooth_terms`.
    orders_factors_last
        Whether ``add_formula()`` puts factors after numeric predictors, as R does. The column
        order breaks ties between splits.
    shared
        The names of the settings for which one fit can predict at every value.
    predict_shared
        ``predict_shared(design, settings_list, context, predictors, probabilities)`` fits once,
        and returns the predictions for several settings that differ only in `shared`.
    bind_subsets
        ``bind_subsets(design, settings_list, context)`` does the work that all resamples of
        ``design`` share, for an engine without `draws`. It returns a faster `predict_shared`,
        ``predict(subset, new_row_indices, probabilities)``, in which ``subset`` has the row
        indices, outcome and weights of the analysis rows.
    predict
        ``predict(fitted_engine, predictors, probabilities)``. The default calls
        `FittedEngine.predictions`.
    count_columns
        ``count_columns(design, context)`` returns the upper bound of ``mtry``. The default is the
        number of predictors, which is too small for an engine that expands them.
    draws
        The `Draws` of an engine that reproduces R's random numbers. Without it, all candidates of a
        resample start from the same random state.
    """

    name: str
    modes: tuple[Mode, ...]
    fit: Callable[[Design, Settings, FitContext], Any]
    arguments: tuple[str, ...] = ()
    options: Mapping[str, Any] | tuple[str, ...] | None = ()
    parameters: Mapping[str, Parameter] = frozendict()
    check: Callable[[Settings, str], object] | None = None
    takes_missing: bool = False
    takes_empty_rows: bool = field(default=False, kw_only=True)
    takes_weights: bool = False
    takes_smooths: bool = field(default=False, kw_only=True)
    takes_offset: bool = field(default=False, kw_only=True)
    orders_factors_last: bool = False
    shared: tuple[str, ...] = ()
    predict_shared: (
        Callable[[Design, Sequence[Settings], FitContext, Table, bool], Iterable[Predictions]]
        | None
    ) = None
    bind_subsets: Callable[[Design, Sequence[Settings], FitContext], SubsetPredictor] | None = (
        field(default=None, kw_only=True)
    )
    predict: Callable[[Any, Table, bool], Predictions] = _predict_with_method
    count_columns: Callable[[Design, FitContext], int] = _count_design_predictors
    draws: Draws | None = None

    def __repr__(self) -> str:
        return f"Engine({self.name!r})"

    def _draw_for_predictions(self, stream: RandomStream, type_count: int) -> None:
        """Advance `stream` as R does when it computes `type_count` types of prediction."""
        if self.draws and self.draws.predict:
            for _ in range(type_count):
                self.draws.predict(stream)
