"""The canonical form in JSON: the same keys, order and spelling as in YAML, with a line for each key."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import starmap
from typing import Any

from nnspec.core.layer import Layer
from nnspec.document.document import Document
from nnspec.document.write.outline import activation_data, outline
from nnspec.document.write.spelling import Spelt, spell_examples, spell_flow, spell_neurons, spell_row

_flow = partial(spell_flow, as_json=True)


def write_json(document: Document) -> str:
    net, kept = document.network, document.metadata_text
    data = outline(net)
    if kept and kept.is_json and "metadata" in data and kept.value == data["metadata"]:
        data["metadata"] = Spelt(kept.text)
    for layer in data["layers"]:
        layer["activation"] = Spelt(_flow(layer["activation"]))
        layer["neurons"] = _neurons(layer["neurons"], net.precision)
    for column in (*data.get("inputs", ()), *data.get("outputs", ())):
        if "transform" in column:
            column["transform"] = Spelt(_flow(column["transform"]))
    if "examples" in data:
        data["examples"] = list(starmap(_example, spell_examples(net.examples, column=16, as_json=True)))
    return _block(data, 0, 0) + "\n"


def _neurons(layer: Layer, precision: str) -> list[Spelt]:
    indent = "\n" + " " * 10
    neurons = []
    for index, (row, threshold) in enumerate(spell_neurons(layer, precision, column=22)):
        own = (
            f',{indent}"activation": {_flow(activation_data(layer.overrides[index]))}'
            if index in layer.overrides
            else ""
        )
        keys = f'"name": {_flow(layer.names[index])},{indent}"weights": [{row}],{indent}"threshold": {threshold}{own}'
        neurons.append(Spelt(f"{{{indent}{keys}{indent[:-2]}}}"))
    return neurons


def _example(cells: str, outputs: str | None) -> Spelt:
    expected = f',\n      "output": [{outputs}]' if outputs else ""
    return Spelt(f'{{\n      "input": [{cells}]{expected}\n    }}')


def _block(value: Any, indent: int, column: int) -> str:
    """`column` is where the value starts on its line."""
    inner = indent + 2
    if isinstance(value, dict) and value:
        keys = [(f"{_flow(key)}: ", item) for key, item in value.items()]
        return _lines("{}", [key + _block(item, inner, inner + len(key)) for key, item in keys], indent)
    if not isinstance(value, list | tuple):
        return _flow(value)
    if any(isinstance(item, dict | Spelt) for item in value):
        return _lines("[]", [_block(item, inner, inner) for item in value], indent)
    return f"[{spell_row(value, column + 1, as_json=True)}]"


def _lines(brackets: str, entries: Sequence[str], indent: int) -> str:
    line = "\n" + " " * indent
    return f"{brackets[0]}{line}  {f',{line}  '.join(entries)}{line}{brackets[1]}"
