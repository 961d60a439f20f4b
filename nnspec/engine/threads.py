"""Running blocks of rows on every core."""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import Any

_claim = threading.Lock()


def share_out(work: Callable[[slice], bool], rows: int, block_rows: int, uses_blas: bool) -> bool:
    """Call `work` on each block of rows: on this thread and, if the cores are free, on others.

    Returns whether every call returned true.
    """
    starts = range(0, rows, block_rows)
    waiting = iter(starts)

    def take_blocks() -> bool:
        return all([work(slice(start, start + block_rows)) for start in waiting])  # noqa: C419

    if len(starts) < 2:
        return take_blocks()
    with claim_cores(uses_blas) as claimed:
        spare = min(cores(), len(starts)) - 1 if claimed else 0
        others = [_pool(os.getpid()).submit(take_blocks) for _ in range(spare)]
        try:
            mine = take_blocks()
        finally:
            deque(waiting, maxlen=0)  # After Ctrl-C, the others find nothing more to do.
        return all([mine, *(other.cancel() or other.result() for other in others)])


@contextmanager
def claim_cores(uses_blas: bool = True) -> Iterator[bool]:
    """For a caller that fills the cores with threads of its own. Says whether it is the first; the others work alone.

    BLAS's threads would fight those. That setting is global, and only the thread that changed it can put it back.
    """
    if not _claim.acquire(blocking=False):
        yield False
        return
    try:
        with _controller().limit(limits=1, user_api="blas") if uses_blas else nullcontext():
            yield True
    finally:
        _claim.release()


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
