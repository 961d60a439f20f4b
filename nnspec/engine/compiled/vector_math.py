"""The primitives on vectors. exp and log are series after a range reduction, since libm takes one number at a time."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nnspec.engine.compiled.ir import INDEX, Routine, Type, Value, builtin, constant, select
from nnspec.program.primitives import Math, Points


class VectorMath(Math):
    """For a layer-wide function, `neuron` is the index that its values are built on, and `size` their number."""

    def __init__(self, routine: Routine, real: Type, size: int, table: Callable[[NDArray[Any]], Value]) -> None:
        """`table` stores constants, and gives their address."""
        self.neuron = Value(INDEX, "")
        self._routine, self._real, self._size, self._table = routine, real, size, table
        self._double = real.element == "double"
        self._limits: Any = np.finfo(np.float64 if self._double else np.float32)
        self._whole = f"i{real.bits}"
        self._bias: int = self._limits.maxexp - 1
        self._fraction_bits: int = self._limits.nmant
        self.epsilon = float(self._limits.eps)

    def where(self, condition: Value, then: Any, otherwise: Any) -> Value:
        return select(condition, constant(self._real, then), constant(self._real, otherwise))

    def abs(self, u: Value) -> Value:
        return builtin("fabs", u)

    def sqrt(self, u: Value) -> Value:
        return builtin("sqrt", u)

    def sin(self, u: Value) -> Value:
        return builtin("sin", u)

    def exp(self, u: Value) -> Value:
        reach = 750.0 if self._double else 105.0  # Past this, the result is 0 or infinite.
        power, rest = self._split(self.min(self.max(u, -reach), reach))
        half = power >> 1  # Two factors reach further than one, into overflow and the subnormal numbers.
        return (rest + 1.0) * self._two_to(half) * self._two_to(power - half)

    def expm1(self, u: Value) -> Value:
        power, rest = self._split(self.min(self.max(u, -40.0), 710.0 if self._double else 89.0))
        half_scale = self._two_to(power - 1)  # The whole one could overflow where the result does not.
        return self.where(self.abs(u) < self.epsilon, u, (half_scale * rest + (half_scale - 0.5)) * 2.0)

    def tanh(self, u: Value) -> Value:
        scale, even, odd = self._as_fraction(self.min(self.max(u, -20.0), 20.0) * 2.0)
        less, more = scale - 1.0, scale + 1.0
        return (less * even + more * odd) / (more * even + less * odd)

    def sigmoid(self, u: Value) -> Value:
        reach = 708.0 if self._double else 87.0  # Below this, the result is smaller than any normal number.
        scale, even, odd = self._as_fraction(self.min(self.max(u, -reach), 40.0))
        grown = scale * (even + odd)
        return self.where(u < -reach, 0.0, grown / (grown + (even - odd)))

    def log(self, u: Value) -> Value:
        # u = 2^power · m, with m between √½ and √2. A subnormal number is made a normal one first.
        tiny, shift = u < float(self._limits.tiny), self._fraction_bits
        bits = self.where(tiny, u * 2.0**shift, u).cast("bitcast", self._whole)
        power = (bits - u.like(math.sqrt(0.5)).cast("bitcast", self._whole)) >> shift
        m = (bits - (power << shift)).cast("bitcast", self._real.element)
        twos = (power.cast("trunc", "i32") if self._double else power).cast("sitofp", self._real.element)
        s = (m - 1.0) / (m + 1.0)
        series = _polynomial(s * s, [2 / (2 * k + 1) for k in range(10 if self._double else 5)])
        result = self.where(tiny, twos - float(shift), twos) * math.log(2) + s * series
        return self.where(u > 0.0, self.where(u < math.inf, result, u), self.where(u >= 0.0, -math.inf, math.nan))

    def log1p(self, u: Value) -> Value:
        total = u + 1.0
        lost = (u - (total - 1.0)) / total  # What the addition rounded away.
        return self.log(total) + self.where(lost.is_nan(), 0.0, lost)

    def along(self, u: Value, points: Points) -> Value:
        xs, ys = np.array(points).T
        lines = np.column_stack([xs[:-1], ys[:-1], np.diff(xs), np.diff(ys)])
        with np.errstate(over="ignore"):
            table = self._table(lines.astype(self._limits.dtype))
        # A binary search in every lane, for the last line that starts at u or before.
        line, remaining = constant(self._real.of("i32"), 0), len(lines)
        while step := remaining // 2:
            line = select(u >= self._look_up(table, (line + step) * 4), line + step, line)
            remaining -= step
        x0, y0, run, rise = (self._look_up(table, line * 4 + column) for column in range(4))
        return y0 + (u - x0) / run * rise

    def sum(self, u: Value) -> Value:
        return self._over_layer(lambda total: total + u, -0.0)

    def largest(self, u: Value) -> Value:
        return self._over_layer(lambda top: self.where(u > top, u, top), -math.inf)

    def count(self, u: Value) -> float:
        return float(self._size)

    def _over_layer(self, take_in: Callable[[Value], Value], first: float) -> Value:
        start = constant(self._real, first)
        return self._routine.loop(self._size, lambda _, so_far: [take_in(so_far)], [start], self.neuron)[0]

    def _reduce(self, u: Value) -> tuple[Value, Value]:
        """A whole number n and an x of at most ln 2 / 2, with e^u = 2^n · e^x."""
        # Adding this rounds to a whole number, and leaves that number in the lowest bits.
        rounder = u.like(1.5 * 2.0**self._fraction_bits)
        rounded = u * (1 / math.log(2)) + rounder
        n = rounded - rounder
        # ln 2 in two parts, of which the first has so few bits that its product is exact.
        coarse, fine = (0.6931471803691238, 1.9082149292705877e-10) if self._double else (0.693359375, -2.1219444e-4)
        return rounded.cast("bitcast", self._whole) - rounder.cast("bitcast", self._whole), (u - n * coarse) - n * fine

    def _split(self, u: Value) -> tuple[Value, Value]:
        """n and a small r, with e^u = 2^n · (1 + r)."""
        power, x = self._reduce(u)
        return power, x * _polynomial(x, [1 / math.factorial(k) for k in range(1, 14 if self._double else 8)])

    def _as_fraction(self, u: Value) -> tuple[Value, Value, Value]:
        """e^u = scale · (even + odd) / (even - odd), by Padé: fewer terms, where a division is due anyway."""
        power, x = self._reduce(u)
        terms = (
            (1, 1 / 2, 5 / 44, 1 / 66, 1 / 792, 1 / 15840, 1 / 665280) if self._double else (1, 1 / 2, 1 / 10, 1 / 120)
        )
        square = x * x
        return self._two_to(power), _polynomial(square, terms[::2]), x * _polynomial(square, terms[1::2])

    def _two_to(self, power: Value) -> Value:
        return ((power + self._bias) << self._fraction_bits).cast("bitcast", self._real.element)

    def _look_up(self, table: Value, positions: Value) -> Value:
        real, pointers, mask = self._real, self._real.of("ptr"), self._real.of("i1")
        text = f"getelementptr {real.element}, ptr {{}}, {positions.type} {{}}"
        gather = f"{real} @llvm.masked.gather.{real.suffix}.v{real.lanes}p0"
        return Value(
            real,
            f"call {gather}({pointers} {{}}, i32 1, {mask} splat (i1 true), {real} poison)",
            [Value(pointers, text, [table, positions])],
            f"declare {gather}({pointers}, i32, {mask}, {real})",
        )


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """From the constant term up."""
    result = x.like(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        result = result * x + coefficient
    return result
