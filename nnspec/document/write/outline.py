"""A network as the data of its canonical file."""

from __future__ import annotations

from typing import Any

from nnspec.core.activations import Chain
from nnspec.core.columns import NO_CLIP, Column, Input, Output, default_inputs
from nnspec.core.names import default_output_names
from nnspec.core.network import DEFAULT_TOLERANCE, Network
from nnspec.document.document import VERSION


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
