"""Pairing the layers of two networks. Pairs never cross, and the last layers are always one."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from nnspec.core.layer import Layer
from nnspec.core.network import Network
from nnspec.review.align.pairing import NONE, Pairing, numbered

_SAMPLE = 64


def match_layers(old: Network, new: Network) -> Pairing:
    """Hidden layers go by their numbers, then by name, then by position where that leaves runs of one length."""
    before, after = old.layers[:-1], new.layers[:-1]
    pairing = Pairing(len(old.layers), len(new.layers))
    pairing.link(len(before), len(after))
    if [(layer.name, layer.size) for layer in before] != [(layer.name, layer.size) for layer in after]:
        for i, j in _candidates(before, after):
            crosses = (pairing.new_of[:i] >= j).any() or (pairing.old_of[:j] >= i).any()
            if pairing.new_of[i] == pairing.old_of[j] == NONE and not crosses:
                pairing.link(i, j)
    anchors = [(NONE, NONE), *pairing.pairs()]
    for (i, j), (next_i, next_j) in pairwise(anchors):
        if next_i - i == next_j - j:
            pairing.link(range(i + 1, next_i), range(j + 1, next_j))
    return pairing


def _candidates(before: tuple[Layer, ...], after: tuple[Layer, ...]) -> Iterator[tuple[int, int]]:
    """Likely pairs, the likeliest first."""
    news = list(map(_sample, after))
    scored = [
        (-len(olds & others) / len(olds | others), before[i].name != after[j].name, i, j)
        for i, olds in enumerate(map(_sample, before))
        for j, others in enumerate(news)
        if not olds.isdisjoint(others) and 2 * len(olds & others) > min(len(olds), len(others))
    ]
    yield from ((i, j) for _, _, i, j in sorted(scored))
    places = {layer.name: j for j, layer in enumerate(after)}
    yield from ((i, places[layer.name]) for i, layer in enumerate(before) if layer.name in places)


def _sample(layer: Layer) -> set[tuple[float, int]]:
    """The smallest numbers other than zero, repeats included. They are the same in any order of neurons and inputs."""
    values = np.append(layer.weights, layer.thresholds)
    return set(numbered(np.sort(values[values != 0])[:_SAMPLE].tolist()))
