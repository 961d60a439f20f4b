"""Warnings: what is legal, but probably a mistake. NaN stands for a weight that could not be read."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from nnspec.core.definition import Definition
from nnspec.core.layer import INPUTS
from nnspec.diagnostics import Fault, quote

_OUTLIER_FACTOR = 20


def warnings(net: Definition) -> Iterator[Fault]:
    for lint in (outlier_weight, unused_input, unused_neuron, step_threshold):
        yield from lint(net)


def outlier_weight(net: Definition) -> Iterator[Fault]:
    """A lost decimal point leaves one weight far above all the others of its layer."""
    for index, layer in enumerate(net.layers):
        sizes = np.nan_to_num(np.abs(layer.weights), posinf=0.0)
        if np.count_nonzero(sizes) < 3 or layer.wiring != "dense":
            continue
        neuron, position = divmod(int(sizes.argmax()), layer.inputs)
        weight = float(layer.weights[neuron, position])
        sizes[neuron, position] = 0.0
        second = float(sizes.max())
        if abs(weight) >= max(_OUTLIER_FACTOR * second, 10.0):
            path = ("layers", index, "neurons", neuron, "weights", position)
            message = f"{layer.label(neuron)} has the weight {weight:g}, but no other in its layer is past {second:g}"
            yield Fault("outlier-weight", path, message, "is a decimal point missing?", "warning")


def unused_input(net: Definition) -> Iterator[Fault]:
    used = _used(net, INPUTS)
    if used.all():
        return
    start = 0
    for index, column in enumerate(net.inputs):
        if not used[start : start + column.width].any():
            message = f"nothing uses the input {quote(column.name)}: its weights in {_readers(net, INPUTS)} are all 0"
            yield Fault("unused-input", ("inputs", index), message, "check those weights, or remove it", "warning")
        start += column.width


def unused_neuron(net: Definition) -> Iterator[Fault]:
    for index, layer in enumerate(net.layers[:-1]):
        if any(activation.layer_wide for activation in layer.activation):
            continue
        for neuron in np.flatnonzero(~_used(net, index)).tolist():
            message = f"nothing uses {layer.label(neuron)}: its weights in {_readers(net, index)} are all 0"
            path = ("layers", index, "neurons", neuron)
            yield Fault("unused-neuron", path, message, "check those weights, or remove it", "warning")


def _used(net: Definition, source: int) -> NDArray[np.bool_]:
    """Which of a layer's neurons some weight reads. Where the sizes are wrong, all count as read."""
    size = net.layer_size(source)
    used = np.full(size, not net.readers(source))
    for reader in net.readers(source):
        layer, sources = net.layers[reader], net.sources(reader)
        if layer.wiring == "one_to_one":
            fits = layer.weights.shape == (size, len(sources))
            used |= layer.weights[:, sources.index(source)] != 0 if fits else True
        else:
            sizes = list(map(net.layer_size, sources))
            start = sum(sizes[: sources.index(source)])
            used |= layer.weights[:, start : start + size].any(axis=0) if layer.inputs == sum(sizes) else True
    return used


def _readers(net: Definition, source: int) -> str:
    return " and ".join(map(net.layer_name, net.readers(source)))


def step_threshold(net: Definition) -> Iterator[Fault]:
    """Textbooks fire when the sum passes the threshold. Here the threshold is added, so it takes the other sign."""
    for index, layer in enumerate(net.layers):
        for (first, *_), neurons in layer.activation_groups().items():
            if first.function != "step" or first["at"] > 0 or not layer.inputs:
                continue
            for neuron in neurons:
                threshold = float(layer.thresholds[neuron])
                if threshold > 0 and (layer.weights[neuron] > 0).all():
                    path = ("layers", index, "neurons", neuron, "threshold")
                    message = f"{layer.label(neuron)} always fires on inputs of 0 or more, as its threshold is added"
                    advice = f"to fire when the weighted sum passes {threshold}, write threshold: {-threshold}"
                    yield Fault("step-threshold", path, message, advice, "warning")
