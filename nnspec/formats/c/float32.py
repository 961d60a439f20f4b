"""Checking, without a compiler, that `float` is enough for a model."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from nnspec.core.network import Network
from nnspec.diagnostics import NnspecError
from nnspec.engine.reference import HANDLERS, Reference
from nnspec.formats.verify import compare_outputs
from nnspec.program.arrays import Array, to_float32
from nnspec.program.operations import Apply, Operation

_ADVICE = (
    "float32 is too coarse here, so nothing was written. The usual causes are an `offset` far larger than its `scale`, "
    "and a sum right at a jump. Without --precision, C computes in double"
)


@np.errstate(all="ignore")
def check_float32(net: Network) -> str:
    """Run the program with its cells, constants and results rounded as C has them. Returns a line for the report."""
    program = replace(net.program, operations=tuple(map(_rounded, net.program.operations)))
    engine = Reference(program, np.float32)

    def in_float32(engine: Reference, op: Operation, *sources: Array) -> Array:
        return to_float32(HANDLERS[type(op)](engine, op, *sources))

    def run(cells: Array) -> Array:
        values: list[Array] = program.run(dict.fromkeys(HANDLERS, in_float32), engine, to_float32(cells))
        return values[-1]

    try:
        return compare_outputs(net, run, "simulated in float32 and compared", float32=True, same_inputs=False)
    except NnspecError as failure:
        raise NnspecError([replace(failure.diagnostics[0], help=_ADVICE)]) from None


def _rounded(op: Operation) -> Operation:
    if isinstance(op, Apply) and "points" in op.parameters:
        points = tuple(map(tuple, to_float32(np.array(op.parameters["points"]))))
        return replace(op, parameters={**op.parameters, "points": points})
    arrays = {key: value for key, value in vars(op).items() if isinstance(value, np.ndarray)}
    rounded: dict[str, Any] = {key: to_float32(value) for key, value in arrays.items() if value.dtype == np.float64}
    return replace(op, **rounded)
