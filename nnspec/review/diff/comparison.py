"""All that is known about the difference between two models, for the report and the gate to draw on."""

from __future__ import annotations

from functools import cached_property

from nnspec.review.align.alignment import Alignment
from nnspec.review.diff.behaviour import Behaviour, Data, compare_everywhere, compare_on
from nnspec.review.diff.changes import changes
from nnspec.review.diff.ties import ties_may_differ
from nnspec.review.diff.worst_case import Effort


class Comparison:
    def __init__(self, alignment: Alignment, data: Data | None, effort: Effort) -> None:
        self.alignment, self.effort = alignment, effort
        self.changes = tuple(changes(alignment))
        self.on_data = data is not None
        self._same_structure = all(change.effect == "none" for change in self.changes)
        self._on_rows, self.scores = compare_on(data, alignment, self._same_structure) if data else (None, None)

    @property
    def behaviour(self) -> Behaviour | None:
        """None if the models' inputs or outputs are too different to compare."""
        return self._on_rows if self.on_data else self.everywhere

    @cached_property
    def same_function(self) -> bool:
        """Whether the structure proves that both are called alike and compute the same, up to rounding.

        At a jump, rounding can move an output a long way. Where a row shows that, they are not the same.
        """
        if not (self._same_structure and ties_may_differ(self.alignment) and self.everywhere):
            return self._same_structure
        samples = self._on_rows, self.everywhere, self.everywhere.outside_ranges
        return not any(output.largest for sample in samples if sample for output in sample.outputs)

    @property
    def same_interface(self) -> bool:
        """Whether the inputs, outputs and classes are the same, and in the same order."""
        return all(change.effect != "interface" for change in self.changes)

    @cached_property
    def everywhere(self) -> Behaviour | None:
        """The behaviour over the inputs' ranges, whatever data there is. The search waits until it is asked for."""
        return compare_everywhere(self.alignment, self._same_structure, self.effort)

    def __repr__(self) -> str:
        return f"<Diff of {self.alignment.old!r} and {self.alignment.new!r}>"
