"""Column transforms and their inverses, as nested Apply elements.

They come from the table of functions. The reader knows one again by spelling it here and comparing.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from nnspec.core.columns import Transform
from nnspec.formats.symbolic import Symbolic
from nnspec.program.functions import Function
from nnspec.program.primitives import Math, Value

DEEPEST = 8
"""The most Apply elements inside each other that a transform takes."""
_COMPARISONS = {"<": "lessThan", "<=": "lessOrEqual", ">": "greaterThan", ">=": "greaterOrEqual"}


class _Operand(Symbolic):
    def operate(self, symbol: str, *operands: Value) -> Call:
        return Call("*", (-1.0, *operands)) if symbol == "neg" else Call(_COMPARISONS.get(symbol, symbol), operands)


@dataclass(frozen=True)
class FieldRef(_Operand):
    name: str


@dataclass(frozen=True)
class Call(_Operand):
    """An Apply element."""

    function: str
    operands: tuple[Expression, ...]


Expression = Call | FieldRef | float


def expression(table: Mapping[str, Function], transform: Transform, field: str) -> Expression:
    """`table` is that of the transforms, or of their inverses. Outside its domain, the result is missing."""
    result: Expression = table[transform.function].formula(_PmmlMath(), FieldRef(field), **transform.parameters)
    return result


def recognise(table: Mapping[str, Function], found: Expression) -> tuple[Transform, str] | None:
    """The transform and the field, if `expression` makes this of them."""
    leaves = list(dict.fromkeys(_leaves(found)))
    fields = [leaf.name for leaf in leaves if isinstance(leaf, FieldRef)]
    powers = [leaf for leaf in leaves if isinstance(leaf, float)]
    if len(fields) != 1:
        return None
    for name, function in table.items():
        for power in powers if function.parameters else [None]:  # A power shows as one of the constants.
            if expression(table, Transform(name, power), fields[0]) == found:
                return Transform(name, power), fields[0]
    return None


def _leaves(x: Expression) -> Iterator[FieldRef | float]:
    if isinstance(x, Call):
        for operand in x.operands:
            yield from _leaves(operand)
    else:
        yield x


def _built_in(name: str) -> Callable[..., Value]:
    return lambda self, u: Call(name, (u,))


class _PmmlMath(Math):
    exp, expm1, log, log1p, sqrt, abs = map(_built_in, ("exp", "expm1", "ln", "ln1p", "sqrt", "abs"))

    def where(self, condition: Value, then: Value, otherwise: Value) -> Value:
        """PMML has no NaN. An `if` without its last operand gives a missing value instead."""
        is_nan = isinstance(otherwise, float) and math.isnan(otherwise)
        return Call("if", (condition, then) if is_nan else (condition, then, otherwise))

    def _unused(self, *operands: Value) -> Value:
        raise NotImplementedError("no transform needs this primitive")

    tanh = sin = along = sum = largest = count = _unused  # type: ignore[assignment]
