"""What makes a network valid, however it was made. Each rule yields faults by their path in a model file."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from nnspec import limits
from nnspec.core.activations import Chain
from nnspec.core.checks import columns, examples, names, properties, wiring
from nnspec.core.checks.values import distinct, finite, point_order
from nnspec.core.definition import Definition
from nnspec.diagnostics import Fault, KeyPath, count, quote


def faults(net: Definition) -> Iterator[Fault]:
    for rule in (wiring.sizes, *CONTENT_RULES):
        yield from rule(net)


def settings(net: Definition) -> Iterator[Fault]:
    if net.precision not in ("float64", "float32"):
        yield Fault("invalid-value", ("precision",), f"precision is float64 or float32, not {quote(net.precision)}")
    if not 0 <= net.tolerance < math.inf:
        yield Fault("invalid-value", ("tolerance",), f"tolerance must be 0 or more, not {net.tolerance}")
    for key in ("name", "description"):
        yield from _json_like(getattr(net, key), (key,), (str, type(None)))
    yield from _json_like(net.metadata, ("metadata",))


def finite_weights(net: Definition) -> Iterator[Fault]:
    for index, layer in enumerate(net.layers):
        for key, values in (("weights", layer.weights), ("threshold", layer.thresholds)):
            if np.isfinite(values).all():
                continue
            for place in np.argwhere(~np.isfinite(values))[: 20 * limits.DIAGNOSTICS].tolist():
                path: KeyPath = ("layers", index, "neurons", place[0], key, *place[1:])
                subject = f"{'a weight' if place[1:] else 'the threshold'} of {layer.label(place[0])}"
                if net.precision == "float32" and np.isinf(values[tuple(place)]):
                    yield Fault("out-of-range", path, f"{subject} is too large for float32", "use precision: float64")
                else:
                    yield Fault("not-finite", path, f"{subject} is {values[tuple(place)]}")


def activations(net: Definition) -> Iterator[Fault]:
    for index, layer in enumerate(net.layers):
        yield from _parameters(layer.activation, ("layers", index, "activation"), layer.name)
        for neuron, own in layer.overrides.items():
            path = ("layers", index, "neurons", neuron, "activation")
            yield from _parameters(own, path, layer.label(neuron))
            if wide := next((a.function for a in own + layer.activation if a.layer_wide), None):
                message = f"{layer.label(neuron)} has its own activation, but {wide} works on a whole layer at once"
                yield Fault("layer-wide", path, message, f"give {wide} to the layer, and none of its neurons another")


def classes(net: Definition) -> Iterator[Fault]:
    yield from distinct(net.classes, ("classes",), "class")
    outputs = net.layers[-1].size
    neurons = ("layers", len(net.layers) - 1, "neurons")
    if net.classes and len(net.classes) != max(outputs, 2):
        message = f"there are {count(len(net.classes), 'class', 'classes')} for {count(outputs, 'output')}"
        advice = "give one class for each output, or two for a single output"
        yield Fault("class-count", ("classes",), message, advice, relies_on=(neurons,))
    elif net.classes and outputs == 1 and net.cutoff is None:
        message = "two classes on a single output need a `cutoff`, unless that output is a plain sigmoid"
        advice = f"add `cutoff`: the class is {quote(net.classes[1])} when the output exceeds it"
        basis = (("cutoff",), (*neurons[:2], "activation"), (*neurons, 0, "activation"))
        yield Fault("cutoff", ("classes",), message, advice, relies_on=basis)
    elif net.cutoff is not None and not (net.classes and outputs == 1):
        message = "`cutoff` has no effect here: it decides between two classes on a single output"
        yield Fault("cutoff", ("cutoff",), message, "remove it", relies_on=(("classes",), neurons))
    yield from finite(net.cutoff, ("cutoff",), "the cutoff")
    if net.winner not in ("largest", "smallest"):
        yield Fault("invalid-value", ("winner",), f"winner is largest or smallest, not {quote(net.winner)}")
    elif net.winner != "largest" and not (net.classes and outputs > 1):
        message = "`winner` has no effect here: it picks among outputs that each have a class"
        advice = "remove it" if outputs == 1 else "add `classes`, or remove it"
        yield Fault("winner", ("winner",), message, advice, relies_on=(("classes",), neurons))


CONTENT_RULES: tuple[Callable[[Definition], Iterator[Fault]], ...] = (
    settings,
    wiring.sources,
    finite_weights,
    activations,
    names.unique_names,
    names.output_names,
    columns.faults,
    classes,
    examples.faults,
    properties.faults,
)


def _parameters(chain: Chain, path: KeyPath, owner: str) -> Iterator[Fault]:
    for index, activation in enumerate(chain):
        here = (*path, index) if len(chain) > 1 else path
        subject = f"the {activation.function} of {owner}"
        for key, value in (("sharpness", activation.sharpness), *activation.parameters):
            yield from finite(value, (*here, key), f"`{key}` of {subject}")
        if activation.function == "clamp" and activation["min"] > activation["max"]:
            message = f"{subject} has min {activation['min']} above max {activation['max']}"
            yield Fault("invalid-value", here, message, "swap them")
        if dict(activation.parameters).get("epsilon", 1.0) <= 0:
            yield Fault("invalid-value", (*here, "epsilon"), f"`epsilon` of {subject} must be above 0")
        if activation.function == "piecewise":
            yield from point_order(activation["points"], (*here, "points"), subject, invertible=False)


def _json_like(
    value: Any, path: KeyPath, kinds: tuple[type, ...] = (dict, list, str, int, float, type(None))
) -> Iterator[Fault]:
    if not isinstance(value, kinds):
        yield Fault("wrong-type", path, f"{path[0]} cannot hold a value of type {type(value).__name__}")
    elif isinstance(value, dict | list) and len(path) >= limits.NESTING:
        raise limits.exceeded("the metadata", limits.NESTING, "levels of nesting")
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _json_like(key, path, (str,))
            yield from _json_like(item, (*path, key))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _json_like(item, (*path, index))
    elif isinstance(value, float):
        yield from finite(value, path, "a number in the metadata")
