"""Counting the rows that a model takes but was not made for: outside a `range`, or with a label that is not listed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from nnspec.core.columns import OPEN, closed
from nnspec.core.rows.cells import CellRules, Mask
from nnspec.diagnostics import count, quote
from nnspec.program.arrays import Array

_INPUTS_SHOWN = 8


@dataclass
class _Tally:
    rows: int = 0
    first: str = ""
    by_input: Counter[int] = field(default_factory=Counter)

    def add(self, marked: Mapping[int, Mask], counted: Mask | bool, unit: str, places: Sequence[int]) -> None:
        marked = {index: mask & counted for index, mask in marked.items() if mask.any()}
        if marked and (rows := np.logical_or.reduce(list(marked.values()))).any():
            self.rows += int(rows.sum())
            self.first = self.first or f"{unit} {places[int(rows.argmax())]}"
            self.by_input += Counter({index: int(mask.sum()) for index, mask in marked.items()})


class UnusualRows:
    def __init__(self, rules: CellRules) -> None:
        self._rules = rules
        self._ranges = {index: closed(c.range) for index, c in enumerate(rules.columns) if c.range != OPEN}
        self._outside, self._unlisted = _Tally(), _Tally()

    def add(
        self, cells: Array, unlisted: Mapping[int, Mask], unit: str, places: Sequence[int], counted: Mask | bool = True
    ) -> None:
        """`unlisted` marks, for each input with `unknown`, the rows where that stands in."""
        outside = {at: (cells[:, at] < low) | (cells[:, at] > high) for at, (low, high) in self._ranges.items()}
        self._outside.add(outside, counted, unit, places)
        self._unlisted.add(unlisted, counted, unit, places)

    def notes(self) -> list[str]:
        kinds = {
            "a value outside its input's `range`": self._outside,
            "a label that is not listed, for which `unknown` stands in": self._unlisted,
        }
        return [self._note(kind, tally) for kind, tally in kinds.items() if tally.rows]

    def _note(self, kind: str, tally: _Tally) -> str:
        names = [quote(self._rules.columns[index].name) for index, _ in tally.by_input.most_common()]
        if tally.rows > 1 and len(names) > 1:
            names = [f"{name} in {rows:,}" for name, (_, rows) in zip(names, tally.by_input.most_common(), strict=True)]
        rest = f" and {len(names) - _INPUTS_SHOWN:,} more" if len(names) > _INPUTS_SHOWN else ""
        where = f"the first is {tally.first}" if tally.rows > 1 else tally.first
        return f"{count(tally.rows, 'row has', 'rows have')} {kind}: {', '.join(names[:_INPUTS_SHOWN])}{rest} ({where})"
