"""What makes a network valid, however it was made. Each rule yields faults by their path in a model file."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from nnspec import limits
from nnspec.core.activations import Chain
from nnspec.core.checks import properties, wiring
from nnspec.core.columns import (
    OPEN,
    Cell,
    Column,
    ExampleTable,
    Input,
    Label,
    all_floats,
    closed,
    default_inputs,
    label_text,
)
from nnspec.core.definition import Definition, input_width
from nnspec.core.layer import Layer
from nnspec.core.rows.matching import fold
from nnspec.diagnostics import Fault, KeyPath, count, listing, quote
from nnspec.program.primitives import Points


def faults(net: Definition) -> Iterator[Fault]:
    for rule in (wiring.sizes, *CONTENT_RULES):
        yield from rule(net)


def settings(net: Definition) -> Iterator[Fault]:
    if net.precision not in ("float64", "float32"):
        yield Fault("invalid-value", ("precision",), f"precision is float64 or float32, not {quote(net.precision)}")
    if not 0 <= net.tolerance < math.inf:
        yield Fault("invalid-value", ("tolerance",), f"tolerance must be 0 or more, not {net.tolerance}")
    for key in ("name", "description"):
        yield from _json_like(getattr(net, key), (key,), (str, type(None)))
    yield from _json_like(net.metadata, ("metadata",))


def finite_weights(net: Definition) -> Iterator[Fault]:
    for index, layer in enumerate(net.layers):
        for key, values in (("weights", layer.weights), ("threshold", layer.thresholds)):
            if np.isfinite(values).all():
                continue
            for place in np.argwhere(~np.isfinite(values))[: 20 * limits.DIAGNOSTICS].tolist():
                path: KeyPath = ("layers", index, "neurons", place[0], key, *place[1:])
                subject = f"{'a weight' if place[1:] else 'the threshold'} of {layer.label(place[0])}"
                if net.precision == "float32" and np.isinf(values[tuple(place)]):
                    yield Fault("out-of-range", path, f"{subject} is too large for float32", "use precision: float64")
                else:
                    yield Fault("not-finite", path, f"{subject} is {values[tuple(place)]}")


def activations(net: Definition) -> Iterator[Fault]:
    for index, layer in enumerate(net.layers):
        yield from _parameters(layer.activation, ("layers", index, "activation"), layer.name)
        for neuron, own in layer.overrides.items():
            path = ("layers", index, "neurons", neuron, "activation")
            yield from _parameters(own, path, layer.label(neuron))
            if wide := next((a.function for a in own + layer.activation if a.layer_wide), None):
                message = f"{layer.label(neuron)} has its own activation, but {wide} works on a whole layer at once"
                yield Fault("layer-wide", path, message, f"give {wide} to the layer, and none of its neurons another")


def unique_names(net: Definition) -> Iterator[Fault]:
    yield from _repeats([layer.name for layer in net.layers], ("layers",), "layers")
    yield from _repeats([claim.name for claim in net.properties], ("properties",), "properties")
    for index, layer in enumerate(net.layers[:-1]):
        yield from _repeats(layer.names, ("layers", index, "neurons"), f"neurons of {layer.name}")
    if net.inputs is not default_inputs(input_width(net.layers[0])):
        yield from _repeats([column.name for column in net.inputs], ("inputs",), "inputs", fold)
    if len(set(map(label_text, net.classes))) == len(net.classes):  # Else outputs named after them repeat as well.
        yield from _repeats(net.layers[-1].names, _last_neurons(net), "outputs", fold)


def output_names(net: Definition) -> Iterator[Fault]:
    """An output and its neuron have one name, which does not contradict the classes."""
    last: Layer = net.layers[-1]
    path = _last_neurons(net)
    if len(net.outputs) == last.size:
        index = next((i for i, output in enumerate(net.outputs) if output.name != last.names[i]), None)
        if index is not None:
            names = f"{quote(last.names[index])} here, but {quote(net.outputs[index].name)} in `outputs`"
            advice = "give both one name, and list outputs and neurons in the same order"
            yield Fault("name-mismatch", (*path, index, "name"), f"output {index + 1} is called {names}", advice)
            return
    if not net.classes:
        return
    for index, name in enumerate(last.names):
        if fold(name) == "class":
            message = "an output cannot be called 'class', because that column holds the winning label"
            yield Fault("reserved-name", (*path, index, "name"), message, "give the output another name")
    labels = [label_text(label) for label in net.classes]
    known = set(labels)
    if len(labels) == len(known) == max(last.size, 2):
        for index, (name, label) in enumerate(zip(last.names, labels[-last.size :], strict=True)):
            if name != label and name in known:
                message = f"output {index + 1} is called {quote(name)}, but it scores the class {quote(label)}"
                advice = "list the classes in the outputs' order; a single output scores the second class"
                yield Fault("class-order", (*path, index, "name"), message, advice)
                return


def columns(net: Definition) -> Iterator[Fault]:
    if net.inputs is not default_inputs(input_width(net.layers[0])):
        for index, column in enumerate(net.inputs):
            yield from _input(column, ("inputs", index))
    for index, output in enumerate(net.outputs):
        if output.is_scaled or output.transform:
            yield from _scaling(output, ("outputs", index), f"the output {quote(output.name)}")


def classes(net: Definition) -> Iterator[Fault]:
    yield from _distinct(net.classes, ("classes",), "class")
    outputs = net.layers[-1].size
    neurons = ("layers", len(net.layers) - 1, "neurons")
    if net.classes and len(net.classes) != max(outputs, 2):
        message = f"there are {count(len(net.classes), 'class', 'classes')} for {count(outputs, 'output')}"
        advice = "give one class for each output, or two for a single output"
        yield Fault("class-count", ("classes",), message, advice, relies_on=(neurons,))
    elif net.classes and outputs == 1 and net.cutoff is None:
        message = "two classes on a single output need a `cutoff`, unless that output is a plain sigmoid"
        advice = f"add `cutoff`: the class is {quote(net.classes[1])} when the output exceeds it"
        basis = (("cutoff",), (*neurons[:2], "activation"), (*neurons, 0, "activation"))
        yield Fault("cutoff", ("classes",), message, advice, relies_on=basis)
    elif net.cutoff is not None and not (net.classes and outputs == 1):
        message = "`cutoff` has no effect here: it decides between two classes on a single output"
        yield Fault("cutoff", ("cutoff",), message, "remove it", relies_on=(("classes",), neurons))
    yield from _finite(net.cutoff, ("cutoff",), "the cutoff")
    if net.winner not in ("largest", "smallest"):
        yield Fault("invalid-value", ("winner",), f"winner is largest or smallest, not {quote(net.winner)}")
    elif net.winner != "largest" and not (net.classes and outputs > 1):
        message = "`winner` has no effect here: it picks among outputs that each have a class"
        advice = "remove it" if outputs == 1 else "add `classes`, or remove it"
        yield Fault("winner", ("winner",), message, advice, relies_on=(("classes",), neurons))


def examples(net: Definition) -> Iterator[Fault]:
    if isinstance(net.examples, ExampleTable):  # A network keeps only one that has no faults.
        return
    basis: dict[str, tuple[KeyPath, ...]] = {
        "input": (("inputs",), ("layers", 0, "neurons")),
        "output": (("layers", len(net.layers) - 1, "neurons"),),
    }
    numeric = bool(net.examples) and not any(column.categories or column.transform for column in net.inputs)
    for index, example in enumerate(net.examples):
        subject = f"example {index + 1}"
        sides = (("input", example.input, len(net.inputs)), ("output", example.output, net.layers[-1].size))
        for key, values, wanted in sides:
            path = ("examples", index, key)
            if values is not None and len(values) != wanted:
                message = f"{subject} has {count(len(values), key + ' value')}, but the model has {count(wanted, key)}"
                yield Fault("example-size", path, message, relies_on=basis[key])
            yield from _finite(values, path, f"the {key} of {subject}")
        if len(example.input) == len(net.inputs) and not (numeric and all_floats(example.input)):
            for position, (column, value) in enumerate(zip(net.inputs, example.input, strict=True)):
                if reason := _unfit(column, value) or _outside_transform(column, value):
                    place = ("examples", index, "input", position)
                    yield Fault("example-value", place, f"{subject}: {reason}", relies_on=(("inputs",),))


CONTENT_RULES: tuple[Callable[[Definition], Iterator[Fault]], ...] = (
    settings,
    wiring.sources,
    finite_weights,
    activations,
    unique_names,
    output_names,
    columns,
    classes,
    examples,
    properties.faults,
)


def _last_neurons(net: Definition) -> KeyPath:
    return ("layers", len(net.layers) - 1, "neurons")


def _parameters(chain: Chain, path: KeyPath, owner: str) -> Iterator[Fault]:
    for index, activation in enumerate(chain):
        here = (*path, index) if len(chain) > 1 else path
        subject = f"the {activation.function} of {owner}"
        for key, value in (("sharpness", activation.sharpness), *activation.parameters):
            yield from _finite(value, (*here, key), f"`{key}` of {subject}")
        if activation.function == "clamp" and activation["min"] > activation["max"]:
            message = f"{subject} has min {activation['min']} above max {activation['max']}"
            yield Fault("invalid-value", here, message, "swap them")
        if dict(activation.parameters).get("epsilon", 1.0) <= 0:
            yield Fault("invalid-value", (*here, "epsilon"), f"`epsilon` of {subject} must be above 0")
        if activation.function == "piecewise":
            yield from _point_order(activation["points"], (*here, "points"), subject, invertible=False)


def _repeats(
    names: Sequence[str], path: KeyPath, what: str, key: Callable[[str], str] | None = None
) -> Iterator[Fault]:
    try:
        "".join(names).encode()
    except UnicodeEncodeError:
        yield Fault("wrong-type", path, f"the names of {what} must be text")
        return
    keys = list(map(key, names)) if key else names
    if len(set(keys)) == len(keys):
        return
    firsts: dict[str, int] = {}
    for index, name in enumerate(names):
        first = firsts.setdefault(keys[index], index)
        if first != index:
            alike = "" if name == names[first] else f" and {quote(names[first])}, which differ only in case or spaces"
            message = f"two {what} are called {quote(name)}{alike}"
            other = (*path, first, "name")
            yield Fault(
                "duplicate-name", (*path, index, "name"), message, "rename one", relies_on=(other,), first=other
            )


def _json_like(
    value: Any, path: KeyPath, kinds: tuple[type, ...] = (dict, list, str, int, float, type(None))
) -> Iterator[Fault]:
    if not isinstance(value, kinds):
        yield Fault("wrong-type", path, f"{path[0]} cannot hold a value of type {type(value).__name__}")
    elif isinstance(value, dict | list) and len(path) >= limits.NESTING:
        raise limits.exceeded("the metadata", limits.NESTING, "levels of nesting")
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _json_like(key, path, (str,))
            yield from _json_like(item, (*path, key))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _json_like(item, (*path, index))
    elif isinstance(value, float):
        yield from _finite(value, path, "a number in the metadata")


def _finite(value: Any, path: KeyPath, subject: str) -> Iterator[Fault]:
    """A number, or every number in nested tuples, is finite."""
    if not _is_finite(value):
        yield Fault("not-finite", path, f"{subject} must be finite")


def _point_order(points: Points, path: KeyPath, subject: str, invertible: bool) -> Iterator[Fault]:
    if len(points) < 2:
        yield Fault("wrong-length", path, f"{subject} needs two points or more")
        return
    rising = points[1][1] > points[0][1]
    for index in range(1, len(points)):
        (x0, y0), (x1, y1) = points[index - 1 : index + 1]
        if x1 <= x0:
            message = f"the points of {subject} must rise in their first number, but {x1} follows {x0}"
        elif invertible and (y1 <= y0 if rising else y1 >= y0):
            message = f"the scaled values of {subject} must all rise or all fall, but {y1} follows {y0}"
        else:
            continue
        yield Fault("points-order", (*path, index), message, "put the points in order, and remove repeats")
        return


def _is_finite(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(math.isfinite if all_floats(value) else _is_finite, value))
    return not isinstance(value, float) or math.isfinite(value)


def _input(column: Input, path: KeyPath) -> Iterator[Fault]:
    subject = f"the input {quote(column.name)}"
    if column.is_scaled or column.transform:
        yield from _scaling(column, path, subject)
    if column.clip != OPEN or column.range != OPEN:
        yield from _intervals(column, path, subject)
    if column.categories:
        yield from _distinct(column.categories, (*path, "categories"), "category")
        if column.is_scaled or column.transform or column.clip != OPEN or column.range != OPEN:
            message = f"{subject} has categories, so it cannot have a range or be clipped, transformed or scaled"
            yield Fault("conflicting-keys", path, message)
    elif column.unknown is not None:
        message = f"{subject} has no `categories`, so `unknown` has no label to stand in for"
        yield Fault("conflicting-keys", (*path, "unknown"), message, "remove it", relies_on=((*path, "categories"),))
    for key, value in (("missing", column.missing), ("unknown", column.unknown if column.categories else None)):
        if value is not None:
            yield from _finite(value, (*path, key), f"`{key}` of {subject}")
            if reason := _unfit(column, value):
                yield Fault("invalid-value", (*path, key), f"`{key}`: {reason}", relies_on=((*path, "categories"),))
            elif reason := _outside_transform(column, value):
                advice = "give a raw value that the transform takes, or a `clip` that keeps it there"
                yield Fault(
                    "transform-domain", (*path, key), f"`{key}`: {reason}", advice, relies_on=((*path, "clip"),)
                )


def _intervals(column: Input, path: KeyPath, subject: str) -> Iterator[Fault]:
    """`clip` and `range` are in order, and leave the input some value."""
    faults: list[Fault] = []
    for key, ends in (("clip", column.clip), ("range", column.range)):
        faults += _finite(ends, (*path, key), f"the {key} of {subject}")
        low, high = closed(ends)
        if low > high:
            faults.append(
                Fault(
                    "invalid-value", (*path, key), f"the {key} of {subject} runs from {low} down to {high}", "swap them"
                )
            )
    yield from faults
    if faults:
        return
    floor, ceiling = column.bounds
    for index, end in enumerate(column.range):
        if end is not None and not floor <= end <= ceiling:
            message = f"the range of {subject} reaches {end}, which is beyond its clip"
            advice = f"write {min(max(end, floor), ceiling)}, or widen the clip"
            yield Fault("invalid-value", (*path, "range", index), message, advice)
        elif reason := _outside_transform(column, end):
            advice = "keep the range to raw values that the transform takes"
            yield Fault("transform-domain", (*path, "range", index), f"`range`: {reason}", advice)
            return
    if reason := _outside_transform(column, column.clip[1]):
        yield Fault("transform-domain", (*path, "clip", 1), f"`clip`: {reason}", "the clip bounds raw values: raise it")


def _outside_transform(column: Input, value: Cell) -> str | None:
    if column.transform and isinstance(value, float) and column.outside_transform(value):
        takes = f"{column.transform}, which takes {column.transform.takes}"
        return f"the input {quote(column.name)} has the transform {takes}, not {value}"
    return None


def _scaling(column: Column, path: KeyPath, subject: str) -> Iterator[Fault]:
    for key in ("offset", "scale", "points"):
        yield from _finite(getattr(column, key), (*path, key), f"`{key}` of {subject}")
    if column.transform:
        yield from _finite(column.transform.power, (*path, "transform", "lambda"), f"`lambda` of {subject}")
    if column.scale == 0:
        yield Fault("invalid-value", (*path, "scale"), f"the scale of {subject} cannot be 0", "leave it out for 1")
    if column.points:
        yield from _point_order(column.points, (*path, "points"), subject, invertible=True)
        if (column.offset, column.scale) != (0.0, 1.0):
            yield Fault("conflicting-keys", path, f"{subject} has points, so it cannot have an offset or a scale")


def _unfit(column: Input, value: Cell) -> str | None:
    """Why a value written in the model does not suit its column."""
    if value is None:
        return f"the input {quote(column.name)} is null, and has no `missing`" if column.missing is None else None
    if column.categories and column.position(value) is None:
        return f"{quote(value)} is not a category of {quote(column.name)}, which has {listing(column.categories)}"
    if not column.categories and isinstance(value, str | bool):
        return f"the input {quote(column.name)} takes numbers, not {quote(value)}"
    return None


def _distinct(labels: Sequence[Label], path: KeyPath, noun: str) -> Iterator[Fault]:
    """Labels are compared as text, because a table cannot tell 1 from "1", nor true from "TRUE" or 1."""
    booleans = {
        spelling: label
        for label in labels
        if isinstance(label, bool)
        for spelling in (label_text(label), f"{label:d}", f"{label:.1f}")
    }
    firsts: dict[str, int] = {}
    for index, label in enumerate(labels):
        text = label_text(label)
        first = firsts.setdefault(label_text(booleans.get(fold(text), text)) if booleans else text, index)
        if label == "":
            yield Fault("invalid-value", (*path, index), f"a {noun} cannot be empty")
        elif first != index:
            message = f"the {noun} {quote(label)} is listed twice"
            if text != label_text(labels[first]):
                message = f"the {noun} {quote(label)} matches the same cells as {quote(labels[first])}"
            yield Fault("duplicate-label", (*path, index), message, "make each label different", first=(*path, first))
