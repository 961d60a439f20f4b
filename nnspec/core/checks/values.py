"""Checks on single values, which several rules share."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

from nnspec.core.arguments import all_floats
from nnspec.core.columns import Cell, Input, Label, label_text
from nnspec.core.rows.matching import Categories, fold
from nnspec.diagnostics import Fault, KeyPath, listing, quote
from nnspec.program.primitives import Points

_MOST_COMPARED = 100  # Every wrong value in a file is compared with these labels.


def any_name(entries: str) -> KeyPath:
    """For `relies_on`: the names of all the inputs, outputs or layers."""
    return (entries, "name")


def finite(value: Any, path: KeyPath, subject: str) -> Iterator[Fault]:
    if not is_finite(value):
        yield Fault("not-finite", path, f"{subject} must be finite")


def is_finite(value: Any) -> bool:
    """Whether a number, or every number in nested tuples, is finite."""
    if isinstance(value, tuple):
        return all(map(math.isfinite if all_floats(value) else is_finite, value))
    return not isinstance(value, float) or math.isfinite(value)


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


def distinct(labels: Sequence[Label], path: KeyPath, noun: str) -> Iterator[Fault]:
    """Labels are compared as text, because a table cannot tell 1 from "1", nor true from "TRUE" or 1."""
    booleans = sorted({label for label in labels if isinstance(label, bool)})
    as_cells = Categories(booleans)
    firsts: dict[str, int] = {}
    for index, label in enumerate(labels):
        text = label_text(label)
        matched = as_cells.position(text) if booleans else None
        first = firsts.setdefault(text if matched is None else label_text(booleans[matched]), index)
        if label == "":
            yield Fault("invalid-value", (*path, index), f"a {noun} cannot be empty")
        elif first != index:
            message = f"the {noun} {quote(label)} is listed twice"
            if text != label_text(labels[first]):
                message = f"the {noun} {quote(label)} matches the same cells as {quote(labels[first])}"
            yield Fault("duplicate-label", (*path, index), message, "make each label different", first=(*path, first))


def outside_transform(column: Input, value: Cell) -> str | None:
    if column.transform and isinstance(value, float) and column.outside_transform(value):
        takes = f"{column.transform}, which takes {column.transform.takes}"
        return f"the input {quote(column.name)} has the transform {takes}, not {value}"
    return None


def unfit(column: Input, value: Cell) -> tuple[str, str] | None:
    """Why a value written in the model does not suit its column, and what to do."""
    if value is None:
        if column.missing is not None:
            return None
        return f"the input {quote(column.name)} is null, and has no `missing`", "give a value, or add `missing`"
    if column.categories and column.position(value) is None:
        reason = f"{quote(value)} is not a category of {quote(column.name)}, which has {listing(column.categories)}"
        return reason, label_advice(value, column.categories) or "use one of those, or add it to `categories`"
    if not column.categories and isinstance(value, str | bool):
        return f"the input {quote(column.name)} takes numbers, not {quote(value)}", "write a plain number"
    return None


def label_advice(value: Cell, labels: Sequence[Label]) -> str | None:
    """For a value that differs from a label only in its quotes or its letter case."""
    text = fold(label_text(value))
    for label in labels[:_MOST_COMPARED]:
        if fold(label_text(label)) == text:
            if isinstance(label, str) == isinstance(value, str):
                return f"did you mean {quote(label)}?"
            return f"write {quote(label)}, {'with' if isinstance(label, str) else 'without'} quotes"
    return None
