"""A network to start editing from."""

from __future__ import annotations

import random
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from nnspec import limits
from nnspec.core.layer import Layer
from nnspec.core.network import Network


def starter_network(topology: Sequence[int], activation: str, seed: int) -> Network:
    """Weights of three decimals, none of them 0, in Glorot's range. Thresholds are 0."""
    limits.check_topology(topology)
    draw = random.Random(seed).random  # Python promises this sequence for good, which numpy's generators do not.
    layers = []
    for before, size in pairwise(topology):
        spread = np.fromiter(iter(draw, None), np.float64, before * size).reshape(size, before) * 2 - 1
        thousandths = np.ceil(np.abs(spread) * 1000 * (6 / (before + size)) ** 0.5)
        layers.append(Layer(np.copysign(thousandths, spread) / 1000, None, activation))
    return Network(layers)
