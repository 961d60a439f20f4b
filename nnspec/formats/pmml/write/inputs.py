"""From raw inputs to the input neurons."""

from __future__ import annotations

import sys

from nnspec.core.columns import OPEN, Input
from nnspec.core.network import Network
from nnspec.formats.pmml.transforms import Call, Expression, FieldRef, expression
from nnspec.formats.pmml.write.elements import NUMBER, Xml, data_field, element, formula, unused_name
from nnspec.formats.pmml.write.layers import neuron_ids
from nnspec.program.functions import TRANSFORMS


def input_field(column: Input) -> Xml:
    if not has_interval(column):
        return data_field(column.name, column.categories)
    interval = element("Interval", closure="closedClosed", leftMargin=column.range[0], rightMargin=column.range[1])
    return element("DataField", interval, name=column.name, **NUMBER)


def has_interval(column: Input) -> bool:
    """JPMML does not clip a value that lies outside an Interval, so a clipped field cannot state its range."""
    return column.range != OPEN and column.clip == OPEN


def mining_field(column: Input) -> Xml:
    missing, (low, high) = column.missing, column.bounds
    if isinstance(missing, float):  # We clip the replacement, and PMML does not.
        missing = min(max(missing, low), high)
    settings: dict[str, object] = {}
    if column.clip != OPEN:  # Some evaluators need both bounds.
        low, high = max(low, -sys.float_info.max), min(high, sys.float_info.max)
        settings = {"outliers": "asExtremeValues", "lowValue": low, "highValue": high}
    elif has_interval(column):
        settings = {"invalidValueTreatment": "asIs"}
    elif column.unknown is not None:
        settings = {"invalidValueTreatment": "asValue", "invalidValueReplacement": column.unknown}
    return element("MiningField", name=column.name, missingValueReplacement=missing, **settings)


def neural_inputs(net: Network, taken: set[str]) -> Xml:
    derived, expressions = [], []
    for column in net.inputs:
        if column.categories:
            expressions += [element("NormDiscrete", field=column.name, value=label) for label in column.categories]
        elif column.points:
            field = column.name
            if column.transform:  # NormContinuous reads only a field.
                field = unused_name(f"{column.transform.function}({field})", taken)
                derived.append(element("DerivedField", formula(_transformed(column)), name=field, **NUMBER))
            norms = [element("LinearNorm", orig=raw, norm=scaled) for raw, scaled in column.points]
            expressions.append(element("NormContinuous", *norms, field=field))
        else:
            x = _transformed(column)
            x = Call("-", (x, column.offset)) if column.offset != 0 else x
            expressions.append(formula(Call("/", (x, column.scale)) if column.scale != 1 else x))
    neurons = [
        element("NeuralInput", element("DerivedField", own, **NUMBER), id=neuron)
        for neuron, own in zip(neuron_ids(0, len(expressions)), expressions, strict=True)
    ]
    if derived:
        yield from element("LocalTransformations", *derived)
    yield from element("NeuralInputs", *neurons, numberOfInputs=len(neurons))


def _transformed(column: Input) -> Expression:
    return expression(TRANSFORMS, column.transform, column.name) if column.transform else FieldRef(column.name)
