"""A layer's neurons: a named box for each, or in a wide layer a cell for each."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nnspec.program.arrays import Array
from nnspec.review.show.picture import shades, svg
from nnspec.review.show.words import span

MOST_NAMED = 40
MOST_CELLS = 1600
NAME_ROOM = 190
TITLE_ROOM = 150
LINE = 13


@dataclass(frozen=True, eq=False)
class Neurons:
    """What to draw for a layer. The sequences have an entry for each neuron."""

    title: str
    subtitles: list[str]
    names: Sequence[str]
    thresholds: Array | None = None
    notes: Sequence[list[str]] = ()
    """Lines under the boxes."""
    values: Array | None = None
    readings: Sequence[str] = ()
    """The values in words."""
    winner: int | None = None

    @property
    def size(self) -> int:
        return len(self.names)

    @property
    def is_named(self) -> bool:
        return self.size <= MOST_NAMED

    @property
    def overhang(self) -> int:
        """How far the heading reaches past each side."""
        lines = [svg.measure(line, svg.SMALL) for line in self.subtitles]
        heading = max(1.1 * svg.measure(svg.fit(self.title, svg.NAME, TITLE_ROOM)), *lines)
        return math.ceil(max(0, heading - self.width) / 2)

    @cached_property
    def width(self) -> int:
        if not self.is_named:
            return self._side * self._cell
        name = max(svg.measure(svg.fit(name, svg.NAME, NAME_ROOM)) for name in self.names)
        reading = max((svg.measure(reading) + 10 for reading in self.readings), default=0)
        notes = [svg.measure(note, svg.SMALL) for lines in self.notes for note in lines]
        return math.ceil(max(44, name + reading + 26, *notes))

    @property
    def box(self) -> int:
        """A box's height."""
        return 26 if self.size <= 12 else 18

    @cached_property
    def pitch(self) -> int:
        """The distance from one box to the next."""
        least = self.box + 4 + (self._note_height + 4 if self._note_height else 0)
        return max(least, min(64 + self._note_height, 300 // self.size + self._note_height))

    @property
    def height(self) -> int:
        return self.size * self.pitch if self.is_named else self.width + 4 * LINE

    def y(self, neuron: int) -> float:
        """The middle of a neuron's box. Every layer is centred on 0."""
        return (neuron - (self.size - 1) / 2) * self.pitch

    def draw(self, x: float) -> Iterator[str]:
        return self._boxes(x) if self.is_named else self._cells(x)

    def heading(self, x: float, y: float) -> Iterator[str]:
        yield svg.text(x + self.width / 2, y, self.title, style="bold", room=TITLE_ROOM)
        for row, line in enumerate(self.subtitles, 1):
            yield svg.text(x + self.width / 2, y + 2 + row * LINE, line, svg.SMALL, "muted")

    @property
    def _note_height(self) -> int:
        return LINE * max(map(len, self.notes), default=0)

    def _boxes(self, x: float) -> Iterator[str]:
        middle, box = x + self.width / 2, self.box
        tints, dots = (_steps(np.zeros(self.size) if a is None else a).tolist() for a in (self.values, self.thresholds))
        for neuron, name in enumerate(self.names):
            y = self.y(neuron)
            yield svg.pill(x, y, self.width, box, class_="box")
            if tint := tints[neuron]:  # Pale enough to leave the text readable.
                yield svg.pill(x, y, self.width, box, fill=svg.colour(tint), fill_opacity=shades.opacity(tint) / 2)
            if neuron == self.winner:
                yield svg.pill(x, y, self.width, box, class_="ring", stroke_width=2)
            if self.thresholds is not None and (threshold := self.thresholds[neuron]):
                yield dot(x, y, math.copysign(max(1, abs(dots[neuron])), threshold))
            if self.readings:
                yield svg.text(x + 12, y, name, anchor="start", room=NAME_ROOM)
                yield svg.text(x + self.width - 10, y, self.readings[neuron], style="bold", anchor="end")
            else:
                yield svg.text(middle, y, name, room=NAME_ROOM)
            for row, note in enumerate(self.notes[neuron] if self.notes else ()):
                yield svg.text(middle, y + box / 2 + 9 + row * LINE, note, svg.SMALL, "muted")

    @property
    def _block(self) -> int:
        """How many neurons share a cell."""
        return math.ceil(self.size / MOST_CELLS)

    @property
    def _side(self) -> int:
        """The cells fill a square row by row, so that a square image as input looks like itself."""
        return math.isqrt(math.ceil(self.size / self._block) - 1) + 1

    @property
    def _cell(self) -> int:
        return max(3, min(8, 120 // self._side))

    def _cells(self, x: float) -> Iterator[str]:
        values = np.zeros(self.size) if self.values is None else self.values
        steps = _steps(shades.pooled(values[None], 1, self._block)[0])
        square = np.pad(steps, (0, -len(steps) % self._side)).reshape(-1, self._side)
        cell, half = self._cell, len(square) * self._cell // 2
        yield shades.Grid(x, -half, cell, cell).draw(square, len(steps))
        # The rules of the mesh stop short where the last row does.
        full_rows, rest = divmod(len(steps), self._side)
        across = [f"M0 {row * cell}h{self.width}" for row in range(full_rows + 1)]
        across.append(f"M0 {len(square) * cell}h{rest * cell}")
        down = [f"M{i * cell} 0v{(len(square) if i <= rest else full_rows) * cell}" for i in range(self._side + 1)]
        place = f"translate({svg.figure(x)} {-half})"
        yield svg.element("path", class_="rule", stroke_width=cell / 12, transform=place, d="".join(across + down))
        lines = [] if self.values is None else [span(values)]
        if lines and self._block > 1:
            lines.append(f"{self._block:,} in a cell")
        for row, line in enumerate(lines, 1):
            yield svg.text(x + self.width / 2, half + row * LINE, line, svg.SMALL, "muted")


def dot(x: float, y: float, step: float) -> str:
    """A threshold, where the neuron's weights come in."""
    return svg.element("circle", class_="gap", cx=x, cy=y, r=2.5 + abs(step) / 2, fill=svg.colour(step))


def _steps(values: Array) -> shades.Steps:
    return shades.to_steps(values, float(np.abs(values).max(where=np.isfinite(values), initial=0)) or 1.0)
