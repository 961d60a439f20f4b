"""A network as the data of its canonical file, in the order of the table of keys."""

from __future__ import annotations

from typing import Any

from nnspec.core import keys
from nnspec.core.activations import Chain
from nnspec.core.columns import Output, default_inputs
from nnspec.core.layer import Layer
from nnspec.core.names import default_output_names
from nnspec.core.network import Network
from nnspec.document.document import VERSION


def outline(net: Network) -> dict[str, Any]:
    """For speed, a layer's `neurons` is the `Layer` itself, and `examples` is the network's own sequence."""
    default_outputs = tuple(map(Output, default_output_names(len(net.outputs), net.classes)))
    inputs = () if net.inputs == default_inputs(len(net.inputs)) else net.inputs
    outputs = () if net.outputs == default_outputs else net.outputs
    return _mapping(
        "model",
        net,
        nnspec=VERSION,
        topology=list(net.topology),
        inputs=[_mapping("input", column, name=column.name) for column in inputs],
        outputs=[_mapping("output", column, name=column.name) for column in outputs],
        layers=list(map(_layer, net.layers)),
        examples=net.examples,
        properties=[claim.data for claim in net.properties],
    )


def activation_data(chain: Chain) -> Any:
    items = [{"function": a.function, **settings} if (settings := a.settings()) else a.function for a in chain]
    return items[0] if len(items) == 1 else items


def _layer(layer: Layer) -> dict[str, Any]:
    activation = activation_data(layer.activation)
    return _mapping("layer", layer, name=layer.name, sources=layer.sources, activation=activation, neurons=layer)


def _mapping(part: keys.Part, owner: object, **others: Any) -> dict[str, Any]:
    """The settings that differ from their defaults, and the `others` that are not empty."""
    return {
        key.name: key.data(owner) if key.setting else others[key.name]
        for key in keys.KEYS[part]
        if (key.is_set(owner) if key.setting else others[key.name])
    }
