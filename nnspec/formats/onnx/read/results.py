"""Finding a network's outputs and classes among the outputs of a traced graph."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nnspec.diagnostics import error, listing, quote
from nnspec.formats.onnx.read.elementwise import FLOATS
from nnspec.formats.onnx.read.nodes import UNLIKE_ROWS, refusal
from nnspec.formats.onnx.read.parsing import Tensor
from nnspec.formats.onnx.read.tracing import Trace
from nnspec.formats.onnx.read.values import TRUNCATED, Value, equal, is_symbolic, relative, type_of


@dataclass(frozen=True)
class Results:
    value: Value
    settings: dict[str, Any] = field(default_factory=dict)
    """For the builder, such as `classes`."""
    notes: tuple[str, ...] = ()


def by_row(tensor: Tensor, rows: int) -> tuple[int, Tensor] | None:
    """The axis along which a symbolic tensor holds its rows in order, and the places that each row has."""
    tensor = np.atleast_1d(tensor)
    for axis in range(tensor.ndim if tensor.size and tensor.size % rows == 0 else 0):
        matrix = np.moveaxis(tensor, axis, 0).reshape(rows, -1)
        if equal(matrix["row"].T, np.arange(rows)) and equal(matrix["place"], matrix["place"][0]):
            return axis, matrix["place"][0]
    return None


def find_results(trace: Trace, outputs: Sequence[str]) -> Results:
    values = {name: _value(trace, name) for name in outputs if is_symbolic(trace.tensors[name])}
    if not values:
        raise error("unsupported", "no output of the graph depends on its input")
    winners = [value for value in values.values() if value.kind == "winner"]
    scores = {name: value for name, value in values.items() if value.kind != "winner"}
    decisions = {name: value for name, value in scores.items() if type_of(trace.tensors[name]) not in FLOATS}
    if len(decisions) == len(scores):
        decisions = {}
    parts = dict.fromkeys(value for name, value in scores.items() if name not in decisions) or [winners[0].source]
    value = trace.values.pick(np.concatenate([part.places for part in parts]))
    notes = (f"kept the scores, and left out the decisions in {listing(list(decisions))}",) if decisions else ()
    if any(decision.width > 1 for decision in decisions.values()):  # Each label is decided alone, so none wins.
        return Results(_positive_half(value) or value, notes=notes)
    classes = _classes(value, winners, trace.classes)
    if len(classes) == 2 and (positive := _positive_half(value)):
        return Results(positive, {"classes": classes, "cutoff": 0.5}, notes)
    return Results(value, {"classes": classes}, notes)


def _value(trace: Trace, name: str) -> Value:
    tensor = trace.tensors[name]
    trace.budget.spend(tensor)
    if not (found := by_row(tensor, trace.batch.rows)):
        raise refusal(f"the output {quote(name)}", UNLIKE_ROWS)
    value = trace.values.pick(found[1])
    if type_of(tensor) == TRUNCATED and value.kind != "winner":
        raise refusal(f"the output {quote(name)}", "is cut to integers, and nnspec has no such rounding")
    return value


def _positive_half(value: Value) -> Value | None:
    """p, if the value is 1 - p followed by p, as a classifier scores both sides of a yes-or-no question."""
    if value.width % 2:
        return None
    no, yes = map(value.owner.pick, np.split(value.places, 2))
    found = relative(no, yes)
    return yes if found and equal(found.factor, -1) and equal(found.shift, 1) else None


def _classes(scores: Value, winners: list[Value], named: list[tuple[Any, ...]]) -> tuple[Any, ...]:
    for winner in winners:
        # Softmax keeps the order, so the winner may just as well be picked before it.
        if winner.source is not scores and not (scores.kind.endswith("softmax") and winner.source is scores.source):
            raise refusal(winner.node, "picks a class from other values than the graph's output")
        if scores.width == 1:
            raise refusal(winner.node, "picks a class from a single value")
    named = named + [winner["classes"] for winner in winners if winner["classes"]]
    if not all(isinstance(label, str | int | float) for classes in named for label in classes):
        raise error("damaged-file", "the graph's classes are neither text nor numbers")
    if any(classes != named[0] or len(classes) != scores.width for classes in named):
        raise error("damaged-file", "the graph's lists of classes do not match each other or its scores")
    return named[0] if named else tuple(range(scores.width if winners else 0))
