"""Reading a PMML file's NeuralNetwork."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from nnspec.core.build.builder import Builder
from nnspec.core.columns import Output
from nnspec.core.network import Network
from nnspec.diagnostics import error, listing, quote
from nnspec.files import Source
from nnspec.formats.base import Imported
from nnspec.formats.pmml.conventions import complement_cutoff
from nnspec.formats.pmml.read import outputs, tree
from nnspec.formats.pmml.read.expressions import Expressions
from nnspec.formats.pmml.read.fields import Field
from nnspec.formats.pmml.read.inputs import Wiring, wire
from nnspec.formats.pmml.read.layers import Dense, read_layers, selected
from nnspec.formats.pmml.read.tree import Element


@np.errstate(all="ignore")  # A number that overflows is refused when the network is made.
def read(source: Source) -> Imported:
    root = tree.parse(source.data)
    model = _model(root)
    data = _by_name(root.all("DataDictionary", "DataField"))
    definitions = root.all("TransformationDictionary", "DerivedField") + model.all(
        "LocalTransformations", "DerivedField"
    )
    _by_name([*data.values(), *definitions])
    derived = _by_name(definitions)
    notes: list[str] = []

    neurons = _members(model, "NeuralInput")
    layers, last_ids = read_layers(model, neurons, notes)
    wiring = _inputs(root, model, neurons, data, derived, notes)
    layers[0].weights, layers[0].bias = wiring.rewire(layers[0].weights, layers[0].bias)

    ends = _members(model, "NeuralOutput")
    for end in ends:
        if end["outputNeuron"] not in last_ids:
            raise end.unsupported("reads no neuron of the last layer")
    layers = selected(layers, [last_ids[end["outputNeuron"]] for end in ends])
    settings: dict[str, Any] = {}
    results = []
    if model.choice("functionName", "", ("regression", "classification")) == "regression":
        results = outputs.results(model, ends, data, derived)
        settings["outputs"] = [result.column for result in results]
    elif len(labels := outputs.classes(ends, data, derived)) == 1:
        settings["outputs"] = [Output(str(labels[0]))]
        notes.append(f"the file scores only the class {quote(labels[0])}, so the model has that output and no classes")
    else:
        settings |= {"classes": labels, "cutoff": _take_cutoff(layers)}

    in_float32 = model.choice("mathContext", "double", ("double", "float")) == "float"
    builder = Builder(wiring.width)
    for layer in layers:
        builder.dense(layer.weights, layer.bias)
        builder.neuron_activations([steps or "identity" for steps in layer.chains])
    if results:
        builder.clip([result.low for result in results], [result.high for result in results])
    bare, built = builder.build()
    net = Network(
        [layer.named("", ("",) * layer.size) for layer in bare.layers],
        inputs=wiring.columns,
        name=model.get("modelName") or None,
        description=next((header.get("description") for header in root.all("Header")), None) or None,
        precision="float32" if in_float32 and not wiring.changes_numbers else "float64",
        **settings,
    )
    notes += [*built, *_remarks(model)]
    return Imported(net, tuple(dict.fromkeys(notes)), in_float32)


def _model(root: Element) -> Element:
    version = root.get("version") or "4"
    if version.strip().partition(".")[0] not in ("3", "4"):
        raise error("unsupported", f"this is PMML {quote(version)}, and nnspec reads versions 3 to 4.4", line=root.line)
    if len(models := root.all("NeuralNetwork")) > 1:
        raise root.unsupported(f"holds {len(models)} networks", "keep one <NeuralNetwork> in the file")
    model = root.one("NeuralNetwork")
    model.choice("isScorable", "true", ("true", "1"))
    outputs.check_output_fields(model)
    return model


def _members(model: Element, tag: str) -> list[Element]:
    group = model.one(f"{tag}s")
    if not group.children:
        raise group.damaged(f"has no <{tag}>")
    return group.children


def _by_name(elements: list[Element]) -> dict[str, Element]:
    named: dict[str, Element] = {}
    for element in elements:
        if named.setdefault(element["name"], element) is not element:
            raise element.damaged(f"has the name of the field on line {named[element['name']].line}")
    return named


def _inputs(
    root: Element,
    model: Element,
    neurons: list[Element],
    data: dict[str, Element],
    derived: dict[str, Element],
    notes: list[str],
) -> Wiring:
    mining = _by_name(model.one("MiningSchema").children)
    active = {name: None for name in data if name in mining and mining[name].get("usageType") in (None, "active")}
    compared: dict[str, list[str]] = {}
    for name, text in _comparisons(root):
        compared.setdefault(name, []).append(text)
    read: dict[str, Field] = {}

    def field(element: Element, name: str) -> Field:
        if name not in active:
            raise element.damaged("names neither an active field of the <MiningSchema> nor a derived one")
        if name not in read:
            read[name] = Field(data[name], mining[name], compared.get(name, []))
        return read[name]

    expressions = Expressions(derived, field)
    values = [(neuron, expressions.derive(neuron.one("DerivedField"))) for neuron in neurons]
    fields = [read[name] for name in active if name in read]
    wiring = wire(values, fields)
    if not wiring.columns:
        raise model.damaged("reads no field")
    findings = {
        "left out {}, which the network never reads": [name for name in active if name not in read],
        "PMML tolerates unlisted labels in {}; to nnspec they are errors": [
            f.name for f in fields if f.accepts_other_labels
        ],
        "PMML rejects numbers outside the valid range of {}; nnspec evaluates them": [
            f.name for f in fields if f.rejects_some_numbers
        ],
        "PMML may round {} to float32; nnspec does not": [f.name for f in fields if f.data_type == "float"],
    }
    notes += [text.format(listing(names)) for text, names in findings.items() if names]
    if wiring.changes_numbers:
        notes.append("folded the inputs' transformations into the first layer, which changed the numbers")
    return wiring


def _comparisons(element: Element) -> Iterator[tuple[str, str]]:
    """The values that expressions look for, by field. They stand in for a list that the field may lack."""
    if element.tag == "NormDiscrete":
        yield element["field"], element["value"]
    elif element.tag == "MapValues":
        for pair in element.all("FieldColumnPair")[:1]:
            for cell in element.all("InlineTable", "row", pair["column"].rpartition(":")[2]):
                yield pair["field"], cell.text
    elif element.tag != "NeuralLayer":
        for child in element.children:
            yield from _comparisons(child)


def _take_cutoff(layers: list[Dense]) -> float | None:
    """Remove a last layer that only spreads one score over two classes."""
    last = layers[-1]
    cutoff = complement_cutoff(last.weights, last.bias) if len(layers) > 1 and not any(last.chains) else None
    if cutoff is not None:
        layers.pop()
    return cutoff


def _remarks(model: Element) -> Iterator[str]:
    if any(
        {"defaultValue", "priorProbability"} & value.attributes.keys()
        for value in model.all("Targets", "Target", "TargetValue")
    ):
        yield "PMML gives a default result for a row with missing inputs; to nnspec such a row is an error"
    counts = {"NeuralInputs": "numberOfInputs", "NeuralLayer": "numberOfNeurons", "NeuralOutputs": "numberOfOutputs"}
    for group in model.children:
        declared = group.get(counts.get(group.tag, ""))
        if declared is not None and tree.as_number(declared) != len(group.children):
            yield f"{group} on line {group.line} declares {quote(declared)} members, but has {len(group.children)}"
