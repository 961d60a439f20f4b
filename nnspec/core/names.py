"""The names that layers, neurons and columns have when a model gives none."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from nnspec.core.columns import Input, Label, Output, default_inputs, label_text
from nnspec.core.layer import INPUTS_NAME, Layer


def default_layer_name(index: int, layers: int) -> str:
    return "output" if index == layers - 1 else f"hidden{index + 1}"


def default_neuron_name(index: int) -> str:
    return f"n{index + 1}"


def default_output_names(count: int, classes: Sequence[Label]) -> list[str]:
    """Each output's class, the second for a single output, else y1, y2 and so on."""
    if len(classes) == max(count, 2):
        return [label_text(label) for label in classes[len(classes) - count :]]
    return [f"y{number}" for number in range(1, count + 1)]


def name_inputs(inputs: Sequence[Input] | None, count: int) -> tuple[Input, ...]:
    if inputs is None:
        return default_inputs(count)
    return tuple(column if column.name else replace(column, name=f"x{i}") for i, column in enumerate(inputs, 1))


def name_layers(layers: Sequence[Layer], outputs: Sequence[Output], classes: Sequence[Label]) -> tuple[Layer, ...]:
    named = []
    for index, layer in enumerate(layers):
        names = layer.names
        if index == len(layers) - 1:
            names = _last_layer_names(names, outputs, classes)
        elif not all(names):
            names = tuple(name or default_neuron_name(i) for i, name in enumerate(names))
        named.append(layer.named(layer.name or default_layer_name(index, len(layers)), names))
    before = [INPUTS_NAME, *(layer.name for layer in named)]
    if INPUTS_NAME in before[1:]:  # Then `sources` is ambiguous, and stays for the rules to report.
        return tuple(named)
    return tuple(a.named(a.name, a.names, ()) if a.sources == (before[i],) else a for i, a in enumerate(named))


def name_outputs(outputs: Sequence[Output], names: Sequence[str]) -> tuple[Output, ...]:
    if len(outputs) != len(names):
        return tuple(outputs or map(Output, names))
    return tuple(out if out.name else replace(out, name=name) for out, name in zip(outputs, names, strict=True))


def _last_layer_names(names: Sequence[str], outputs: Sequence[Output], classes: Sequence[Label]) -> tuple[str, ...]:
    """A neuron still called by a default yields to the name that `outputs` gives."""
    given = [output.name for output in outputs] if len(outputs) == len(names) else [""] * len(names)
    defaults = default_output_names(len(names), classes)
    return tuple(
        (other or name or default) if name in ("", default, f"y{number}") else name
        for number, (name, other, default) in enumerate(zip(names, given, defaults, strict=True), 1)
    )
