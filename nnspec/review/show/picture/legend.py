"""The key under the picture. It explains only the marks that were drawn."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from nnspec.review.show.picture import shades, svg
from nnspec.review.show.picture.links import HeatMap, Lines, Link, line
from nnspec.review.show.picture.neurons import Neurons, dot
from nnspec.review.show.picture.skips import Skip, plus

ROW = 20


@dataclass(frozen=True)
class _Entry:
    sample: Callable[[float, float], Iterator[str]]
    sample_width: int
    words: str


def draw(
    layers: Sequence[Neurons], links: Sequence[Link], skips: Sequence[Skip], left: float, top: float, width: float
) -> tuple[list[str], float]:
    """The legend's elements, wrapped to a width, and the height at which they end."""
    parts: list[str] = []
    x, y = left, top + ROW / 2
    for entry in _entries(layers, links, skips):
        needed = entry.sample_width + 6 + svg.measure(entry.words, svg.SMALL)
        if x > left and x + needed > left + width:
            x, y = left, y + ROW
        parts += entry.sample(x, y)
        parts.append(svg.text(x + entry.sample_width + 6, y, entry.words, svg.SMALL, "muted", "start"))
        x += round(needed) + 14
    return parts, y + ROW / 2


def _entries(layers: Sequence[Neurons], links: Sequence[Link], skips: Sequence[Skip]) -> Iterator[_Entry]:
    yield _Entry(lambda x, y: _swatch(x, y, svg.POSITIVE), 10, "positive")
    yield _Entry(lambda x, y: _swatch(x, y, svg.NEGATIVE), 10, "negative")
    if any(isinstance(link, Lines) for link in links):
        yield _Entry(_lines, 42, "weight, by size in its layer")
    if any(isinstance(link, HeatMap) for link in links):
        yield _Entry(_ramp, 5 * (2 * shades.STEPS + 1), "weights, by size in their layer")
    if any(layer.is_named and layer.thresholds is not None and layer.thresholds.any() for layer in layers):
        yield _Entry(lambda x, y: iter([dot(x + 3, y, 1), dot(x + 13, y, shades.STEPS)]), 18, "threshold")
    if any(skip.adds for skip in skips):
        yield _Entry(lambda x, y: plus(x + 8, y), 16, "added, neuron by neuron")
    if layers[0].values is not None:
        yield _Entry(_tint, 22, "value")
    if layers[-1].is_named and layers[-1].winner is not None:
        yield _Entry(lambda x, y: iter([svg.pill(x, y, 22, 12, class_="ring", stroke_width=2)]), 22, "class")


def _swatch(x: float, y: float, colour: str) -> Iterator[str]:
    yield svg.element("rect", x=x, y=y - 5, width=10, height=10, rx=2, fill=colour)


def _lines(x: float, y: float) -> Iterator[str]:
    for index, step in enumerate((1, 4, shades.STEPS)):
        yield line(f"M{svg.figure(x + 14 * index)} {svg.figure(y)}h14", step)


def _ramp(x: float, y: float) -> Iterator[str]:
    yield shades.Grid(x, y - 5, 5, 10).draw(np.arange(-shades.STEPS, shades.STEPS + 1, dtype=np.int8)[None])


def _tint(x: float, y: float) -> Iterator[str]:
    yield svg.pill(x, y, 22, 12, class_="box")
    yield svg.pill(x, y, 22, 12, fill=svg.POSITIVE, fill_opacity=0.5)
