"""Finding a network's outputs and classes among the outputs of a traced graph."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import GraphProto, TensorProto

from nnspec.core.columns import Label
from nnspec.diagnostics import error, listing, quote
from nnspec.formats.onnx.read.casts import as_float
from nnspec.formats.onnx.read.labels import Zipped
from nnspec.formats.onnx.read.lanes import Lane, Unfit, add, is_flow, multiply, rows_and_lanes
from nnspec.formats.onnx.read.parsing import Tensor
from nnspec.formats.onnx.read.tracing import Trace, refusal

_DECISIONS = (TensorProto.BOOL, TensorProto.INT32, TensorProto.INT64)


@dataclass(frozen=True)
class Results:
    lanes: tuple[Lane, ...]
    classes: tuple[Label, ...] = ()
    cutoff: float | None = None
    notes: tuple[str, ...] = ()


def by_row(value: Tensor, rows: int) -> tuple[int, tuple[Lane, ...]] | None:
    """The axis along which a flow holds its rows in order, and the lanes of a row."""
    value = np.atleast_1d(value)
    for axis in range(value.ndim if value.size % rows == 0 else 0):
        try:
            order, lanes = rows_and_lanes(np.moveaxis(value, axis, 0).reshape(rows, -1))
        except Unfit:
            continue
        if order == list(range(rows)):
            return axis, lanes
    return None


def find_results(graph: GraphProto, trace: Trace) -> Results:
    scores: dict[str, tuple[Lane, ...]] = {}
    winners: list[Lane] = []
    named: list[tuple[Label, ...]] = []
    for name in dict.fromkeys(output.name for output in graph.output):
        value = trace.values[name]
        if isinstance(value, Zipped):
            named.append(value.classes)
            value = value.scores
        if not is_flow(value):
            continue
        trace.budget.spend(value)
        if not (found := by_row(value, trace.batch.rows)):
            raise refusal(f"the output {quote(name)}", "does not treat the rows of a batch apart and alike")
        if len(found[1]) == 1 and found[1][0].stage.kind == "ArgMax":
            winners.append(found[1][0])
        else:
            scores[name] = found[1]
    decisions = {output.name for output in graph.output if output.type.tensor_type.elem_type in _DECISIONS}
    left_out = [name for name in scores if name in decisions] if scores.keys() - decisions else []
    lanes = _joined({name: lanes for name, lanes in scores.items() if name not in left_out})
    if not lanes and not winners:
        raise error("unsupported", "no output of the graph depends on its input")
    lanes = lanes or winners[0].stage.before
    notes = (f"kept the scores, and left out the decisions in {listing(left_out)}",) if left_out else ()
    if len(left_out) == 1 and len(scores[left_out[0]]) > 1:  # A decision for each label, so no label wins.
        both_sides = len(lanes) == 4 and _is_complement(lanes[::2]) and _is_complement(lanes[1::2])
        return Results(lanes[2:] if both_sides else lanes, notes=notes)
    classes = _classes(lanes, winners, named)
    if classes and _is_complement(lanes):
        return Results(lanes[1:], classes, 0.5, notes)
    return Results(lanes, classes, None, notes)


def _is_complement(lanes: tuple[Lane, ...]) -> bool:
    """Whether these are 1 - p and p, as a classifier with a single output neuron scores its two classes."""
    return len(lanes) == 2 and lanes[0] == lanes[1].then(multiply(-1.0), add(1.0))


def _joined(scores: dict[str, tuple[Lane, ...]]) -> tuple[Lane, ...]:
    """Several outputs side by side, if they are parts of one layer."""
    parts = list(dict.fromkeys(scores.values()))
    lanes = tuple(as_float(lane) for part in parts for lane in part)
    apart = len({lane.stage for lane in lanes}) == 1 and len({lane[:2] for lane in lanes}) == len(lanes)
    if len(parts) > 1 and not (apart or _is_complement(lanes)):
        advice = "export the model with only the output that you need"
        raise error("unsupported", f"the graph branches into the outputs {listing(list(scores))}", advice)
    return lanes


def _classes(lanes: tuple[Lane, ...], winners: list[Lane], named: list[tuple[Any, ...]]) -> tuple[Label, ...]:
    stage = lanes[0].stage
    # Softmax keeps the order, so the winner may just as well be picked before it.
    whole = stage.kind in ("softmax", "log_softmax") and lanes == tuple(
        Lane(stage, i) for i in range(len(stage.before))
    )
    for winner in winners:
        if winner.stage.before != lanes and not (whole and winner.stage.before == stage.before):
            raise refusal(winner.stage.node, "picks a class from other values than the graph's output")
        if [step.kind for step in winner.steps] not in ([], ["classes"]):
            raise refusal(winner.stage.node, "gives an index that the graph goes on to compute with")
    named = named + [winner.last.value for winner in winners if winner.steps]
    if not all(isinstance(label, str | int | float) for classes in named for label in classes):
        raise error("damaged-file", "the graph's classes are neither text nor numbers")
    if any(classes != named[0] or len(classes) != len(lanes) for classes in named):
        raise error("damaged-file", "the graph's lists of classes do not match each other or its scores")
    if winners and len(lanes) == 1:
        raise refusal(winners[0].stage.node, "picks a class from a single value")
    return named[0] if named else tuple(range(len(lanes) if winners else 0))
