"""Trading a network's thresholds for weights on one more input, which is always 1."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import count

import numpy as np

from nnspec.core.activations import Activation, Chain
from nnspec.core.columns import Example, Input
from nnspec.core.layer import Layer
from nnspec.core.names import default_neuron_name
from nnspec.core.network import Network
from nnspec.core.rows.matching import fold, has_default_names
from nnspec.diagnostics import error

_SATURATING = ("tanh", "bipolar_sigmoid", "sigmoid")
_SATURATION = 40.0
"""From here on, each of those functions is exactly 1 in float64."""


def with_constant_input(net: Network) -> Network:
    """A network without thresholds that computes the same whenever its new, last input is 1.

    Each layer that has thresholds somewhere after it gains a last, saturated neuron, which passes the 1 on.
    """
    if not net.is_chain:
        raise error("unsupported", "a constant cannot be carried through layers with `sources` or `wiring`")
    last = max((index for index, layer in enumerate(net.layers) if layer.thresholds.any()), default=0)
    layers = list(net.layers)
    layers[: last + 1] = map(_thresholds_as_weights, layers[: last + 1])
    layers[:last] = map(_with_carrier, layers[:last])
    name = "" if has_default_names(net.inputs) else _unused_name(column.name for column in net.inputs)
    examples = [Example((*example.input, 1.0), example.output) for example in net.examples]
    return net.replace(layers=layers, inputs=[*net.inputs, Input(name)], examples=examples)


def _thresholds_as_weights(layer: Layer) -> Layer:
    def widened(chain: Chain) -> Chain:
        """`mean` divides by the number of weights, which grows by one."""
        growth = (layer.inputs + 1) / layer.inputs
        return tuple(Activation("mean", sharpness=a.sharpness * growth) if a.function == "mean" else a for a in chain)

    overrides = {neuron: widened(chain) for neuron, chain in layer.overrides.items()}
    return layer.replace(
        weights=layer.matrix.T, thresholds=None, activation=widened(layer.activation), overrides=overrides
    )


def _with_carrier(layer: Layer) -> Layer:
    if wide := next((a.function for a in layer.activation if a.layer_wide), None):
        message = f"a constant cannot be carried through {layer.name}, because one more neuron would change its {wide}"
        raise error("unsupported", message)
    own, *rest = layer.activation
    if rest or own.function not in _SATURATING or not 1e-30 < abs(own.sharpness) < 1e30:  # The weight fits float32.
        own = Activation("tanh")
    weights = np.pad(layer.weights, ((0, 1), (0, 0)))
    weights[-1, -1] = _SATURATION / own.sharpness
    numbered = all(name == default_neuron_name(index) for index, name in enumerate(layer.names))
    names = (*layer.names, "" if numbered else _unused_name(layer.names))
    return layer.replace(weights=weights, thresholds=None, names=names, overrides={**layer.overrides, layer.size: own})


def _unused_name(names: Iterable[str]) -> str:
    taken = set(map(fold, names))
    return next(name for number in count(1) if (name := f"constant{number if number > 1 else ''}") not in taken)
