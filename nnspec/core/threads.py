"""Running blocks of rows on every core, each thread with memory of its own."""

from __future__ import annotations

import math
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from nnspec.core.arrays import Array

_MOST_SCRATCH_BYTES = 2**23
_CACHE_LINE = 64
_scratch = threading.local()
_lock = threading.Lock()
_restore = ExitStack()
_callers = 0


def run_on_cores(work: Callable[[], None], workers: int) -> None:
    """Call `work`, which takes jobs until none is left, on this thread and on others."""
    with _single_threaded_blas():
        others = [_pool(os.getpid()).submit(work) for _ in range(workers - 1)]
        work()
        for other in others:
            if not other.cancel():
                other.result()


def scratch(purpose: str, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """An array that is this thread's until it asks again for the same purpose. Fresh memory is slow to touch."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size > _MOST_SCRATCH_BYTES:
        return np.empty(shape, dtype)
    memory = getattr(_scratch, purpose, None)
    if memory is None or len(memory) < size:
        memory = np.empty(size + _CACHE_LINE, np.uint8)
        setattr(_scratch, purpose, memory := memory[-memory.ctypes.data % _CACHE_LINE :])
    return np.ndarray(shape, dtype, memory)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def _single_threaded_blas() -> Iterator[None]:
    """BLAS's own threads would fight ours. Its setting is global, so the last caller to leave puts it back."""
    global _callers
    with _lock:
        if not _callers:
            _restore.enter_context(_controller().limit(limits=1, user_api="blas"))
        _callers += 1
    try:
        yield
    finally:
        with _lock:
            _callers -= 1
            if not _callers:
                _restore.close()


@cache
def _controller() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, because a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(max(1, cores() - 1), "nnspec")
