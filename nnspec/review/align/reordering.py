"""Putting a network's neurons in another order, without changing what it computes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import ArrayLike

from nnspec.core.layer import INPUTS, Layer
from nnspec.core.network import Network
from nnspec.program.arrays import Array
from nnspec.review.align.pairing import NONE


def weight_starts(net: Network, layer: int) -> list[int]:
    """A neuron's first weight on each source, and at the end their number."""
    is_dense = net.layers[layer].wiring == "dense"
    return [0, *accumulate(net.layer_size(source) if is_dense else 1 for source in net.sources(layer))]


def weight_blocks(net: Network, layer: int) -> dict[int, Array]:
    """A layer's weights, split by the source that they read."""
    weights, ends = net.layers[layer].weights, pairwise(weight_starts(net, layer))
    return {source: weights[:, start:end] for source, (start, end) in zip(net.sources(layer), ends, strict=True)}


def joined(net: Network, start: int) -> set[int]:
    """This layer, or the inputs, and all that are joined to it one to one, directly or not. They reorder together."""
    found, waiting = set(), [start]
    while waiting:
        if (layer := waiting.pop()) not in found:
            found.add(layer)
            waiting += [reader for reader in net.readers(layer) if net.layers[reader].wiring == "one_to_one"]
            if layer != INPUTS and net.layers[layer].wiring == "one_to_one":
                waiting += net.sources(layer)
    return found


def reordered(
    net: Network, orders: Mapping[int, ArrayLike], sources: Mapping[int, Sequence[int]] | None = None
) -> list[Layer]:
    """The layers, with the neurons of some layers or of INPUTS in these `orders`, and some `sources` in new orders.

    Joined layers must have one order. NONE in an order adds a nameless neuron whose weights, in and out, are 0.
    """
    layers = []
    for index, layer in enumerate(net.layers):
        blocks = weight_blocks(net, index)
        for source in blocks.keys() & orders.keys() if layer.wiring == "dense" else ():
            blocks[source] = _take(blocks[source].T, orders[source]).T
        read = (sources or {}).get(index, net.sources(index))
        weights, rows = np.hstack([blocks[source] for source in read]), np.asarray(orders.get(index, range(layer.size)))
        layers.append(
            layer.replace(
                weights=_take(weights, rows),
                thresholds=_take(layer.thresholds, rows),
                names=["" if row == NONE else layer.names[row] for row in rows.tolist()],
                overrides={k: layer.overrides[row] for k, row in enumerate(rows.tolist()) if row in layer.overrides},
                sources=list(map(net.layer_name, read)) if layer.sources else (),
            )
        )
    return layers


def _take(numbers: Array, rows: ArrayLike) -> Array:
    taken: Array = numbers[np.asarray(rows)]
    taken[np.equal(rows, NONE)] = 0.0
    return taken
