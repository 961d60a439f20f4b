"""Running blocks of rows on every core."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

_lock = threading.Lock()
_restore = ExitStack()
_callers = 0


def run_on_cores(work: Callable[[], None], most: int) -> None:
    """Call `work` on up to `most` threads at once, this one included."""
    with _single_threaded_blas(), ThreadPoolExecutor() as pool:
        others = [pool.submit(work) for _ in range(min(most, cores()) - 1)]
        work()
        for other in others:
            other.result()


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
