"""Translates numba's IR to fewer LLVM instructions than numba does. Both optimize to equal code."""

from collections import Counter
from itertools import chain
from typing import Any

from numba import types
from numba.core import cgutils, ir
from numba.core.lowering import Lower
lazy from numba.np.arrayobj import fix_integer_index, load_item, store_item


class KernelLowering(Lower):  # type: ignore[misc]
    """Counts no references, so a variable that is assigned once needs no stack slot."""

    def _find_singly_assigned_variable(self) -> None:
        assignments = (block.find_insts(ir.Assign) for block in self.blocks.values())
        self._assignment_counts = Counter(
            assignment.target.name for assignment in chain(*assignments)
        )
        self._values: dict[str, Any] = {}

    def lower_assign(self, variable_type: Any, assignment: Any) -> Any:
        """Return the value of the right side of `assignment`."""
        # numba would embed the callee's address, which is unused but must not be cached.
        if isinstance(variable_type, types.Dispatcher):
            return self.context.get_dummy_value()
        return super().lower_assign(variable_type, assignment)

    def storevar(self, value: Any, name: str, argidx: int | None = None) -> None:
        """Assign `value` to the variable `name`."""
        # In SSA form the assignment dominates every use, but a use may be lowered first.
        if self._assignment_counts[name] == 1 and name not in self.varmap:
            self._values[name] = value
        else:
            self.builder.store(value, self.getvar(name))

    def loadvar(self, name: str) -> Any:
        """Return the value of the variable `name`."""
        return self._values[name] if name in self._values else self.builder.load(self.getvar(name))

    def getvar(self, name: str) -> Any:
        """Return the stack slot of the variable `name`."""
        if name not in self.varmap:
            value_type = self.context.get_value_type(self.typeof(name))
            self.varmap[name] = cgutils.alloca_once(self.builder, value_type)
        return self.varmap[name]

    def lower_getitem(
        self, result_type: Any, expression: Any, array: Any, index: Any, signature: Any
    ) -> Any:
        """Return ``array[index]``."""
        if (pointer := self._get_element_pointer(array, index)) is None:
            return super().lower_getitem(result_type, expression, array, index, signature)
        element = load_item(self.context, self.builder, self.typeof(array.name), pointer)
        return self.context.cast(self.builder, element, signature.return_type, result_type)

    def lower_setitem(self, array: Any, index: Any, value: Any, signature: Any) -> Any:
        """Apply ``array[index] = value``."""
        if (pointer := self._get_element_pointer(array, index)) is None:
            return super().lower_setitem(array, index, value, signature)
        array_type, value_type = self.typeof(array.name), self.typeof(value.name)
        element = self.context.cast(
            self.builder, self.loadvar(value.name), value_type, array_type.dtype
        )
        return store_item(self.context, self.builder, array_type, element, pointer)

    def _get_element_pointer(self, array: Any, index: Any) -> Any:
        """Return the address of ``array[index]``, or None unless that is one unchecked element.

        numba would copy the array's descriptor to the stack for each access.
        """
        context, builder = self.context, self.builder
        array_type, index_type = self.typeof(array.name), self.typeof(index.name)
        is_tuple = isinstance(index_type, types.BaseTuple)
        index_types = list(index_type) if is_tuple else [index_type]
        if (
            context.enable_boundscheck
            or type(array_type) is not types.Array
            or array_type.layout != "C"
            or array_type.ndim != len(index_types)
            or not all(isinstance(axis_type, types.Integer) for axis_type in index_types)
        ):
            return None
        model, descriptor = context.data_model_manager[array_type], self.loadvar(array.name)
        shape = cgutils.unpack_tuple(builder, model.get(builder, descriptor, "shape"))
        index_value = self.loadvar(index.name)
        index_values = (
            cgutils.unpack_tuple(builder, index_value, len(shape)) if is_tuple else [index_value]
        )
        axes = zip(index_types, index_values, shape, strict=True)
        indices = [fix_integer_index(context, builder, *axis) for axis in axes]
        data = model.get(builder, descriptor, "data")
        return cgutils.get_item_pointer2(context, builder, data, shape, None, "C", indices)
