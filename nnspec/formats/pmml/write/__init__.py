"""Writing a network as PMML 4.4."""

from __future__ import annotations

import io
import re
import sys
from collections.abc import Iterable, Sequence
from xml.sax.saxutils import quoteattr

import numpy as np

from nnspec import limits
from nnspec.core.columns import NO_CLIP, Column, Input, Label, Output
from nnspec.core.network import Network
from nnspec.diagnostics import count, quote
from nnspec.formats.base import Detail, Exported
from nnspec.formats.pmml.write.layers import PlainLayer, Row, neuron_ids, plain_layers
from nnspec.formats.pmml.write.stages import refusal
from nnspec.formats.text.spelling import spell
from nnspec.program.arrays import all_finite

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_NUMBER = {"optype": "continuous", "dataType": "double"}
Lines = Iterable[str]
"""Made as they are needed, so that a large file is in memory only once."""
# A neuron's connections go as one piece of text, so they carry their whole indentation.
_BEFORE_SOURCE, _BEFORE_WEIGHT, _AFTER_WEIGHT = '\n        <Con from="', '" weight="', '"/>'


@np.errstate(all="ignore")  # A weight that overflows is refused below.
def write(net: Network, name: str) -> Exported:
    layers = plain_layers(net)
    _check_size(net, layers)
    written = sum(len(set(layer.functions)) for layer in layers)
    # Inputs and targets share one set of names.
    taken = {column.name for column in net.inputs}
    wanted = ["class"] if net.classes else [column.name for column in net.outputs]
    targets = [_unused(target, taken) for target in wanted]
    texts = {"name": net.name, "description": net.description}
    texts = {key: text for key, text in texts.items() if text and not _NOT_XML.search(text)}
    model = _element(
        "NeuralNetwork",
        _element(
            "MiningSchema",
            *map(_mining_field, net.inputs),
            *(_element("MiningField", name=t, usageType="target") for t in targets),
        ),
        _reports(net, targets, taken),
        [] if net.classes else _rescaling(net.outputs, targets),
        _neural_inputs(net),
        *(_layer(layer, position) for position, layer in enumerate(layers, 1)),
        _neural_outputs(net, targets, len(layers)),
        modelName=texts.get("name"),
        functionName="classification" if net.classes else "regression",
        activationFunction=layers[0].functions[0],
        numberOfLayers=written,
    )
    fields = [_data_field(c.name, c.categories) for c in net.inputs] + [_data_field(t, net.classes) for t in targets]
    root = _element(
        "PMML",
        _element("Header", _element("Application", name="nnspec"), description=texts.get("description")),
        _element("DataDictionary", *fields, numberOfFields=len(fields)),
        model,
        xmlns="http://www.dmg.org/PMML-4_4",
        version="4.4",
    )
    kept: dict[Detail, bool] = {
        "name": "name" in texts,
        "description": "description" in texts,
        "input names": True,
        "output names": not net.classes and targets == wanted,
    }
    notes = []
    if written > len(net.layers):
        notes.append(f"added {count(written - len(net.layers), 'layer')} to spell out what PMML has no setting for")
    if net.cutoff not in (None, 0.5):
        notes.append(f"the score of {quote(net.classes[0])} is {2 * net.cutoff} minus the output, to place the cutoff")
    file = io.BytesIO()
    file.write(b'<?xml version="1.0" encoding="UTF-8"?>\n')
    file.writelines(f"{line}\n".encode() for line in root)
    return Exported(file.getvalue(), tuple(detail for detail, held in kept.items() if held), tuple(notes))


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


def _element(tag: str, /, *children: Lines, **attributes: object) -> Lines:
    """Attributes that are None are left out."""
    start = tag + "".join(f" {key}={_attribute(value)}" for key, value in attributes.items() if value is not None)
    if children:
        yield f"<{start}>"
        yield from ("  " + line for child in children for line in child)
        yield f"</{tag}>"
    else:
        yield f"<{start}/>"


def _attribute(value: object) -> str:
    if _NOT_XML.search(text := str(value)):
        raise refusal(f"the name or label {quote(text)}, because XML forbids one of its characters")
    return quoteattr(text)


def _unused(name: str, taken: set[str]) -> str:
    while name in taken:
        name += "_"
    taken.add(name)
    return name


def _label_type(labels: Sequence[Label]) -> dict[str, str]:
    whole = all(isinstance(label, int) and abs(label) < 2**31 for label in labels)
    return {"optype": "categorical", "dataType": "integer" if whole else "string"}


def _data_field(name: str, labels: Sequence[Label]) -> Lines:
    values = [_element("Value", value=label) for label in labels]
    return _element("DataField", *values, name=name, **(_label_type(labels) if labels else _NUMBER))


def _mining_field(column: Input) -> Lines:
    missing, (low, high) = column.missing, column.bounds
    if isinstance(missing, float):  # We clip the replacement, and PMML does not.
        missing = min(max(missing, low), high)
    # Some evaluators need both bounds.
    low, high = max(low, -sys.float_info.max), min(high, sys.float_info.max)
    clip = {"outliers": "asExtremeValues", "lowValue": low, "highValue": high} if column.clip != NO_CLIP else {}
    return _element("MiningField", name=column.name, missingValueReplacement=missing, **clip)


def _reports(net: Network, targets: list[str], taken: set[str]) -> Lines:
    """Without these, some evaluators report only the first target."""
    kind = _label_type(net.classes) if net.classes else _NUMBER
    fields = {f"predicted_{t}": {**kind, "feature": "predictedValue", "targetField": t} for t in targets}
    fields |= {f"probability({c})": {**_NUMBER, "feature": "probability", "value": str(c)} for c in net.classes}
    return _element(
        "Output", *(_element("OutputField", name=_unused(key, taken), **rest) for key, rest in fields.items())
    )


def _rescaling(outputs: Sequence[Output], targets: list[str]) -> Lines:
    """A Target keeps the numbers exact. Also, JPMML fails on a value beyond the points of a NormContinuous."""
    rescaled = [
        _element("Target", field=target, rescaleFactor=column.scale, rescaleConstant=column.offset)
        for column, target in zip(outputs, targets, strict=True)
    ]
    return _element("Targets", *rescaled) if any(c.is_scaled and not c.points for c in outputs) else []


def _neural_inputs(net: Network) -> Lines:
    expressions = [
        expression
        for column in net.inputs
        for expression in [_element("NormDiscrete", field=column.name, value=label) for label in column.categories]
        or [_scaled(column)]
    ]
    neurons = [
        _element("NeuralInput", _element("DerivedField", e, **_NUMBER), id=f"0.{i}") for i, e in enumerate(expressions)
    ]
    return _element("NeuralInputs", *neurons, numberOfInputs=len(neurons))


def _scaled(column: Column) -> Lines:
    norms = [_element("LinearNorm", orig=raw, norm=scaled) for raw, scaled in column.points]
    expression = _element("NormContinuous" if norms else "FieldRef", *norms, field=column.name)
    for function, operand, neutral in (("-", column.offset, 0.0), ("/", column.scale, 1.0)):
        if operand != neutral:
            constant = [f'<Constant dataType="double">{operand}</Constant>']
            expression = _element("Apply", expression, constant, function=function)
    return expression


def _layer(layer: PlainLayer, position: int) -> Lines:
    groups: dict[str, list[Lines]] = {}
    for neuron, row, function in zip(neuron_ids(position, len(layer.rows)), layer.rows, layer.functions, strict=True):
        groups.setdefault(function, []).append(_neuron(neuron, row))
    for function, neurons in groups.items():
        yield from _element(
            "NeuralLayer",
            *neurons,
            numberOfNeurons=len(neurons),
            activationFunction=function,
            threshold=layer.threshold if function == "threshold" else None,
            normalizationMethod=layer.normalisation,
        )


def _neuron(neuron: str, row: Row) -> Lines:
    yield f'<Neuron id="{neuron}" bias="{row.bias}">{_connections(row)}'
    yield "</Neuron>"


def _connections(row: Row) -> str:
    if not (all_finite(row.weights) and np.isfinite(row.bias)):
        raise refusal("an activation's settings here: folded into the weights, they are too large")
    pairs = map(_BEFORE_WEIGHT.join, zip(row.sources, spell(row.weights), strict=True))
    return _BEFORE_SOURCE + (_AFTER_WEIGHT + _BEFORE_SOURCE).join(pairs) + _AFTER_WEIGHT


def _neural_outputs(net: Network, targets: list[str], position: int) -> Lines:
    if net.classes:
        kind = _label_type(net.classes)
        fields = [
            _element("DerivedField", _element("NormDiscrete", field=targets[0], value=c), **kind) for c in net.classes
        ]
    else:
        fields = [_element("DerivedField", _element("FieldRef", field=target), **_NUMBER) for target in targets]
    neurons = [_element("NeuralOutput", field, outputNeuron=f"{position}.{i}") for i, field in enumerate(fields)]
    return _element("NeuralOutputs", *neurons, numberOfOutputs=len(neurons))
