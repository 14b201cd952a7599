"""A numba compiler for kernels, which omits the work that code without allocation does not need."""

import gc
from collections.abc import Iterator
from contextlib import closing, contextmanager
from copy import copy
from typing import Any

from numba import types
from numba.core import analysis, ir
from numba.core.caching import CompileResultCacheImpl
from numba.core.compiler import CompilerBase, compile_result
from numba.core.funcdesc import PythonFunctionDescriptor
from numba.core.interpreter import Interpreter
from numba.core.ir_utils import build_definitions
from numba.core.rewrites import rewrite_registry
from numba.core.ssa import reconstruct_ssa
from numba.core.targetconfig import ConfigStack
from numba.core.typed_passes import NopythonTypeInference, PreLowerStripPhis
from numba.core.typing import signature as create_signature
from numba.cpython.builtins import cast_int, max_vararg, min_vararg
from numba.extending import intrinsic

from tidytree.core.runtime.background_compiler import BackgroundCompiler
from tidytree.core.runtime.linking import Library
from tidytree.core.runtime.lowering import KernelLowering
lazy from tidytree.core.runtime.threads import get_total_thread_limit

# A subroutine with at most this many unoptimized instructions is copied into its callers,
# where LLVM may inline it.
_MAX_COPIED_INSTRUCTION_COUNT = 500


class _Session:
    """The state that a kernel's compilation shares with that of its callees.

    numba's compiler lock admits one session at a time.
    """

    current: _Session | None = None

    def __init__(self, typing_context: Any) -> None:
        self.background = BackgroundCompiler()
        self.typing_context = copy(typing_context)
        self._resolve_uncached = self.typing_context.resolve_function_type
        self.typing_context.resolve_function_type = self._resolve_call
        self._signatures: dict[Any, Any] = {}

    def _resolve_call(self, function: Any, arguments: Any, keywords: Any) -> Any:
        """Return the signature of a call. Type inference repeats a few calls thousands of times."""
        if isinstance(function, types.Dispatcher) and function.dispatcher.targetoptions.get(
            "forceinline"
        ):
            # A specialization for each constant is redundant, because LLVM folds it after inlining.
            arguments = map(types.unliteral, arguments)
        key = function, tuple(arguments), frozendict(keywords)
        if key not in self._signatures:
            self._signatures[key] = self._resolve_uncached(*key[:2], keywords)
        return self._signatures[key]


@contextmanager
def _join_session(typing_context: Any) -> Iterator[_Session]:
    if _Session.current:
        yield _Session.current
        return
    was_collecting, session = gc.isenabled(), _Session(typing_context)
    try:
        _Session.current = session
        gc.disable()  # compilation creates millions of objects, and most of them stay in use
        with closing(session.background):
            yield session
    finally:
        _Session.current = None
        if was_collecting:
            gc.enable()


def is_compiling() -> bool:
    """Return whether the caller, which holds numba's compiler lock, is compiling a callee."""
    return _Session.current is not None


class KernelCompiler(CompilerBase):  # type: ignore[misc]
    """Compiles a kernel, a subroutine or an inline function.

    It supports neither closures, generators, ``with``, ``try`` nor ``literal_unroll``.
    """

    def _compile_core(self) -> Any:
        state = self.state
        is_kernel = not state.flags.no_cpython_wrapper
        with ConfigStack().enter(state.flags.copy()), _join_session(state.typingctx) as session:
            state.typingctx = session.typing_context
            _build_typed_ir(state)
            library, descriptor, environment = _lower_function(state)
            if is_kernel:
                symbols = [descriptor.mangled_name, descriptor.llvm_cpython_wrapper_name]
                library.create_object_file(symbols, None)
            elif not state.flags.forceinline and (
                library.instruction_count > _MAX_COPIED_INSTRUCTION_COUNT
            ):
                background = session.background if get_total_thread_limit() > 1 else None
                library.create_object_file([descriptor.mangled_name], background)
            signature = create_signature(state.return_type, *state.args)
            result = _create_result(
                state.targetctx, library, descriptor, signature, environment if is_kernel else None
            )
        state.targetctx.insert_user_function(result.entry_point, descriptor, [library])
        return result


def _build_typed_ir(state: Any) -> None:
    """Set ``state.func_ir`` and its types, with fewer passes and liveness analyses than numba."""
    state.func_ir = function_ir = Interpreter(state.func_id).interpret(state.bc)
    analysis.rewrite_semantic_constants(function_ir, state.args)
    analysis.dead_branch_prune(function_ir, state.args)
    rewrite_registry.apply("before-inference", state)
    analysis.dead_branch_prune(function_ir, state.args)
    reconstruct_ssa(function_ir)
    function_ir._definitions = build_definitions(function_ir.blocks)
    analysis.dead_branch_prune(function_ir, state.args)
    _replace_builtins(function_ir)
    NopythonTypeInference().run_pass(state)
    PreLowerStripPhis()._strip_phi_nodes(function_ir)
    function_ir._definitions = build_definitions(function_ir.blocks)


def _wrap_variadic(reduction: Any) -> Any:
    """Return an intrinsic that passes its arguments as one tuple to the intrinsic `reduction`."""

    def type_call(typing_context: Any, *values: Any) -> Any:
        if not all(isinstance(value, types.Number | types.Boolean) for value in values):
            return None
        return reduction._defn(typing_context, types.StarArgTuple.from_types(values))

    return intrinsic(type_call)


# numba compiles a function around each of these intrinsics, for each combination of types.
_BUILTIN_INTRINSICS = frozendict(
    {int: cast_int, min: _wrap_variadic(min_vararg), max: _wrap_variadic(max_vararg)}
)


def _replace_builtins(function_ir: Any) -> None:
    """Replace ``int``, ``min`` and ``max`` with intrinsics, which accept only separate numbers."""
    for block in function_ir.blocks.values():
        for assignment in block.find_insts(ir.Assign):
            if isinstance(source := assignment.value, ir.Global) and callable(source.value):
                source.value = _BUILTIN_INTRINSICS.get(source.value, source.value)


def _lower_function(state: Any) -> tuple[Library, Any, Any]:
    """Return the LLVM code of ``state.func_ir``, its descriptor and its environment."""
    context, flags = state.targetctx, state.flags
    library = Library(context.codegen(), state.func_id.func_qualname)
    descriptor = PythonFunctionDescriptor.from_specialized_function(
        state.func_ir,
        state.typemap,
        state.return_type,
        state.calltypes,
        mangler=context.mangler,
        inline=flags.forceinline,
        noalias=flags.noalias,
        abi_tags=(),
    )
    with context.push_code_library(library):
        lowering = KernelLowering(context, library, descriptor, state.func_ir, state.metadata)
        lowering.lower()
        if not flags.no_cpython_wrapper:
            lowering.create_cpython_wrapper(flags.release_gil)
    descriptor.typemap = descriptor.calltypes = None
    return library, descriptor, lowering.env


def _create_result(
    context: Any, library: Library, descriptor: Any, signature: Any, environment: Any
) -> Any:
    """Return numba's compilation result. Only a kernel has an `environment`, and is loaded."""
    return compile_result(
        target_context=context,
        typing_context=context.typing_context,
        # The dispatcher identifies an overload by its entry point, which must be a built-in.
        entry_point=library.__sizeof__
        if environment is None
        else context.get_executable(library, descriptor, environment),
        library=library,
        fndesc=descriptor,
        signature=signature,
        environment=environment,
        objectmode=False,
        lifted=(),
        reload_init=[],
    )


class KernelSerializer(CompileResultCacheImpl):  # type: ignore[misc]
    """Stores a function with the subroutines that it calls, so that a cache file is complete."""

    def reduce(self, result: Any) -> Any:
        """Return the picklable state of the compilation `result`."""
        library = result.library
        code = library.sources, library.object_files, library.instruction_count
        return code, result.fndesc, result.signature, result.environment

    def rebuild(self, context: Any, state: Any) -> Any:
        """Load `state` into the target `context`, and return the compilation result."""
        code, descriptor, signature, environment = state
        library = Library(context.codegen(), descriptor.qualname)
        library.sources, library.object_files, library.instruction_count = code
        return _create_result(context, library, descriptor, signature, environment)
