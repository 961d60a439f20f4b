"""Pairing the layers of two networks. The last layers are always a pair."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from nnspec.core.layer import INPUTS, Layer
from nnspec.core.network import Network
from nnspec.review.align.pairing import NONE, Pairing, numbered

_SAMPLE = 64


def match_layers(old: Network, new: Network) -> Pairing:
    """Hidden layers go by their numbers, then by name, then by position where that leaves runs of one length."""
    before, after = old.layers[:-1], new.layers[:-1]
    chains = old.is_chain and new.is_chain
    pairing = Pairing(len(old.layers), len(new.layers))
    pairing.link(len(before), len(after))

    def link(i: int, j: int) -> None:
        # Parallel branches may trade places in a file. The layers of a chain may not.
        crosses = chains and ((pairing.new_of[:i] >= j).any() or (pairing.old_of[:j] >= i).any())
        if pairing.new_of[i] == pairing.old_of[j] == NONE and not crosses:
            pairing.link(i, j)

    if not chains or [(a.name, a.size) for a in before] != [(a.name, a.size) for a in after]:
        alike = _alike(before, after)
        if not chains:  # With no order to go by, a name outweighs a likeness that may be chance.
            alike.sort(key=lambda pair: (pair[0] < 1, before[pair[1]].name != after[pair[2]].name))
        old_rivals, new_rivals = Counter(i for _, i, _ in alike), Counter(j for _, _, j in alike)
        for _, i, j in alike:
            link(i, j)
            if pairing.new_of[i] == j and not chains and before[i].name != after[j].name:
                pairing.doubtful[i] = old_rivals[i] > 1 or new_rivals[j] > 1
        _link_by_sources(pairing, old, new)
        places = {layer.name: j for j, layer in enumerate(after)}
        for i, layer in enumerate(before):
            if layer.name in places:
                link(i, places[layer.name])
    for (i, j), (next_i, next_j) in pairwise([(NONE, NONE), *pairing.pairs()]):
        for step in range(1, next_i - i) if next_i - i == next_j - j else ():
            link(i + step, j + step)
    return pairing


def partners(layers: Pairing, positions: Iterable[int]) -> list[int | None]:
    """The new position of each of these layers or the inputs. None for a layer that is gone."""
    return [i if i == INPUTS else None if layers.new_of[i] == NONE else int(layers.new_of[i]) for i in positions]


def _alike(before: Sequence[Layer], after: Sequence[Layer]) -> list[tuple[float, int, int]]:
    """The pairs that share most of their numbers, each after that share. The likeliest come first."""
    news = list(map(_sample, after))
    found = [
        (len(olds & others) / len(olds | others), i, j)
        for i, olds in enumerate(map(_sample, before))
        for j, others in enumerate(news)
        if not olds.isdisjoint(others) and 2 * len(olds & others) > min(len(olds), len(others))
    ]
    return sorted(found, key=lambda pair: (-pair[0], before[pair[1]].name != after[pair[2]].name))


def _sample(layer: Layer) -> set[tuple[float, int]]:
    """The smallest numbers other than zero, repeats included. They are the same in any order of neurons and inputs."""
    values = np.append(layer.weights, layer.thresholds)
    telling = (values != 0) & ((values != 1) | (layer.wiring == "dense"))
    return set(numbered(np.sort(values[telling])[:_SAMPLE].tolist()))


def _link_by_sources(pairing: Pairing, old: Network, new: Network) -> None:
    """A layer that only adds others has no numbers of its own, and is known by what it reads."""
    readers: dict[frozenset[int | None], list[int]] = {}
    for j in pairing.added.tolist():
        if new.layers[j].wiring == "one_to_one":
            readers.setdefault(frozenset(new.sources(j)), []).append(j)
    for i in pairing.removed.tolist():
        key = frozenset(partners(pairing, old.sources(i)))
        if old.layers[i].wiring == "one_to_one" and len(readers.get(key, ())) == 1:
            pairing.link(i, readers.pop(key)[0])
