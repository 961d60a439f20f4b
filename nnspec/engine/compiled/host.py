"""The processor, and turning LLVM's text into code for it. Only this module imports llvmlite."""

from __future__ import annotations

import os
import threading
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

_compiling = threading.Lock()
if hasattr(os, "register_at_fork"):  # A child must not inherit LLVM in the middle of a job.
    os.register_at_fork(
        before=_compiling.acquire, after_in_parent=_compiling.release, after_in_child=_compiling.release
    )


@dataclass(frozen=True)
class Processor:
    name: str
    features: str
    vector_bytes: int
    registers: int


@cache
def this_processor() -> Processor | None:
    """None where nothing can be compiled: llvmlite is not installed, or the system forbids running new code."""
    with _compiling:
        try:
            import llvmlite.binding as llvm

            llvm.check_jit_execution()
            features = llvm.get_host_cpu_features()
        except (ImportError, OSError, RuntimeError):
            return None
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        vector_bytes = 64 if features.get("avx512f") else 32 if features.get("avx") else 16
        registers = 16 if features.get("sse2") and not features.get("avx512f") else 32
        return Processor(llvm.get_host_cpu_name(), features.flatten(), vector_bytes, registers)


def machine_code(text: str, processor: Processor) -> tuple[int, Any]:
    """The address of the function `run`, and its owner. The code is freed with the owner."""
    with _compiling:  # A second thread that wants the same code waits for it.
        return _compile(text, processor)


@lru_cache(maxsize=16)  # Weights are not part of the text, so networks of one shape share their code.
def _compile(text: str, processor: Processor) -> tuple[int, Any]:
    import llvmlite.binding as llvm

    target = llvm.Target.from_triple(llvm.get_process_triple())
    machine = target.create_target_machine(processor.name, processor.features, opt=1, jit=True)
    module = llvm.parse_assembly(text)
    module.verify()
    engine = llvm.create_mcjit_compiler(module, machine)
    engine.finalize_object()
    return engine.get_function_address("run"), engine
