"""Reading a PMML file's NeuralNetwork."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from nnspec.core.build import Builder
from nnspec.core.columns import label_text
from nnspec.diagnostics import error, quote
from nnspec.files import Source
from nnspec.formats.base import Imported
from nnspec.formats.pmml.conventions import complement_cutoff
from nnspec.formats.pmml.read import outputs, tree
from nnspec.formats.pmml.read.inputs import read_inputs
from nnspec.formats.pmml.read.layers import read_layers
from nnspec.formats.pmml.read.tree import Element, by_name
from nnspec.program.arrays import to_float32


@np.errstate(all="ignore")  # A number that overflows is refused when the network is made.
def read(source: Source) -> Imported:
    root = tree.parse(source.data)
    model = _model(root)
    data = by_name(root.all("DataDictionary", "DataField"))
    shared = root.all("TransformationDictionary", "DerivedField")
    definitions = shared + model.all("LocalTransformations", "DerivedField")
    by_name([*data.values(), *definitions])
    derived = by_name(definitions)
    in_float32 = model.choice("mathContext", "double", ("double", "float")) == "float"
    notes: list[str] = []

    builder = Builder()
    layers, last_ids = read_layers(model, model.members("NeuralInput"), notes)
    values = [read_inputs(builder, root, data, derived, notes)]
    for layer in layers:
        numbers = [to_float32(array) if in_float32 else array for array in (layer.weights, layer.bias)]
        sums = builder.dense(values[-1], *numbers)
        values.append(builder.activations(sums, [steps or "identity" for steps in layer.chains]))

    ends = model.members("NeuralOutput")
    for end in ends:
        if end["outputNeuron"] not in last_ids:
            raise end.unsupported("reads no neuron of the last layer")
    chosen = [last_ids[end["outputNeuron"]] for end in ends]
    y, last = values[-1][chosen], layers[-1]
    settings: dict[str, Any] = {
        "name": model.get("modelName") or None,
        "description": next((header.get("description") for header in root.all("Header")), None) or None,
    }
    if model.choice("functionName", "", ("regression", "classification")) == "regression":
        y, settings["output_names"] = outputs.results(builder, y, model, data, derived)
    elif len(labels := outputs.classes(ends, data, derived)) == 1:
        settings["output_names"] = [label_text(labels[0])]
        notes.append(f"the file scores only the class {quote(labels[0])}, so the model has that output and no classes")
    else:
        settings["classes"] = labels
        if len(chosen) == 2 and len(layers) > 1 and not any(last.chains):
            # A last layer that only spreads one score over two classes is left out.
            settings["cutoff"] = complement_cutoff(last.weights[chosen], last.bias[chosen])
            y = y if settings["cutoff"] is None else values[-2]
    net, built = builder.build(y, float32=in_float32, **settings)
    return Imported(net, tuple(dict.fromkeys([*notes, *built, *_remarks(model)])), in_float32)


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
