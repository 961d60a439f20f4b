"""How long a proof may go on. Work is counted, so that a verdict does not depend on the machine or its load."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from nnspec.diagnostics import error
from nnspec.engine.threads import claim_cores

Progress = Callable[[float], None]
"""Is told now and then which share of the effort has been spent."""

SECOND = 1e9
"""About the work that one core does in a second."""
CALL = 1000.0
"""The work of a call of numpy, however small its arrays."""


@dataclass
class Effort:
    work: float
    deadline: float = math.inf
    progress: Progress | None = None
    spent: float = 0.0
    parent: Effort | None = None

    def __post_init__(self) -> None:
        self._start = time.monotonic()

    @classmethod
    def allow(cls, work: float, timeout: float | None, progress: Progress | None = None) -> Effort:
        """So much work or, in its place, so many seconds."""
        if timeout is None:
            return cls(work, progress=progress)
        if isinstance(timeout, bool) or not isinstance(timeout, int | float) or not timeout > 0:
            raise error("usage", f"the timeout must be a number of seconds above 0, not {timeout!r}")
        return cls(math.inf, time.monotonic() + timeout, progress)

    def part(self, share: float, most: float = math.inf) -> Effort:
        """A share of what is left, up to so much work. What it spends counts here too."""
        now, work = time.monotonic(), min(max(self.work - self.spent, 0.0) * share, most)
        return Effort(work, now + (self.deadline - now) * share, parent=self)

    def spend(self, work: float) -> None:
        self.spent += work
        if self.parent:
            self.parent.spend(work)
        elif self.progress:
            self.progress(min(1.0, self._share))

    @property
    def is_spent(self) -> bool:
        return self.spent >= self.work or time.monotonic() >= self.deadline

    @property
    def _share(self) -> float:
        return max(self.spent / self.work, (time.monotonic() - self._start) / max(self.deadline - self._start, 1e-9))


@contextmanager
def proving() -> Iterator[None]:
    """Infinity and NaN are expected on the way, and the matrices are too small to gain from threads."""
    with np.errstate(all="ignore"), claim_cores():
        yield
