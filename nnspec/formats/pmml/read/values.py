"""What an expression computes, as a function of the file's fields, and the algebra on that.

Each kind of value also knows its result for a missing cell. That is None if the result is missing too, and NaN where
evaluators disagree, which then counts as no result.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from nnspec.core.columns import Input
from nnspec.program.functions import Points

Scalar = float | str | None
MISSING = -1
"""A `Table`'s key for a missing cell."""


class Inexpressible(Exception):  # The caller turns it into an error that names the element.
    """An operation whose result no input column can hold. The message says what it does."""


@dataclass(frozen=True)
class Curve:
    """A function of a numeric field: `column` clips and scales it, and the result is that * gain + shift."""

    column: Input
    missing: float | None = None
    gain: float = 1.0
    shift: float = 0.0

    def at(self, raw: float) -> float:
        return float(self.column.to_scaled(np.clip(np.array(raw), *self.column.bounds))) * self.gain + self.shift

    def raw(self, value: float) -> float:
        """Where the curve would take a value, if it were not clipped."""
        return float(self.column.to_raw(np.array(value - self.shift) / self.gain))

    def absorbed(self) -> Curve:
        """The same function, with gain and shift moved into the column if they can be."""
        if self.gain == 0 or (self.gain, self.shift) == (1.0, 0.0):
            return self
        if self.column.points:
            points = tuple((raw, scaled * self.gain + self.shift) for raw, scaled in self.column.points)
            return Curve(replace(self.column, points=points), self.missing)
        return Curve(replace(self.column, offset=self.raw(0.0), scale=self.column.scale / self.gain), self.missing)


@dataclass(frozen=True)
class Table:
    """A function of a categorical field: `values` by the category's position, and `default` for the others."""

    field: str
    values: dict[int, Scalar]
    """Always has the key MISSING."""
    default: Scalar = None

    def map(self, function: Callable[[Scalar], Scalar]) -> Table:
        return Table(self.field, {key: function(value) for key, value in self.values.items()}, function(self.default))


@dataclass(frozen=True)
class Sum:
    terms: tuple[Curve | Table, ...]


Value = Scalar | Curve | Table | Sum


def terms(value: Value) -> tuple[Curve | Table, ...]:
    return value.terms if isinstance(value, Sum) else (value,) if isinstance(value, Curve | Table) else ()


def size(value: Value) -> int:
    return sum(len(term.values) if isinstance(term, Table) else 1 + len(term.column.points) for term in terms(value))


def numeric(value: Value) -> float:
    if isinstance(value, str):
        raise Inexpressible("uses text as a number")
    if not isinstance(value, float):
        raise Inexpressible("needs a constant, but has a field or a missing value")
    return value


def pointwise(value: Value, function: Callable[[float], float]) -> Value:
    """Apply any function to a constant, or to each entry of a table."""

    def apply(scalar: Scalar) -> Scalar:
        return None if scalar is None else float(function(numeric(scalar)))

    if isinstance(value, Curve | Sum):
        raise Inexpressible("is not a straight line in its fields")
    return value.map(apply) if isinstance(value, Table) else apply(value)


def plus(value: Value, amount: float) -> Value:
    if isinstance(value, Sum):
        return Sum((*terms(plus(value.terms[0], amount)), *value.terms[1:]))
    if not isinstance(value, Curve):
        return pointwise(value, lambda x: x + amount)
    missing = None if value.missing is None else value.missing + amount
    if _is_line(value):  # This and division keep a standard scaler's numbers as they are.
        return Curve(replace(value.column, offset=value.column.offset - amount * value.column.scale), missing)
    return replace(value, shift=value.shift + amount, missing=missing)


def times(value: Value, factor: float, divisor: float = 1.0) -> Value:
    if divisor == 0:
        raise Inexpressible("divides by 0")
    if isinstance(value, Sum):
        return Sum(tuple(new for term in value.terms for new in terms(times(term, factor, divisor))))
    if not isinstance(value, Curve):
        return pointwise(value, lambda x: x * factor / divisor)
    missing = None if value.missing is None else value.missing * factor / divisor
    if _is_line(value) and factor == 1:
        return Curve(replace(value.column, scale=value.column.scale * divisor), missing)
    return Curve(value.column, missing, value.gain * factor / divisor, value.shift * factor / divisor)


def total(values: list[Value]) -> Value:
    varying = tuple(term for value in values for term in terms(value))
    constant = sum((numeric(value) for value in values if not terms(value)), 0.0)
    return plus(Sum(varying) if len(varying) > 1 else varying[0], constant) if varying else constant


def clip(value: Value, low: float, high: float) -> Value:
    if not isinstance(value, Curve):
        return pointwise(value, lambda x: min(max(x, low), high))
    missing = None if value.missing is None else min(max(value.missing, low), high)
    if value.gain == 0:
        return replace(value, shift=min(max(value.shift, low), high), missing=missing)
    ends = sorted((value.raw(low), value.raw(high)))
    first, last = (min(max(bound, ends[0]), ends[1]) for bound in value.column.bounds)
    bounds = None if first == -math.inf else first, None if last == math.inf else last
    return replace(value, column=replace(value.column, clip=bounds), missing=missing)


def along(value: Value, points: Points) -> Value:
    """Straight lines through points whose first numbers rise, continued past both ends."""
    (x0, y0), (x1, y1) = points[:2]
    if len(points) == 2:
        if y0 == y1 or not isinstance(value, Curve):
            return plus(times(plus(value, -x0), y1 - y0, x1 - x0), y0)
        return plus(times(plus(value, -x0), 1.0, (x1 - x0) / (y1 - y0)), y0)
    outer = Curve(Input(points=points))
    if not isinstance(value, Curve):
        return pointwise(value, outer.at)
    steps = np.diff([y for _, y in points])
    if not ((steps > 0).all() or (steps < 0).all()):
        raise Inexpressible("has norm values that neither all rise nor all fall")
    if value.column.points or value.gain == 0:
        raise Inexpressible("bends a field that is bent or constant already")
    moved = tuple(sorted((value.raw(x), y) for x, y in points))
    missing = None if value.missing is None else outer.at(value.missing)
    return Curve(Input(value.column.name, points=moved, clip=value.column.clip), missing)


def fill(value: Value, replacement: Scalar) -> Value:
    """Put a replacement wherever the result is missing."""
    if isinstance(value, Table):
        return value.map(lambda scalar: replacement if scalar is None else scalar)
    if isinstance(value, Curve):
        return replace(value, missing=numeric(replacement)) if value.missing is None else value
    if isinstance(value, Sum) and any(map(may_be_missing, value.terms)):
        raise Inexpressible("replaces the missing result of a sum of fields")
    return replacement if value is None else value


def may_be_missing(term: Curve | Table) -> bool:
    return term.missing is None if isinstance(term, Curve) else None in term.values.values()


def _is_line(curve: Curve) -> bool:
    return not curve.column.points and (curve.gain, curve.shift) == (1.0, 0.0)
