"""What a graph cannot say, such as names and classes, as JSON in the model's metadata."""

from __future__ import annotations

import json
from dataclasses import replace
from typing import Any

from onnx import ModelProto

from nnspec.core.network import Network
from nnspec.core.rows.matching import has_default_names
from nnspec.diagnostics import NnspecError, error
from nnspec.formats.base import Detail, details
from nnspec.formats.onnx.read.parsing import MALFORMED

KEEPS: tuple[Detail, ...] = (
    "name", "description", "metadata", "precision", "input names", "output names", "layer and neuron names",
)  # fmt: skip
_PREFIX = "nnspec."


def describe(net: Network) -> dict[str, str]:
    named = "layer and neuron names" in details(net)
    entries = {
        "name": net.name,
        "description": net.description,
        "metadata": net.metadata or None,
        "inputs": None if has_default_names(net.inputs) else [column.name for column in net.inputs],
        "categories": [c.categories for c in net.inputs] if any(c.categories for c in net.inputs) else None,
        "outputs": [column.name for column in net.outputs],
        "cutoff": net.cutoff,  # First, so that a file cut short cannot leave the classes with the default.
        "classes": net.classes or None,
        "layers": [[layer.name, layer.names] for layer in net.layers] if named else None,
    }
    return {_PREFIX + key: json.dumps(value) for key, value in entries.items() if value is not None}


def restore(net: Network, model: ModelProto) -> Network:
    """Give a network what `describe` noted in its file."""
    texts = {str(e.key).removeprefix(_PREFIX): e.value for e in model.metadata_props if str(e.key).startswith(_PREFIX)}
    if not texts:
        return net
    try:
        return _restored(net, {key: json.loads(text) for key, text in texts.items()})
    except (NnspecError, *MALFORMED, RecursionError) as fault:
        reason = fault.diagnostics[0].message if isinstance(fault, NnspecError) else str(fault)
        advice = f"if the graph was edited, remove the entries that start with '{_PREFIX}' from its metadata"
        raise error("damaged-file", f"the file's metadata does not fit its graph: {reason}", advice) from None


def _restored(net: Network, entries: dict[str, Any]) -> Network:
    inputs, layers = list(net.inputs), list(net.layers)
    for index, name in enumerate(_texts(_list(entries, "inputs", len(inputs)))):
        inputs[index] = replace(inputs[index], name=name)
    for index, labels in enumerate(_list(entries, "categories", len(inputs))):
        column = inputs[index]
        if not isinstance(labels, list) or column.categories != tuple(range(len(labels))):
            raise ValueError(f"input {index + 1} has other categories")
        if labels:
            missing = None if column.missing is None else labels[int(column.missing)]
            inputs[index] = replace(column, categories=tuple(labels), missing=missing)
    for index, (name, names) in enumerate(_list(entries, "layers", len(layers))):
        _texts([name, *names])
        layers[index] = layers[index].replace(name=name, names=names)
    names = _texts(_list(entries, "outputs", len(net.outputs))) or [""] * len(net.outputs)
    layers[-1] = layers[-1].named(layers[-1].name, tuple(names))
    outputs = [replace(output, name=name) for output, name in zip(net.outputs, names, strict=True)]
    _list(entries, "classes", max(len(outputs), 2))
    settings = {key: entries[key] for key in ("name", "description", "metadata", "classes", "cutoff") if key in entries}
    return net.replace(inputs=inputs, layers=layers, outputs=outputs, **settings)


def _texts(names: list[Any]) -> list[str]:
    if not all(isinstance(name, str) for name in names):
        raise ValueError("a name is not text")
    return names


def _list(entries: dict[str, Any], key: str, length: int) -> list[Any]:
    value = entries.get(key, [])
    if key in entries and (not isinstance(value, list) or len(value) != length):
        raise ValueError(f"{_PREFIX}{key} is not a list of {length}")
    return list(value)
