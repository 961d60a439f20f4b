"""What PMML makes of the last layer: classes, or outputs with their scaling."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from nnspec.core.columns import Label, Output
from nnspec.diagnostics import listing, quote
from nnspec.formats.pmml.read.expressions import Expressions, expression_of
from nnspec.formats.pmml.read.fields import Field, label
from nnspec.formats.pmml.read.tree import Element
from nnspec.formats.pmml.read.values import Curve

# These report on the prediction without changing it.
_REPORTS = (
    "predictedValue", "predictedDisplayValue", "probability", "confidence", "affinity", "entityId", "residual",
    "standardError", "standardDeviation", "warning", "report", "x-report",
)  # fmt: skip


@dataclass(frozen=True)
class Result:
    column: Output
    low: float
    high: float
    """The bounds of the neuron's value."""


def check_output_fields(model: Element) -> None:
    for field in model.all("Output", "OutputField"):
        feature = field.get("feature") or "predictedValue"
        if feature not in _REPORTS or any(child.tag != "Value" for child in field.children):
            advice = "remove that <OutputField> to convert the network's own outputs"
            raise field.unsupported(f"computes a further result (feature={quote(feature)})", advice)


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
    model: Element, outputs: list[Element], data: dict[str, Element], derived: dict[str, Element]
) -> list[Result]:
    """An output's expression leads from the raw value to the neuron's, just like `Output`'s scaling."""

    def plain_field(element: Element, name: str) -> Field:
        if name not in data:
            raise element.damaged("names no field")
        # What the schema says about a target's valid values applies to training.
        bare = Element("DataField", {"name": name, "optype": "continuous"}, data[name].line)
        return Field(bare, bare, [])

    expressions = Expressions(derived, plain_field)
    targets: dict[str | None, Element] = {}
    for target in model.all("Targets", "Target"):
        if targets.setdefault(target.get("field"), target) is not target or (
            len(outputs) > 1 and not target.get("field")
        ):
            raise target.damaged("needs a field of its own")
    found = []
    for output in outputs:
        value = expressions.derive(output.one("DerivedField"))
        if not isinstance(value, Curve) or value.gain == 0:
            raise output.unsupported("has an expression that cannot be reversed")
        scaling = value.absorbed().column
        column = Output(scaling.name, scaling.offset, scaling.scale, scaling.points)
        own = targets.pop(column.name, None) or targets.pop(None, None)
        found.append(_targeted(column, scaling.bounds, own or Element("Target", {}, output.line)))
    for target in targets.values():
        raise target.damaged("names no output of the network")
    return found


def _targeted(column: Output, clip: tuple[float, float], target: Element) -> Result:
    """After the expression's own `clip`, a Target clips the raw value and then rescales it."""
    if "castInteger" in target.attributes:
        raise target.unsupported("rounds the result (castInteger)")
    least, most = target.number("min", -math.inf), target.number("max", math.inf)
    factor, constant = target.number("rescaleFactor", 1.0), target.number("rescaleConstant", 0.0)
    if least > most or factor == 0:
        raise target.damaged("has a min above its max, or a rescaleFactor of 0")
    low, high = sorted(column.to_scaled(np.clip(clip, least, most)).tolist())
    if column.points:
        points = tuple(sorted((raw * factor + constant, scaled) for raw, scaled in column.points))
        return Result(replace(column, points=points), low, high)
    return Result(replace(column, offset=column.offset * factor + constant, scale=column.scale * factor), low, high)
