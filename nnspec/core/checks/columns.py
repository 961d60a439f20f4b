"""The rules for input and output columns."""

from __future__ import annotations

from collections.abc import Iterator

from nnspec.core.checks.values import distinct, finite, is_finite, outside_transform, point_order, unfit
from nnspec.core.columns import OPEN, Column, Input, closed, default_inputs
from nnspec.core.definition import Definition, input_width
from nnspec.diagnostics import Fault, KeyPath, quote


def faults(net: Definition) -> Iterator[Fault]:
    if net.inputs is not default_inputs(input_width(net.layers[0])):
        for index, column in enumerate(net.inputs):
            yield from _input(column, ("inputs", index))
    for index, output in enumerate(net.outputs):
        if output.has_scaling:
            yield from _scaling(output, ("outputs", index), f"the output {quote(output.name)}")


def _input(column: Input, path: KeyPath) -> Iterator[Fault]:
    subject, categories = f"the input {quote(column.name)}", (*path, "categories")
    if column.has_scaling:
        yield from _scaling(column, path, subject)
    if column.clip != OPEN or column.range != OPEN:
        yield from _intervals(column, path, subject)
    if column.categories:
        yield from distinct(column.categories, categories, "category")
        if column.has_scaling or column.clip != OPEN or column.range != OPEN:
            message = f"{subject} has categories, so it cannot have a range or be clipped, transformed or scaled"
            yield Fault("conflicting-keys", path, message)
    elif column.unknown is not None:
        message = f"{subject} has no `categories`, so `unknown` has no label to stand in for"
        advice = "add `categories`, or use `missing` for the value of an empty cell"
        yield Fault("conflicting-keys", (*path, "unknown"), message, advice, relies_on=(categories,))
    for key, value in (("missing", column.missing), ("unknown", column.unknown if column.categories else None)):
        if value is not None:
            yield from finite(value, (*path, key), f"`{key}` of {subject}")
            if found := unfit(column, value):
                reason, advice = found
                yield Fault("invalid-value", (*path, key), f"`{key}`: {reason}", advice, relies_on=(categories,))
            elif cause := outside_transform(column, value):
                advice = "give a raw value that the transform takes, or a `clip` that keeps it there"
                yield Fault("transform-domain", (*path, key), f"`{key}`: {cause}", advice, relies_on=((*path, "clip"),))


def _intervals(column: Input, path: KeyPath, subject: str) -> Iterator[Fault]:
    """`clip` and `range` are in order, and leave the input some value."""
    faults: list[Fault] = []
    for key, ends in (("clip", column.clip), ("range", column.range)):
        faults += finite(ends, (*path, key), f"the {key} of {subject}")
        low, high = closed(ends)
        if low > high:
            message = f"the {key} of {subject} runs from {low} down to {high}"
            faults.append(Fault("invalid-value", (*path, key), message, "swap them"))
    yield from faults
    if faults:
        return
    floor, ceiling = column.bounds
    for index, end in enumerate(column.range):
        if end is not None and not floor <= end <= ceiling:
            message = f"the range of {subject} reaches {end}, which is beyond its clip"
            advice = f"keep it within [{floor}, {ceiling}], or widen the clip"
            yield Fault("invalid-value", (*path, "range", index), message, advice)
            return
        elif reason := outside_transform(column, end):
            advice = "keep the range to raw values that the transform takes"
            yield Fault(
                "transform-domain", (*path, "range", index), f"`range`: {reason}", advice, relies_on=((*path, "clip"),)
            )
            return
    if reason := outside_transform(column, column.clip[1]):
        yield Fault("transform-domain", (*path, "clip", 1), f"`clip`: {reason}", "the clip bounds raw values: raise it")


def _scaling(column: Column, path: KeyPath, subject: str) -> Iterator[Fault]:
    for key, value in (("offset", column.offset), ("scale", column.scale), ("points", column.points)):
        if value and not is_finite(value):
            yield Fault("not-finite", (*path, key), f"`{key}` of {subject} must be finite")
    if column.transform:
        yield from finite(column.transform.power, (*path, "transform", "lambda"), f"`lambda` of {subject}")
    if column.scale == 0:
        yield Fault("invalid-value", (*path, "scale"), f"the scale of {subject} cannot be 0", "leave it out for 1")
    if column.points:
        yield from point_order(column.points, (*path, "points"), subject, invertible=True)
        if (column.offset, column.scale) != (0.0, 1.0):
            yield Fault("conflicting-keys", path, f"{subject} has points, so it cannot have an offset or a scale")
