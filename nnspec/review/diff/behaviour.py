"""How differently two models answer: on the caller's rows, or anywhere in the inputs' ranges."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from nnspec.core.columns import Cell, Label
from nnspec.core.network import Network
from nnspec.core.rows.matching import fold
from nnspec.diagnostics import count
from nnspec.program.arrays import Array
from nnspec.review.align.alignment import Alignment
from nnspec.review.align.pairing import Indices
from nnspec.review.diff.joint import View, join_inputs, without_guessed_inputs
from nnspec.review.diff.samples import default_sample
from nnspec.review.diff.scores import Scorer, Scores
from nnspec.review.diff.ties import ties_may_differ
from nnspec.review.diff.worst_case import Effort, Search, worst_case

ROUNDING = 1e-12
"""What adding the same terms in another order may change, relative to the result."""
_NOISE = 1e-9
"""What rounding may change where large terms cancel, relative to the result."""
_LONG_BLOCK = 5_000
"""A first block of more rows than this is taken to start a long table."""


@dataclass(frozen=True)
class Data:
    """Rows to compare on. For the network that it is handed, `read` gives blocks of cells with their right answers."""

    name: str
    read: Callable[[Network], Iterable[tuple[Array, Array | None]]]
    has_answers: bool = False


@dataclass(frozen=True)
class OutputChange:
    name: str
    largest: float
    mean: float
    input: dict[str, Cell] | None = None
    """Where the change is largest, and the two values there. None if the output never moved."""
    old: float | None = None
    new: float | None = None
    bound: float | None = None
    """Proven for every row of both models' domains that both answer."""


@dataclass(frozen=True)
class Flip:
    old: Label
    new: Label
    rows: int


@dataclass(frozen=True)
class Behaviour:
    sampled_on: str
    rows: int
    """The sampled rows for which both models have an answer. The means and the flips are about these."""
    one_sided: int
    """The rows that just one model answers: the other lacks a category or a `missing`, or overflows."""
    unanswered: int
    """The rows that neither does."""
    outputs: tuple[OutputChange, ...]
    flipped: int | None
    """How many rows changed their label. None unless both models have classes."""
    flips: tuple[Flip, ...]
    search: Search | None = None
    outside_ranges: Behaviour | None = None
    """On the examples that lie outside the inputs' ranges. They are kept apart, because no bound covers them."""


def compare_on(data: Data, alignment: Alignment, same_function: bool) -> tuple[Behaviour | None, Scores | None]:
    """The behaviour is None if the models share no output, or no one table can serve both."""
    scorer = Scorer(alignment) if data.has_answers else None
    views = join_inputs(without_guessed_inputs(alignment))
    names = [fold(column.name) for column in views[0].joint.inputs]
    of_new, only_of_old = names[: len(alignment.new.inputs)], names[len(alignment.new.inputs) :]
    if not len(alignment.outputs.old) or not set(of_new).isdisjoint(only_of_old):
        return None, None
    tally = _Tally(alignment, views, same_function, scorer)
    for cells, answers in data.read(views[0].joint):
        tally.add(cells, answers)
    behaviour = tally.result(f"{count(tally.seen, 'row')} of {data.name}")
    return behaviour, scorer.result(tally.lost) if scorer and behaviour.rows else None


def compare_everywhere(alignment: Alignment, same_function: bool, effort: Effort) -> Behaviour | None:
    """None if each model has an input that the other lacks, or they share no output."""
    if not alignment.inputs.is_settled or not len(alignment.outputs.old):
        return None
    views = join_inputs(alignment)
    tally, apart = _Tally(alignment, views, same_function), _Tally(alignment, views, same_function)
    cells, outside, words = default_sample(alignment, views)
    tally.add(cells)
    bounds: Sequence[float | None] = [0.0] * len(alignment.outputs.old) if same_function else ()
    search = None
    if not same_function and (worst := worst_case(alignment, views, tally.worst_rows(), effort)):
        tally.add_found(worst.rows)
        bounds, search = worst.bounds, worst.search
    behaviour = replace(tally.result(words, () if ties_may_differ(alignment) else bounds), search=search)
    if not len(outside):
        return behaviour
    apart.add(outside)
    return replace(behaviour, outside_ranges=apart.result(f"{count(len(outside), 'example')} outside the ranges"))


class _Tally:
    def __init__(
        self, alignment: Alignment, views: tuple[View, View], same_function: bool, scorer: Scorer | None = None
    ) -> None:
        self._alignment, self._views, self._same_function, self._scorer = alignment, views, same_function, scorer
        self._runs: list[Callable[[Array], Array]] = []
        self.seen = self.lost = self._gained = self._rows = 0
        size = len(alignment.outputs.old)
        self._means, self._largest = np.zeros(size), np.zeros(size)
        self._worst: dict[int, tuple[Array, float, float]] = {}
        self._winners: Counter[tuple[int, int]] = Counter()

    @np.errstate(all="ignore")
    def add(self, cells: Array, answers: Array | None = None) -> None:
        both, before, after = self._run(cells)
        self.seen += len(cells)
        if not len(both):
            return
        old, new = self._alignment.old, self._alignment.new
        if old.classes and new.classes:
            codes = old.class_indices(before) * len(new.classes) + new.class_indices(after)
            for code, rows in zip(*np.unique(codes, return_counts=True), strict=True):
                self._winners[divmod(int(code), len(new.classes))] += int(rows)
        if self._scorer and answers is not None:
            self._scorer.add(before, after, answers[both])
        self._rows += len(both)
        gaps = self._gaps(cells, both, before, after)
        self._means = self._means * (1 - len(both) / self._rows) + (gaps / self._rows).sum(axis=0)

    @np.errstate(all="ignore")
    def add_found(self, cells: Array) -> None:
        """The rows that a search chose are no sample, and count only towards the largest changes."""
        if len(cells):
            self._gaps(cells, *self._run(cells))

    def worst_rows(self) -> Array:
        rows = [cells for cells, _, _ in self._worst.values()]
        return np.reshape(rows, (len(rows), len(self._views[0].joint.inputs)))

    def _run(self, cells: Array) -> tuple[Indices, Array, Array]:
        """The positions of the rows that both models answer, and each model's outputs on those."""
        if not self._runs:  # One engine for all blocks, so that equal models give equal digits.
            rows = math.inf if len(cells) > _LONG_BLOCK else len(cells)
            self._runs = [view.net.evaluator().for_table(rows) for view in self._views]
        outputs, answered = [], []
        for view, run in zip(self._views, self._runs, strict=True):
            own, accepted = view.own_cells(cells)
            outputs.append(run(own))
            answered.append(accepted & np.isfinite(outputs[-1]).all(axis=1))
        self.lost += int(np.count_nonzero(answered[0] & ~answered[1]))
        self._gained += int(np.count_nonzero(answered[1] & ~answered[0]))
        both = np.flatnonzero(answered[0] & answered[1])
        return both, outputs[0][both], outputs[1][both]

    def _gaps(self, cells: Array, both: Indices, before: Array, after: Array) -> Array:
        """How far each shared output moved on each row. The largest are kept."""
        before, after = before[:, self._alignment.outputs.old], after[:, self._alignment.outputs.new]
        gaps: Array = np.nan_to_num(np.abs(after - before))
        if self._same_function:
            gaps[gaps <= ROUNDING * np.maximum(1.0, np.abs(before))] = 0.0
        for output in np.flatnonzero(gaps.max(axis=0, initial=0) > self._largest).tolist():
            row = gaps[:, output].argmax()
            self._largest[output] = gaps[row, output]
            self._worst[output] = cells[both[row]].copy(), float(before[row, output]), float(after[row, output])
        return gaps

    def result(self, sampled_on: str, bounds: Sequence[float | None] = ()) -> Behaviour:
        """`bounds` has one for each shared output, if there are any."""
        old, new, joint = self._alignment.old, self._alignment.new, self._views[0].joint
        names = [column.name for column in joint.inputs]
        outputs = []
        for k, j in enumerate(self._alignment.outputs.new.tolist()):
            cells, before, after = self._worst.get(k, (None, None, None))
            place = None if cells is None else dict(zip(names, joint.reader.raw_row(cells), strict=True))
            largest, mean = float(self._largest[k]), float(min(self._means[k], self._largest[k]))
            bound = bounds[k] if bounds else None
            if bound is not None and largest > bound:  # A bound is about exact values, and rounding may add to it.
                bound = largest if largest - bound <= _NOISE * max(1.0, abs(before or 0.0)) else None
            outputs.append(OutputChange(new.outputs[j].name, largest, mean, place, before, after, bound))
        same = self._alignment.classes.new_of
        flips = [
            Flip(old.classes[i], new.classes[j], rows)
            for (i, j), rows in sorted(self._winners.items(), key=lambda item: (-item[1], item[0]))
            if same[i] != j
        ]
        flipped = sum(flip.rows for flip in flips) if old.classes and new.classes else None
        one_sided = self.lost + self._gained
        unanswered = max(0, self.seen - self._rows - one_sided)
        return Behaviour(sampled_on, self._rows, one_sided, unanswered, tuple(outputs), flipped, tuple(flips))
