"""Running blocks of rows on every core, each thread with memory of its own."""

from __future__ import annotations

import math
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from nnspec.program.arrays import Array

_MOST_SCRATCH_BYTES = 2**23
_CACHE_LINE = 64
_scratch = threading.local()
_claim = threading.Lock()


def run_on_cores(work: Callable[[], None], workers: int) -> None:
    """Call `work`, which takes jobs until none is left, on this thread and, if the cores are free, on others."""
    if workers == 1:
        work()
        return
    with claim_cores() as claimed:
        others = [_pool(os.getpid()).submit(work) for _ in range(workers - 1 if claimed else 0)]
        work()
        for other in others:
            if not other.cancel():
                other.result()


@contextmanager
def claim_cores() -> Iterator[bool]:
    """For a caller that fills the cores with threads of its own. Says whether it is the first; the others work alone.

    BLAS's threads would fight those. That setting is global, and only the thread that changed it can put it back.
    """
    if not _claim.acquire(blocking=False):
        yield False
        return
    try:
        with _controller().limit(limits=1, user_api="blas"):
            yield True
    finally:
        _claim.release()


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
