"""Which keys a model uses, and what becomes of those that a format does not carry.

A key is written with its part, as in "input.clip". One that affects the results is refused. Any other is left out and
listed, and so are names. Numbers and activations are not among them, since every format has to deal with those itself.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from nnspec.core.keys import KEYS, Key, Part
from nnspec.core.names import default_layer_name, default_neuron_name, default_output_names
from nnspec.core.network import Network
from nnspec.core.rows.matching import has_default_names
from nnspec.diagnostics import listing

_IN_EVERY_MODEL = ("nnspec", "topology", "inputs", "outputs", "layers", "activation", "neurons")
_WORDS = {
    "input.name": "input names",
    "output.name": "output names",
    "layer.name": "layer and neuron names",
    "neuron.name": "layer and neuron names",
    "example.output": "expected outputs",
}


def uncarried(net: Network, carries: Collection[str]) -> list[str]:
    """In words, the keys that affect the results and are not among these."""
    return [
        f"`{key.name}` of {listing(owners)}" if part != "model" else f"`{key.name}`"
        for part, key, owners in _set_keys(net)
        if key.affects != "none" and f"{part}.{key.name}" not in carries
    ]


def left_out(net: Network, carries: Collection[str]) -> list[str]:
    """In words, what a file that carries only these keys does not say."""
    used = [f"{part}.{key.name}" for part, key, _ in _set_keys(net)] + _named_parts(net)
    if "model.examples" in carries and any(example.output for example in net.examples):
        used.append("example.output")
    return list(dict.fromkeys(_WORDS.get(key, key.split(".")[1]) for key in used if key not in carries))


def _set_keys(net: Network) -> Iterator[tuple[Part, Key, list[str]]]:
    """Each key that is not at its default, with the names of the owners that set it."""
    parts: dict[Part, Sequence[Any]] = {"model": [net], "input": net.inputs, "output": net.outputs, "layer": net.layers}
    for part, owners in parts.items():
        for key in KEYS[part]:
            if key.name in _IN_EVERY_MODEL or (key.name == "name" and part != "model"):
                continue
            if names := [owner.name for owner in owners if (key.is_set(owner) if key.setting else key.value(owner))]:
                yield part, key, names


def _named_parts(net: Network) -> list[str]:
    *hidden, last = layers = net.layers
    named = {
        "input.name": not has_default_names(net.inputs),
        "output.name": list(last.names) != default_output_names(last.size, net.classes),
        "layer.name": any(layer.name != default_layer_name(i, len(layers)) for i, layer in enumerate(layers)),
        "neuron.name": any(name != default_neuron_name(i) for layer in hidden for i, name in enumerate(layer.names)),
    }
    return [key for key, is_named in named.items() if is_named]
