"""From what a model says to what it computes: the one place that gives each key its meaning."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from nnspec.core.activations import Chain
from nnspec.core.columns import OPEN, Column, Input, Output, Transform
from nnspec.core.definition import Definition
from nnspec.core.layer import INPUTS, Layer
from nnspec.diagnostics import KeyPath
from nnspec.program.functions import CURVE, FUNCTIONS, INVERSES, TRANSFORMS, Function
from nnspec.program.operations import (
    Apply,
    Arithmetic,
    Cells,
    Clip,
    Concatenate,
    Dense,
    Fill,
    Gather,
    OneHot,
    OneToOne,
    Operation,
    Program,
    Symbol,
)
from nnspec.program.primitives import Points

Setting = TypeVar("Setting", bound=Hashable)


def lower(net: Definition) -> Program:
    writer = _Writer(len(net.inputs))
    values = {INPUTS: _inputs(writer, net.inputs)}
    sums = []
    for index, layer in enumerate(net.layers):
        writer.path = ("layers", index)
        sums.append(_sums(writer, layer, [values[source] for source in net.sources(index)]))
        values[index] = writer.by_group(sums[-1], layer.activation_groups(), partial(_activate, writer, layer))
    _outputs(writer, values[len(net.layers) - 1], net.outputs)
    input_neurons = values.pop(INPUTS)
    return Program(tuple(writer.operations), input_neurons, tuple(sums), tuple(values.values()))


class _Writer:
    """Collects operations. Each method takes and returns positions in the program."""

    def __init__(self, columns: int) -> None:
        self.path: KeyPath = ("inputs",)
        self.operations: list[Operation] = [Cells((), columns, self.path)]

    def add(self, kind: type[Operation], sources: Sequence[int], *constants: Any, width: int = 0) -> int:
        self.operations.append(kind(tuple(sources), width or self.width(sources[0]), self.path, *constants))
        return len(self.operations) - 1

    def width(self, x: int) -> int:
        return self.operations[x].width

    def arithmetic(self, x: int, symbol: Symbol, constants: ArrayLike) -> int:
        each = np.broadcast_to(np.asarray(constants, np.float64), self.width(x))
        changes_nothing = (each == (0 if symbol in "+-" else 1)).all()
        return x if changes_nothing else self.add(Arithmetic, [x], symbol, each)

    def concatenate(self, parts: Sequence[int]) -> int:
        widths = tuple(map(self.width, parts))
        return parts[0] if len(parts) == 1 else self.add(Concatenate, parts, widths, width=sum(widths))

    def by_group(self, x: int, groups: Mapping[Setting, Sequence[int]], treat: Callable[[int, Setting], int]) -> int:
        """Treat each group of positions by its own setting, and put the results back in order."""
        if len(groups) == 1:
            return treat(x, *groups)
        parts = [treat(self.add(Gather, [x], np.array(own), width=len(own)), key) for key, own in groups.items()]
        joined, order = self.concatenate(parts), np.argsort(np.concatenate(list(groups.values())))
        return joined if (np.diff(order) == 1).all() else self.add(Gather, [joined], order)


def _inputs(writer: _Writer, columns: Sequence[Input]) -> int:
    x = 0
    if any(column.missing is not None for column in columns):
        x = writer.add(Fill, [x], np.array([column.missing_cell for column in columns], np.float64))
    if any(column.clip != OPEN for column in columns):
        x = writer.add(Clip, [x], *np.array([column.bounds for column in columns]).T.copy())
    x = writer.by_group(x, _groups(columns, lambda c: c.transform), partial(_transform, writer, TRANSFORMS))
    x = writer.arithmetic(x, "-", [column.offset for column in columns])
    x = writer.arithmetic(x, "/", [column.scale for column in columns])
    x = writer.by_group(x, _groups(columns, lambda c: c.points), partial(_curve, writer))
    if any(column.categories for column in columns):
        counts = tuple(len(column.categories) for column in columns)
        x = writer.add(OneHot, [x], counts, width=sum(column.width for column in columns))
    return x


def _sums(writer: _Writer, layer: Layer, sources: Sequence[int]) -> int:
    if layer.wiring == "one_to_one":
        return writer.add(OneToOne, sources, layer.weights, layer.thresholds)
    return writer.add(Dense, [writer.concatenate(sources)], layer.weights, layer.thresholds, width=layer.size)


def _activate(writer: _Writer, layer: Layer, x: int, chain: Chain) -> int:
    for activation in chain:
        x = writer.arithmetic(x, "*", activation.sharpness)
        if activation.function == "mean":
            x = writer.arithmetic(x, "/", layer.inputs)
        elif activation.function != "identity":
            x = writer.add(Apply, [x], FUNCTIONS[activation.function], dict(activation.parameters))
    return x


def _outputs(writer: _Writer, x: int, columns: Sequence[Output]) -> int:
    writer.path = ("outputs",)
    x = writer.arithmetic(x, "*", [column.scale for column in columns])
    x = writer.arithmetic(x, "+", [column.offset for column in columns])
    x = writer.by_group(x, _groups(columns, lambda c: c.inverse_points), partial(_curve, writer))
    return writer.by_group(x, _groups(columns, lambda c: c.transform), partial(_transform, writer, INVERSES))


def _transform(writer: _Writer, table: Mapping[str, Function], x: int, transform: Transform | None) -> int:
    return writer.add(Apply, [x], table[transform.function], transform.parameters) if transform else x


def _curve(writer: _Writer, x: int, points: Points) -> int:
    return writer.add(Apply, [x], CURVE, {"points": points}) if points else x


def _groups(columns: Sequence[Column], setting: Callable[[Column], Setting]) -> dict[Setting, list[int]]:
    groups: dict[Setting, list[int]] = {}
    for position, column in enumerate(columns):
        groups.setdefault(setting(column), []).append(position)
    return groups
