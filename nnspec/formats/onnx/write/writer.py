"""Writing a network as a graph from one batch x inputs tensor to one batch x outputs tensor."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import groupby, pairwise
from typing import TypeVar

import numpy as np
from onnx import helper

from nnspec.core.activations import Chain
from nnspec.core.columns import Column, Input, Output
from nnspec.core.layer import Layer
from nnspec.core.network import Network
from nnspec.diagnostics import error, listing
from nnspec.formats.base import Exported
from nnspec.formats.onnx import metadata
from nnspec.formats.onnx.write.gelu import FLOAT64_GELU
from nnspec.formats.onnx.write.graph import Graph
from nnspec.program.functions import Points

_OPSETS = {"": 17, "ai.onnx.ml": 1, FLOAT64_GELU.domain: 1}
_IR_VERSION = 8
C = TypeVar("C", bound=Column)


def write(net: Network, name: str) -> Exported:
    g = Graph(net.precision)
    x = _inputs(g, "input", net.inputs)
    for number, layer in enumerate(net.layers, 1):
        weights = g.constant(layer.weights, f"layer{number}.weights")
        x = _activations(
            g, g("Gemm", x, weights, g.constant(layer.thresholds, f"layer{number}.thresholds"), transB=1), layer
        )
    _outputs(g, x, net.outputs)
    g.nodes[-1].output[0] = "output"
    sizes = {"input": len(net.inputs), "output": len(net.outputs)}
    inputs, outputs = ([helper.make_tensor_value_info(key, g.type, ["batch", size])] for key, size in sizes.items())
    labelled = [column.name for column in net.inputs if column.categories]
    domains = {node.domain for node in g.nodes}
    opsets = [helper.make_opsetid(domain, version) for domain, version in _OPSETS.items() if domain in domains]
    graph = helper.make_graph(g.nodes, net.name or "network", inputs, outputs, g.constants)
    model = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="nnspec")
    model.functions.extend([FLOAT64_GELU] * (FLOAT64_GELU.domain in domains))
    helper.set_model_props(model, metadata.describe(net))
    notes = [f"pass {listing(labelled)} as the category's position, counted from 0"] * bool(labelled)
    float32 = net.precision == "float32"
    return Exported(model.SerializeToString(deterministic=True), metadata.KEEPS, tuple(notes), float32)


def _inputs(g: Graph, x: str, columns: Sequence[Input]) -> str:
    if any(column.missing is not None for column in columns):
        x = g("Where", g("IsNaN", x), np.array([column.missing_cell for column in columns], np.float64), x)
    lows, highs = np.array([column.bounds for column in columns]).T
    x = g("Max", x, lows) if np.isfinite(lows).any() else x
    x = g("Min", x, highs) if np.isfinite(highs).any() else x
    x = _unless(g, "Sub", x, [column.offset for column in columns], 0)
    x = _unless(g, "Div", x, [column.scale for column in columns], 1)

    def special(x: str, column: Input) -> str:
        if column.points:
            return _curve(g, x, column.points)
        # With zeros=0 a position that is no category is an error, not a row of zeros.
        hot = g("OneHotEncoder", x, domain="ai.onnx.ml", cats_int64s=range(column.width), zeros=0)
        return g("Cast", g("Flatten", hot), to=g.type)

    return _by_column(g, x, columns, lambda column: bool(column.points or column.categories), special)


def _outputs(g: Graph, x: str, columns: Sequence[Output]) -> str:
    x = _unless(g, "Mul", x, [column.scale for column in columns], 1)
    x = _unless(g, "Add", x, [column.offset for column in columns], 0)

    def special(x: str, column: Output) -> str:
        return _curve(g, x, tuple(sorted((scaled, raw) for raw, scaled in column.points)))

    return _by_column(g, x, columns, lambda column: bool(column.points), special)


def _unless(g: Graph, op: str, x: str, values: list[float], idle: float) -> str:
    return g(op, x, values) if any(value != idle for value in values) else x


def _by_column(
    g: Graph, x: str, columns: Sequence[C], is_special: Callable[[C], bool], special: Callable[[str, C], str]
) -> str:
    """Pass some columns through nodes of their own, and keep the order."""
    if not any(map(is_special, columns)):
        return x
    parts = []
    for apart, group in groupby(range(len(columns)), lambda index: is_special(columns[index])):
        run = list(group)
        parts += [special(g.columns(x, [i]), columns[i]) for i in run] if apart else [g.columns(x, run)]
    return g("Concat", *parts, axis=1)


def _curve(g: Graph, x: str, points: Points) -> str:
    """Each line is anchored at a point, so that the points stand in the file as they are."""
    slopes = [(y1 - y0) / (x1 - x0) for (x0, y0), (x1, y1) in pairwise(points)]

    def line(point: tuple[float, float], slope: float) -> str:
        return g("Add", g("Mul", g("Sub", x, point[0]), slope), point[1])

    y = line(points[-1], slopes[-1])
    for point, slope in zip(points[::-1], [*slopes[::-1], slopes[0]], strict=True):
        y = g("Where", g("Less", x, point[0]), line(point, slope), y)
    return y


def _activations(g: Graph, sums: str, layer: Layer) -> str:
    def apply(x: str, chain: Chain) -> str:
        for activation in chain:
            if activation.function == "piecewise":
                raise error("unsupported", f"{layer.name} uses the piecewise function, which ONNX does not have")
            x = g.activation(x, activation, layer.inputs)
        return x

    groups = layer.activation_groups()
    if len(groups) == 1:
        return apply(sums, *groups)
    parts = [apply(g.columns(sums, neurons), chain) for chain, neurons in groups.items()]
    return g.columns(g("Concat", *parts, axis=1), np.argsort(np.concatenate(list(groups.values()))))
