"""The rules for inputs, outputs, classes and examples."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from nnspec.core.columns import NO_CLIP, Cell, Column, Input, Label, all_floats, default_inputs
from nnspec.diagnostics import Fault, KeyPath, count, listing, quote
from nnspec.program.functions import Points

if TYPE_CHECKING:
    from nnspec.core.network import Network


def columns(net: Network) -> Iterator[Fault]:
    if net.inputs is not default_inputs(net.layers[0].inputs):
        for index, column in enumerate(net.inputs):
            yield from _input(column, ("inputs", index))
    for index, output in enumerate(net.outputs):
        if output.is_scaled:
            yield from _scaling(output, ("outputs", index), f"the output {quote(output.name)}")


def classes(net: Network) -> Iterator[Fault]:
    yield from _distinct(net.classes, ("classes",), "class")
    outputs = net.layers[-1].size
    neurons = ("layers", len(net.layers) - 1, "neurons")
    if net.classes and len(net.classes) != max(outputs, 2):
        message = f"there are {count(len(net.classes), 'class', 'classes')} for {count(outputs, 'output')}"
        advice = "give one class for each output, or two for a single output"
        yield Fault("class-count", ("classes",), message, advice, relies_on=(neurons,))
    elif net.classes and outputs == 1 and net.cutoff is None:
        message = "two classes on a single output need a `cutoff`, unless that output is an unscaled sigmoid"
        advice = f"add `cutoff`: the class is {quote(net.classes[1])} when the output exceeds it"
        basis = (("cutoff",), (*neurons[:2], "activation"), (*neurons, 0, "activation"))
        yield Fault("cutoff", ("classes",), message, advice, relies_on=basis)
    elif net.cutoff is not None and not (net.classes and outputs == 1):
        message = "`cutoff` has no effect here: it decides between two classes on a single output"
        yield Fault("cutoff", ("cutoff",), message, "remove it", relies_on=(("classes",), neurons))
    yield from finite(net.cutoff, ("cutoff",), "the cutoff")


def examples(net: Network) -> Iterator[Fault]:
    basis: dict[str, tuple[KeyPath, ...]] = {
        "input": (("inputs",), ("layers", 0, "neurons")),
        "output": (("layers", len(net.layers) - 1, "neurons"),),
    }
    numeric = bool(net.examples) and not any(column.categories for column in net.inputs)
    for index, example in enumerate(net.examples):
        subject = f"example {index + 1}"
        sides = (("input", example.input, len(net.inputs)), ("output", example.output, net.layers[-1].size))
        for key, values, wanted in sides:
            path = ("examples", index, key)
            if values is not None and len(values) != wanted:
                message = f"{subject} has {count(len(values), key + ' value')}, but the model has {count(wanted, key)}"
                yield Fault("example-size", path, message, relies_on=basis[key])
            yield from finite(values, path, f"the {key} of {subject}")
        if len(example.input) == len(net.inputs) and not (numeric and all_floats(example.input)):
            for position, (column, value) in enumerate(zip(net.inputs, example.input, strict=True)):
                if reason := _unfit(column, value):
                    place = ("examples", index, "input", position)
                    yield Fault("example-value", place, f"{subject}: {reason}", relies_on=(("inputs",),))


def finite(value: Any, path: KeyPath, subject: str) -> Iterator[Fault]:
    """A number, or every number in nested tuples, is finite."""
    if not _is_finite(value):
        yield Fault("not-finite", path, f"{subject} must be finite")


def point_order(points: Points, path: KeyPath, subject: str, invertible: bool) -> Iterator[Fault]:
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
    if column.is_scaled:
        yield from _scaling(column, path, subject)
    if column.clip != NO_CLIP:
        yield from finite(column.clip, (*path, "clip"), f"the clip of {subject}")
        low, high = column.bounds
        if low > high:
            yield Fault(
                "invalid-value", (*path, "clip"), f"{subject} is clipped from {low} down to {high}", "swap them"
            )
    if column.categories:
        yield from _distinct(column.categories, (*path, "categories"), "category")
        if column.is_scaled or column.clip != NO_CLIP:
            yield Fault("conflicting-keys", path, f"{subject} has categories, so it cannot be clipped or scaled")
    if column.missing is not None:
        yield from finite(column.missing, (*path, "missing"), f"`missing` of {subject}")
        if reason := _unfit(column, column.missing):
            yield Fault("invalid-value", (*path, "missing"), f"`missing`: {reason}", relies_on=((*path, "categories"),))


def _scaling(column: Column, path: KeyPath, subject: str) -> Iterator[Fault]:
    for key in ("offset", "scale", "points"):
        yield from finite(getattr(column, key), (*path, key), f"`{key}` of {subject}")
    if column.scale == 0:
        yield Fault("invalid-value", (*path, "scale"), f"the scale of {subject} cannot be 0", "leave it out for 1")
    if column.points:
        yield from point_order(column.points, (*path, "points"), subject, invertible=True)
        if (column.offset, column.scale) != (0.0, 1.0):
            yield Fault("conflicting-keys", path, f"{subject} has points, so it cannot have an offset or a scale")


def _unfit(column: Input, value: Cell) -> str | None:
    """Why a value written in the model does not suit its column."""
    if value is None:
        return f"the input {quote(column.name)} is null, and has no `missing`" if column.missing is None else None
    if column.categories and value not in column.categories:
        return f"{quote(value)} is not a category of {quote(column.name)}, which has {listing(column.categories)}"
    if not column.categories and isinstance(value, str):
        return f"the input {quote(column.name)} takes numbers, not {quote(value)}"
    return None


def _distinct(labels: Sequence[Label], path: KeyPath, noun: str) -> Iterator[Fault]:
    """Labels are compared as text, because a table cannot tell 1 from "1"."""
    firsts: dict[str, int] = {}
    for index, label in enumerate(labels):
        first = firsts.setdefault(str(label), index)
        if label == "":
            yield Fault("invalid-value", (*path, index), f"a {noun} cannot be empty")
        elif first != index:
            message = f"the {noun} {quote(label)} is listed twice"
            yield Fault("duplicate-label", (*path, index), message, "make each label different", first=(*path, first))
