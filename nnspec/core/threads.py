"""Running blocks of rows on every core, each thread with memory of its own."""

from __future__ import annotations

import math
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from nnspec.core.arrays import Array

_MOST_SCRATCH_BYTES = 2**23
_CACHE_LINE = 64
_scratch = threading.local()
_spreading = threading.Lock()


def run_on_cores(work: Callable[[], None], workers: int) -> None:
    """Call `work`, which takes jobs until none is left, on this thread and on others.

    BLAS's own threads would fight ours. Its setting is global, and only the thread that changed it can put it back.
    So one caller at a time spreads out, and any other meanwhile works alone.
    """
    if workers == 1 or not _spreading.acquire(blocking=False):
        work()
        return
    try:
        with _controller().limit(limits=1, user_api="blas"):
            others = [_pool(os.getpid()).submit(work) for _ in range(workers - 1)]
            work()
            for other in others:
                if not other.cancel():
                    other.result()
    finally:
        _spreading.release()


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


@cache
def _controller() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, because a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(max(1, cores() - 1), "nnspec")
