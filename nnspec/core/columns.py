"""A network's input and output columns, and the scaling between raw values and neurons."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from nnspec.program.arrays import Array
from nnspec.program.functions import Points

Label = str | int
Cell = float | Label | None
"""A raw input value: a number, a category's label, or None for a missing one."""

NO_CLIP = (None, None)


@dataclass(frozen=True)
class Column:
    """What inputs and outputs share. An empty name stands for the default, which `Network` fills in."""

    name: str = ""
    offset: float = 0.0
    scale: float = 1.0
    points: Points = ()
    """Pairs of (raw, scaled), in place of `offset` and `scale`."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "name", str(self.name))
        object.__setattr__(self, "offset", float(self.offset))
        object.__setattr__(self, "scale", float(self.scale))
        object.__setattr__(self, "points", tuple((float(raw), float(scaled)) for raw, scaled in self.points))

    @property
    def is_scaled(self) -> bool:
        return bool(self.points) or (self.offset, self.scale) != (0.0, 1.0)

    def to_scaled(self, raw: Array) -> Array:
        return _along(self.points, raw) if self.points else (raw - self.offset) / self.scale

    def to_raw(self, scaled: Array) -> Array:
        if self.points:
            return _along(tuple(sorted((y, x) for x, y in self.points)), scaled)
        return scaled * self.scale + self.offset


@dataclass(frozen=True)
class Output(Column):
    """An output: the raw value is its neuron's value * scale + offset."""


@dataclass(frozen=True)
class Input(Column):
    """An input column: `missing` stands in, `clip` bounds, and the neuron gets (x - offset) / scale."""

    missing: Cell = None
    clip: tuple[float | None, float | None] = NO_CLIP
    categories: tuple[Label, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "clip", tuple(None if bound is None else float(bound) for bound in self.clip))
        object.__setattr__(self, "categories", tuple(map(plain_label, self.categories)))
        object.__setattr__(self, "missing", self.plain_cell(self.missing))

    @property
    def width(self) -> int:
        """How many input neurons the column feeds."""
        return len(self.categories) or 1

    @property
    def bounds(self) -> tuple[float, float]:
        """`clip`, with infinities for its open ends."""
        low, high = self.clip
        return -np.inf if low is None else low, np.inf if high is None else high

    @property
    def missing_cell(self) -> float:
        """`missing` as a cell: a number or a category's position, and NaN if there is none."""
        if self.missing is None:
            return np.nan
        return self.categories.index(self.missing) if self.categories else float(self.missing)

    def plain_cell(self, value: Cell) -> Cell:
        """One spelling for each value: a float in a numeric column, and a whole number as an integer label."""
        if self.categories or value is None or isinstance(value, str):
            return None if value is None else plain_label(value)
        return float(value)


@dataclass(frozen=True)
class Example:
    """One value for each input column, and optionally the expected value of each output."""

    input: tuple[Cell, ...]
    output: tuple[float, ...] | None = None


@lru_cache(maxsize=8)
def default_inputs(count: int) -> tuple[Input, ...]:
    return tuple(Input(f"x{number}") for number in range(1, count + 1))


def all_floats(values: Iterable[object]) -> bool:
    """A quick way past the checks and conversions that only other values need."""
    return set(map(type, values)) == {float}


def plain_label(value: float | Label) -> Label:
    """A label as a built-in type, whichever of numpy's it came as. A whole float is an integer."""
    if isinstance(value, str | bool | np.bool_) or not float(value).is_integer():
        return str(value)
    return int(value)


def _along(points: Points, x: Array) -> Array:
    """Straight lines between points whose first coordinates rise, continued past both ends."""
    xs, ys = np.array(points).T
    segment = np.clip(np.searchsorted(xs, x, side="right") - 1, 0, len(xs) - 2)
    result: Array = ys[segment] + (x - xs[segment]) / np.diff(xs)[segment] * np.diff(ys)[segment]
    return result
