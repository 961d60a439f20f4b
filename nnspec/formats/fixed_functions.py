"""Fitting a network to a format that fixes each layer's function and has no sharpness."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from nnspec.core.activations import Chain, describe
from nnspec.core.columns import NO_CLIP
from nnspec.core.network import Network
from nnspec.diagnostics import error, listing
from nnspec.program.arrays import Array

Slopes = Mapping[str, float]
"""The functions that equal the format's own, once their argument is multiplied by the slope given here."""


def refuse_unheld(net: Network, format: str, slopes: Sequence[Slopes], help: str, holds: Collection[str]) -> None:
    """Name everything whose loss would change the function. `holds` lists the column features that the format has."""
    found = []
    for layer, allowed in zip(net.layers, slopes, strict=True):
        if unfit := [chain for chain in layer.activation_groups() if not _fits(chain, allowed)]:
            found.append(f"the activation {describe(unfit[0])} in {layer.name}")
    columns = net.inputs + net.outputs
    features = {
        "categories": [column.name for column in net.inputs if column.categories],
        "`missing`": [column.name for column in net.inputs if column.missing is not None],
        "clipping": [column.name for column in net.inputs if column.clip != NO_CLIP],
        "scaling": [column.name for column in columns if column.is_scaled and not column.points],
        "scaling points": [column.name for column in columns if column.points],
    }
    found += [f"the {key} of {listing(names)}" for key, names in features.items() if names and key not in holds]
    found += ["classes"] if net.classes else []
    if found:
        raise error("unsupported", f"the {format} format cannot hold {'; '.join(found)}", help)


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
        folded += [layer.name] if (factors != 1).any() else []
    return matrices, (f"folded the sharpness of {listing(folded)} into the weights",) if folded else ()


def _fits(chain: Chain, slopes: Slopes) -> bool:
    return len(chain) == 1 and chain[0].function in slopes
