"""`Tree`: the public interface of one fitted tree. Its exporters are in `tidytree.tree.export`."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from attrs import evolve, field, frozen
from numpy.typing import NDArray
lazy from plotnine import ggplot

from tidytree.core.additive_score import AdditiveScore
from tidytree.core.columns import ColumnType
from tidytree.core.dataframes.construction import build_frame
from tidytree.core.dataframes.records import NewData, read_new_table
from tidytree.core.dataframes.schema_validation import validate_schema
from tidytree.core.errors import TidytreeValueError, format_count
from tidytree.core.prediction_expressions import PredictionExpressions
from tidytree.core.predictions import Predictions, resolve_prediction_type
from tidytree.core.preprocessor import TrainedPreprocessor, get_input_schema
from tidytree.core.query_plan import QueryPlan, SqlDialect
from tidytree.core.savable import Savable, create_trial_table
from tidytree.core.storable import NOT_STORED, require, storable
from tidytree.core.table import Schema, Table, require_same_schema
from tidytree.core.validation import validate_integer
from tidytree.inspection.contributions import ContributionMethods, Explainer
from tidytree.inspection.importance_methods import ImportanceMethods
from tidytree.tree.complexity import validate_cp
from tidytree.tree.export.nodes import Node, build_nodes
from tidytree.tree.export.raw_units import RawUnits
from tidytree.tree.export.rules import PathRow, build_path_table, build_rule_table
from tidytree.tree.export.split_formatting import SplitFormatter
from tidytree.tree.export.summary import format_summary
from tidytree.tree.export.tables import (
    ImportanceSeries,
    build_node_table,
    build_split_table,
    compute_variable_importance,
)
from tidytree.tree.export.text import format_tree
from tidytree.tree.tree_data import TreeData
from tidytree.tree.tree_sum import TreeSum, encode_variables
lazy from tidytree.deployment.sql.tree_expression import generate_tree_expression
lazy from tidytree.plots.cp_curve import plot_cp_curve
lazy from tidytree.plots.tree_diagram import TreeDirection
lazy from tidytree.tree.export.diagram import BranchStyle, DiagramOptions, plot_diagram
lazy from tidytree.tree.table_routing import route_table

type Row = pd.DataFrame | pd.Series[Any] | Mapping[str, Any]
type TreePredictionType = Literal["class", "prob", "numeric", "node"]


@storable("tree")
@frozen(eq=False, repr=False)
class Tree(ImportanceMethods, Savable, ContributionMethods):
    """A classification or regression tree, from `rpart` or ``extract_fit_engine()``.

    It stores no training rows. Nodes are numbered as in rpart: the root is 1, and the children of
    node t are 2t on the left and 2t + 1 on the right.
    """

    _data: TreeData
    # Computes the predictors from raw data. If None, the data must contain the predictors.
    _preprocessor: TrainedPreprocessor | None = None
    # The columns that recipe steps write, which may have the names of raw columns.
    _overwritten_columns: frozenset[str] = frozenset()
    # If present, rules, paths and plots refer to the raw columns.
    _raw_units: RawUnits | None = field(default=None, metadata=NOT_STORED)

    def __repr__(self) -> str:
        return format_tree(self._data)

    @property
    def frame(self) -> pd.DataFrame:
        """One row per node in depth-first order: ``node var n wt dev yval complexity``."""
        return build_node_table(self._data)

    @property
    def splits(self) -> pd.DataFrame:
        """One row per primary, competitor and surrogate split.

        The columns are ``node kind var improve threshold count adj left``. For a surrogate,
        ``improve`` is its agreement and ``count`` is the number of training rows that it routed.
        ``left`` is the condition that sends a row to the left child.
        """
        return build_split_table(self._data)

    @property
    def cptable(self) -> pd.DataFrame:
        """The nested subtrees: ``CP``, ``nsplit``, ``rel error``; with `xval`, ``xerror xstd``."""
        return pd.DataFrame(dict(self._data.cp_table), copy=True)

    @property
    def variable_importance(self) -> ImportanceSeries:
        """Each variable's total improvement as a primary or surrogate split, largest first."""
        return compute_variable_importance(self._data)

    def predict(self, new_data: NewData, type: TreePredictionType | None = None) -> pd.DataFrame:
        """Predict each row of `new_data`.

        Parameters
        ----------
        new_data
            The rows to predict: a DataFrame, one row as a dict, a list of such dicts, or a dict of
            lists. The result has the same index.
        type
            ``"class"`` (the default) or ``"prob"`` for classification, ``"numeric"`` for
            regression, or ``"node"`` for the number of the last node that each row reaches.
        """
        caller = "predict()"
        prediction_type = resolve_prediction_type(type, self._data.outcome_type, caller, ("node",))
        predictors, index = self._read_predictors(new_data, caller)
        if prediction_type == "node":
            numbers = self._predict_node_numbers(predictors)
            return build_frame(pd.DataFrame, {".pred_node": numbers}, index)
        predictions = self._predict_table(predictors, prediction_type == "prob")
        return build_frame(pd.DataFrame, predictions.to_columns(prediction_type), index)

    def prune(self, cp: float | None = None, *, nsplit: int | None = None) -> Self:
        """Return a pruned tree. Pass exactly one of `cp` and `nsplit`.

        Parameters
        ----------
        cp
            Remove the splits whose complexity is at most this value.
        nsplit
            Select the largest subtree in `cptable` that has at most this many splits.
        """
        caller, cp_table = "prune()", self._data.cp_table
        if (cp is None) == (nsplit is None):
            provided = "neither" if cp is None else "both"
            raise TidytreeValueError(
                f"{caller} needs either cp or nsplit, but got {provided}.\n"
                "Pass one of them, as in prune(cp=0.02)."
            )
        if nsplit is None:
            pruned = self._data.prune(validate_cp(cp, "cp", caller))
        else:
            max_split_count = validate_integer(nsplit, "nsplit", caller, 0)
            pruned = self._data.prune(cp_table["CP"][cp_table["nsplit"] <= max_split_count][-1])
        return self if pruned is self._data else evolve(self, data=pruned)

    def summary(self, cp: float = 0.0) -> str:
        """Return R's summary: the cp table, the importances and the splits of each node.

        Parameters
        ----------
        cp
            Omit the splits whose complexity is at most this value.
        """
        return format_summary(self._data, validate_cp(cp, "cp", "summary()"))

    def rules(self, digits: int = 2, roundint: bool = True) -> pd.DataFrame:
        """List the conditions that lead to each leaf.

        Rules contain only primary splits. `path` and `to_sql` also apply the surrogates.

        Parameters
        ----------
        digits
            The minimum number of significant digits of a threshold. More are added where needed
            to partition the training rows as the tree does.
        roundint
            Whether to round thresholds up for variables whose training values are all integers,
            so that ``< 41.5`` becomes ``< 42``.

        Returns
        -------
        DataFrame
            One row per leaf: its ``node`` number, prediction, ``rule`` and ``cover``, which is
            its fraction of the training weight. ``x is 36 to 42`` includes 36 and excludes 42.

        Examples
        --------
        >>> rpart("Species ~ .", load_data("iris")).rules()["rule"][1]
        'Petal.Length >= 2.5 & Petal.Width < 1.8'
        """
        return build_rule_table(self._data, *self._prepare_export(digits, roundint, "rules()"))

    def path(self, row: Row, digits: int = 2, roundint: bool = True) -> pd.DataFrame:
        """Explain the prediction for one row by listing the nodes that it visits.

        Parameters
        ----------
        row
            A one-row DataFrame, a Series or a dict.
        digits
            The minimum number of significant digits of a threshold; see `rules`.
        roundint
            Whether to round the thresholds of integer variables up; see `rules`.

        Returns
        -------
        DataFrame
            One row per ``node``, starting at the root, with its prediction and ``cover``, the
            ``rule`` that led to it and the row's ``value``. ``by`` is ``root``, ``primary``,
            ``surrogate`` or ``majority``; ``default`` for the direction that a forest or boosting
            stored for missing values; or ``stop`` if the row could not be routed past an
            internal node.
        """
        caller = "path()"
        nodes, formatter = self._prepare_export(digits, roundint, caller)
        new_data = row.to_dict() if isinstance(row, pd.Series) else row
        predictors, _ = self._read_predictors(new_data, caller)
        if len(predictors) != 1:
            raise TidytreeValueError(
                f"{caller} needs one row, but got {format_count(len(predictors), 'row')}.\n"
                "Select one, as in data.iloc[[0]]."
            )
        node_number = int(self._predict_node_numbers(predictors)[0])
        variables = predictors.columns
        if raw_units := self._raw_units:
            inputs, _ = read_new_table(new_data, raw_units.input_schema, caller)
            variables = raw_units.convert_row(predictors, inputs, caller)
        path_row = PathRow(predictors, variables)
        return build_path_table(self._data, nodes, path_row, node_number, formatter)

    def to_sql(
        self,
        dialect: SqlDialect,
        type: TreePredictionType | None = None,
        event: Hashable | None = None,
    ) -> str:
        """Return a SQL expression for a SELECT clause that computes the same values as `predict`.

        A NULL or an unseen level is routed as `predict` routes a missing value.

        Parameters
        ----------
        dialect
            The database; see `to_sql_query`, which also translates formula functions and recipes.
        type
            The prediction type; see `predict`. ``"prob"`` returns one named expression per class.
        event
            With ``type="prob"``, the class whose probability to return as one unnamed expression.

        Examples
        --------
        >>> print(rpart("mpg ~ cyl", load_data("mtcars"), maxdepth=1).to_sql("sqlite", "node"))
        CASE
          WHEN COALESCE(`cyl` >= 5.0e0, TRUE) THEN 2
          ELSE 3
        END
        """
        return generate_tree_expression(self._data, self._computed_predictors, dialect, type, event)

    def plot(
        self,
        depth: int | None = None,
        *,
        branches: BranchStyle = "labels",
        counts: bool = False,
        uniform: bool = True,
        direction: TreeDirection = "auto",
        digits: int = 2,
        roundint: bool = True,
        family: str = "DejaVu Sans",
    ) -> ggplot:
        """Draw the tree on a figure that is sized to fit it. At other sizes, the text scales.

        Parameters
        ----------
        depth
            The maximum depth to draw; the root has depth 0. The default is the largest depth that
            is legible on a 25-inch figure.
        branches
            ``"labels"`` shows the split values on the edges. ``"yes/no"`` shows the split
            condition in the node, and yes or no on the edges.
        counts
            Whether to show counts instead of probabilities and percentages.
        uniform
            If False, the edge below each split is lengthened in proportion to its improvement.
        direction
            The direction from the root to the leaves: ``"down"``, ``"right"``, or ``"auto"``,
            which is down unless the tree would be too wide for a page.
        digits
            The minimum number of significant digits of a threshold or a mean; see `rules`.
        roundint
            Whether to round the thresholds of integer variables up; see `rules`.
        family
            The font family. Set it if the default font lacks characters in your labels.
        """
        options = DiagramOptions(
            depth=depth,
            branches=branches,
            counts=counts,
            uniform=uniform,
            direction=direction,
            family=family,
        )
        return plot_diagram(self._data, *self._prepare_export(digits, roundint, "plot()"), options)

    def plot_cp(self) -> ggplot:
        """Plot each subtree's cross-validated error, and mark the one-standard-error subtree."""
        if "xerror" not in self._data.cp_table:
            raise TidytreeValueError(
                "plot_cp() needs cross-validated errors, but this tree was fitted without them.\n"
                "Pass xval=10 to rpart(), or use set_engine('rpart', xval=10)."
            )
        if len(errors := self._data.cp_table["xerror"]) > 1 and np.isnan(errors).all():
            raise TidytreeValueError(
                "plot_cp() needs cross-validated errors, but synthetic rows or case weights made "
                "this tree's folds invalid.\nChoose cost_complexity with tune_grid() instead."
            )
        return plot_cp_curve(self.cptable)

    def _validate_stored_schema(self, predictors: Schema, outcome: ColumnType) -> None:
        require_same_schema(self._data.schema, predictors)
        require(self._data.outcome_type.levels == outcome.levels, "the classes must match")

    def _get_input_schema(self) -> Mapping[str, ColumnType | None]:
        schema, preprocessor = self._data.schema, self._preprocessor
        return schema if preprocessor is None else get_input_schema(preprocessor, schema)

    def _apply_to_trial_row(self) -> None:
        self._predict_table(create_trial_table(self._data.schema), True).to_columns()
        if self._preprocessor is not None:
            table = create_trial_table(self._get_input_schema())
            self._preprocessor._compute_predictors(table, "predict()")

    def _build_query_plan(self, caller: str) -> QueryPlan:
        data, plan = self._data, QueryPlan(self._get_input_schema())
        if self._preprocessor is not None:
            plan = plan.add_layer(self._preprocessor._build_predictor_expressions())
        predictions = self._build_expressions(data.schema)
        return plan.add_predictions(predictions, data.schema, data.outcome_type, takes_missing=True)

    def _build_score(self, schema: Schema, level_code: int, /) -> AdditiveScore:
        total = TreeSum(encode_variables(schema), [self._data.arrays], level_code)
        return AdditiveScore.from_terms(total)

    def _create_explainer(self, caller: str) -> Explainer:
        schema, outcome = self._data.schema, self._data.outcome_type
        return Explainer(
            preprocessor=self._preprocessor,
            schema=schema,
            outcome=outcome,
            select_rows=lambda table: validate_schema(table, schema, caller, unseen="missing"),
            predict=lambda table: self._predict_table(table, True),
            build_score=lambda level_code: self._build_score(schema, level_code),
            default_event=outcome.default_event,
            caller=caller,
        )

    def _build_expressions(self, schema: Schema, /) -> PredictionExpressions:
        data, variables = self._data, encode_variables(schema)
        estimates = evolve(data.arrays, values=data.node_statistics.estimates[:, None])
        codes = range(len(data.outcome_type.levels))
        probabilities = [TreeSum(variables, [data.arrays], code) for code in codes]
        return PredictionExpressions(TreeSum(variables, [estimates]), probabilities)

    def _with_preprocessor(
        self, preprocessor: TrainedPreprocessor, overwritten_columns: frozenset[str] = frozenset()
    ) -> Self:
        """Return a copy that computes its predictors from raw data with `preprocessor`."""
        return evolve(self, preprocessor=preprocessor, overwritten_columns=overwritten_columns)

    def _prepare_export(
        self, digits: int, roundint: bool, caller: str
    ) -> tuple[dict[int, Node], SplitFormatter]:
        """Return the nodes, in any raw units, and the formatter for the user's options."""
        nodes, ranges = build_nodes(self._data), self._data.integer_ranges
        if raw_units := self._raw_units:
            nodes = raw_units.convert_nodes(nodes)
            splits = (split for node in nodes.values() for split in node.splits)
            ranges = raw_units.convert_integer_ranges(ranges, splits)
        return nodes, SplitFormatter.from_options(ranges, digits, roundint, caller)

    def _with_adjusted_classes(self, adjust: Callable[[Predictions], Predictions]) -> Self:
        """Return a copy whose nodes predict the classes that `adjust` returns for them."""
        data = self._data
        predictions = adjust(data.predict_nodes(np.arange(len(data.arrays.covers))))
        return evolve(self, data=data.replace_classes(predictions.estimate.values))

    @property
    def _computed_predictors(self) -> frozenset[str]:
        """The predictors that formula functions or recipe steps compute from the raw columns."""
        if self._preprocessor is None:
            return frozenset()
        raw_columns = set(self._preprocessor._predictor_inputs) - self._overwritten_columns
        return frozenset(self._data.schema) - raw_columns

    def _read_predictors(self, new_data: object, caller: str) -> tuple[Table, pd.Index]:
        """Return the predictors of `new_data`, with the training schema, and its index."""
        schema, preprocessor = self._data.schema, self._preprocessor
        if preprocessor is None:
            table, index = read_new_table(new_data, schema, caller)
        else:
            raw_table, index = read_new_table(new_data, preprocessor._predictor_inputs, caller)
            table = preprocessor._compute_predictors(raw_table, caller)
        return validate_schema(table, schema, caller, unseen="missing"), index

    def _route_table(self, predictors: Table) -> NDArray[np.integer]:
        """Return the index of the last node that each row of validated `predictors` reaches."""
        return route_table(self._data.arrays, predictors)

    def _predict_table(self, predictors: Table, with_probabilities: bool) -> Predictions:
        """Predict each row of the validated `predictors`."""
        return self._data.predict_nodes(self._route_table(predictors), with_probabilities)

    def _predict_node_numbers(self, predictors: Table) -> NDArray[Any]:
        """Return the number of the last node that each row of validated `predictors` reaches."""
        return self._data.topology.numbers.take(self._route_table(predictors))

    def _build_importance_table(self) -> pd.DataFrame:
        return self.variable_importance.rename_axis("Variable").reset_index(name="Importance")
