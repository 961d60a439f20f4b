"""Building a `Network` from a file's data."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from nnspec.core.columns import Example, Input, Output
from nnspec.core.layer import Layer
from nnspec.core.network import Network
from nnspec.document.check.schema import stretches
from nnspec.document.parse.fast_numbers import Run
from nnspec.document.parse.scalars import json_values
from nnspec.program.arrays import Array

_PLAIN_KEYS = ("name", "description", "precision", "classes", "cutoff", "tolerance")


def to_layer(entry: dict[str, Any], width: int) -> Layer:
    """A layer of `width` weights a neuron. In a faulty file, NaN stands for the rows that do not fit."""
    neurons = entry.get("neurons") or [{}]
    names: list[str] = []
    overrides = {}
    rows, thresholds = [], []
    for index, neuron in stretches(neurons):
        if isinstance(neuron, Run):
            names += neuron.names
            rows.append(neuron.weights)
            thresholds.append(neuron.thresholds)
        else:
            names.append(neuron.get("name", ""))
            rows.append(np.asarray(neuron.get("weights", ()), np.float64)[None])
            thresholds.append(np.array([neuron.get("threshold", 0.0)], np.float64))
            if "activation" in neuron:
                overrides[index] = neuron["activation"]
    if any(block.shape[1] != width for block in rows):
        if len(neurons) * width > 2 * sum(block.size for block in rows) + 10_000:
            width = 0  # Too little stands behind the declared size to allocate from it.
        rows = [block if block.shape[1] == width else np.full((len(block), width), np.nan) for block in rows]
    weights = _joined(rows).reshape(len(neurons), width)
    return Layer(
        weights, _joined(thresholds), entry.get("activation", "identity"), entry.get("name", ""), names, overrides
    )


def to_network(data: dict[str, Any], layers: Sequence[Layer]) -> Network:
    """The network, with its rules not yet run."""
    return Network(
        layers,
        inputs=[Input(**column) for column in data["inputs"]] if "inputs" in data else None,
        outputs=[Output(**column) for column in data.get("outputs", ())],
        examples=[Example(example.get("input", ()), example.get("output")) for example in data.get("examples", ())],
        metadata=json_values(data.get("metadata")),
        check=False,
        **{key: data[key] for key in _PLAIN_KEYS if key in data},
    )


def _joined(blocks: list[Array]) -> Array:
    """An array over bytes, which a layer can keep without another copy."""
    return blocks[0] if len(blocks) == 1 else np.frombuffer(b"".join([block.data for block in blocks]))
