"""The steps that only an output column can hold: points, and the inverse of a transform."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from nnspec.core.build.graph import Graph, Refuse, Scaling, Step, Value
from nnspec.core.columns import Output, Transform
from nnspec.diagnostics import count, error

_PLAIN = Output()
_LOG, _LOG1P = Output(transform=Transform("log")), Output(transform=Transform("log1p"))


@dataclass(eq=False, kw_only=True)
class Ending(Step):
    """What each of its values goes through, as an output column. No layer may read the result."""

    columns: list[Output]
    refuse: Refuse


def split(graph: Graph, x: Value) -> tuple[Value, list[Output]]:
    """The values before any points or inverse transform, and for each a column that does the rest."""
    columns = [_PLAIN] * len(x)
    changes = []
    for step, where, index in graph.parts(x):
        if isinstance(step, Ending):
            shifts = []
            for position, inner, scaling in zip(where, index, x[where].each_scaling(), strict=True):
                columns[position], shift = _followed_by(step.columns[inner], scaling, step.refuse)
                shifts.append(shift)
            changes.append((where, step.reads[0][index].scaled(Scaling.multiplying(1.0, np.array(shifts)))))
    return x.replaced(changes), columns


def finished(columns: Sequence[Output], scalings: Sequence[Scaling], names: Sequence[str]) -> list[Output]:
    """The columns with their names, and with the scaling between the last layer and them."""
    if len(names) not in (0, len(columns)):
        raise error("wrong-length", f"there are {count(len(names), 'output name')} for {count(len(columns), 'output')}")
    outputs = []
    for name, column, scaling in zip(list(names) or [""] * len(columns), columns, scalings, strict=True):
        if column.points:
            points = tuple((raw, (value - scaling.shift) / scaling.factor) for raw, value in column.points)
            outputs.append(replace(column, name=name, points=points))
        else:
            outputs.append(replace(column, name=name, offset=scaling.shift + 0.0, scale=scaling.factor))  # No -0.0.
    return outputs


def _followed_by(column: Output, scaling: Scaling, refuse: Refuse) -> tuple[Output, float]:
    """A column that includes later scaling, and a shift to make before it."""
    if scaling.is_plain:
        return column, 0.0
    if not column.transform and scaling.invertible:
        return Output(points=tuple(sorted((raw * scaling.factor + scaling.shift, y) for raw, y in column.points))), 0.0
    if column == _LOG and (scaling.factor, scaling.shift) == (1, -1):
        return _LOG1P, 0.0
    if column == _LOG and scaling.factor > 0 and scaling.shift == 0:
        return column, math.log(scaling.factor)
    raise refuse("gives a result that is scaled afterwards, whereas an output's transform comes last")
