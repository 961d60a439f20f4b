"""The file as a whole, and its layers."""

from __future__ import annotations

import io
from collections.abc import Sequence

import numpy as np

from nnspec import limits
from nnspec.core.columns import OPEN
from nnspec.core.network import Network
from nnspec.diagnostics import count, quote
from nnspec.formats.base import Exported
from nnspec.formats.pmml.write.elements import NOT_XML, Xml, data_field, element
from nnspec.formats.pmml.write.inputs import has_interval, input_field, mining_field, neural_inputs
from nnspec.formats.pmml.write.layers import PlainLayer, Row, neuron_ids, plain_layers
from nnspec.formats.pmml.write.outputs import Outputs
from nnspec.formats.pmml.write.stages import refusal
from nnspec.formats.text.spelling import spell
from nnspec.program.arrays import all_finite

CARRIES = {
    "model.name", "model.description", "model.classes", "model.cutoff", "layer.sources", "layer.wiring",
    "input.name", "input.missing", "input.range", "input.clip", "input.transform", "input.offset", "input.scale",
    "input.points", "input.categories", "input.unknown",
    "output.name", "output.transform", "output.offset", "output.scale", "output.points",
}  # fmt: skip

# A neuron's connections go as one piece of text, so they carry their whole indentation.
_BEFORE_SOURCE, _BEFORE_WEIGHT, _AFTER_WEIGHT = '\n        <Con from="', '" weight="', '"/>'


@np.errstate(all="ignore")  # A weight that overflows is refused below.
def write(net: Network, name: str) -> Exported:
    layers = plain_layers(net)
    _check_size(net, layers)
    written = sum(len(set(layer.functions)) for layer in layers)
    taken = {column.name for column in net.inputs}
    outputs = Outputs(net, taken)
    texts = {"name": net.name, "description": net.description}
    texts = {key: text for key, text in texts.items() if text and not NOT_XML.search(text)}
    model = element(
        "NeuralNetwork",
        element(
            "MiningSchema",
            *map(mining_field, net.inputs),
            *(element("MiningField", name=t, usageType="target") for t in outputs.targets),
        ),
        outputs.reports(),
        outputs.rescaling(),
        neural_inputs(net, taken),
        *(_layer(layer, position) for position, layer in enumerate(layers, 1)),
        outputs.neural_outputs(len(layers)),
        modelName=texts.get("name"),
        functionName="classification" if net.classes else "regression",
        activationFunction=layers[0].functions[0],
        numberOfLayers=written,
    )
    fields = [*map(input_field, net.inputs), *(data_field(target, net.classes) for target in outputs.targets)]
    root = element(
        "PMML",
        element("Header", element("Application", name="nnspec"), description=texts.get("description")),
        element("DataDictionary", *fields, numberOfFields=len(fields)),
        model,
        xmlns="http://www.dmg.org/PMML-4_4",
        version="4.4",
    )
    lost = {f"model.{key}" for key in ("name", "description") if key not in texts}
    if net.classes or outputs.names != [column.name for column in net.outputs]:
        lost.add("output.name")
    if any(column.range != OPEN and not has_interval(column) for column in net.inputs):
        lost.add("input.range")
    notes = []
    if written > len(net.layers):
        notes.append(f"added {count(written - len(net.layers), 'layer')} to spell out what PMML has no setting for")
    if net.cutoff not in (None, 0.5):
        notes.append(f"the score of {quote(net.classes[0])} is {2 * net.cutoff} minus the output, to place the cutoff")
    for target, (output, _) in outputs.undone.items():
        notes.append(f"read the output from the OutputField {quote(output)}: the target {quote(target)} is not yet raw")
    file = io.BytesIO()
    file.write(b'<?xml version="1.0" encoding="UTF-8"?>\n')
    file.writelines(f"{line}\n".encode() for line in root)
    return Exported(file.getvalue(), notes=tuple(notes), leaves_out=lost)


def _check_size(net: Network, layers: Sequence[PlainLayer]) -> None:
    """Refuse a file that nnspec could not read back, before making it. Its size is estimated from a sample."""
    rows = [row for layer in layers for row in layer.rows]
    if 4 * net.topology[0] + len(rows) > limits.XML_ELEMENTS:
        raise limits.exceeded("as PMML, the model", limits.XML_ELEMENTS, "elements besides its connections")
    size = 0.0
    for layer in layers:
        sample = [Row(row.sources[-100:], row.weights[-100:]) for row in layer.rows[:: len(layer.rows) // 20 + 1]]
        each = sum(len(_connections(row)) for row in sample) / sum(len(row.weights) for row in sample)
        size += each * sum(len(row.weights) for row in layer.rows)
    if size > limits.FILE_BYTES:
        raise limits.exceeded(
            f"as PMML, the model would take about {size / 2**20:,.0f} MB, which", limits.FILE_BYTES, "bytes"
        )


def _layer(layer: PlainLayer, position: int) -> Xml:
    groups: dict[str, list[Xml]] = {}
    for neuron, row, function in zip(neuron_ids(position, len(layer.rows)), layer.rows, layer.functions, strict=True):
        groups.setdefault(function, []).append(_neuron(neuron, row))
    for function, neurons in groups.items():
        yield from element(
            "NeuralLayer",
            *neurons,
            numberOfNeurons=len(neurons),
            activationFunction=function,
            threshold=layer.threshold if function == "threshold" else None,
            normalizationMethod=layer.normalisation,
        )


def _neuron(neuron: str, row: Row) -> Xml:
    yield f'<Neuron id="{neuron}" bias="{row.bias}">{_connections(row)}'
    yield "</Neuron>"


def _connections(row: Row) -> str:
    if not (all_finite(row.weights) and np.isfinite(row.bias)):
        raise refusal("an activation's settings here: folded into the weights, they are too large")
    pairs = map(_BEFORE_WEIGHT.join, zip(row.sources, spell(row.weights), strict=True))
    return _BEFORE_SOURCE + (_AFTER_WEIGHT + _BEFORE_SOURCE).join(pairs) + _AFTER_WEIGHT
