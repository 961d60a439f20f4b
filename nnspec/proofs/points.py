"""The rows that a proof is about, as points and boxes.

A point has a number and a choice for each column, as `point[NUMBER]` and `point[CHOICE]`. A numeric column's first
choice is its number, and a second is the empty cell. A category's choices are its labels. A box is all that lies
between two points. With two networks, a choice may be a different cell to each.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from nnspec.core.network import Network
from nnspec.core.probes import input_range
from nnspec.program.arrays import Array
from nnspec.proofs.bounds.intervals import Interval, Mask

NUMBER, CHOICE = 0, 1
_NO_BOUND = 1e30
"""Some formats spell "no bound" as a bound near the largest float. To search or halve up to it would be pointless."""


@dataclass(frozen=True)
class Choice:
    raw: Any
    """As a row shows it: a label, or None for the empty cell."""
    cells: tuple[float, ...]
    """What stands for it in each network: a number, or a category's position."""


@dataclass(frozen=True)
class Span:
    """What one column may hold: numbers from `low` to `high` unless it has categories, and its choices."""

    low: float = 0.0
    high: float = 0.0
    choices: tuple[Choice, ...] = ()


class Points:
    """All from `low` to `high`."""

    def __init__(self, nets: Sequence[Network], spans: Sequence[Span]) -> None:
        """All networks have the same columns and categories, in the same order."""
        self.nets, self.columns = nets, nets[0].inputs
        self.is_numeric = np.array([not column.categories for column in self.columns])
        self._transformed = [(index, c.transform) for index, c in enumerate(self.columns) if c.transform]
        self._set_choices(spans)
        ranges = np.array([[(0.0, 0.0) if c.categories else input_range(c) for c in net.inputs] for net in nets])
        self._expected = ranges[..., 0].min(axis=0), ranges[..., 1].max(axis=0)
        self._set_search_box()

    def within(self, low: Array, high: Array) -> Self:
        """The same columns, with other numbers."""
        twin = copy(self)
        twin.low, twin.high = np.stack([low, self.low[CHOICE]]), np.stack([high, self.high[CHOICE]])
        twin._set_search_box()
        return twin

    def _set_choices(self, spans: Sequence[Span]) -> None:
        number = Choice(None, (math.nan,) * len(self.nets))
        lists = [
            [number, *span.choices] if numeric else span.choices
            for span, numeric in zip(spans, self.is_numeric, strict=True)
        ]
        counts = np.array(list(map(len, lists)))
        self.has_choices = bool((counts > 1).any())
        self._choices = [choice for choices in lists for choice in choices]
        self._first_choices = np.cumsum(counts) - counts
        self._choice_cells = np.array([choice.cells for choice in self._choices]).T
        self._choice_columns = np.repeat(np.arange(len(spans)), counts)
        self.low = np.array([[span.low for span in spans], np.zeros(len(spans))])
        self.high = np.array([[span.high for span in spans], counts - 1])

    def _set_search_box(self) -> None:
        low, high = self.low[NUMBER], self.high[NUMBER]
        self.is_open = np.isinf(low) | np.isinf(high)
        open_below, open_above = (low < -_NO_BOUND) & (low < high), (high > _NO_BOUND) & (low < high)
        self.is_vast = open_below | open_above
        width = np.where(self._expected[1] > self._expected[0], self._expected[1] - self._expected[0], 1.0)
        bottom = np.where(open_below, np.minimum(self._expected[0], np.where(open_above, np.inf, high - width)), low)
        top = np.where(open_above, np.maximum(self._expected[1], np.where(open_below, -np.inf, low + width)), high)
        self.search_box = Interval(np.clip(bottom, low, high), np.clip(top, low, high))
        """The numbers, with a guess for each open end."""

    def outside_transforms(self) -> list[str]:
        """The inputs with a number here that their `transform` does not take. Each takes one interval."""
        ends = np.stack([self.low[NUMBER], self.high[NUMBER]]).T
        return [
            columns[0].name
            for columns, both in zip(zip(*[net.inputs for net in self.nets], strict=True), ends, strict=True)
            if any(column.transform and column.outside_transform(both).any() for column in columns)
        ]

    def holds(self, points: Array) -> bool:
        return bool(np.isfinite(points).all() and (self.low <= points).all() and (points <= self.high).all())

    def names(self, which: Mask) -> list[str]:
        return [column.name for column, chosen in zip(self.columns, which, strict=True) if chosen]

    def cells(self, points: Array, side: int = 0) -> Array:
        """What a network reads at these points."""
        if not self.has_choices and self.is_numeric.all():
            return points[:, NUMBER]
        chosen = self._choice_cells[side, self._first_choices + points[:, CHOICE].astype(np.intp)]
        return np.where(np.isnan(chosen), points[:, NUMBER], chosen)

    def row(self, point: Array) -> list[Any]:
        """A point's raw values."""
        places = self._first_choices + point[CHOICE].astype(np.intp)
        is_number = self.is_numeric & (point[CHOICE] == 0)
        values = zip(point[NUMBER].tolist(), places, is_number, strict=True)
        return [number + 0.0 if plain else self._choices[place].raw for number, place, plain in values]

    def between(self, low: Array, high: Array, share: Array | float) -> Array:
        """Finite numbers at this share of the way, as the first layer sees it."""
        plain = low * (1 - share) + high * share
        shares = np.broadcast_to(share, plain.shape)
        for index, transform in self._transformed:
            start, end = transform.apply(low[..., index]), transform.apply(high[..., index])
            warped = transform.undo(start + (end - start) * shares[..., index])
            plain[..., index] = np.where(np.isfinite(warped), warped, plain[..., index])
        return np.clip(np.where(shares >= 1, high, np.where(shares <= 0, low, plain)), low, high)
