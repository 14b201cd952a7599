"""Turns LLVM assembly into machine code.

This file also runs as the script of `BackgroundCompiler`'s process. It imports only llvmlite, so
that the process starts quickly.
"""

import pickle
import sys
from collections.abc import Collection, Iterable
from typing import Any

from llvmlite import binding as llvm


def link_modules(sources: Iterable[str], exported_symbols: Collection[str]) -> Any:
    """Link `sources` into one module, whose only external functions are `exported_symbols`."""
    module, *callees = map(llvm.parse_assembly, sources)
    for callee in callees:
        module.link_in(callee)
    for function in module.functions:
        if not (function.is_declaration or function.name in exported_symbols):
            function.linkage = "internal"
    module.verify()
    return module


def optimize_module(module: Any, target_machine: Any) -> None:
    """Run LLVM's ``-O3`` pipeline on `module`."""
    options = llvm.create_pipeline_tuning_options(speed_level=3)
    options.loop_vectorization, options.slp_vectorization = True, False
    # Without a first round on each function, some loops are 10% slower. Python wrappers skip it.
    for function in module.functions:
        if not (function.is_declaration or function.name.startswith("_ZN7cpython")):
            pass_builder = llvm.create_pass_builder(target_machine, options)
            pass_builder.getFunctionPassManager().run(function, pass_builder)
    pass_builder = llvm.create_pass_builder(target_machine, options)
    pass_builder.getModulePassManager().run(module, pass_builder)


def generate_object_code(
    sources: Iterable[str], exported_symbols: Collection[str], target_options: dict[str, Any]
) -> bytes:
    """Return the object file of `sources`, for a target machine with `target_options`."""
    target = llvm.Target.from_triple(llvm.get_process_triple())
    target_machine = target.create_target_machine(**target_options)
    module = link_modules(sources, exported_symbols)
    optimize_module(module, target_machine)
    return bytes(target_machine.emit_object(module))


def _serve_requests() -> None:
    """Call `generate_object_code` for each pickle on stdin, until the parent closes it or dies."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    while sys.stdin.buffer.peek():  # type: ignore[union-attr]
        pickle.dump(generate_object_code(*pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve_requests()
