"""What lies between two layers: a line for each weight, a heat map where lines would be a tangle, or a gap."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nnspec.diagnostics import count
from nnspec.program.arrays import Array
from nnspec.review.picture import shades, svg
from nnspec.review.picture.neurons import LINE, NOTE_ROOM, Neurons
from nnspec.review.summary import number, span

MOST_LINES = 320
MOST_NUMBERED = 6
"""So few weights in a layer are written on their lines."""
MAP_MARGIN = 14


@dataclass(frozen=True, eq=False)
class Weights:
    source: Neurons
    target: Neurons
    matrix: Array
    """A row for each neuron of the target."""

    @cached_property
    def scale(self) -> float:
        return shades.full_scale(self.matrix)

    @cached_property
    def stray(self) -> tuple[int, int] | None:
        """The place of the largest weight, if it is off the scale."""
        row, column = divmod(int(np.abs(self.matrix).argmax()), self.source.size)
        return (row, column) if abs(self.matrix[row, column]) > self.scale else None

    @cached_property
    def captions(self) -> list[str]:
        ranges = [("weights", self.matrix), ("thresholds", self.target.thresholds)]
        lines = [f"{noun}: {span(values)}" for noun, values in ranges if values is not None]
        return lines + [f"full colour from ±{number(self.scale)}"] * bool(self.stray)


@dataclass(frozen=True, eq=False)
class Lines(Weights):
    height = 0

    @cached_property
    def captions(self) -> list[str]:
        return [] if self.matrix.size <= MOST_NUMBERED else super().captions

    @property
    def width(self) -> int:
        return min(220, 136 + max(self.source.height, self.target.height) // 8)

    def draw(self, x: float) -> Iterator[str]:
        # However weak, a weight is there. Only zero has no line.
        steps = np.sign(self.matrix) * np.maximum(1, np.abs(shades.to_steps(self.matrix, self.scale)))
        thinning = 1.0 if self.matrix.size <= 100 else 0.6
        for step in sorted(np.unique(steps[steps != 0]).tolist(), key=abs):
            # A path for each step: strong lines come last, and so lie on top.
            path = "".join(
                f"M{svg.figure(x)} {svg.figure(self.source.y(before))}"
                f"l{self.width} {svg.figure(self.target.y(after) - self.source.y(before))}"
                for after, before in np.argwhere(steps == step).tolist()
            )
            yield line(path, step, thinning)
        numbered = np.argwhere(self.matrix).tolist() if self.matrix.size <= MOST_NUMBERED else [self.stray]
        # Off the middle, where lines cross, and towards the end at which they are further apart.
        along = 0.5 if 1 in self.matrix.shape else 1 / 3 if self.source.size >= self.target.size else 2 / 3
        for after, before in filter(None, numbered):
            y = self.source.y(before) * (1 - along) + self.target.y(after) * along
            yield from _tag(x + self.width * along, y, self.matrix[after, before])


@dataclass(frozen=True, eq=False)
class HeatMap(Weights):
    most_cells: int

    @property
    def width(self) -> int:
        return self._cells[1] * self._cell[1] + 2 * MAP_MARGIN

    @property
    def height(self) -> int:
        return self._cells[0] * self._cell[0] + 2 * LINE + 8

    @cached_property
    def captions(self) -> list[str]:
        rows, columns = self._block
        pooling = [f"cell: strongest of {rows:,} \N{MULTIPLICATION SIGN} {columns:,}"] if rows * columns > 1 else []
        return [*super().captions, *pooling]

    @property
    def _turned(self) -> bool:
        """A row is a neuron's weights, as in the file, unless the source has more named boxes to line up with."""
        return self.source.is_named and (not self.target.is_named or self.source.size > self.target.size)

    @property
    def _axes(self) -> tuple[Neurons, Neurons]:
        return (self.source, self.target) if self._turned else (self.target, self.source)

    @cached_property
    def _block(self) -> tuple[int, int]:
        """The rows and columns of weights that share a cell."""
        down, across = self._axes
        rows = 1 if down.is_named else math.ceil(down.size / min(128, math.isqrt(self.most_cells)))
        return rows, math.ceil(across.size / min(128, self.most_cells // math.ceil(down.size / rows)))

    @property
    def _cells(self) -> tuple[int, int]:
        down, across = self._axes
        return math.ceil(down.size / self._block[0]), math.ceil(across.size / self._block[1])

    @property
    def _cell(self) -> tuple[int, int]:
        """A cell's height and width, in whole pixels so that all come out alike."""
        rows, columns = self._cells
        down = self._axes[0]
        return down.pitch if down.is_named else max(3, 200 // rows), max(2, math.ceil(130 / columns))

    def draw(self, x: float) -> Iterator[str]:
        steps = shades.to_steps(shades.pooled(self.matrix.T if self._turned else self.matrix, *self._block), self.scale)
        (high, wide), (down, across) = self._cell, self._axes
        left, top, middle = x + MAP_MARGIN, -len(steps) * high / 2, x + self.width / 2
        band = down.box if down.is_named else high
        yield shades.Grid(left, top, wide, high, band / high).draw(steps)
        edge = 9 - top - (high - band) / 2
        yield svg.text(middle, -edge, f"columns: {across.title}", svg.SMALL, "muted", room=NOTE_ROOM)
        yield svg.text(middle, edge, f"rows: {down.title}", svg.SMALL, "muted", room=NOTE_ROOM)
        if self.stray:
            row, column = self.stray[::-1] if self._turned else self.stray
            cx, cy = left + (column // self._block[1] + 0.5) * wide, top + (row // self._block[0] + 0.5) * high
            yield svg.element("circle", class_="ring", cx=cx, cy=cy, r=6, stroke_width=1.5)
            yield from _tag(cx + (40 if cx < middle else -40), cy, self.matrix[self.stray])


@dataclass(frozen=True)
class Gap:
    """Stands for the middle of a network that is too deep to draw."""

    layers: int
    width = 130
    height = 4 * LINE
    captions = ()

    def draw(self, x: float) -> Iterator[str]:
        for offset in (-12, 0, 12):
            yield svg.element("circle", class_="muted", cx=x + self.width / 2 + offset, cy=0, r=2.5)
        yield svg.text(x + self.width / 2, 18, count(self.layers, "more layer"), svg.SMALL, "muted")


def suits_lines(source: Neurons, target: Neurons) -> bool:
    return source.is_named and target.is_named and source.size * target.size <= MOST_LINES


def line(path: str, step: float, thinning: float = 1.0) -> str:
    share = abs(step) / shades.STEPS
    width = (0.6 + 3.2 * share**1.5) * thinning
    return svg.element("path", stroke=svg.colour(step), stroke_width=width, stroke_opacity=0.4 + 0.55 * share, d=path)


def _tag(x: float, y: float, weight: float) -> Iterator[str]:
    width = svg.measure(number(weight), svg.SMALL) + 10
    yield svg.pill(x - width / 2, y, width, 15, class_="tag")
    yield svg.text(x, y, number(weight), svg.SMALL)
