"""Changes to a network's weights that follow a change to its columns."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from nnspec.core.activations import Activation, Chain
from nnspec.core.columns import Input, Output
from nnspec.core.layer import INPUTS, Layer
from nnspec.core.network import Network
from nnspec.diagnostics import error
from nnspec.program.arrays import Array
from nnspec.review.align.reordering import joined, reordered, weight_blocks

IDENTITY: Chain = (Activation("identity"),)


def reorder(net: Network, slots: list[int], outputs: list[int], names: Sequence[str]) -> list[Layer]:
    """The layers with the input neurons in the order `slots`, and the output neurons in the order `outputs`."""
    orders = dict.fromkeys(joined(net, INPUTS), slots)
    if len(net.layers) - 1 in orders and slots != outputs:
        message = "the source's outputs follow its inputs one to one, and this file has the two in different orders"
        raise error("mismatch", message, "give the source's columns this file's order")
    orders |= dict.fromkeys(joined(net, len(net.layers) - 1), outputs)
    *hidden, last = reordered(net, orders)
    return [*hidden, last.replace(names=names)]


def fold_inputs(net: Network, inputs: Sequence[Input], offsets: Array, factors: Array) -> Network:
    """The network on other `inputs`, where each of its own input neurons is offset + factor * the new one."""
    if not offsets.any() and (factors == 1).all():
        return net.replace(inputs=inputs)
    layers = list(net.layers)
    for index in net.readers(INPUTS):
        layer, blocks = layers[index], weight_blocks(net, index)
        shape = (1, -1) if layer.wiring == "dense" else (-1, 1)
        thresholds = layer.thresholds + (blocks[INPUTS] * offsets.reshape(shape)).sum(axis=1)
        blocks[INPUTS] = blocks[INPUTS] * factors.reshape(shape)
        layers[index] = layer.replace(weights=np.hstack(list(blocks.values())), thresholds=thresholds)
    return net.replace(layers=layers, inputs=inputs, precision="float64")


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
    copy = Layer(np.ones((last.size, 1)), None, IDENTITY, last.name, last.names, wiring="one_to_one")
    return [*hidden, last.replace(name=f"{last.name}_inner", names=()), copy]
