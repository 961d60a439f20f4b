"""A network's input and output columns, and their labels."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from nnspec.core.arguments import checked, optional_number, plain_interval, plain_number, plain_points
from nnspec.diagnostics import closest, error, quote
from nnspec.engine.reference import NUMPY
from nnspec.program.functions import INVERSES, TRANSFORMS
from nnspec.program.primitives import Points

Label = str | int | bool
"""Python takes True for 1, so compare labels by their `label_text` where that matters."""
Cell = float | Label | None
"""A raw input value: a number, a category's label, or None for a missing one."""
Interval = tuple[float | None, float | None]

OPEN = (None, None)


@dataclass(frozen=True)
class Transform:
    """A column's `transform`. `power` is the file's `lambda`."""

    function: str
    power: float | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.function, str) or self.function not in TRANSFORMS:
            guess = closest(str(self.function), TRANSFORMS)
            advice = f"did you mean '{guess}'?" if guess else f"the transforms are {', '.join(TRANSFORMS)}"
            raise error("unknown-function", f"there is no transform {quote(self.function)}", advice)
        if bool(TRANSFORMS[self.function].parameters) != (self.power is not None):
            raise error("invalid-value", f"{self.function} {'needs a' if self.power is None else 'takes no'} `lambda`")
        _convert(self, "power", "a number", optional_number)

    @property
    def parameters(self) -> dict[str, float]:
        return {} if self.power is None else {"power": self.power}

    @property
    def data(self) -> Any:
        """As a model file gives it."""
        return self.function if self.power is None else {"function": self.function, "lambda": self.power}

    @property
    def takes(self) -> str:
        """Its domain, in words."""
        low, _ = TRANSFORMS[self.function].domain(**self.parameters)
        if low == -math.inf:
            return "any number"
        return f"values above {low:g}" if np.isnan(self.apply(low)) else f"values of {low:g} or more"

    @np.errstate(all="ignore")
    def apply(self, raw: Any) -> Any:
        """NaN for a value outside the domain."""
        return TRANSFORMS[self.function].formula(NUMPY, np.asarray(raw, np.float64), **self.parameters)

    @np.errstate(all="ignore")
    def undo(self, transformed: Any) -> Any:
        """NaN for a value that the transform cannot produce."""
        return INVERSES[self.function].formula(NUMPY, np.asarray(transformed, np.float64), **self.parameters)

    def __str__(self) -> str:
        return self.function if self.power is None else f"{self.function}(lambda={self.power})"


@dataclass(frozen=True)
class Column:
    """What inputs and outputs share. An empty name stands for the default, which `Network` fills in."""

    name: str = ""
    offset: float = 0.0
    scale: float = 1.0
    points: Points = ()
    """Pairs of (raw, scaled), in place of `offset` and `scale`. Under a transform, raw means transformed."""
    transform: Transform | None = field(default=None, kw_only=True)
    """May be given as in a model file, by a name or a mapping."""
    scaling_is_inferred: bool = field(default=False, kw_only=True, compare=False, repr=False)
    """Whether an importer took the scaling from a step, such as a batch norm, that may never have seen raw values. An
    update trusts such scaling less. No file holds this.
    """

    def __post_init__(self) -> None:
        # Wide models have thousands of columns, so what is plain already is passed over.
        if not (type(self.name) is str and type(self.offset) is type(self.scale) is float):
            _convert(self, "name", "text", str)
            _convert(self, "offset", "a number", plain_number)
            _convert(self, "scale", "a number", plain_number)
        if self.points is not Column.points or self.transform is not None:
            _convert(self, "points", "pairs of numbers", plain_points)
            _convert(self, "transform", "a name, or a mapping with `function` and `lambda`", _transform)

    @property
    def is_scaled(self) -> bool:
        """Whether it has an offset, a scale or points. A transform does not count."""
        return bool(self.points) or (self.offset, self.scale) != (0.0, 1.0)

    @property
    def has_scaling(self) -> bool:
        """Whether it is scaled or transformed."""
        return self.is_scaled or self.transform is not None

    @property
    def inverse_points(self) -> Points:
        """Pairs of (scaled, raw), in rising order."""
        return tuple(sorted((scaled, raw) for raw, scaled in self.points))

    def to_scaled(self, raw: Any) -> Any:
        """By the points, or the offset and scale, alone."""
        return NUMPY.along(raw, self.points) if self.points else (raw - self.offset) / self.scale

    def to_raw(self, scaled: Any) -> Any:
        return NUMPY.along(scaled, self.inverse_points) if self.points else scaled * self.scale + self.offset


@dataclass(frozen=True)
class Output(Column):
    """An output: its neuron's value * scale + offset, and then the inverse of `transform`."""


@dataclass(frozen=True)
class Input(Column):
    """An input column: `missing` stands in, `clip` bounds, `transform` applies, and then (x - offset) / scale."""

    missing: Cell = None
    clip: Interval = OPEN
    categories: tuple[Label, ...] = ()
    range: Interval = field(default=OPEN, kw_only=True)
    """The raw values that the model is meant for. It changes no output."""
    unknown: Label | None = field(default=None, kw_only=True)
    """The category that stands in for any label that is not listed."""
    _has_booleans: bool = field(default=False, init=False, repr=False)
    """Makes the categories false and true compare unequal to 0 and 1."""

    def __post_init__(self) -> None:
        super().__post_init__()
        _convert(self, "clip", "[low, high]", plain_interval)
        _convert(self, "range", "[low, high]", plain_interval)
        _convert(self, "categories", "a list of labels", plain_labels)
        vars(self)["_has_booleans"] = bool in map(type, self.categories)
        _convert(self, "missing", "a number or a label", self.plain_cell)
        _convert(self, "unknown", "a label", self.plain_cell)

    @property
    def width(self) -> int:
        """How many input neurons the column feeds."""
        return len(self.categories) or 1

    @property
    def bounds(self) -> tuple[float, float]:
        """`clip`, with infinities for its open ends."""
        return closed(self.clip)

    @property
    def domain(self) -> tuple[float, float]:
        """`range`, each open end taken from `clip`, and else infinite."""
        low, high = (bound if end is None else end for end, bound in zip(self.range, self.bounds, strict=True))
        return low, high

    @property
    def missing_cell(self) -> float:
        """`missing` as a cell: a number or a category's position, and NaN if there is none."""
        cell = self.position(self.missing) if self.categories else self.missing
        return math.nan if cell is None else float(cell)

    def position(self, label: Cell) -> int | None:
        """Of a label as the model spells it. Cells of tables, which are spelt more freely, go through `rows`."""
        return self._positions.get((type(label), label))

    def outside_transform(self, raw: Any) -> Any:
        """Which of these numbers, once clipped, `transform` cannot take."""
        transformed = self.transform.apply(np.clip(raw, *self.bounds)) if self.transform else raw
        return np.isnan(transformed) & ~np.isnan(raw)

    def plain_cell(self, value: Cell) -> Cell:
        """One spelling for each value: a float in a numeric column, and else the label as `categories` has it."""
        if value is None or isinstance(value, str):
            return None if value is None else str(value)
        if not self.categories and not isinstance(value, bool | np.bool_):
            return float(value)
        label = plain_label(value)
        return bool(label) if label in (0, 1) and self.position(bool(label)) is not None else label

    @cached_property
    def _positions(self) -> dict[tuple[type, Cell], int]:
        return {(type(label), label): position for position, label in enumerate(self.categories)}


@dataclass(frozen=True)
class Example:
    """One value for each input column, and optionally the expected value of each output."""

    input: tuple[Cell, ...]
    output: tuple[float, ...] | None = None


@lru_cache(maxsize=8)
def default_inputs(count: int) -> tuple[Input, ...]:
    return tuple(Input(f"x{number}") for number in range(1, count + 1))


def label_text(label: object) -> str:
    """A label as files and tables spell it."""
    return str(label).lower() if isinstance(label, bool | np.bool_) else str(label)


def closed(interval: Interval) -> tuple[float, float]:
    """With infinities for the open ends."""
    low, high = interval
    return -math.inf if low is None else low, math.inf if high is None else high


def plain_label(value: float | Label) -> Label:
    """A whole float is an integer."""
    if isinstance(value, bool | np.bool_):
        return bool(value)
    return str(value) if isinstance(value, str) or not float(value).is_integer() else int(value)


def plain_labels(labels: Iterable[Label]) -> tuple[Label, ...]:
    if isinstance(labels, str | set | frozenset | Mapping):  # The order of the last three is not the one meant.
        raise TypeError
    return tuple(map(plain_label, labels))


def _convert(owner: object, key: str, wanted: str, convert: Callable[[Any], Any]) -> None:
    value = vars(owner)[key]
    if value is not getattr(type(owner), key, ...):  # The default needs nothing, and wide models have thousands.
        vars(owner)[key] = checked(value, f"`{key}`", wanted, convert)


def _transform(spec: Any) -> Transform | None:
    if isinstance(spec, Mapping):
        if spec.keys() - {"function", "lambda"}:
            raise ValueError
        return Transform(spec.get("function", ""), spec.get("lambda"))
    return spec if spec is None or isinstance(spec, Transform) else Transform(spec)
