"""The steps that only a column can hold: missing values, categories and points."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nnspec.core.columns import Input, Output
from nnspec.diagnostics import error
from nnspec.formats.onnx.read.lanes import IDLE, Lane, Stage, Step, Steps
from nnspec.formats.onnx.read.tracing import refusal
from nnspec.program.functions import Points

_PLAIN = Input()
_IDLE = [Step(kind, value) for kind, value in IDLE.items()]
"""A node that scales some columns does these to the others."""


class InputColumns:
    """Sorts the lanes that a first layer reads into the graph's columns, in the graph's order."""

    def __init__(self, reader: Stage, width: int) -> None:
        self._columns = [_PLAIN] * width
        places: dict[tuple[int, int], Steps] = {}
        seen: dict[int, Input] = {}
        for lane in reader.before:
            column, category, steps = _split(lane)
            if (lane.position, category) in places or seen.setdefault(lane.position, column) != column:
                raise refusal(reader.node, "reads an input by two routes, so the graph branches")
            self._columns[lane.position], places[lane.position, category] = column, steps
        starts = np.cumsum([0, *(column.width for column in self._columns)]).tolist()
        self._starts: list[int] = starts[:-1]
        self.neurons: list[int] = [starts[position] + category for position, category in places]
        """The input neuron that each lane stands for."""
        self.indicators = np.flatnonzero([bool(c.categories) for c in self._columns for _ in range(c.width)]).tolist()
        """The input neurons that stand for a category."""
        self.steps: list[Steps] = [()] * starts[-1]
        """What is left for the builder to do to each input neuron."""
        for neuron, steps in zip(self.neurons, places.values(), strict=True):
            self.steps[neuron] = steps

    def merge(self, built: Sequence[Input]) -> list[Input] | None:
        """The columns, with the clipping and scaling that the builder gave to each input neuron."""
        if all(column is _PLAIN for column in self._columns):
            return None
        return [
            replace(built[start], name="", missing=column.missing, points=column.points, categories=column.categories)
            for column, start in zip(self._columns, self._starts, strict=True)
        ]


def split_output(lane: Lane) -> tuple[Lane, Points]:
    """An output's lane without a final curve, and that curve's points."""
    if lane.last.kind == "curve" and len(lane.last.value.points) > 1:
        return lane.back(), _points(lane.last, lane.stage)
    return lane, ()


def with_points(output: Output, points: Points) -> Output:
    """An output that goes through a curve after its own scaling."""
    if not points:
        return output
    return Output(output.name, points=tuple(sorted((raw, (x - output.offset) / output.scale) for x, raw in points)))


def _split(lane: Lane) -> tuple[Input, int, Steps]:
    """The column that a lane describes, which of its categories the lane tests, and the remaining steps."""
    steps, column = tuple(step for step in lane.steps if step not in _IDLE), _PLAIN
    if steps and steps[0].kind == "missing":
        steps, column = steps[1:], Input(missing=steps[0].value)
    kinds = [step.kind for step in steps]
    if kinds[:1] == ["category"]:
        encoding, position = steps[0].value
        return encoding.column(column.missing), position, steps[1:]
    if kinds in (["curve"], ["clip", "curve"]) and len(steps[-1].value.points) > 1:
        return replace(column, points=_points(steps[-1], lane.stage)), 0, steps[:-1]
    return column, 0, steps


def _points(step: Step, stage: Stage) -> Points:
    """A column continues its outer lines, so a curve that bends at an end needs one more point there."""
    points, left, right = step.value
    if not all(math.isfinite(number) for point in points for number in point):
        raise error("not-finite", f"{step.node} has a constant that is not a finite number")

    def beyond(end: tuple[float, float], inner: tuple[float, float], slope: float) -> Points:
        reach = end[0] - inner[0]
        slack = 4 * stage.epsilon * (abs(end[1]) + abs(inner[1]) + abs(slope) * (abs(end[0]) + abs(inner[0])))
        return () if abs(inner[1] + slope * reach - end[1]) <= slack else ((end[0] + reach, end[1] + slope * reach),)

    whole: Points = beyond(points[0], points[1], left) + points + beyond(points[-1], points[-2], right)
    rises = np.diff([y for _, y in whole])
    if not ((rises > 0).all() or (rises < 0).all()):
        raise refusal(step.node, "makes a curve that does not keep rising or falling")
    return whole
