"""The CART builder: it schedules the kernels' steps on threads."""

from collections.abc import Callable

import numpy as np
from attrs import frozen

from tidytree.core.arrays import Bools, Floats
from tidytree.core.runtime.threads import ThreadPool, get_thread_limit, raise_if_cancelled
from tidytree.tree.cart.allocation import (
    Allocation,
    BuildShape,
    Workspace,
    allocate_arrays,
    reserve_capacity,
)
from tidytree.tree.cart.controls import Controls
from tidytree.tree.cart.criteria import Criterion
from tidytree.tree.cart.kernels.build_level import (
    DONE,
    INITIALIZE_NODES,
    PARALLEL_STEPS,
    RESET_CANDIDATES,
    SCAN_VARIABLES,
    run_steps,
)
from tidytree.tree.cart.kernels.records import NODE_DTYPE
from tidytree.tree.cart.kernels.state import (
    PROGRESS_DTYPE,
    BuildOptions,
    RowArrays,
    ThreadBuffers,
)
from tidytree.tree.cart.node_arrays import NodeArrays
from tidytree.tree.cart.sorted_data import SortedData

# Below this many entries in a depth level, waking a thread costs more time than it saves.
_MIN_ENTRIES_FOR_THREADING = 2**17
# Above either limit, the kernel returns after each step so that Python can handle Ctrl-C.
_MAX_ENTRIES_FOR_SINGLE_CALL = 2**21
_MAX_FACTOR_LEVELS_FOR_SINGLE_CALL = 16
_ROOT = np.zeros(1, NODE_DTYPE)[0]
_ROOT["parent"], _ROOT["complexity_bound"] = -1, np.inf


@frozen(eq=False)
class BuildConfig:
    """The criterion and options with which `grow_tree` builds a tree.

    Attributes
    ----------
    costs : shape (variable_count,)
        The divisor of each variable's improvement.
    may_be_missing : shape (variable_count,)
        Whether a variable may be missing at prediction time, so that its splits need surrogates.
        Other splits get surrogates only if a training row needs them.
    alpha
        The reduction in risk that a split must be able to exceed; NaN for ``controls.cp`` times
        the root's risk.
    handles_absent_levels
        Whether a split on a factor also gets surrogates if a level is absent from its node.
    """

    criterion: Criterion
    controls: Controls
    costs: Floats
    may_be_missing: Bools
    alpha: float = np.nan
    handles_absent_levels: bool = True


def grow_tree(
    data: SortedData, config: BuildConfig, workspace: Workspace | None = None
) -> NodeArrays:
    """Build every split that rpart might retain; `prune_to_limits` selects those that it does.

    Parameters
    ----------
    data
        The training rows. Its `entries` are overwritten.
    config
        The criterion and options.
    workspace
        If provided, the result is valid only until this thread's next call with it.
    """
    variable_count, entry_count = len(data.entries), data.entries.size
    is_large = entry_count > _MIN_ENTRIES_FOR_THREADING
    thread_count = min(get_thread_limit(), variable_count) if is_large else 1
    builder = _TreeBuilder(data, config, thread_count, workspace.allocation if workspace else None)
    if thread_count > 1:
        with ThreadPool(thread_count) as pool:
            node_arrays = builder.build_nodes(lambda step: builder.run_step_in_pool(step, pool))
    else:
        is_single_call = (
            entry_count <= _MAX_ENTRIES_FOR_SINGLE_CALL and not builder.has_slow_searches
        )
        node_arrays = builder.build_nodes(lambda step: builder.run_step(step, is_single_call))
    if workspace:
        workspace.allocation = builder.allocation._replace(build_arrays=builder.build_arrays)
    return node_arrays


class _TreeBuilder:
    """The mutable state of one `grow_tree` call; `kernels.state` describes its arrays."""

    def __init__(
        self,
        data: SortedData,
        config: BuildConfig,
        thread_count: int,
        reused: Allocation | None,
    ) -> None:
        variable_count, position_count = data.entries.shape
        max_level_count, class_count = max(data.level_counts.tolist()), config.criterion.class_count
        self.has_slow_searches = (
            max_level_count > _MAX_FACTOR_LEVELS_FOR_SINGLE_CALL and class_count > 2
        )
        self.options = _get_build_options(config, data)
        self.criterion_arrays = config.criterion.build_arrays(data.y, data.weights)
        # Rare options share one kernel with and without factors, which halves their compilations.
        is_rare = any(
            getattr(self.criterion_arrays, name) is not None
            for name in ("weights", "masses", "xlogx_table")
        )
        self.has_factors = True if max_level_count or is_rare else None
        weights, masses = self.criterion_arrays[:2]
        shape = BuildShape(
            variable_count,
            position_count,
            class_count,
            max_level_count,
            self.options.factor_count,
            min(config.controls.maxcompete + 1, variable_count),
            self.options.max_surrogates,
            thread_count,
            has_weights=weights is not None,
            has_integer_masses=masses is None or masses.dtype.kind == "i",
        )
        self.allocation = reused if reused and reused.shape == shape else allocate_arrays(shape)
        _, row_scratch, self.thread_buffers, self.build_arrays = self.allocation
        inputs = data.row_indices.copy(), data.y.copy(), data.order.copy()
        self.row_arrays = RowArrays(data.x, data.entries, data.level_counts, *inputs, *row_scratch)
        self.progress = np.zeros(1, PROGRESS_DTYPE)
        progress = self.progress[0]
        progress["node_count"], progress["alpha"] = 1, config.alpha
        self.build_arrays.nodes[0] = _ROOT
        self.build_arrays.nodes[0]["row_count"] = position_count

    def build_nodes(self, run_step: Callable[[int], int]) -> NodeArrays:
        """Call `run_step`, which returns the next step, until the tree is complete."""
        step = INITIALIZE_NODES
        while (step := run_step(step)) != DONE:
            raise_if_cancelled()
            if step == RESET_CANDIDATES:
                required = self.progress["required_capacities"][0].tolist()
                self.build_arrays = reserve_capacity(self.build_arrays, required)
        node_count, split_count, element_count, *_ = self.progress[0].item()
        return NodeArrays(
            self.build_arrays.nodes[:node_count],
            self.build_arrays.class_counts[:node_count],
            self.build_arrays.splits[:split_count],
            self.build_arrays.level_branches[:element_count],
        )

    def run_step(self, step: int, run_until_done: bool = False, thread_index: int = 0) -> int:
        """Run `step` on the variables of `thread_index`, and return the next step."""
        buffers = self.thread_buffers[thread_index]
        if step != SCAN_VARIABLES or not self.has_slow_searches:
            return self._call_kernel(step, run_until_done, buffers)
        # Exhaustive subset searches are slow, so Python checks for Ctrl-C before each one.
        variables = buffers.variables
        slow_mask = self.row_arrays.level_counts[variables] > _MAX_FACTOR_LEVELS_FOR_SINGLE_CALL
        for group in (variables[~slow_mask], *variables[slow_mask, None]):
            raise_if_cancelled()
            next_step = self._call_kernel(step, False, buffers._replace(variables=group))
        return next_step

    def _call_kernel(self, step: int, run_until_done: bool, buffers: ThreadBuffers) -> int:
        return run_steps(
            step,
            run_until_done,
            self.progress,
            self.options,
            self.row_arrays,
            self.build_arrays,
            buffers,
            self.has_factors,  # type: ignore[arg-type]
            *self.criterion_arrays,
        )

    def run_step_in_pool(self, step: int, pool: ThreadPool) -> int:
        """Run `step` on all variables, in `pool` if the level is large; return the next one."""
        if step not in PARALLEL_STEPS:
            return self.run_step(step)
        if self.active_entry_count < _MIN_ENTRIES_FOR_THREADING:
            for thread_index in range(1, len(self.thread_buffers)):
                self.run_step(step, thread_index=thread_index)
            return self.run_step(step)
        return pool.run_on_each_thread(lambda index: self.run_step(step, thread_index=index))[0]

    @property
    def active_entry_count(self) -> int:
        """The number of entries in the current depth level, over all variables."""
        last_node = self.build_arrays.nodes[self.progress["node_count"][0] - 1]
        return int(last_node["start"] + last_node["row_count"]) * len(self.row_arrays.entries)


def _get_build_options(config: BuildConfig, data: SortedData) -> BuildOptions:
    """Return the kernels' options from `config`, with the limits clamped to the size of `data`."""
    controls, (variable_count, row_count) = config.controls, data.entries.shape
    return BuildOptions(
        cp=float(controls.cp),
        min_split_size=min(controls.minsplit, row_count + 1),
        min_leaf_size=min(controls.minbucket, row_count),
        max_depth=controls.maxdepth,
        factor_count=variable_count - data.level_counts.tolist().count(0),
        max_surrogates=min(controls.maxsurrogate, variable_count - 1),
        uses_complete_rows=controls.surrogatestyle == 1,
        routes_missing=controls.usesurrogate > 0 and True in data.has_missing.tolist(),
        uses_majority=controls.usesurrogate == 2 and controls.maxsurrogate > 0,
        handles_absent_levels=config.handles_absent_levels,
        costs=config.costs,
        may_be_missing=config.may_be_missing,
    )
