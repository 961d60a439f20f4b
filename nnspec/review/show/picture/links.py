"""What lies between two layers: a line for each weight, a heat map where lines would be a tangle, or a gap."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nnspec.diagnostics import count
from nnspec.program.arrays import Array
from nnspec.review.show.picture import shades, svg
from nnspec.review.show.picture.neurons import LINE, TITLE_ROOM, Neurons
from nnspec.review.show.words import number, span

MOST_LINES = 320
MOST_NUMBERED = 25
"""So few weights in a layer are written on their lines."""
MAP_MARGIN = 14
_FEW = 6
"""So few are seen at a glance, and need no caption with their range."""
_MESH_LINES = 8
_TAG_HEIGHT = 15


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
        row, column = divmod(int(np.abs(self.matrix).argmax()), self.matrix.shape[1])
        return (row, column) if abs(self.matrix[row, column]) > self.scale else None

    @cached_property
    def captions(self) -> list[str]:
        return self._ranges

    @property
    def _for_headings(self) -> int:
        """The width that keeps the two layers' headings apart."""
        return self.source.overhang + self.target.overhang + 12

    @property
    def _ranges(self) -> list[str]:
        ranges = [("weights", self.matrix), ("thresholds", self.target.thresholds)]
        lines = [f"{noun}: {span(values)}" for noun, values in ranges if values is not None]
        return [*lines, f"full colour from ±{number(self.scale)}"] if self.stray else lines


@dataclass(frozen=True, eq=False)
class Lines(Weights):
    height = 0

    @cached_property
    def captions(self) -> list[str]:
        return [] if self.matrix.size <= _FEW else self._ranges

    @property
    def width(self) -> int:
        least = 136 + (10 * self.matrix.size if _FEW < self.matrix.size <= MOST_NUMBERED else 0)
        return max(least, min(220, 136 + max(self.source.height, self.target.height) // 8), self._for_headings)

    def draw(self, x: float) -> Iterator[str]:
        weights, ends = self.matrix.ravel(), self._ends()
        # However weak, a weight is there. Only zero has no line.
        steps = np.sign(weights) * np.maximum(1, np.abs(shades.to_steps(weights, self.scale)))
        for step in sorted(np.unique(steps[steps != 0]).tolist(), key=abs):
            # A path for each step: strong lines come last, and so lie on top.
            path = "".join(
                f"M{svg.figure(x)} {svg.figure(start)}l{self.width} {svg.figure(end - start)}"
                for start, end in ends[steps == step].tolist()
            )
            yield line(path, step, 1.0 if weights.size <= 100 else 0.6)
        numbered = self._numbered()
        places = _tag_places(ends[weights != 0], ends[numbered], weights[numbered], self.width)
        for (along, y), weight in zip(places, weights[numbered].tolist(), strict=True):
            yield from _tag(x + along, y, weight)

    def _ends(self) -> Array:
        """The heights at which each weight's line starts and ends."""
        return np.array(
            [(self.source.y(before), self.target.y(after)) for after, before in np.ndindex(self.matrix.shape)]
        )

    def _numbered(self) -> list[int]:
        if self.matrix.size <= MOST_NUMBERED:
            return np.flatnonzero(self.matrix).tolist()
        return [int(np.abs(self.matrix).argmax())] if self.stray else []


@dataclass(frozen=True, eq=False)
class Parallel(Lines):
    """A layer wired one to one, whose matrix has a single column. A line between meshes stands for several weights."""

    @cached_property
    def captions(self) -> list[str]:
        return ["one to one", *self._ranges]

    @property
    def width(self) -> int:
        return max(96, self._for_headings)

    def draw(self, x: float) -> Iterator[str]:
        if self.target.is_named:
            return super().draw(x)
        pooled = shades.pooled(self.matrix, math.ceil(self.target.size / _MESH_LINES), 1)
        return Lines.draw(replace(self, matrix=pooled), x)

    def _ends(self) -> Array:
        if not self.target.is_named:
            return np.linspace([-0.4, -0.4], [0.4, 0.4], len(self.matrix)) * self.target.width
        return np.array([(self.source.y(neuron), self.target.y(neuron)) for neuron in range(self.target.size)])

    def _numbered(self) -> list[int]:
        return super()._numbered() if self.target.is_named and (self.matrix != 1).any() else []


@dataclass(frozen=True, eq=False)
class HeatMap(Weights):
    most_cells: int
    columns: str = ""
    """The layers that it reads, unless that is just the one to its left."""

    @property
    def width(self) -> int:
        apart = 3 * MAP_MARGIN if self.columns else 0  # From a neighbour that it may not read at all.
        return max(self._cells[1] * self._cell[1] + 2 * MAP_MARGIN + apart, self._for_headings)

    @property
    def height(self) -> int:
        return self._cells[0] * self._cell[0] + 2 * LINE + 8

    @cached_property
    def captions(self) -> list[str]:
        rows, columns = self._block
        pooling = [f"cell: strongest of {rows:,} \N{MULTIPLICATION SIGN} {columns:,}"] if rows * columns > 1 else []
        return [*self._ranges, *pooling]

    @property
    def _turned(self) -> bool:
        """A row is a neuron's weights, as in the file, unless the source has more named boxes to line up with."""
        lines_up = self.source.is_named and not self.columns
        return lines_up and (not self.target.is_named or self.source.size > self.target.size)

    @property
    def _down(self) -> Neurons:
        return self.source if self._turned else self.target

    @property
    def _shown(self) -> Array:
        return self.matrix.T if self._turned else self.matrix

    @cached_property
    def _block(self) -> tuple[int, int]:
        """The rows and columns of weights that share a cell."""
        down, across = self._shown.shape
        rows = 1 if self._down.is_named else math.ceil(down / min(128, math.isqrt(self.most_cells)))
        return rows, math.ceil(across / min(128, self.most_cells // math.ceil(down / rows)))

    @property
    def _cells(self) -> tuple[int, int]:
        down, across = self._shown.shape
        return math.ceil(down / self._block[0]), math.ceil(across / self._block[1])

    @property
    def _cell(self) -> tuple[int, int]:
        """A cell's height and width, in whole pixels so that all come out alike."""
        rows, columns = self._cells
        down = self._down
        return down.pitch if down.is_named else max(3, 200 // rows), max(2, math.ceil(130 / columns))

    def draw(self, x: float) -> Iterator[str]:
        steps = shades.to_steps(shades.pooled(self._shown, *self._block), self.scale)
        (high, wide), down = self._cell, self._down
        across = self.columns or (self.target if self._turned else self.source).title
        left, top = x + self.width - MAP_MARGIN - steps.shape[1] * wide, -len(steps) * high / 2
        middle = left + steps.shape[1] * wide / 2
        band = down.box if down.is_named else high
        yield shades.Grid(left, top, wide, high, band / high).draw(steps)
        edge = 9 - top - (high - band) / 2
        yield svg.text(middle, -edge, f"columns: {across}", svg.SMALL, "muted", room=TITLE_ROOM)
        yield svg.text(middle, edge, f"rows: {down.title}", svg.SMALL, "muted", room=TITLE_ROOM)
        if self.stray:
            row, column = self.stray[::-1] if self._turned else self.stray
            cx, cy = left + (column // self._block[1] + 0.5) * wide, top + (row // self._block[0] + 0.5) * high
            yield svg.element("circle", class_="ring", cx=cx, cy=cy, r=6, stroke_width=1.5)
            yield from _tag(cx + (40 if cx < middle else -40), cy, self.matrix[self.stray])


@dataclass(frozen=True)
class Gap:
    """Stands for the middle of a network that is too deep to draw. With no layers, it only keeps two apart."""

    layers: int
    width = 150
    height = 4 * LINE
    captions = ()

    def draw(self, x: float) -> Iterator[str]:
        if self.layers:
            for offset in (-12, 0, 12):
                yield svg.element("circle", class_="muted", cx=x + self.width / 2 + offset, cy=0, r=2.5)
            yield svg.text(x + self.width / 2, 18, count(self.layers, "more layer"), svg.SMALL, "muted")


Link = Lines | HeatMap | Gap


def suits_lines(source: Neurons, target: Neurons) -> bool:
    return source.is_named and target.is_named and source.size * target.size <= MOST_LINES


def line(path: str, step: float, thinning: float = 1.0) -> str:
    share = abs(step) / shades.STEPS
    width = (0.6 + 3.2 * share**1.5) * thinning
    return svg.element("path", stroke=svg.colour(step), stroke_width=width, stroke_opacity=0.4 + 0.55 * share, d=path)


def _tag_places(lines: Array, tagged: Array, weights: Array, width: int) -> list[tuple[float, float]]:
    """For each tagged line, the point on it that is clear of the tags before, and farthest from the other lines."""
    shares = np.linspace(0.12, 0.88, 39)
    xs, heights = shares * width, lines[:, :1] + (lines[:, 1:] - lines[:, :1]) * shares
    taken: list[tuple[float, float, float]] = []
    for (start, end), weight in zip(tagged.tolist(), weights.tolist(), strict=True):
        ys, half = start + (end - start) * shares, _tag_width(weight) / 2
        distances = np.sort(np.abs(heights - ys), axis=0)[1:]  # The nearest line is its own.
        room = distances.min(axis=0, initial=1.5 * _TAG_HEIGHT) - np.abs(shares - 0.5)
        room[np.minimum(xs, width - xs) < half + 6] -= 1000
        for x, y, other_half in taken:
            room[(np.abs(xs - x) < half + other_half + 2) & (np.abs(ys - y) < _TAG_HEIGHT + 1)] -= 1000
        best = int(room.round(6).argmax())
        taken.append((float(xs[best]), float(ys[best]), half))
    return [(x, y) for x, y, _ in taken]


def _tag_width(weight: float) -> float:
    return svg.measure(number(weight), svg.SMALL) + 10


def _tag(x: float, y: float, weight: float) -> Iterator[str]:
    yield svg.pill(x - _tag_width(weight) / 2, y, _tag_width(weight), _TAG_HEIGHT, class_="tag")
    yield svg.text(x, y, number(weight), svg.SMALL)
