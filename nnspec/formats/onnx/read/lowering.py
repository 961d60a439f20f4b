"""From the lanes of a graph's outputs to a network, by way of the builder."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from nnspec import limits
from nnspec.core.build.builder import Builder
from nnspec.core.network import Network
from nnspec.formats.onnx.read.columns import InputColumns, split_output, with_points
from nnspec.formats.onnx.read.lanes import IDLE, Lane, Stage, Step, Steps, activation, linear_tail
from nnspec.formats.onnx.read.patterns import bend
from nnspec.formats.onnx.read.results import Results
from nnspec.formats.onnx.read.tracing import refusal

Link = tuple[Stage, tuple[Lane, ...]]
"""A stage, and the lanes from it that the next one reads."""

_LAYER_WIDE = ("softmax", "log_softmax", "simplemax")


def lower(results: Results, width: int) -> tuple[Network, tuple[str, ...]]:
    ends, curves = zip(*map(split_output, results.lanes), strict=True)
    links = _links(ends)
    dense = [stage for stage, _ in links if stage.kind == "dense"]
    if not dense:
        raise refusal("the graph", "has no dense layer")
    columns = InputColumns(links[0][0], width)
    builder = Builder(len(columns.steps), float32=all(stage.float32 for stage in dense), indicators=columns.indicators)
    _elementwise(builder, columns.steps)
    places: Sequence[int] = columns.neurons
    for stage, lanes in links:
        chosen, steps = [lane.position for lane in lanes], [lane.steps for lane in lanes]
        if stage.kind == "dense":
            biased = all(own and own[0].kind == "add" for own in steps)
            builder.dense(
                _spread(stage.weights[chosen], places, builder.width),
                [own[0].value for own in steps] if biased else None,
            )
            steps = [own[biased:] for own in steps]
        else:
            _select(builder, places)
            builder.activation(stage.kind)
            _select(builder, chosen)
        _elementwise(builder, steps)
        places = range(len(lanes))
    net, notes = builder.build(classes=results.classes, cutoff=results.cutoff)
    inputs = columns.merge(net.inputs)
    if inputs or any(curves):
        net = net.replace(inputs=inputs or net.inputs, outputs=list(map(with_points, net.outputs, curves)))
    return net, notes


def _links(lanes: tuple[Lane, ...]) -> list[Link]:
    """The stages from the input to these lanes."""
    links: list[Link] = []
    reader = "the graph's output"
    while True:
        stage = lanes[0].stage
        if any(lane.stage is not stage for lane in lanes):
            other = next(lane.stage for lane in lanes if lane.stage is not stage)
            raise refusal(reader, f"joins two branches of the graph, from {stage.node} and from {other.node}")
        if stage.kind == "input":
            return links[::-1]
        if links and len({lane.position for lane in lanes}) < len(lanes):
            raise refusal(reader, f"reads a value of {stage.node} by two routes, so the graph branches")
        stage, lanes = _whole_function(stage, lanes)
        if stage.kind not in ("dense", *_LAYER_WIDE):
            raise refusal(stage.node, "reduces a layer in a way that no activation of nnspec does")
        links.append((stage, lanes))
        reader, lanes = stage.node, stage.before


def _whole_function(stage: Stage, lanes: tuple[Lane, ...]) -> Link:
    """Put a softmax or log_softmax that was spelled out in several nodes back together."""
    kind, before = stage.kind, stage.before
    if kind == "simplemax" and all(lane.last == activation("exp") for lane in before):
        kind, before = "softmax", tuple(lane.back() for lane in before)
    source = before[0].stage
    centred = source.kind == "centred" and before == tuple(Lane(source, i) for i in range(len(source.before)))
    if kind in ("softmax", "log_softmax") and centred:
        before = source.before
    if kind == "softmax" and all(lane.steps and lane.steps[0].kind == "log" for lane in lanes):
        kind, lanes = "log_softmax", tuple(lane._replace(steps=lane.steps[1:]) for lane in lanes)
    return Stage(kind, stage.node, stage.float32, before, stage.weights), lanes


def _spread(weights: np.ndarray, places: Sequence[int], width: int) -> np.ndarray:
    """Weights with each column moved to its place among `width`, and zeros for values that the graph leaves unread."""
    if list(places) == list(range(width)):
        return weights
    limits.check_network(0, len(weights) * width)
    spread = np.zeros((len(weights), width))
    spread[:, places] = weights
    return spread


def _select(builder: Builder, chosen: Sequence[int]) -> None:
    """Pick values on either side of a layer-wide function, where no other layer can."""
    if list(chosen) != list(range(builder.width)):
        limits.check_network(0, len(chosen) * builder.width)
        builder.dense(np.equal.outer(chosen, range(builder.width)))


def _elementwise(builder: Builder, lanes: Sequence[Steps]) -> None:
    """Final scaling waits until every lane has had its activations, so that it can go to the outputs."""
    plain = [tuple(part for step in steps for part in _for_builder(step)) for steps in lanes]
    cuts = [len(steps) - linear_tail(steps) for steps in plain]
    _in_step(builder, [list(steps[:cut][::-1]) for steps, cut in zip(plain, cuts, strict=True)])
    _in_step(builder, [list(steps[cut:][::-1]) for steps, cut in zip(plain, cuts, strict=True)])


def _for_builder(step: Step) -> Steps:
    if step.kind == "curve" and len(step.value.points) == 1:
        return bend(step.value)
    if step.kind in ("integer", "text"):
        raise refusal(step.node, "is used without a cast to floating point")
    if step.kind in ("missing", "category", "curve"):
        raise refusal(step.node, "does what nnspec can do only to a plain column, with no other scaling")
    if step.kind not in IDLE:
        raise refusal(step.node, "is not part of any activation that nnspec has")
    return (step,)


def _in_step(builder: Builder, stacks: list[list[Step]]) -> None:
    """Empty the lanes' stacks of steps, one kind at a time. A lane that has another kind next sits the turn out."""
    while waiting := {stack[-1].kind for stack in stacks if stack}:
        kind = next(kind for kind in IDLE if kind in waiting)
        values = [stack.pop().value if stack and stack[-1].kind == kind else IDLE[kind] for stack in stacks]
        if kind == "activation":
            builder.neuron_activations(values)
        elif kind == "clip":
            builder.clip(*np.transpose(values))
        elif kind == "divide":
            builder.standardise(scale=values)
        else:
            builder.affine(**{"shift" if kind == "add" else "factor": values})
