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
from nnspec.formats.pmml.read import outputs, tree
from nnspec.formats.pmml.read.inputs import read_inputs
from nnspec.formats.pmml.read.layers import Layers
from nnspec.formats.pmml.read.tree import Element, by_name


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
    layers = Layers(builder, model, read_inputs(builder, root, data, derived, notes), in_float32, notes)
    ends = model.members("NeuralOutput")
    settings: dict[str, Any] = {
        "name": model.get("modelName") or None,
        "description": next((header.get("description") for header in root.all("Header")), None) or None,
    }
    if model.choice("functionName", "", ("regression", "classification")) == "regression":
        y, settings["output_names"] = outputs.results(builder, layers.read_by(ends), model, data, derived)
    elif len(labels := outputs.classes(ends, data, derived)) == 1:
        y, settings["output_names"] = layers.read_by(ends), [label_text(labels[0])]
        notes.append(f"the file scores only the class {quote(labels[0])}, so the model has that output and no classes")
    else:
        settings["classes"] = labels
        y, settings["cutoff"] = layers.score_and_cutoff(ends)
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
    outputs.undone_transforms(model)  # It refuses the other results that a file may compute.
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
