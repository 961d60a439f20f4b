"""What a graph cannot say, such as names and classes, as JSON in the model's metadata."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from onnx import ModelProto

from nnspec.core.activations import Chain
from nnspec.core.columns import OPEN, Input, Output
from nnspec.core.keys import Part, settings
from nnspec.core.layer import Layer
from nnspec.core.network import Network
from nnspec.core.properties import Property
from nnspec.core.rows.matching import has_default_names
from nnspec.formats.keys_in_use import left_out

PREFIX = "nnspec."


def describe(net: Network) -> dict[str, str]:
    named = "layer and neuron names" in left_out(net, ())
    entries = {
        "name": net.name,
        "description": net.description,
        "metadata": net.metadata or None,
        "inputs": None if has_default_names(net.inputs) else [column.name for column in net.inputs],
        "categories": [c.categories for c in net.inputs] if any(c.categories for c in net.inputs) else None,
        "unknown": [c.unknown for c in net.inputs] if any(c.unknown is not None for c in net.inputs) else None,
        "ranges": [c.range for c in net.inputs] if any(c.range != OPEN for c in net.inputs) else None,
        "outputs": [column.name for column in net.outputs],
        # These two come first, so that a file cut short cannot leave the classes with a default.
        "cutoff": net.cutoff,
        "winner": None if net.winner == "largest" else net.winner,
        "classes": net.classes or None,
        "layers": [[layer.name, layer.names] for layer in net.layers] if named else None,
        "properties": [claim.data for claim in net.properties] or None,
        "outline": _outline(net),
    }
    return {PREFIX + key: json.dumps(value) for key, value in entries.items() if value is not None}


def stored(model: ModelProto) -> dict[str, str]:
    """The entries that `describe` may have put into a file."""
    return {entry.key: entry.value for entry in model.metadata_props if str(entry.key).startswith(PREFIX)}


def _outline(net: Network) -> dict[str, Any]:
    """The whole model but for its weights, thresholds and examples."""

    def given(part: Part, owner: object) -> dict[str, Any]:
        return {key.name: key.data(owner) for key in settings(part) if key.is_set(owner) and key.name != "tolerance"}

    def spelt(chain: Chain) -> list[dict[str, Any]]:
        return [{"function": step.function, **step.settings()} for step in chain]

    layers = [
        given("layer", layer)
        | {"name": layer.name, "names": layer.names, "sources": layer.sources, "activation": spelt(layer.activation)}
        | {"overrides": [(neuron, spelt(chain)) for neuron, chain in layer.overrides.items()]}
        for layer in net.layers
    ]
    inputs = [{"name": column.name, **given("input", column)} for column in net.inputs]
    outputs = [{"name": column.name, **given("output", column)} for column in net.outputs]
    properties = [claim.data for claim in net.properties]
    return given("model", net) | {"inputs": inputs, "outputs": outputs, "layers": layers, "properties": properties}


def from_outline(outline: dict[str, Any], tensors: Mapping[str, Any]) -> Network:
    """The network that has this outline, and the weights and thresholds that the writer stored."""
    layers = [
        Layer(
            tensors[f"layer{number}.weights"],
            tensors.get(f"layer{number}.thresholds"),
            **layer | {"overrides": dict(layer["overrides"])},
        )
        for number, layer in enumerate(outline["layers"], 1)
    ]
    inputs = [Input(**column) for column in outline["inputs"]]
    outputs = [Output(**column) for column in outline["outputs"]]
    given = {key.name: outline[key.name] for key in settings("model") if key.name in outline}
    properties = list(map(Property.from_data, outline["properties"]))
    return Network(layers, inputs=inputs, outputs=outputs, properties=properties, **given)


def restore(net: Network, entries: dict[str, Any]) -> Network:
    """Give the entries' names, labels and ranges to a network that was read from the graph itself."""
    inputs = list(net.inputs)
    for index, name in enumerate(_texts(_list(entries, "inputs", len(inputs)))):
        inputs[index] = replace(inputs[index], name=name)
    for index, ends in enumerate(_list(entries, "ranges", len(inputs))):
        inputs[index] = replace(inputs[index], range=ends)
    for index, labels in enumerate(_list(entries, "categories", len(inputs))):
        column = inputs[index]
        if not isinstance(labels, list) or column.categories != tuple(range(len(labels))):
            raise ValueError(f"input {index + 1} has other categories")
        if labels:
            missing, unknown = (None if at is None else labels[int(at)] for at in (column.missing, column.unknown))
            inputs[index] = replace(column, categories=tuple(labels), missing=missing, unknown=unknown)
    layers = _named_layers(net, entries.get("layers", []))
    names = _texts(_list(entries, "outputs", len(net.outputs))) or [""] * len(net.outputs)
    layers[-1] = layers[-1].named(layers[-1].name, tuple(names))
    outputs = [replace(output, name=name) for output, name in zip(net.outputs, names, strict=True)]
    _list(entries, "classes", max(len(outputs), 2))
    given = {
        key: entries[key]
        for key in ("name", "description", "metadata", "classes", "cutoff", "winner")
        if key in entries
    }
    properties = list(map(Property.from_data, entries.get("properties", ())))
    return net.replace(inputs=inputs, layers=layers, outputs=outputs, properties=properties, **given)


def _named_layers(net: Network, entry: Any) -> list[Layer]:
    """The reader may arrange the same function in other layers, and then the names no longer apply."""
    given = [_texts([name, *names]) for name, names in entry]
    if [len(names) - 1 for names in given] != [layer.size for layer in net.layers]:
        return list(net.layers)
    renamed = {layer.name: names[0] for layer, names in zip(net.layers, given, strict=True)}
    return [
        layer.named(name, tuple(names), tuple(renamed.get(source, source) for source in layer.sources))
        for layer, (name, *names) in zip(net.layers, given, strict=True)
    ]


def _texts(names: list[Any]) -> list[str]:
    if not all(isinstance(name, str) for name in names):
        raise ValueError("a name is not text")
    return names


def _list(entries: dict[str, Any], key: str, length: int) -> list[Any]:
    value = entries.get(key, [])
    if key in entries and (not isinstance(value, list) or len(value) != length):
        raise ValueError(f"{PREFIX}{key} is not a list of {length}")
    return list(value)
