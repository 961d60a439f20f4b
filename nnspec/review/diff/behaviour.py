"""How differently two models answer on a sample of inputs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from nnspec.core.columns import Cell, Label
from nnspec.core.network import Network
from nnspec.diagnostics import count
from nnspec.program.arrays import Array
from nnspec.review.align.alignment import Alignment
from nnspec.review.diff.samples import View, default_sample, join_inputs

_ROUNDING = 1e-12
"""What adding the same terms in another order may change, relative to the result."""


@dataclass(frozen=True)
class Data:
    """Rows to compare on. `read` gives blocks of cells for the inputs of the network that it is handed."""

    name: str
    read: Callable[[Network], Iterable[Array]]


@dataclass(frozen=True)
class OutputChange:
    name: str
    largest: float
    mean: float
    input: dict[str, Cell] | None = None
    """Where the change is largest, and the two values there. None if the output never moved."""
    old: float | None = None
    new: float | None = None


@dataclass(frozen=True)
class Flip:
    old: Label
    new: Label
    rows: int


@dataclass(frozen=True)
class Behaviour:
    sampled_on: str
    rows: int
    """The rows for which both models have an answer. All other figures are about these."""
    one_sided: int
    """The rows that just one model answers: the other lacks a category or a `missing`, or overflows."""
    outputs: tuple[OutputChange, ...]
    flipped: int | None
    """How many rows changed their label. None unless both models have classes."""
    flips: tuple[Flip, ...]


def compare(alignment: Alignment, data: Data | None, same_function: bool) -> Behaviour | None:
    """None if the models cannot be compared: each has an input that the other lacks, or they share no output."""
    if not alignment.inputs.is_settled or not len(alignment.outputs.old):
        return None
    views = join_inputs(alignment)
    tally = _Tally(alignment, views, same_function)
    if data is None:
        cells, words = default_sample(alignment, views)
        tally.add(cells)
        return tally.result(words)
    for block in data.read(views[0].joint):
        tally.add(block)
    return tally.result(f"{count(tally.seen, 'row')} of {data.name}")


class _Tally:
    def __init__(self, alignment: Alignment, views: tuple[View, View], same_function: bool) -> None:
        self._alignment, self._views, self._same_function = alignment, views, same_function
        self.seen = self._rows = self._one_sided = 0
        size = len(alignment.outputs.old)
        self._means, self._largest = np.zeros(size), np.zeros(size)
        self._worst: dict[int, tuple[Array, float, float]] = {}
        self._winners: Counter[tuple[int, int]] = Counter()

    @np.errstate(all="ignore")
    def add(self, cells: Array) -> None:
        answers, answered = [], []
        for view in self._views:
            own, accepted = view.own_cells(cells)
            answers.append(view.net.evaluator().run(own))
            answered.append(accepted & np.isfinite(answers[-1]).all(axis=1))
        self.seen += len(cells)
        self._one_sided += int(np.count_nonzero(answered[0] != answered[1]))
        both = np.flatnonzero(answered[0] & answered[1])
        if not len(both):
            return
        old, new, outputs = self._alignment.old, self._alignment.new, self._alignment.outputs
        if old.classes and new.classes:
            codes = old.class_indices(answers[0][both]) * len(new.classes) + new.class_indices(answers[1][both])
            for code, rows in zip(*np.unique(codes, return_counts=True), strict=True):
                self._winners[divmod(int(code), len(new.classes))] += int(rows)
        before, after = answers[0][both][:, outputs.old], answers[1][both][:, outputs.new]
        gaps = np.nan_to_num(np.abs(after - before))
        if self._same_function:
            gaps[gaps <= _ROUNDING * np.maximum(1.0, np.abs(before))] = 0.0
        self._rows += len(both)
        self._means = self._means * (1 - len(both) / self._rows) + (gaps / self._rows).sum(axis=0)
        for output in np.flatnonzero(gaps.max(axis=0) > self._largest).tolist():
            row = gaps[:, output].argmax()
            self._largest[output] = gaps[row, output]
            self._worst[output] = cells[both[row]].copy(), float(before[row, output]), float(after[row, output])

    def result(self, sampled_on: str) -> Behaviour:
        old, new, joint = self._alignment.old, self._alignment.new, self._views[0].joint
        names = [column.name for column in joint.inputs]
        outputs = []
        for k, j in enumerate(self._alignment.outputs.new.tolist()):
            cells, before, after = self._worst.get(k, (None, None, None))
            place = None if cells is None else dict(zip(names, joint.reader.raw_row(cells), strict=True))
            largest, mean = float(self._largest[k]), float(min(self._means[k], self._largest[k]))
            outputs.append(OutputChange(new.outputs[j].name, largest, mean, place, before, after))
        same = self._alignment.classes.new_of
        flips = [
            Flip(old.classes[i], new.classes[j], rows)
            for (i, j), rows in sorted(self._winners.items(), key=lambda item: (-item[1], item[0]))
            if same[i] != j
        ]
        flipped = sum(flip.rows for flip in flips) if old.classes and new.classes else None
        return Behaviour(sampled_on, self._rows, self._one_sided, tuple(outputs), flipped, tuple(flips))
