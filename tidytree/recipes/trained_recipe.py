"""`TrainedRecipe`: a recipe whose steps have been estimated on training data."""

from collections.abc import Mapping
from functools import cached_property
from typing import Literal, Self

import pandas as pd
from attrs import evolve, field, frozen

from tidytree.core.dataframes.conversion import (
    get_column_names,
    read_table,
    require_columns,
)
from tidytree.core.dataframes.records import NewData, as_new_frame
from tidytree.core.dataframes.schema_validation import validate_schema
from tidytree.core.errors import TidytreeValueError, format_count
from tidytree.core.expressions import ColumnReference, Expression, Membership, choose
from tidytree.core.html_view import Field, render_card
from tidytree.core.outcome.path import OutcomePath
from tidytree.core.prediction_expressions import NoExpressionError
from tidytree.core.query_plan import QueryPlan, SqlExportable
from tidytree.core.savable import Savable, create_trial_table
from tidytree.core.selectors import Columns, SelectorScope, resolve_columns
from tidytree.core.storable import NOT_STORED, require, storable
from tidytree.core.table import Schema, Table
from tidytree.core.validation import validate_choice
from tidytree.recipes.baked_frame import build_baked_frame
from tidytree.recipes.execution_plan import ExecutionPlan, Stage, build_execution_plan
from tidytree.recipes.formatting import (
    build_step_table,
    describe_recipe,
    find_step_index,
    format_recipe,
    format_trained_step,
)
from tidytree.recipes.lineage import Lineage
from tidytree.recipes.roles import (
    Roles,
    build_role_table,
    require_single_outcome,
    update_required_roles,
)
from tidytree.recipes.trained_step import TrainedStep


@storable("trained_recipe")
@frozen(eq=False, repr=False)
class TrainedRecipe(Savable, SqlExportable):
    """A recipe's steps with their estimates, from `Recipe.prep` or a fitted workflow.

    Attributes
    ----------
    input_roles, roles
        The roles of each column by name, before the steps and after them.
    """

    _trained_steps: tuple[TrainedStep, ...]
    input_roles: Roles
    roles: Roles
    _training_row_count: int
    _output_schema: Schema
    _input_kinds: Mapping[str, str]
    _outcome_paths: Mapping[str, OutcomePath]
    # The roles whose columns bake() needs even if no step reads them. None stands for no role.
    _required_roles: frozenset[str | None] = frozenset()
    # The training data before and after the steps, if prep() was called with retain=True.
    _retained_data: tuple[pd.DataFrame, Table] | None = field(default=None, metadata=NOT_STORED)

    def bake(self, new_data: NewData | None, *columns: Columns) -> pd.DataFrame:
        """Apply the steps, with the estimates from training.

        Parameters
        ----------
        new_data
            A DataFrame, a dict or a list of dicts; the outcome is optional. None returns the
            processed training data, to which the steps with ``skip=True`` were also applied.
        *columns
            Names or selectors of the columns to return; by default, all columns.

        Returns
        -------
        pandas.DataFrame
            Has the index of the data. Columns that no step modifies keep their dtype.
        """
        if new_data is not None:
            return self._bake_new_data(as_new_frame(new_data, "bake()"), columns)
        if self._retained_data is None:
            raise TidytreeValueError(
                "bake() needs data in new_data, because this recipe did not retain its training "
                "data.\nPass the training data, or call prep() with retain=True. A model file "
                "never has that data."
            )
        names = list(self.roles)
        return self._bake_retained_data(
            self._resolve_output_names(columns, names) if columns else names
        )

    def tidy(
        self,
        number: int | None = None,
        id: str | None = None,
        type: Literal["coef", "variance"] = "coef",
    ) -> pd.DataFrame:
        """List the steps, or the estimates of one step.

        Parameters
        ----------
        number
            The step's number, from 1, as printed.
        id
            The step's id, as an alternative to `number`.
        type
            For `Recipe.step_pca`, whether to return the loadings or the variances.
        """
        steps = [trained.step for trained in self._trained_steps]
        if number is None and id is None:
            return build_step_table(steps, is_trained=True)
        trained = self._trained_steps[find_step_index(steps, number, id)]
        learned = trained.learned
        terms = learned.retained_names or learned.input_names or learned.removed_names
        estimates = learned.estimates or {"terms": list(terms)}
        validate_choice(type, "type", "tidy()", ("coef", "variance"))
        columns = estimates(type) if callable(estimates) else estimates
        return pd.DataFrame(columns).assign(id=trained.step.id)

    def summary(self, original: bool = False) -> pd.DataFrame:
        """List the columns after the steps, with their types and roles.

        Parameters
        ----------
        original
            Whether to list the columns before the steps instead.
        """
        if original:
            return build_role_table(self.input_roles, self._input_kinds, self.input_roles)
        return build_role_table(self.roles, self._output_kinds, self.input_roles)

    def update_role_requirements(self, role: str | None, *, bake: bool | None = None) -> Self:
        """Set whether `bake` needs the columns that have a role.

        Parameters
        ----------
        role, bake
            See `Recipe.update_role_requirements`.
        """
        roles = update_required_roles(self._required_roles, self.input_roles, role, bake)
        return evolve(self, required_roles=roles)

    def __repr__(self) -> str:
        formatted_steps = [format_trained_step(trained) for trained in self._trained_steps]
        return format_recipe(self._title, self.input_roles, formatted_steps)

    def _repr_html_(self) -> str:
        return render_card(self._title, self._describe())

    @property
    def _title(self) -> str:
        return f"Recipe, trained on {format_count(self._training_row_count, 'row')}"

    def _describe(self) -> dict[str, Field]:
        """Return the fields of the HTML view."""
        return describe_recipe(self.input_roles, self._trained_steps)

    @property
    def _predictor_inputs(self) -> tuple[str, ...]:
        """The columns from which the predictors are computed."""
        return self._predictor_plan.input_names

    @property
    def _is_row_wise(self) -> bool:
        """Whether the predictors of a row depend on no other row."""
        stages = self._predictor_plan.stages
        return all(operation.is_row_wise for stage in stages for operation in stage.operations)

    @property
    def _outcome_path(self) -> OutcomePath:
        """The steps on the outcome, skipped or not. A model's recipe has exactly one outcome."""
        return self._outcome_paths[require_single_outcome(self.roles, "A model")]

    def _validate_stored(self) -> None:
        require(tuple(self._outcome_paths) == self.roles.outcomes, "each outcome needs a path")

    def _apply_to_trial_row(self) -> None:
        self._compute_predictors(create_trial_table(self._get_input_schema()), "bake()").to_frame()

    def _get_overwritten_columns(self) -> frozenset[str]:
        """Return the names of the columns that the steps create or modify in new data."""
        applied_steps = (trained for trained in self._trained_steps if not trained.step.skip)
        return frozenset(name for trained in applied_steps for name in trained.learned.output_names)

    def _compute_predictors(self, table: Table, caller: str) -> Table:
        """Return the predictors for every row of `table`. Steps on rows are not applied."""
        return self._predictor_plan.compute_outputs(table, caller)

    def _trace_sources(self, sources: Mapping[str, str]) -> Mapping[str, str]:
        """Return the source of each predictor, in the order of the training data's columns."""
        indices = {name: index for index, name in enumerate(self.input_roles)}
        pairs = self._lineage.sources.items()
        return dict(sorted(pairs, key=lambda pair: indices.get(pair[1], len(indices))))

    def _build_predictor_expressions(self) -> dict[str, Expression]:
        """Return each predictor as an expression of the columns of `_get_input_schema`.

        For a step without expressions, raise a `NoExpressionError` with the step's call.
        """
        return self._predictor_plan.build_expressions()

    def _build_query_plan(self, caller: str) -> QueryPlan:
        """Return the predictors of `bake`, in which an unseen level of a categorical is missing."""
        for stage in self._stages:
            if stage.row_change and not stage.skip:
                raise NoExpressionError(f"{stage.caller} with skip=False")
        predictors, categoricals = self._build_predictor_expressions(), dict[str, Expression]()
        computed_names = self._get_overwritten_columns().intersection(predictors)
        for name, column_type in self._output_schema.items():
            if name in computed_names and column_type.is_categorical:
                column = ColumnReference(name)
                categoricals[name] = choose((Membership(column, column_type.levels), column))
        return QueryPlan(self._get_input_schema()).add_layer(predictors).add_layer(categoricals)

    def _get_input_schema(self) -> Schema:
        """Return the training type of each of `_predictor_inputs`."""
        plan, types = self._predictor_plan, dict(self._output_schema)
        # The first stage that reads a column has its original type.
        for stage in reversed(plan.stages):
            types.update(stage.schema)
        return {name: types[name] for name in plan.input_names if name in types}

    @cached_property
    def _stages(self) -> list[Stage]:
        return [stage for trained in self._trained_steps for stage in trained.stages]

    @cached_property
    def _lineage(self) -> Lineage:
        return Lineage.from_plan(self._predictor_plan, self.input_roles)

    @cached_property
    def _predictor_plan(self) -> ExecutionPlan:
        stages = [stage for stage in self._stages if not stage.row_change and not stage.skip]
        return build_execution_plan(self.roles.predictors, stages)

    @property
    def _output_kinds(self) -> dict[str, str]:
        kinds = {name: column_type.kind for name, column_type in self._output_schema.items()}
        return {**self._input_kinds, **kinds}

    def _resolve_output_names(self, columns: Columns, names: list[str]) -> list[str]:
        """Return the `names` that `columns` selects, or all of them if `columns` is empty."""
        if not columns:
            return names
        scope = SelectorScope(names, self._output_kinds, self.input_roles | self.roles)
        return resolve_columns(columns, scope, "bake()")

    def _bake_retained_data(self, names: list[str]) -> pd.DataFrame:
        assert self._retained_data is not None
        training_frame, processed_table = self._retained_data
        computed_names = {
            name for trained in self._trained_steps for name in trained.learned.output_names
        }
        return build_baked_frame(names, processed_table, computed_names, training_frame)

    def _bake_new_data(self, data: pd.DataFrame, columns: Columns) -> pd.DataFrame:
        caller, available_names = "bake()", get_column_names(data)
        if self._required_roles:
            required_names = (
                name
                for name, roles in self.input_roles.items()
                if not self._required_roles.isdisjoint(roles or (None,))
            )
            require_columns(required_names, available_names, caller)
        names, computed_names = self._list_baked_columns(available_names)
        names = self._resolve_output_names(columns, names)
        stages = [stage for stage in self._stages if not stage.skip]
        plan = build_execution_plan([name for name in names if name in computed_names], stages)
        pass_through_names = [name for name in names if name not in computed_names]
        require_columns([*plan.input_names, *pass_through_names], available_names, caller)
        table = plan.compute_outputs(read_table(data, plan.input_names, caller), caller)
        # Stages preserve unseen levels for step_novel(); in the result they become missing.
        schema = self._output_schema
        categorical_schema = {
            name: schema[name]
            for name in plan.output_names
            if name in schema and schema[name].is_categorical
        }
        categoricals = validate_schema(table, categorical_schema, caller, unseen="missing")
        table = table.assign_columns(categoricals.columns)
        return build_baked_frame(names, table, computed_names, data, plan.stages)

    def _list_baked_columns(self, available_names: list[str]) -> tuple[list[str], set[str]]:
        """Return the names of the columns that `bake` returns, and of those that it computes.

        The outcome and pass-through columns are omitted if they are not in `available_names`, and
        so are the columns derived from an omitted outcome.
        """
        names, computed_names = list(self.input_roles), set[str]()
        absent_names = set(names).difference(available_names, self.input_roles.predictors)
        outcome_derived_names = set(self.input_roles.outcomes)
        for trained in self._trained_steps:
            if trained.step.skip:
                continue
            names = trained.learned._transform_names(names)
            for operation in trained.learned.operations:
                if operation.is_row_wise and any(
                    name in absent_names and name in outcome_derived_names
                    for name in operation.input_names
                ):
                    absent_names.update(operation.output_names)
                    outcome_derived_names.update(operation.output_names)
                else:
                    absent_names.difference_update(operation.output_names)
                computed_names.update(operation.output_names)
            if trained.learned.row_change:
                computed_names.update(trained.learned.row_change.synthesized_names)
        return [name for name in names if name not in absent_names], computed_names
