"""Adding up the same terms in another order changes the last digit, and at a jump that digit can decide the result."""

from __future__ import annotations

import numpy as np

from nnspec.core.layer import INPUTS
from nnspec.core.network import Network
from nnspec.program.functions import FUNCTIONS
from nnspec.review.align.alignment import Alignment


def ties_may_differ(alignment: Alignment) -> bool:
    """Whether a sum that leads to a jump is now added up in another order."""
    old, new = _before_jumps(alignment.old), _before_jumps(alignment.new)
    return any(_is_reordered(alignment, i) for i, j in alignment.layers.pairs() if i in old and j in new)


def _before_jumps(net: Network) -> set[int]:
    """The layers with a function that jumps, and all that they read, directly or not."""
    found: set[int] = set()
    for index, layer in reversed(list(enumerate(net.layers))):
        steps = [step for chain in (layer.activation, *layer.overrides.values()) for step in chain]
        if index in found or any(FUNCTIONS[step.function].jumps(**dict(step.parameters)) for step in steps):
            found |= {index, *net.sources(index)}
    return found


def _is_reordered(alignment: Alignment, layer: int) -> bool:
    """Two terms have one sum in either order. An input's categories are one term, as only one of them is not 0."""
    net, weights = alignment.old, alignment.weights(layer)
    is_dense = net.layers[layer].wiring == "dense"
    widths: list[int] = []
    for source in net.sources(layer):
        if is_dense and source == INPUTS:
            widths += [column.width for column in net.inputs]
        else:
            widths += [1] * (net.layer_size(source) if is_dense else 1)
    term_of_weight = np.repeat(np.arange(len(widths)), widths)
    terms = term_of_weight[weights.old[np.argsort(weights.new)]]
    return len(np.unique(terms)) > 2 and bool((np.diff(terms) < 0).any())
