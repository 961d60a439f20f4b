"""What an expression computes from the file's fields, and the arithmetic on that."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from nnspec.core.build import Builder, Value
from nnspec.core.columns import Column, Transform
from nnspec.program.primitives import Points

Scalar = float | str | None
"""None is a missing result. NaN is one on which evaluators disagree, which no stand-in may replace."""
MISSING = -1
"""A `Table`'s key for a missing cell."""


class Inexpressible(Exception):  # The caller turns it into an error that names the element.
    """An operation whose result no input column can hold. The message says what it does."""


@dataclass(frozen=True)
class Number:
    """A function of a numeric field: value * gain + shift. A field that is read several times gets those as weights."""

    field: str
    builder: Builder
    value: Value
    may_be_missing: bool = True
    gain: float = 1.0
    shift: float = 0.0

    @property
    def is_weighted(self) -> bool:
        return (self.gain, self.shift) != (1.0, 0.0)

    @property
    def whole(self) -> Value:
        return self.builder.affine(self.value, self.gain, self.shift) if self.is_weighted else self.value

    def then(self, operation: Callable[..., Value], *settings: object) -> Number:
        """Apply one of the builder's operations."""
        return Number(self.field, self.builder, operation(self.builder, self.whole, *settings), self.may_be_missing)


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
    terms: tuple[Number | Table, ...]


Result = Scalar | Number | Table | Sum


def terms(result: Result) -> tuple[Number | Table, ...]:
    return result.terms if isinstance(result, Sum) else (result,) if isinstance(result, Number | Table) else ()


def numeric(result: Result) -> float:
    if isinstance(result, str):
        raise Inexpressible("uses text as a number")
    if not isinstance(result, float):
        raise Inexpressible("needs a constant, but has a field or a missing value")
    return result


def pointwise(result: Result, function: Callable[[float], float]) -> Result:
    """Apply any function to a constant, or to each entry of a table."""

    def apply(scalar: Scalar) -> Scalar:
        return None if scalar is None else float(function(numeric(scalar)))

    if isinstance(result, Number | Sum):
        raise Inexpressible("is not a straight line in its fields")
    return result.map(apply) if isinstance(result, Table) else apply(result)


def plus(result: Result, amount: float) -> Result:
    if isinstance(result, Sum):
        return Sum((*terms(plus(result.terms[0], amount)), *result.terms[1:]))
    if not isinstance(result, Number):
        return pointwise(result, lambda x: x + amount)
    if result.is_weighted or not amount:
        return replace(result, shift=result.shift + amount)
    return result.then(Builder.standardise, -amount)


def times(result: Result, factor: float, divisor: float = 1.0) -> Result:
    if divisor == 0:
        raise Inexpressible("divides by 0")
    if isinstance(result, Sum):
        return Sum(tuple(new for term in result.terms for new in terms(times(term, factor, divisor))))
    if not isinstance(result, Number):
        return pointwise(result, lambda x: x * factor / divisor)
    if result.is_weighted or factor != 1:
        return replace(result, gain=result.gain * factor / divisor, shift=result.shift * factor / divisor)
    return result.then(Builder.standardise, 0.0, divisor)


def total(results: list[Result]) -> Result:
    varying = tuple(term for result in results for term in terms(result))
    constant = sum((numeric(result) for result in results if not terms(result)), 0.0)
    return plus(Sum(varying) if len(varying) > 1 else varying[0], constant) if varying else constant


def clip(result: Result, low: float, high: float) -> Result:
    if isinstance(result, Number):
        return result.then(Builder.clip, low, high)
    return pointwise(result, lambda x: min(max(x, low), high))


def along(result: Result, points: Points) -> Result:
    """Straight lines through points whose first numbers rise, continued past both ends."""
    (x0, y0), (x1, y1) = points[:2]
    if len(points) == 2:
        if y0 == y1 or not isinstance(result, Number):
            return plus(times(plus(result, -x0), y1 - y0, x1 - x0), y0)
        return plus(times(plus(result, -x0), 1.0, (x1 - x0) / (y1 - y0)), y0)
    if isinstance(result, Number):
        return result.then(Builder.points, points)
    curve = Column(points=points)
    return pointwise(result, lambda x: curve.to_scaled(np.array([x]))[0])


def transformed(result: Result, transform: Transform) -> Result:
    if isinstance(result, Number):
        return result.then(Builder.transform, transform)
    return pointwise(result, transform.apply)


def fill(result: Result, stand_in: Scalar) -> Result:
    """Put a stand-in wherever the result is missing."""
    if isinstance(result, Table):
        return result.map(lambda scalar: stand_in if scalar is None else scalar)
    if isinstance(result, Number) and result.may_be_missing:
        unweighted = (numeric(stand_in) - result.shift) / result.gain if result.gain else None
        if unweighted is None:
            return replace(result.then(Builder.fill_missing, [stand_in]), may_be_missing=False)
        return replace(result, value=result.builder.fill_missing(result.value, [unweighted]), may_be_missing=False)
    if isinstance(result, Sum) and any(map(_may_be_missing, result.terms)):
        raise Inexpressible("replaces the missing result of a sum of fields")
    return stand_in if result is None else result


def _may_be_missing(term: Number | Table) -> bool:
    return term.may_be_missing if isinstance(term, Number) else None in term.values.values()
