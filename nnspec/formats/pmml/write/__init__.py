"""Writing a network as PMML 4.4."""

from __future__ import annotations

import io
import re
import sys
from collections.abc import Iterable, Sequence
from xml.sax.saxutils import quoteattr

import numpy as np

from nnspec import limits
from nnspec.core.columns import OPEN, Input, Label, label_text
from nnspec.core.network import Network
from nnspec.diagnostics import count, quote
from nnspec.formats.base import Exported
from nnspec.formats.pmml.write.layers import PlainLayer, Row, neuron_ids, plain_layers, scales_in_layers
from nnspec.formats.pmml.write.stages import refusal
from nnspec.formats.text.spelling import spell
from nnspec.program.arrays import all_finite

CARRIES = {
    "model.name", "model.description", "model.classes", "model.cutoff", "layer.sources", "layer.wiring",
    "input.name", "input.missing", "input.range", "input.clip", "input.transform", "input.offset", "input.scale",
    "input.points", "input.categories", "input.unknown",
    "output.name", "output.transform", "output.offset", "output.scale", "output.points",
}  # fmt: skip

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_TRANSFORMS = {"log": "ln", "log10": "log10", "log1p": "ln1p", "sqrt": "sqrt"}
_NUMBER = {"optype": "continuous", "dataType": "double"}
Xml = Iterable[str]
"""The lines of an element. They are made as they are needed, so that a large file is in memory only once."""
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
        _rescaling(net, targets),
        _neural_inputs(net, taken),
        *(_layer(layer, position) for position, layer in enumerate(layers, 1)),
        _neural_outputs(net, targets, len(layers)),
        modelName=texts.get("name"),
        functionName="classification" if net.classes else "regression",
        activationFunction=layers[0].functions[0],
        numberOfLayers=written,
    )
    fields = [*map(_input_field, net.inputs), *(_data_field(target, net.classes) for target in targets)]
    root = _element(
        "PMML",
        _element("Header", _element("Application", name="nnspec"), description=texts.get("description")),
        _element("DataDictionary", *fields, numberOfFields=len(fields)),
        model,
        xmlns="http://www.dmg.org/PMML-4_4",
        version="4.4",
    )
    lost = {f"model.{key}" for key in ("name", "description") if key not in texts}
    if net.classes or targets != wanted:
        lost.add("output.name")
    if any(column.range != OPEN and not _has_interval(column) for column in net.inputs):
        lost.add("input.range")
    notes = []
    if written > len(net.layers):
        notes.append(f"added {count(written - len(net.layers), 'layer')} to spell out what PMML has no setting for")
    if net.cutoff not in (None, 0.5):
        notes.append(f"the score of {quote(net.classes[0])} is {2 * net.cutoff} minus the output, to place the cutoff")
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


def _element(tag: str, /, *children: Xml, **attributes: object) -> Xml:
    """Attributes that are None are left out."""
    start = tag + "".join(f" {key}={_attribute(value)}" for key, value in attributes.items() if value is not None)
    if children:
        yield f"<{start}>"
        yield from ("  " + line for child in children for line in child)
        yield f"</{tag}>"
    else:
        yield f"<{start}/>"


def _attribute(value: object) -> str:
    if _NOT_XML.search(text := label_text(value)):
        raise refusal(f"the name or label {quote(text)}, because XML forbids one of its characters")
    return quoteattr(text)


def _unused(name: str, taken: set[str]) -> str:
    while name in taken:
        name += "_"
    taken.add(name)
    return name


def _label_type(labels: Sequence[Label]) -> dict[str, str]:
    if all(type(label) is bool for label in labels):
        return {"optype": "categorical", "dataType": "boolean"}
    whole = all(type(label) is int and abs(label) < 2**31 for label in labels)
    return {"optype": "categorical", "dataType": "integer" if whole else "string"}


def _data_field(name: str, labels: Sequence[Label]) -> Xml:
    values = [_element("Value", value=label) for label in labels]
    return _element("DataField", *values, name=name, **(_label_type(labels) if labels else _NUMBER))


def _input_field(column: Input) -> Xml:
    if not _has_interval(column):
        return _data_field(column.name, column.categories)
    interval = _element("Interval", closure="closedClosed", leftMargin=column.range[0], rightMargin=column.range[1])
    return _element("DataField", interval, name=column.name, **_NUMBER)


def _has_interval(column: Input) -> bool:
    """JPMML does not clip a value that lies outside an Interval, so a clipped field cannot state its range."""
    return column.range != OPEN and column.clip == OPEN


def _mining_field(column: Input) -> Xml:
    missing, (low, high) = column.missing, column.bounds
    if isinstance(missing, float):  # We clip the replacement, and PMML does not.
        missing = min(max(missing, low), high)
    settings: dict[str, object] = {}
    if column.clip != OPEN:  # Some evaluators need both bounds.
        low, high = max(low, -sys.float_info.max), min(high, sys.float_info.max)
        settings = {"outliers": "asExtremeValues", "lowValue": low, "highValue": high}
    elif _has_interval(column):
        settings = {"invalidValueTreatment": "asIs"}
    elif column.unknown is not None:
        settings = {"invalidValueTreatment": "asValue", "invalidValueReplacement": column.unknown}
    return _element("MiningField", name=column.name, missingValueReplacement=missing, **settings)


def _reports(net: Network, targets: list[str], taken: set[str]) -> Xml:
    """Without these, some evaluators report only the first target."""
    kind = _label_type(net.classes) if net.classes else _NUMBER
    fields = {f"predicted_{t}": {**kind, "feature": "predictedValue", "targetField": t} for t in targets}
    fields |= {
        f"probability({c})": {**_NUMBER, "feature": "probability", "value": c} for c in map(label_text, net.classes)
    }
    return _element(
        "Output", *(_element("OutputField", name=_unused(key, taken), **rest) for key, rest in fields.items())
    )


def _rescaling(net: Network, targets: list[str]) -> Xml:
    """A Target keeps the numbers exact."""
    scalings = [
        (1.0, 0.0) if scales_in_layers(net, column) else (column.scale, column.offset) for column in net.outputs
    ]
    if set(scalings) == {(1.0, 0.0)}:
        return []
    pairs = zip(targets, scalings, strict=True)
    return _element(
        "Targets", *(_element("Target", field=t, rescaleFactor=a, rescaleConstant=b) for t, (a, b) in pairs)
    )


def _neural_inputs(net: Network, taken: set[str]) -> Xml:
    derived, expressions = [], []
    for column in net.inputs:
        if column.categories:
            expressions += [_element("NormDiscrete", field=column.name, value=label) for label in column.categories]
        elif column.points:
            field = column.name
            if column.transform:  # NormContinuous reads only a field.
                field = _unused(f"{column.transform.function}({field})", taken)
                derived.append(_element("DerivedField", _transformed(column), name=field, **_NUMBER))
            norms = [_element("LinearNorm", orig=raw, norm=scaled) for raw, scaled in column.points]
            expressions.append(_element("NormContinuous", *norms, field=field))
        else:
            x = _transformed(column)
            x = _apply("-", x, column.offset) if column.offset != 0 else x
            expressions.append(_apply("/", x, column.scale) if column.scale != 1 else x)
    neurons = [
        _element("NeuralInput", _element("DerivedField", expression, **_NUMBER), id=neuron)
        for neuron, expression in zip(neuron_ids(0, len(expressions)), expressions, strict=True)
    ]
    if derived:
        yield from _element("LocalTransformations", *derived)
    yield from _element("NeuralInputs", *neurons, numberOfInputs=len(neurons))


def _transformed(column: Input) -> Xml:
    x = _element("FieldRef", field=column.name)
    if column.transform is None:
        return x
    function, power = column.transform.function, column.transform.power
    if function == "box_cox":
        return _apply("/", _apply("-", _apply("pow", x, power), 1.0), power) if power else _apply("ln", x)
    if function not in _TRANSFORMS:
        raise refusal(f"the `transform` {function} of {quote(column.name)}")
    return _apply(_TRANSFORMS[function], x)


def _apply(function: str, x: Xml, *constants: float) -> Xml:
    operands = ([f'<Constant dataType="double">{constant}</Constant>'] for constant in constants)
    return _element("Apply", x, *operands, function=function)


def _layer(layer: PlainLayer, position: int) -> Xml:
    groups: dict[str, list[Xml]] = {}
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


def _neuron(neuron: str, row: Row) -> Xml:
    yield f'<Neuron id="{neuron}" bias="{row.bias}">{_connections(row)}'
    yield "</Neuron>"


def _connections(row: Row) -> str:
    if not (all_finite(row.weights) and np.isfinite(row.bias)):
        raise refusal("an activation's settings here: folded into the weights, they are too large")
    pairs = map(_BEFORE_WEIGHT.join, zip(row.sources, spell(row.weights), strict=True))
    return _BEFORE_SOURCE + (_AFTER_WEIGHT + _BEFORE_SOURCE).join(pairs) + _AFTER_WEIGHT


def _neural_outputs(net: Network, targets: list[str], position: int) -> Xml:
    if net.classes:
        kind = _label_type(net.classes)
        fields = [
            _element("DerivedField", _element("NormDiscrete", field=targets[0], value=c), **kind) for c in net.classes
        ]
    else:
        fields = [_element("DerivedField", _element("FieldRef", field=target), **_NUMBER) for target in targets]
    neurons = [_element("NeuralOutput", field, outputNeuron=f"{position}.{i}") for i, field in enumerate(fields)]
    return _element("NeuralOutputs", *neurons, numberOfOutputs=len(neurons))
