"""Between a file's data and a `Network`, in both directions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from nnspec.core.activations import Chain
from nnspec.core.columns import NO_CLIP, Column, Example, Input, Output, default_inputs
from nnspec.core.layer import Layer
from nnspec.core.names import default_output_names
from nnspec.core.network import DEFAULT_TOLERANCE, Network
from nnspec.document.lift import Run
from nnspec.document.scalars import Refused
from nnspec.document.schema import stretches
from nnspec.program.arrays import Array

VERSION = 1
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


def json_values(value: Any) -> Any:
    """Metadata may spell a number in any way that YAML 1.2 allows."""
    if isinstance(value, dict):
        return {key: json_values(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(json_values, value))
    return value.value if isinstance(value, Refused) else value


def outline(net: Network) -> dict[str, Any]:
    """The canonical data, in the canonical order. For speed, a layer's `neurons` is the `Layer` itself."""
    named_outputs = list(net.layers[-1].names) != default_output_names(len(net.outputs), net.classes)
    data = {
        "nnspec": VERSION,
        "name": net.name,
        "description": net.description,
        "metadata": net.metadata or None,
        "precision": net.precision if net.precision != "float64" else None,
        "topology": list(net.topology),
        "inputs": list(map(_input, net.inputs)) if net.inputs != default_inputs(len(net.inputs)) else None,
        "outputs": list(map(_output, net.outputs)) if named_outputs or any(o.is_scaled for o in net.outputs) else None,
        "classes": list(net.classes) or None,
        "cutoff": net.cutoff if net.cutoff != net.default_cutoff else None,
        "layers": [{"name": a.name, "activation": activation_data(a.activation), "neurons": a} for a in net.layers],
        "tolerance": net.tolerance if net.tolerance != DEFAULT_TOLERANCE else None,
        "examples": [_given({"input": e.input, "output": e.output}) for e in net.examples] or None,
    }
    return _given(data)


def activation_data(chain: Chain) -> Any:
    items = [{"function": a.function, **settings} if (settings := a.settings()) else a.function for a in chain]
    return items[0] if len(items) == 1 else items


def _joined(blocks: list[Array]) -> Array:
    """An array over bytes, which a layer can keep without another copy."""
    return blocks[0] if len(blocks) == 1 else np.frombuffer(b"".join([block.data for block in blocks]))


def _input(column: Input) -> dict[str, Any]:
    clip = column.clip if column.clip != NO_CLIP else None
    keys = {"missing": column.missing, "clip": clip, **_scaling(column), "categories": column.categories or None}
    return _given({"name": column.name, **keys})


def _output(column: Output) -> dict[str, Any]:
    return _given({"name": column.name, **_scaling(column)})


def _scaling(column: Column) -> dict[str, Any]:
    return {
        "offset": column.offset or None,
        "scale": column.scale if column.scale != 1 else None,
        "points": column.points or None,
    }


def _given(mapping: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in mapping.items() if value is not None}
