"""Arrows over the top of the picture, from a layer to each later one that reads it and is not its neighbour."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from nnspec.review.show.picture import svg

LANE = 22
"""The height that each level of arrows takes."""
_RISE = 18
_BEND = 10
_APART = 14
"""Arrows leave this far to the right of a column's middle, where others arrive."""
_LABEL_ROOM = 170


@dataclass(frozen=True)
class Skip:
    start: float
    end: float
    """Both are the middles of columns."""
    label: str
    adds: bool
    """Whether the values are added to others, neuron by neuron, as in a residual block."""


def draw(skips: Sequence[Skip], bottom: float) -> tuple[list[str], int]:
    """The elements, which stand on the height `bottom`, and how high they reach. Arrows from one layer share a lane."""
    reach = {skip.start: skip.end for skip in sorted(skips, key=lambda skip: skip.end)}
    lanes: dict[float, int] = {}
    for start in sorted(reach, key=lambda start: reach[start] - start):
        crossed = [lane for other, lane in lanes.items() if other < reach[start] and start < reach[other]]
        lanes[start] = 1 + max(crossed, default=0)
    parts = [part for skip in skips for part in _arrow(skip, bottom, _RISE + LANE * lanes[skip.start])]
    for end in dict.fromkeys(skip.end for skip in skips if skip.adds):
        parts += plus(end, bottom - 8)
    return parts, _RISE + LANE * max(lanes.values()) + 12 if skips else 0


def plus(x: float, y: float) -> Iterator[str]:
    yield svg.element("circle", class_="sum", cx=x, cy=y, r=8, stroke_width=1.5)
    yield svg.element("path", class_="ring", stroke_width=1.5, d=f"M{svg.figure(x - 4.5)} {svg.figure(y)}h9m-4.5-4.5v9")


def _arrow(skip: Skip, bottom: float, height: float) -> Iterator[str]:
    left, top, tip = skip.start + _APART, bottom - height, bottom - 17 if skip.adds else bottom
    x, y = svg.figure(skip.end), svg.figure(tip)
    up = f"M{svg.figure(left)} {svg.figure(bottom)}V{svg.figure(top + _BEND)}q0-{_BEND} {_BEND}-{_BEND}"
    across = f"H{svg.figure(skip.end - _BEND)}q{_BEND} 0 {_BEND} {_BEND}V{svg.figure(tip - 6)}"
    yield svg.element("path", class_="ring", stroke_width=2, d=up + across)
    yield svg.element("path", class_="ink", d=f"M{x} {y}l-4.5-8h9z")
    yield svg.text(skip.end - 2 * _BEND, top - 8, skip.label, svg.SMALL, "muted", "end", _LABEL_ROOM)
