"""Changes to a network's first and last weights that follow a change to its columns."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from nnspec.core.activations import Activation, Chain
from nnspec.core.columns import Input, Output
from nnspec.core.layer import Layer
from nnspec.core.network import Network
from nnspec.program.arrays import Array

IDENTITY: Chain = (Activation("identity"),)


def reorder(net: Network, slots: list[int], outputs: list[int], names: Sequence[str]) -> list[Layer]:
    """The layers with the input neurons in the order `slots`, and the output neurons in the order `outputs`."""
    layers = list(net.layers)
    layers[0] = layers[0].replace(weights=layers[0].weights[:, slots])
    last = layers[-1]
    overrides = {index: last.overrides[i] for index, i in enumerate(outputs) if i in last.overrides}
    layers[-1] = last.replace(
        weights=last.weights[outputs], thresholds=last.thresholds[outputs], names=names, overrides=overrides
    )
    return layers


def fold_inputs(net: Network, inputs: Sequence[Input], offsets: Array, factors: Array) -> Network:
    """The network on other `inputs`, where each of its own input neurons is offset + factor * the new one."""
    if not offsets.any() and (factors == 1).all():
        return net.replace(inputs=inputs)
    first, *rest = net.layers
    first = first.replace(weights=first.weights * factors, thresholds=first.thresholds + first.weights @ offsets)
    return net.replace(layers=[first, *rest], inputs=inputs, precision="float64")


def fold_outputs(net: Network) -> Network:
    """The same function without `offset` and `scale` on its outputs."""
    if not any(column.is_scaled for column in net.outputs):
        return net
    offsets, scales = np.array([(column.offset, column.scale) for column in net.outputs]).T
    *hidden, last = net.layers
    if last.activation != IDENTITY or last.overrides:
        *hidden, last = with_identity_layer(net.layers)
    last = last.replace(weights=last.weights * scales[:, None], thresholds=last.thresholds * scales + offsets)
    outputs = [Output(column.name) for column in net.outputs]
    return net.replace(layers=[*hidden, last], outputs=outputs, precision="float64", cutoff=net.cutoff)


def with_identity_layer(layers: Sequence[Layer]) -> list[Layer]:
    """The layers and one more, which passes the outputs on."""
    *hidden, last = layers
    copy = Layer(np.eye(last.size), None, IDENTITY, last.name, last.names)
    return [*hidden, last.replace(name=f"{last.name}_inner", names=()), copy]
