"""Finding a network's outputs and classes among the outputs of a traced graph."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import GraphProto

from nnspec.diagnostics import error, listing, quote
from nnspec.formats.onnx.read.nodes import ONE_ROW, OUTSIDE, UNLIKE_ROWS, refusal
from nnspec.formats.onnx.read.parsing import Tensor, reads
from nnspec.formats.onnx.read.scores import order, positive_half
from nnspec.formats.onnx.read.tracing import DETERMINISTIC, RANDOM, Trace
from nnspec.formats.onnx.read.values import FLOATS, TRUNCATED, Value, equal, is_symbolic, type_of

A_LABEL = "a label, which makes a classifier if it is taken alone"


@dataclass(frozen=True)
class Results:
    value: Value
    settings: dict[str, Any]
    """For the builder, such as `classes`."""
    left_out: dict[str, str]
    """The outputs that were not taken, each with the reason."""


def choose_outputs(graph: GraphProto, wanted: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """The outputs to trace, and the others with the reason."""
    names = list(dict.fromkeys(output.name for output in graph.output))
    for name in wanted:
        if name not in names:
            raise error("usage", f"the graph has no output {quote(name)}", f"its outputs are {listing(names)}")
    if wanted:
        return list(dict.fromkeys(wanted)), {name: "not asked for" for name in names if name not in wanted}
    random: set[str] = set()
    for node in graph.node:
        passes_on = node.op_type not in ("Shape", "Size") and not random.isdisjoint(reads(node))
        if passes_on or str(node.op_type).startswith(RANDOM):
            random.update(node.output)
    if random.issuperset(names):
        raise error("unsupported", "every output of the graph is random", DETERMINISTIC)
    return [name for name in names if name not in random], {name: "random" for name in names if name in random}


def by_row(tensor: Tensor, rows: int) -> tuple[int, Tensor] | None:
    """The axis along which a symbolic tensor holds its rows in order, and the places that each row has."""
    tensor = np.atleast_1d(tensor)
    for axis in range(tensor.ndim if tensor.size and tensor.size % rows == 0 else 0):
        matrix = np.moveaxis(tensor, axis, 0).reshape(rows, -1)
        if equal(matrix["row"].T, np.arange(rows)) and equal(matrix["place"], matrix["place"][0]):
            return axis, matrix["place"][0]
    return None


def find_results(trace: Trace, outputs: Sequence[str], untraced: dict[str, str], chosen: bool) -> Results:
    """If the user has not `chosen` the outputs, those that a network has no use for are left out."""
    scores, labels, useless = _sorted_outputs(trace, outputs, chosen)
    left_out = untraced | useless
    if not scores and not labels:
        if untraced:
            raise error("unsupported", "every output that is computed from the input is random", DETERMINISTIC)
        raise error("unsupported", "no output of the graph is computed from its input", "check what was exported")
    numbers = [value for name, value in scores.items() if type_of(trace.tensors[name]) in FLOATS]
    decisions = {
        name: value
        for name, value in scores.items()
        if value not in numbers and _follows_from(value, numbers) and (trace.classes or not chosen)
    }
    left_out |= dict.fromkeys(decisions, "decisions, which follow from the scores")
    parts: dict[Value, str] = {}
    for name in (name for name in scores if name not in decisions):
        parts.setdefault(scores[name], name)
    value = trace.values.pick(np.concatenate([part.places for part in parts])) if parts else _scores_behind(labels)
    if len(parts) == 1 and any(decision.width > 1 for decision in decisions.values()):
        half = positive_half(value)  # Each label is decided alone, so none wins.
        return Results(half[0] if half else value, {}, left_out)
    winners = [label for label in labels.values() if label.width == 1 and order(label, value)]
    for name in (name for name, label in labels.items() if label not in winners):
        if len(parts) == 1:
            reason = "picks a class from other values than the graph's other output"
            raise refusal(f"the output {quote(name)}", reason, "take only one of the two")
        left_out[name] = A_LABEL
    if winners or trace.classes:
        return Results(*_classifier(value, winners, trace.classes), left_out)
    names = [name if part.width == 1 else f"{name}_{i + 1}" for part, name in parts.items() for i in range(part.width)]
    return Results(value, {"output_names": names} if len(parts) > 1 else {}, left_out)


def _sorted_outputs(
    trace: Trace, outputs: Sequence[str], chosen: bool
) -> tuple[dict[str, Value], dict[str, Value], dict[str, str]]:
    """By name: the scores, the labels, and why the others are left out."""
    scores, labels, left_out = {}, {}, {}
    for name in outputs:
        value = _value(trace, name) if is_symbolic(trace.tensors[name]) else None
        kinds = {part.kind for part in trace.values.holding(value.places)} if value else set()
        if not value or kinds == {"constant"}:
            if chosen:
                raise refusal(f"the output {quote(name)}", "is constant", "choose other outputs")
            left_out[name] = "constant"
        elif kinds == {"input"} and not chosen:
            left_out[name] = "a copy of an input"
        elif kinds == {"winner"}:
            labels[name] = value
        else:
            scores[name] = value
    return scores, labels, left_out


def _follows_from(decision: Value, scores: list[Value]) -> bool:
    """Whether a value only compares scores, or the sums behind probabilities, with a threshold."""
    step = decision.source if decision.kind == "look_up" else decision
    if step.kind != "step" or not scores:
        return False
    known = [*scores, *(score.source for score in scores if score.kind == "sigmoid")]
    return bool(np.isin(step.source.places, np.concatenate([value.places for value in known])).all())


def _scores_behind(labels: dict[str, Value]) -> Value:
    first, *others = set(labels.values())
    if others or first.width > 1:
        message = f"{listing(list(labels))} holds several labels, and a model picks one class"
        raise error("unsupported", message, "export the scores in place of the labels")
    return first.source


def _value(trace: Trace, name: str) -> Value:
    tensor = trace.tensors[name]
    trace.budget.spend(tensor)
    if not (found := by_row(tensor, trace.batch.rows)):
        raise refusal(f"the output {quote(name)}", UNLIKE_ROWS, ONE_ROW)
    value = trace.values.pick(found[1])
    if type_of(tensor) == TRUNCATED:
        raise refusal(f"the output {quote(name)}", "is cut to integers, and nnspec has no such rounding", OUTSIDE)
    return value


def _classifier(scores: Value, winners: list[Value], named: list[tuple[Any, ...]]) -> tuple[Value, dict[str, Any]]:
    both = winners[0].source if winners and scores.width == 1 else scores
    if both.width == 1:
        raise refusal(both.node, "gives a single value, from which the graph picks a class", "check the axis")
    named = named + [winner["classes"] for winner in winners if winner["classes"]]
    orders = {order(winner, scores) for winner in winners}
    if not all(isinstance(label, str | int | float) for classes in named for label in classes):
        raise error("damaged-file", "the graph's classes are neither text nor numbers")
    if len(orders) > 1 or any(classes != named[0] or len(classes) != both.width for classes in named):
        raise error("damaged-file", "the graph's lists of classes do not match each other or its scores")
    settings: dict[str, Any] = {"classes": named[0] if named else tuple(range(both.width))}
    if orders == {-1}:
        return scores, settings | {"winner": "smallest"}
    if both.width == 2 and (half := positive_half(both)):
        return half[0], settings | {"cutoff": half[1] + 0.0}
    return scores, settings
