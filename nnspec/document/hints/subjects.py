"""What messages call a place in a file that may be too broken to become a network."""

from __future__ import annotations

from typing import Any

from nnspec.core.columns import label_text
from nnspec.core.names import default_layer_name, default_neuron_name
from nnspec.diagnostics import KeyPath, quote, shorten
from nnspec.document.parse.tree import NeuronRun, position_in_run, value_at


def subject(data: Any, path: KeyPath) -> str:
    """Such as "weight 2 of hidden1.n2" or "`scale` of the input 'age'"."""
    if not path:
        return "the model"
    *parent, step = path
    if path[0] == "properties" and len(path) == 4 and isinstance(step, str):
        return f"{quote(step)} in {subject(data, tuple(parent))}"
    if isinstance(step, str):
        return f"`{step}` of {subject(data, tuple(parent))}" if parent else f"`{step}`"
    siblings = value_at(data, tuple(parent))
    match parent if isinstance(siblings, list) and step < len(siblings) else None:  # A repeated key's value is gone.
        case ["layers"]:
            return _given_name(data["layers"][step]) or default_layer_name(step, len(data["layers"]))
        case ["layers", int(layer), "neurons"]:
            return f"{subject(data, ('layers', layer))}.{_neuron_name(data, layer, step)}"
        case ["layers", _, "neurons", _, "weights"]:
            return f"weight {step + 1} of {subject(data, path[:4])}"
        case ["inputs" | "outputs" as side] if name := _given_name(data[side][step]):
            return f"the {side[:-1]} {quote(name)}"
        case ["properties"]:
            name = _given_name(data["properties"][step])
            return f"the property {quote(name)}" if name else f"property {step + 1}"
        case ["inputs" | "outputs" | "examples" as key]:
            return f"{key[:-1]} {step + 1}"
    return f"entry {step + 1} of {subject(data, tuple(parent))}"


def _neuron_name(data: Any, layer: int, index: int) -> str:
    neurons = data["layers"][layer]["neurons"]
    neuron = neurons[index]
    name = neuron.names[position_in_run(neurons, index)] if isinstance(neuron, NeuronRun) else _given_name(neuron)
    if name or layer < len(data["layers"]) - 1:
        return name or default_neuron_name(index)
    outputs, classes = data.get("outputs"), data.get("classes")
    if isinstance(outputs, list) and index < len(outputs) and (name := _given_name(outputs[index])):
        return name
    if isinstance(classes, list) and len(classes) == max(len(neurons), 2):
        return label_text(classes[index - len(neurons)])
    return f"y{index + 1}"


def _given_name(entry: Any) -> str:
    name = entry.get("name") if isinstance(entry, dict) else None
    return shorten(name) if isinstance(name, str) else ""
