"""Timing contenders side by side, and reporting the result."""

from __future__ import annotations

import pickle
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from statistics import geometric_mean, median
from typing import Any

import numpy as np

Job = Callable[[], Any]
Contender = Callable[[], Job]
"""Sets a job up, outside the timing. It must be picklable, to have its memory measured in a process of its own."""

# A child's peak starts from its parent's size, so a small process in between does the starting.
_LAUNCHER = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))"""
_ROUNDS = 7
_SECONDS_A_TURN = 0.05
_SECONDS_IN_ALL = 4.0


def seconds(jobs: Sequence[Job]) -> list[float]:
    """The median time of each job. They take turns, so that a noisy moment hits all of them alike."""
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(_ROUNDS):
        for job, taken in zip(jobs, times, strict=True):
            if sum(taken) > _SECONDS_IN_ALL:
                continue
            time.sleep(0.15)  # Lets the threads of the one before stop spinning.
            calls = max(1, int(_SECONDS_A_TURN / taken[-1])) if taken else 1
            start = time.perf_counter()
            for _ in range(calls):
                job()
            taken.append((time.perf_counter() - start) / calls)
    return list(map(median, times))


def command_memory(command: Sequence[object], stdin: bytes = b"") -> int:
    launcher = [sys.executable, "-c", _LAUNCHER, *map(str, command)]
    return int(subprocess.run(launcher, input=stdin, capture_output=True, check=True).stdout)


def job_memory(contender: Contender) -> int:
    """The peak of a process that sets the job up and does it once."""
    script = "import pickle, sys; pickle.load(sys.stdin.buffer)()()"
    return command_memory([sys.executable, "-c", script], pickle.dumps(contender))


def require_agreement(ours: Any, theirs: Any, tolerance: float) -> None:
    np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance)


def show_time(duration: float) -> str:
    factor, unit = (1, "s") if duration >= 1 else (1e3, "ms") if duration >= 1e-3 else (1e6, "us")
    return f"{duration * factor:.3g} {unit}"


class Table:
    """A Markdown table with a row for each case: our time, then each peer's, with its ratio to ours."""

    def __init__(self, title: str, targets: Mapping[str, float | None]) -> None:
        self._targets = targets
        self._ratios: list[list[float]] = []
        print(f"\n{title}\n\n| Case | nnspec | {' | '.join(targets)} |\n|---|---|{'---|' * len(targets)}")

    def add(self, case: str, jobs: Sequence[Job], memory: Sequence[int] = ()) -> None:
        times = seconds(jobs)
        self._ratios.append([peer / times[0] for peer in times[1:]])
        cells = list(map(show_time, times))
        for index, peak in enumerate(memory):
            cells[index] += f", {peak / 2**20:.0f} MB"
        for index, ratio in enumerate(self._ratios[-1], 1):
            cells[index] += f" ({ratio:.3g}x)"
        print(f"| {case} | {' | '.join(cells)} |", flush=True)

    def close(self) -> None:
        means = [
            f"**{geometric_mean(ratios):.3g}x**" + (f", target {target:g}x" if target else "")
            for ratios, target in zip(zip(*self._ratios, strict=True), self._targets.values(), strict=True)
        ]
        print(f"| Geometric mean | | {' | '.join(means)} |")
