"""What makes a network valid, however it was made. Each rule yields faults by their path in a model file."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from nnspec import limits
from nnspec.core.activations import Chain
from nnspec.core.checks import column_rules
from nnspec.core.columns import default_inputs
from nnspec.core.layer import Layer
from nnspec.core.rows.matching import fold
from nnspec.diagnostics import Fault, KeyPath, count, quote

if TYPE_CHECKING:
    from nnspec.core.network import Network


def faults(net: Network) -> Iterator[Fault]:
    for rule in (shapes, *CONTENT_RULES):
        yield from rule(net)


def shapes(net: Network) -> Iterator[Fault]:
    """Each layer reads exactly what stands before it. A reader checks this against `topology` instead."""
    before = sum(column.width for column in net.inputs)
    for index, layer in enumerate(net.layers):
        if not layer.size or not layer.inputs:
            yield Fault("neuron-count", ("layers", index), f"{layer.name} has no neurons, or no weights")
        elif layer.inputs != before:
            has = f"each neuron of {layer.name} has {count(layer.inputs, 'weight')}"
            yield Fault("weight-count", ("layers", index), f"{has}, but the layer before has {count(before, 'neuron')}")
        before = layer.size
    if len(net.outputs) != before:
        has = f"there are {count(len(net.outputs), 'output')}"
        yield Fault("output-count", ("outputs",), f"{has}, but the last layer has {count(before, 'neuron')}")


def settings(net: Network) -> Iterator[Fault]:
    if net.precision not in ("float64", "float32"):
        yield Fault("invalid-value", ("precision",), f"precision is float64 or float32, not {quote(net.precision)}")
    if not 0 <= net.tolerance < math.inf:
        yield Fault("invalid-value", ("tolerance",), f"tolerance must be 0 or more, not {net.tolerance}")
    for key in ("name", "description"):
        yield from _json_like(getattr(net, key), (key,), (str, type(None)))
    yield from _json_like(net.metadata, ("metadata",))


def finite_weights(net: Network) -> Iterator[Fault]:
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


def activations(net: Network) -> Iterator[Fault]:
    for index, layer in enumerate(net.layers):
        yield from _parameters(layer.activation, ("layers", index, "activation"), layer.name)
        for neuron, own in layer.overrides.items():
            path = ("layers", index, "neurons", neuron, "activation")
            yield from _parameters(own, path, layer.label(neuron))
            if wide := next((a.function for a in own + layer.activation if a.layer_wide), None):
                message = f"{layer.label(neuron)} has its own activation, but {wide} works on a whole layer at once"
                yield Fault("layer-wide", path, message, f"give {wide} to the layer, and none of its neurons another")


def unique_names(net: Network) -> Iterator[Fault]:
    yield from _repeats([layer.name for layer in net.layers], ("layers",), "layers")
    for index, layer in enumerate(net.layers[:-1]):
        yield from _repeats(layer.names, ("layers", index, "neurons"), f"neurons of {layer.name}")
    if net.inputs is not default_inputs(net.layers[0].inputs):
        yield from _repeats([column.name for column in net.inputs], ("inputs",), "inputs", fold)
    if len(set(map(str, net.classes))) == len(net.classes):  # Else outputs named after them repeat as well.
        yield from _repeats(net.layers[-1].names, _last_neurons(net), "outputs", fold)


def output_names(net: Network) -> Iterator[Fault]:
    """An output and its neuron have one name, which does not contradict the classes."""
    last: Layer = net.layers[-1]
    path = _last_neurons(net)
    if len(net.outputs) == last.size:
        index = next((i for i, output in enumerate(net.outputs) if output.name != last.names[i]), None)
        if index is not None:
            names = f"{quote(last.names[index])} here, but {quote(net.outputs[index].name)} in `outputs`"
            advice = "give both one name, and list outputs and neurons in the same order"
            yield Fault("name-mismatch", (*path, index, "name"), f"output {index + 1} is called {names}", advice)
            return
    if not net.classes:
        return
    for index, name in enumerate(last.names):
        if fold(name) == "class":
            message = "an output cannot be called 'class', because that column holds the winning label"
            yield Fault("reserved-name", (*path, index, "name"), message, "give the output another name")
    labels = [str(label) for label in net.classes]
    known = set(labels)
    if len(labels) == len(known) == max(last.size, 2):
        for index, (name, label) in enumerate(zip(last.names, labels[-last.size :], strict=True)):
            if name != label and name in known:
                message = f"output {index + 1} is called {quote(name)}, but it scores the class {quote(label)}"
                advice = "list the classes in the outputs' order; a single output scores the second class"
                yield Fault("class-order", (*path, index, "name"), message, advice)
                return


CONTENT_RULES: tuple[Callable[[Network], Iterator[Fault]], ...] = (
    settings,
    finite_weights,
    activations,
    unique_names,
    output_names,
    column_rules.columns,
    column_rules.classes,
    column_rules.examples,
)


def _last_neurons(net: Network) -> KeyPath:
    return ("layers", len(net.layers) - 1, "neurons")


def _parameters(chain: Chain, path: KeyPath, owner: str) -> Iterator[Fault]:
    for index, activation in enumerate(chain):
        here = (*path, index) if len(chain) > 1 else path
        subject = f"the {activation.function} of {owner}"
        for key, value in (("sharpness", activation.sharpness), *activation.parameters):
            yield from column_rules.finite(value, (*here, key), f"`{key}` of {subject}")
        if activation.function == "clamp" and activation["min"] > activation["max"]:
            message = f"{subject} has min {activation['min']} above max {activation['max']}"
            yield Fault("invalid-value", here, message, "swap them")
        if activation.function == "piecewise":
            yield from column_rules.point_order(activation["points"], (*here, "points"), subject, invertible=False)


def _repeats(
    names: Sequence[str], path: KeyPath, what: str, key: Callable[[str], str] | None = None
) -> Iterator[Fault]:
    try:
        "".join(names).encode()
    except UnicodeEncodeError:
        yield Fault("wrong-type", path, f"the names of {what} must be text")
        return
    keys = list(map(key, names)) if key else names
    if len(set(keys)) == len(keys):
        return
    firsts: dict[str, int] = {}
    for index, name in enumerate(names):
        first = firsts.setdefault(keys[index], index)
        if first != index:
            alike = "" if name == names[first] else f" and {quote(names[first])}, which differ only in case or spaces"
            message = f"two {what} are called {quote(name)}{alike}"
            other = (*path, first, "name")
            yield Fault(
                "duplicate-name", (*path, index, "name"), message, "rename one", relies_on=(other,), first=other
            )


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
        yield from column_rules.finite(value, path, "a number in the metadata")
