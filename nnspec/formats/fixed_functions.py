"""Fitting a network to a format that fixes each layer's function and has no sharpness."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from nnspec.core.activations import describe
from nnspec.core.network import Network
from nnspec.diagnostics import listing
from nnspec.program.arrays import Array

Slopes = Mapping[str, float]
"""The functions that equal the format's own, once their argument is multiplied by the slope given here."""


def other_functions(net: Network, slopes: Sequence[Slopes]) -> list[str]:
    """In words, the activations that the format lacks."""
    found = []
    for layer, allowed in zip(net.layers, slopes, strict=True):
        if unfit := [
            chain for chain in layer.activation_groups() if len(chain) > 1 or chain[0].function not in allowed
        ]:
            found.append(f"the activation {describe(unfit[0])} in {layer.name}")
    return found


def folded_matrices(net: Network, slopes: Sequence[Slopes]) -> tuple[list[Array], tuple[str, ...]]:
    """For each layer, a row for each neuron: its weights and then its threshold, sharpness included. Also notes."""
    matrices: list[Array] = []
    folded = []
    for layer, allowed in zip(net.layers, slopes, strict=True):
        factors = np.empty((layer.size, 1))
        for (activation,), neurons in layer.activation_groups().items():
            factors[neurons] = activation.sharpness * allowed[activation.function]
        with np.errstate(over="ignore"):
            matrices.append(layer.matrix.T * factors)
        if (factors != 1).any():
            folded.append(layer.name)
    return matrices, (f"folded the sharpness of {listing(folded)} into the weights",) if folded else ()
