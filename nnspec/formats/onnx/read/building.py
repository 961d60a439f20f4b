"""Handing the values that a graph's outputs need to the importers' builder."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from nnspec.core import build
from nnspec.core.activations import Activation
from nnspec.core.network import Network
from nnspec.formats.onnx.read.nodes import refusal
from nnspec.formats.onnx.read.patterns import Curve
from nnspec.formats.onnx.read.results import Results
from nnspec.formats.onnx.read.values import Value
from nnspec.program.functions import FUNCTIONS

_OUTSIDE = "export the network without that step, and compute it in your own code"
_REASONS = {
    "product": "multiplies or divides two values that both depend on the input",
    "choice": "compares or chooses between values in a way that no function of nnspec does",
    "winner": "gives an index that the graph goes on to compute with",
    "largest": "takes the largest value of a layer, which no function of nnspec does",
}
"""Why a kind of value is refused. Those that come first are often the cause of the others."""


def needed(value: Value) -> list[Value]:
    """A value and all that it is computed from, sources first."""
    wanted, found = {value}, []
    for earlier in reversed(value.owner.all):
        if earlier in wanted:
            wanted.update(earlier.sources)
            found.append(earlier)
    return found[::-1]


def to_network(results: Results) -> tuple[Network, tuple[str, ...]]:
    values = needed(results.value)
    for kind, reason in _REASONS.items():
        if culprit := next((value for value in values if value.kind == kind), None):
            raise refusal(culprit.node, reason, _OUTSIDE)
    inputs = [value for value in results.value.owner.all if value.kind == "input"]
    named = len(inputs) > 1 and all(value.width == 1 for value in inputs)  # As a data frame is exported.
    builder = build.Builder()
    built = {value: builder.inputs([value["name"]] if named else value.width) for value in inputs}
    for value in values:
        if value.kind != "input":
            builder.refuse = partial(refusal, value.node, advice=_OUTSIDE)
            built[value] = _step(builder, value, [built[source] for source in value.sources])
    float32 = all(value["float32"] for value in values if value.kind == "dense")
    return builder.build(built[results.value], float32=float32, **results.settings)


def _step(builder: build.Builder, value: Value, sources: list[build.Value]) -> Any:
    if value.kind in _ON_VECTORS:
        return _ON_VECTORS[value.kind](builder, value, *sources)
    sources = [x if len(x) == value.width else x[[0] * value.width] for x in sources]
    if value.kind in _ELEMENTWISE:
        return _ELEMENTWISE[value.kind](builder, value, *sources)
    if value.kind not in FUNCTIONS:
        raise refusal(value.node, "is not part of any function that nnspec has", _OUTSIDE)
    columns = [np.ravel(setting).tolist() for setting in np.broadcast_arrays(*value.settings.values())]
    rows = list(zip(*columns, strict=True)) or [()]
    specs = {row: Activation(value.kind, **dict(zip(value.settings, row, strict=True))) for row in set(rows)}
    if len(specs) == 1:
        return builder.activation(sources[0], specs[rows[0]])
    return builder.activations(sources[0], [specs[row] for row in rows])


def _pick(builder: build.Builder, value: Value, *sources: build.Value) -> build.Value:
    numbers, positions = np.divmod(value.places, 2**32)
    starts = dict(zip((source.number for source in value.sources), np.cumsum([0, *map(len, sources)]), strict=False))
    joined = builder.concatenate(list(sources)) if len(sources) > 1 else sources[0]
    return joined[(positions + [starts[number] for number in numbers.tolist()]).tolist()]


def _curve(builder: build.Builder, value: Value, x: build.Value) -> build.Value:
    curves: list[Curve] = [value["curve"]]
    while curves[-1].rest:
        curves.append(curves[-1].rest)
    if len(curves) == 1:  # The source is that one bend already.
        return x
    if value.width > 1 or any(
        np.ndim(number) for curve in curves for number in (*curve.point, curve.left, curve.right)
    ):
        raise refusal(value.node, "makes several curves at once", _OUTSIDE)
    points = [curve.point for curve in curves]

    def beyond(end: Any, inner: Any, slope: float) -> list[Any]:
        """`points` continue their outer lines, so a curve that bends at an end needs one more point there."""
        reach = end[0] - inner[0]
        slack = 4 * value.owner.epsilon * (abs(end[1]) + abs(inner[1]) + abs(slope) * (abs(end[0]) + abs(inner[0])))
        return [] if abs(inner[1] + slope * reach - end[1]) <= slack else [(end[0] + reach, end[1] + slope * reach)]

    before, after = beyond(points[0], points[1], curves[0].left), beyond(points[-1], points[-2], curves[-1].right)
    return builder.points(x, before + points + after)


_ON_VECTORS: dict[str, Callable[..., Any]] = {
    "constant": lambda b, value: b.constant(np.ravel(value["numbers"])),
    "curve": _curve,
    "dense": lambda b, value, x: b.dense(x, value["weights"]),
    "one_hot": lambda b, value, x: b.one_hot(x, value["labels"]),
    "pick": _pick,
    "total": lambda b, value, x: b.linear(x, np.ones((1, len(x)))),
}
_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "add": lambda b, value, x: b.affine(x, shift=value["by"]),
    "clip": lambda b, value, x: b.clip(x, value["low"], value["high"]),
    "divide": lambda b, value, x: b.standardise(x, scale=value["by"]),
    "fill": lambda b, value, x: b.fill_missing(x, np.broadcast_to(value["by"], len(x)).tolist()),
    "multiply": lambda b, value, x: b.affine(x, factor=value["by"]),
    "sum": lambda b, value, *terms: b.add(list(terms)),
}
