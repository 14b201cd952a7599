"""A numba code library that optimizes and assembles each function once, and only when needed.

numba's own library generates machine code for every function immediately, and copies its LLVM code
into every caller, where it is optimized and assembled again.
"""

from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from llvmlite.binding import ObjectFileRef
from numba.core import cgutils
from numba.core.codegen import CodeLibrary
from numba.core.runtime import rtsys

from tidytree.core.runtime.background_compiler import BackgroundCompiler
from tidytree.core.runtime.code_generation import (
    generate_object_code,
    link_modules,
    optimize_module,
)


class ObjectFile:
    """The machine code of one function, generated in the background or on first use."""

    def __init__(self, arguments: tuple[Any, ...], background: BackgroundCompiler | None) -> None:
        self._arguments, self._code = arguments, b""
        self._future: Future[bytes] | None = background.submit(arguments) if background else None

    def get_code(self) -> bytes:
        """Return the code, and generate it here unless the background process has started on it."""
        if not self._code and self._future and not self._future.cancel():
            with suppress(Exception):  # an error in the code is raised again below
                self._code = self._future.result()
        self._code = self._code or generate_object_code(*self._arguments)
        return self._code

    def __getstate__(self) -> dict[str, bytes]:
        return {"_code": self.get_code()}


class Library(CodeLibrary):  # type: ignore[misc]
    """The code of a function and of its callees.

    Attributes
    ----------
    sources
        The LLVM assembly that a caller must include, by symbol, starting with the function's own.
        It is empty if callers use the function's object file.
    object_files
        The machine code that a process must load before it runs the function or a caller, by
        symbol. A function follows those that it calls.
    instruction_count
        The number of unoptimized instructions in `sources`, without numba's own functions.
    """

    def __init__(self, codegen: Any, name: str) -> None:
        super().__init__(codegen, name)
        self.sources: dict[str, str] = {}
        self.object_files: dict[str, ObjectFile] = {}
        self.instruction_count = 0
        self._arguments: tuple[Any, ...] = ()

    def add_ir_module(self, module: Any) -> None:
        """Add the llvmlite `module` of the function or of its Python wrapper."""
        symbol = next(function.name for function in module.functions if function.blocks)
        self.sources = {symbol: cgutils.normalize_ir_text(str(module))} | self.sources
        blocks = (block for function in module.functions for block in function.blocks)
        self.instruction_count += sum(len(block.instructions) for block in blocks)
        self._dynamic_globals += [name for name in module.globals if "numba.dynamic" in name]

    def add_linking_library(self, library: Any) -> None:
        """Add the `library` of a callee."""
        if isinstance(library, Library):
            self.sources |= library.sources
            self.object_files |= library.object_files
            self.instruction_count += library.instruction_count
        elif library is not rtsys.library:
            source = str(library._get_module_for_linking())
            self.sources[source] = source  # its definitions may be duplicated, so any key will do
        self._dynamic_globals += library._dynamic_globals

    def create_object_file(self, symbols: list[str], background: BackgroundCompiler | None) -> None:
        """Replace `sources` with an object file that defines `symbols`."""
        target_options = {"opt": 3}
        self._codegen._customize_tm_options(target_options)
        self._arguments = list(self.sources.values()), symbols, target_options
        self.object_files[symbols[0]] = ObjectFile(self._arguments, background)
        self.sources, self.instruction_count = {}, 0

    def finalize(self) -> None:
        """Do nothing, because code is generated on first use."""

    def get_pointer_to_function(self, name: str) -> int:
        """Load the object files, and return the address of the function `name`."""
        self._load_object_files()
        return int(self._codegen._engine.get_function_address(name))

    def _load_object_files(self) -> None:
        engine = self._codegen._engine
        # The background process works from the first file, so this one starts from the last.
        for object_file in reversed(self.object_files.values()):
            object_file.get_code()
        for symbol, object_file in self.object_files.items():
            if not engine.is_symbol_defined(symbol):
                engine._ee.add_object_file(ObjectFileRef.from_data(object_file.get_code()))
                engine.finalize_object()
                engine._defined_symbols.add(symbol)

    def get_function(self, name: str) -> Any:
        """Return the optimized LLVM function `name`."""
        return self._build_optimized_module().get_function(name)

    def get_llvm_str(self) -> str:
        """Return the optimized LLVM assembly, for ``inspect_llvm``."""
        return str(self._build_optimized_module())

    def get_asm_str(self) -> str:
        """Return the native assembly, for ``inspect_asm``."""
        return str(self._codegen._tm.emit_assembly(self._build_optimized_module()))

    def _build_optimized_module(self) -> Any:
        if not self._arguments:
            raise ValueError(f"{self.name} was loaded from the cache, or is copied into callers.")
        module = link_modules(*self._arguments[:2])
        optimize_module(module, self._codegen._tm)
        return module
