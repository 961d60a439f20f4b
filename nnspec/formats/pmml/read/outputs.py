"""What PMML makes of the last layer: classes, or outputs with their scaling."""

from __future__ import annotations

import math

import numpy as np

from nnspec.core.build import Builder, Value
from nnspec.core.columns import Input, Label, Transform
from nnspec.diagnostics import listing, quote
from nnspec.formats.pmml.read.expressions import Expressions, expression_of, spelled_transform
from nnspec.formats.pmml.read.fields import Field, label
from nnspec.formats.pmml.read.tree import Element
from nnspec.formats.pmml.read.values import Number
from nnspec.program.functions import INVERSES

# These report on the prediction without changing it.
_REPORTS = (
    "predictedValue", "predictedDisplayValue", "probability", "confidence", "affinity", "entityId", "residual",
    "standardError", "standardDeviation", "warning", "report", "x-report",
)  # fmt: skip


def undone_transforms(model: Element) -> dict[str, tuple[str, Transform]]:
    """By target: the OutputField that gives the raw output in its place, and the transform that this undoes.

    Any other OutputField that computes a further result is refused.
    """
    unfinished: dict[str, str] = {}
    """The target of each field that holds a prediction, and says that it is not the final result."""
    undone: dict[str, tuple[str, Transform]] = {}
    for field in model.all("Output", "OutputField"):
        feature = field.get("feature") or "predictedValue"
        in_double = field.get("dataType") == "double" and model.get("functionName") == "regression"
        if feature == "transformedValue" and in_double and len(field.children) == 1:
            transform, name = spelled_transform(field.children[0], INVERSES) or (None, "")
            if transform and name in unfinished and unfinished[name] not in undone:
                undone[unfinished[name]] = field["name"], transform
                continue
        if feature not in _REPORTS or any(child.tag != "Value" for child in field.children):
            advice = "remove that <OutputField> to convert the network's own outputs"
            raise field.unsupported(f"computes a further result (feature={quote(feature)})", advice)
        if feature == "predictedValue" and in_double and field.get("isFinalResult") == "false":
            unfinished[field["name"]] = field.get("targetField") or ""
    return undone


def classes(outputs: list[Element], data: dict[str, Element], derived: dict[str, Element]) -> list[Label]:
    labels, fields = [], {}
    for output in outputs:
        expression = expression_of(output.one("DerivedField"))
        if expression.tag == "FieldRef" and expression["field"] in derived:
            expression = expression_of(derived[expression["field"]])
        if expression.tag != "NormDiscrete":
            raise output.unsupported(f"names its class by a <{expression.tag}> instead of a <NormDiscrete>")
        if expression["field"] not in data:
            raise expression.damaged("names no <DataField>")
        expression.choice("method", "indicator", ["indicator"])
        fields[expression["field"]] = target = data[expression["field"]]
        labels.append(label(expression, expression["value"], target.get("dataType")))
    if len(fields) > 1:
        raise outputs[0].unsupported(f"is one of several classifications, of {listing(list(fields))}")
    return labels


def results(
    builder: Builder, x: Value, model: Element, data: dict[str, Element], derived: dict[str, Element]
) -> tuple[Value, list[str]]:
    """The raw outputs for the neurons' values x, and their names."""
    outputs = model.members("NeuralOutput")
    # An output's expression leads from the raw value to the neuron's, like an input's. So read it as one, and reverse.
    scratch = Builder()

    def plain_field(element: Element, name: str) -> Field:
        if name not in data:
            raise element.damaged("names no field")
        # What the schema says about a target's valid values applies to training.
        bare = Element("DataField", {"name": name, "optype": "continuous"}, data[name].line)
        return Field(scratch, scratch.inputs([name]), bare, bare, [])

    expressions = Expressions(scratch, derived, plain_field)
    targets: dict[str | None, Element] = {}
    for target in model.all("Targets", "Target"):
        if targets.setdefault(target.get("field"), target) is not target or (
            len(outputs) > 1 and not target.get("field")
        ):
            raise target.damaged("needs a field of its own")
    columns, own = [], []
    for output in outputs:
        result = expressions.derive(output.one("DerivedField"))
        column = scratch.as_input(result.whole) if isinstance(result, Number) else None
        if column is None:
            raise output.unsupported("has an expression that cannot be reversed")
        columns.append(column)
        found = targets.pop(column.name, None) or targets.pop(None, None)
        own.append(found or Element("Target", {}, output.line))
    for target in targets.values():
        raise target.damaged("names no output of the network")
    # After the expression's own clip, a Target clips the raw value and then rescales it.
    x = builder.clip(x, *np.transpose(list(map(_neuron_bounds, columns, own))))
    values = [_reversed(builder, x[i], column, own[i]) for i, column in enumerate(columns)]
    names = [column.name for column in columns]
    positions = {name: position for position, name in enumerate(names)} | ({"": 0} if len(names) == 1 else {})
    for field, (name, transform) in undone_transforms(model).items():
        if (position := positions.get(field)) is None or names[position] != columns[position].name:
            raise model.damaged(f"has the <OutputField> {quote(name)}, which needs a target of its own")
        names[position], values[position] = name, builder.inverse_transform(values[position], transform)
    return builder.concatenate(values), names


def _neuron_bounds(column: Input, target: Element) -> list[float]:
    least, most = target.number("min", -math.inf), target.number("max", math.inf)
    if least > most or target.number("rescaleFactor", 1.0) == 0:
        raise target.damaged("has a min above its max, or a rescaleFactor of 0")
    bounds = np.clip(column.bounds, least, most)
    if column.transform:  # A bound below its domain never applies.
        bounds = np.nan_to_num(column.transform.apply(bounds), nan=-math.inf, posinf=math.inf, neginf=-math.inf)
        bounds[1] = math.inf if min(column.bounds[1], most) == math.inf else bounds[1]
    return sorted(column.to_scaled(bounds).tolist())


def _reversed(builder: Builder, x: Value, column: Input, target: Element) -> Value:
    if "castInteger" in target.attributes:
        raise target.unsupported("rounds the result (castInteger)")
    builder.refuse = target.unsupported
    x = builder.points(x, column.inverse_points) if column.points else builder.affine(x, column.scale, column.offset)
    x = builder.inverse_transform(x, column.transform) if column.transform else x
    return builder.affine(x, target.number("rescaleFactor", 1.0), target.number("rescaleConstant", 0.0))
