"""Comparing two models, in structure and in behaviour."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from nnspec.core.network import Network
from nnspec.files import PathLike
from nnspec.formats.loading import load
from nnspec.review.align.alignment import align
from nnspec.review.diff import gate, report
from nnspec.review.diff.behaviour import Data
from nnspec.review.diff.comparison import Comparison
from nnspec.review.diff.worst_case import Effort


class Diff(Comparison):
    """What changed between two models. It is false when nothing did, and prints as the command's report."""

    def __bool__(self) -> bool:
        return bool(self.changes)

    def violations(
        self, max_change: float | None = None, max_flips: float | None = None, no_worse: Sequence[str] = ()
    ) -> list[str]:
        """Why the change does not pass the command's options of these names. Empty if it does."""
        return gate.violations(self, max_change, max_flips, no_worse)

    def to_json(self) -> dict[str, Any]:
        keys = ("kind", "subject", "old", "new", "effect")
        behaviour = asdict(self.behaviour) if self.behaviour else None
        for output in behaviour["outputs"] if behaviour and self.on_data else ():
            del output["bound"]
        return {
            "identical": not self,
            "same_function": self.same_function,
            "same_interface": self.same_interface,
            "changes": [{key: getattr(change, key) for key in keys} | {"text": str(change)} for change in self.changes],
            "behaviour": behaviour,
            "scores": self.scores and {"old": self.scores.old.to_json(), "new": self.scores.new.to_json()},
        }

    def to_markdown(self) -> str:
        return report.as_markdown(self)

    def __str__(self) -> str:
        return report.as_text(self)


def diff(old: Network | PathLike, new: Network | PathLike, data: Any = None, timeout: float | None = None) -> Diff:
    """Compare two networks, or two model files in any readable format.

    Behaviour is sampled on `data`, which is whatever a network can be called on. Without that, the largest change is
    searched for and bounded over the inputs' ranges, for a fixed amount of work or for `timeout` seconds.
    """
    rows = None if data is None else Data("the data", lambda net: [(np.atleast_2d(net.reader.read(data)), None)])
    alignment = align(*(model if isinstance(model, Network) else load(model) for model in (old, new)))
    return Diff(alignment, rows, Effort(timeout=timeout))
