"""Comparing two models, in structure and in behaviour."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from nnspec.core.network import Network
from nnspec.diagnostics import count
from nnspec.files import PathLike
from nnspec.formats.loading import load
from nnspec.review.align.alignment import align
from nnspec.review.diff import report
from nnspec.review.diff.behaviour import Behaviour, Data, compare
from nnspec.review.diff.changes import Change, changes


@dataclass(frozen=True)
class Diff:
    """What changed between two models. It is false when nothing did, and prints as the command's report."""

    changes: tuple[Change, ...]
    behaviour: Behaviour | None
    """None if the models' inputs or outputs are too different to compare."""
    on_data: bool
    """Whether the caller chose the rows. Only then may a gate rest on a sample."""

    def __bool__(self) -> bool:
        return bool(self.changes)

    @property
    def same_function(self) -> bool:
        """Whether the structure proves that both are called alike and compute the same, up to rounding."""
        return all(change.effect == "none" for change in self.changes)

    @property
    def same_interface(self) -> bool:
        """Whether the inputs, outputs and classes are the same, and in the same order."""
        return all(change.effect != "interface" for change in self.changes)

    def violations(self, max_change: float) -> list[str]:
        """Why the change does not pass a gate that lets each output move by `max_change`. Empty if it does."""
        found = [] if self.same_interface else ["the inputs, outputs or classes differ"]
        if self.behaviour is None or not self.behaviour.rows:
            return [*found, "no row could be compared"]
        worst = max(self.behaviour.outputs, key=lambda output: output.largest)
        if not worst.largest <= max_change:
            found.append(f"{worst.name} moved by {worst.largest:.3g}")
        if self.behaviour.flipped:
            found.append(f"{count(self.behaviour.flipped, 'label')} flipped")
        if self.behaviour.one_sided:
            found.append(f"only one model answers {count(self.behaviour.one_sided, 'row')}")
        if not (found or self.on_data or self.same_function):
            found.append("no sampled row exceeds it, but that is no proof; give --data to judge on your own rows")
        return found

    def to_json(self) -> dict[str, Any]:
        return {
            "identical": not self,
            "same_function": self.same_function,
            "same_interface": self.same_interface,
            "changes": [
                {key: getattr(change, key) for key in ("kind", "subject", "old", "new", "effect")}
                | {"text": str(change)}
                for change in self.changes
            ],
            "behaviour": self.behaviour and asdict(self.behaviour),
        }

    def to_markdown(self) -> str:
        return report.as_markdown(self)

    def __str__(self) -> str:
        return report.as_text(self)


def diff(old: Network | PathLike, new: Network | PathLike, data: Any = None) -> Diff:
    """Compare two networks, or two model files in any readable format.

    Behaviour is sampled on `data`, which is whatever a network can be called on, else on examples and seeded probes.
    """
    if data is not None and not isinstance(data, Data):
        return diff(old, new, Data("the data", lambda net: [np.atleast_2d(net.reader.read(data))]))
    alignment = align(*(model if isinstance(model, Network) else load(model) for model in (old, new)))
    found = tuple(changes(alignment))
    return Diff(found, compare(alignment, data, all(change.effect != "function" for change in found)), data is not None)
