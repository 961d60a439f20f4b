"""Handing the values that a graph's outputs need to the importers' builder."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from nnspec import limits
from nnspec.core import build
from nnspec.core.activations import Activation
from nnspec.core.network import Network
from nnspec.formats.onnx.read.choices import Curve
from nnspec.formats.onnx.read.nodes import OUTSIDE, refusal
from nnspec.formats.onnx.read.results import Results
from nnspec.formats.onnx.read.scores import is_positive
from nnspec.formats.onnx.read.values import Value, equal, line, lines
from nnspec.program.functions import FUNCTIONS

_REASONS = {
    "product": "multiplies or divides two values that both depend on the input",
    "choice": "compares or chooses between values in a way that no function of nnspec does",
    "winner": "gives an index that the graph goes on to compute with",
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


def to_network(results: Results) -> tuple[Network, list[str], tuple[str, ...]]:
    """The network, the names of the graph's inputs that it reads, and the builder's notes."""
    values = needed(results.value)
    inputs = [value for value in values if value.kind == "input"]
    several = sum(value.kind == "input" for value in results.value.owner.all) > 1
    named = several and all(value.width == 1 for value in inputs)  # A tensor for each column, as from a data frame.
    builder = build.Builder()
    columns = {value["name"]: builder.inputs([value["name"]] if named else value.width) for value in inputs}
    outputs = replay(builder, results.value, columns)
    net, notes = builder.build(outputs, float32=stores_float32(results.value), **results.settings)
    tensors = [name for name, vector in columns.items() for _ in range(len(vector))]
    return net, list(dict.fromkeys(tensors[column] for column in builder.kept)), notes


def stores_float32(outputs: Value) -> bool:
    return all(value["float32"] for value in needed(outputs) if value.kind == "dense")


def replay(builder: build.Builder, outputs: Value, inputs: Mapping[str, build.Value]) -> build.Value:
    """Have the builder compute the outputs, given what each input tensor holds."""
    values = needed(outputs)
    for kind, reason in _REASONS.items():
        if culprit := next((value for value in values if value.kind == kind), None):
            raise refusal(culprit.node, reason, OUTSIDE)
    transforms = _output_transforms(outputs, values)
    built: dict[Value, build.Value] = {}
    for value in values:
        builder.refuse = partial(refusal, value.node, advice=OUTSIDE)
        if value.kind == "input":
            built[value] = inputs[value["name"]]
        elif value in transforms:
            built[value] = builder.inverse_transform(built[value.source], "log" if value.kind == "exp" else "log10")
        elif terms := _weighted_terms(value):
            built[value] = _layer(builder, value, terms, [built[term.source] for term in terms])
        else:
            built[value] = _step(builder, value, [built[source] for source in value.sources])
    return built[outputs]


def _output_transforms(outputs: Value, values: list[Value]) -> set[Value]:
    """The final exponentials that an output's `transform` holds better than an activation, which needs no scaling."""
    readers = Counter(source for value in values for source in value.sources)
    found = set()
    for part in outputs.owner.holding(outputs.places):
        end, factor, shift = line(part)
        if not equal(factor, 1) or any(readers[step.base] > int(step.base is not outputs) for step in lines(part)):
            continue
        powers = end.owner.holding(end.source.places) if end.kind == "exp" else ()
        scaled = any(not equal(line(power).factor, 1) for power in powers)
        if (end.kind == "exp" and equal(shift, -1)) or ((scaled or end.kind == "exp10") and equal(shift, 0)):
            found.add(end)
    return found


def _weighted_terms(value: Value) -> list[Value]:
    """The products in a * x + b * y + ... + threshold, if they make a layer: all on single values, or one to one."""
    terms, rest = [], value.source if value.kind == "add" else None
    while rest and rest.kind == "sum" and rest.sources[1].kind == "multiply":
        terms.append(rest.sources[1])
        rest = rest.source
    if not rest or not terms or rest.kind != "multiply":
        return []
    terms.append(rest)
    return terms[::-1] if {term.source.width for term in terms} in ({1}, {value.width}) else []


def _layer(builder: build.Builder, value: Value, terms: list[Value], sources: list[build.Value]) -> build.Value:
    """Taken as one layer, the terms keep their weights and their order, and so a tie at a step falls as before."""
    limits.check_network(0, value.width * len(terms))
    weights = np.column_stack([np.broadcast_to(term["by"], value.width) for term in terms])
    if len(sources[0]) == 1:
        return builder.dense(builder.concatenate(sources), weights, value["by"])
    return builder.one_to_one(sources, weights, value["by"])


def _step(builder: build.Builder, value: Value, sources: list[build.Value]) -> Any:
    if value.kind in _ON_VECTORS:
        return _ON_VECTORS[value.kind](builder, value, *sources)
    sources = [x if len(x) == value.width else x[[0] * value.width] for x in sources]
    if value.kind in _ELEMENTWISE:
        return _ELEMENTWISE[value.kind](builder, value, *sources)
    if value.kind not in FUNCTIONS:
        raise builder.refuse("is not part of any function that nnspec has")
    columns = [np.ravel(setting).tolist() for setting in np.broadcast_arrays(*value.settings.values())]
    rows = list(zip(*columns, strict=True)) or [()]
    specs = {row: Activation(value.kind, **dict(zip(value.settings, row, strict=True))) for row in set(rows)}
    if len(specs) == 1:
        return builder.activation(sources[0], specs[rows[0]])
    return builder.activations(sources[0], [specs[row] for row in rows])


def _multiply(builder: build.Builder, value: Value, x: build.Value) -> build.Value:
    if value.source.kind in ("layer_norm", "rms_norm") and np.ndim(value["by"]):  # The gains stay as they were learnt.
        return builder.one_to_one([x], value["by"][:, None])
    return builder.affine(x, factor=value["by"])


def _each_power(step: Callable[..., build.Value], setting: str, builder: build.Builder, value: Value, x: Any) -> Any:
    if not np.ndim(value[setting]):
        return step(builder, value, x, float(value[setting]))
    return builder.concatenate([step(builder, value, x[i], power) for i, power in enumerate(value[setting].tolist())])


def _power(builder: build.Builder, value: Value, x: build.Value, exponent: float) -> build.Value:
    """A root or a Box-Cox transform on the way in, and its inverse on the way out."""
    of_inputs = all(builder.features(x))
    if exponent == 1:
        return x
    if exponent.is_integer() and (of_inputs or exponent != 2):
        does = "divides by a value that depends on the input" if exponent == -1 else f"raises to the power {exponent:g}"
        raise builder.refuse(f"{does}, which no function of nnspec does")
    if of_inputs and exponent == 0.5:
        return builder.transform(x, "sqrt")
    if of_inputs:
        return builder.affine(builder.transform(x, {"function": "box_cox", "lambda": exponent}), exponent, 1.0)
    if exponent == 2:
        if not is_positive(value.source) and value.source.kind != "relu":  # The transform takes no negative value.
            x = builder.activation(x, Activation("leaky_relu", alpha=-1.0))
        return builder.inverse_transform(x, "sqrt")
    spec = {"function": "box_cox", "lambda": 1 / exponent}
    return builder.inverse_transform(builder.affine(x, exponent, -exponent), spec)


def _yeo_johnson(builder: build.Builder, value: Value, x: build.Value, power: float) -> build.Value:
    return builder.transform(x, {"function": "yeo_johnson", "lambda": power})


def _look_up(builder: build.Builder, value: Value, x: build.Value) -> build.Value:
    labels, rows, default = value["labels"], value["rows"], value["default"]
    unknown = value.settings.get("unknown") if default is None else build.other_label(labels)
    if rows is None:
        return builder.one_hot(x, labels, unknown)
    if rows.dtype == object:
        raise builder.refuse("gives text, where the network needs numbers")
    if unknown is not None:
        labels, rows = (*labels, unknown), np.vstack([rows, default])
    return builder.lookup(x, labels, rows.astype(np.float64), unknown)


def _pick(builder: build.Builder, value: Value, *sources: build.Value) -> build.Value:
    numbers, positions = np.divmod(value.places, 2**32)
    starts = dict(zip((source.number for source in value.sources), np.cumsum([0, *map(len, sources)]), strict=False))
    joined = builder.concatenate(list(sources)) if len(sources) > 1 else sources[0]
    return joined[(positions + [starts[number] for number in numbers.tolist()]).tolist()]


def _total(builder: build.Builder, value: Value, x: build.Value) -> build.Value:
    if value.source.kind == "pick" and len(value.source.sources) == len(x):  # One value from each of several layers.
        return builder.add([x[position] for position in range(len(x))])
    return builder.linear(x, np.ones((1, len(x))))


def _largest(builder: build.Builder, value: Value, x: build.Value) -> build.Value:
    """One half against the other, as b + relu(a - b), until one value is left."""
    while len(x) > 1:
        half = (len(x) + 1) // 2
        a, b = x[:half], x[-half:]
        x = builder.add([b, builder.activation(builder.add([a, builder.affine(b, -1.0)]), "relu")])
    return x


def _log_sum_exp(builder: build.Builder, value: Value, x: build.Value) -> build.Value:
    return builder.add([x[0], builder.affine(builder.activation(x, "log_softmax")[0], -1.0)])


def _curve(builder: build.Builder, value: Value, x: build.Value) -> build.Value:
    curves: list[Curve] = [value["curve"]]
    while curves[-1].rest:
        curves.append(curves[-1].rest)
    if len(curves) == 1:  # The source is that one bend already.
        return x
    numbers = (number for curve in curves for number in (*curve.point, curve.left, curve.right))
    if value.width > 1 or any(map(np.ndim, numbers)):
        raise builder.refuse("makes several curves at once")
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
    "largest": _largest,
    "log_sum_exp": _log_sum_exp,
    "look_up": _look_up,
    "pick": _pick,
    "total": _total,
}
_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "add": lambda b, value, x: b.affine(x, shift=value["by"]),
    "clip": lambda b, value, x: b.clip(x, value["low"], value["high"]),
    "divide": lambda b, value, x: b.standardise(x, scale=value["by"]),
    "exp10": lambda b, value, x: b.activation(x, Activation("exp", sharpness=np.log(10))),
    "fill": lambda b, value, x: b.fill_missing(x, np.broadcast_to(value["by"], len(x)).tolist()),
    "inverse_transform": lambda b, value, x: b.inverse_transform(x, value["transform"]),
    "activation": lambda b, value, x: b.activation(x, value["activation"]),
    "log": lambda b, value, x: b.transform(x, "log"),
    "log10": lambda b, value, x: b.transform(x, "log10"),
    "multiply": _multiply,
    "points": lambda b, value, x: b.points(x, value["points"]),
    "power": partial(_each_power, _power, "exponent"),
    "sum": lambda b, value, *terms: b.add(list(terms)),
    "transform": lambda b, value, x: b.transform(x, value["transform"]),
    "yeo_johnson": partial(_each_power, _yeo_johnson, "power"),
}
