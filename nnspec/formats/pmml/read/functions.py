"""The built-in functions of Apply that amount to scaling, clipping or a transform."""

from __future__ import annotations

import math

from nnspec.core.columns import Transform
from nnspec.diagnostics import quote
from nnspec.formats.pmml.read import values
from nnspec.formats.pmml.read.values import Inexpressible, Number, Result, Table, numeric

TRANSFORMS = {"ln": "log", "log10": "log10", "ln1p": "log1p", "sqrt": "sqrt"}


def apply(function: str, operands: list[Result], maps_missing: bool) -> Result:
    """`maps_missing` says that the caller replaces the result whenever an operand is missing."""
    if function in ("sum", "avg", "min", "max", "product") and not maps_missing:
        # Some evaluators skip the missing operands of these, and others give a missing result.
        operands = [_undecided(operand) for operand in operands]
    varying = [operand for operand in operands if values.terms(operand)]
    constants = [operand for operand in operands if not values.terms(operand)]
    match function, operands:
        case ("+", [_, _]) | ("sum", [_, *_]):
            return values.total(operands)
        case "avg", [_, *_]:
            return values.times(values.total(operands), 1.0, len(operands))
        case "-", [left, right]:
            return values.total([left, values.times(right, -1.0)])
        case "/", [left, right] if not values.terms(right):
            return values.times(left, 1.0, numeric(right))
        case ("*", [_, _]) | ("product", [_, *_]) if len(varying) < 2:
            return values.times(varying[0] if varying else 1.0, math.prod(map(numeric, constants)))
        case "min", [_, _, *_] if len(varying) < 2:
            bound = min(map(numeric, constants))
            return values.clip(varying[0] if varying else bound, -math.inf, bound)
        case "max", [_, _, *_] if len(varying) < 2:
            bound = max(map(numeric, constants))
            return values.clip(varying[0] if varying else bound, bound, math.inf)
        case name, [operand] if name in TRANSFORMS:
            return values.transformed(operand, Transform(TRANSFORMS[name]))
    raise Inexpressible(f"applies the function {quote(function)} in a way that is not scaling, clipping or a transform")


def _undecided(value: Result) -> Result:
    return values.fill(value, math.nan) if isinstance(value, Number | Table) else value
