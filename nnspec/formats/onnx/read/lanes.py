"""The symbols that stand for values computed from the input.

A tensor of such values, a flow, is an object array of cells, so numpy reshapes and slices it like any other.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from nnspec import limits
from nnspec.core.activations import Activation
from nnspec.formats.onnx.read.parsing import Tensor

LINEAR = ("add", "multiply", "divide")
IDLE: dict[str, Any] = {
    "clip": (-np.inf, np.inf),
    "add": 0.0,
    "divide": 1.0,
    "multiply": 1.0,
    "activation": Activation("identity"),
}
"""The kinds of step that the builder takes, in order of preference, and the value with which each does nothing."""


class Unfit(Exception):
    """A node does what a chain of dense layers cannot. The message continues a sentence that starts with the node."""


class Step(NamedTuple):
    """One elementwise operation.

    The builder takes the kinds in `IDLE`. Columns take "missing", "category" and "curve".
    Any other kind, such as "erf", is refused unless a later node completes it to something known.
    """

    kind: str
    value: Any = None
    node: str = ""
    """The node to blame, for a step that may be refused."""


Steps = tuple[Step, ...]


@dataclass(eq=False)
class Stage:
    """Where values come from: "input", "dense", a layer-wide function, or a reduction such as "ArgMax"."""

    kind: str
    node: str
    float32: bool
    before: tuple[Lane, ...] = ()
    weights: Any = None
    """For "dense": (neurons, len(before))."""
    successors: dict[str, Stage] = field(default_factory=dict)

    @property
    def epsilon(self) -> float:
        """How far rounding may have moved a constant, relative to its size."""
        return float(np.finfo(np.float32 if self.float32 else np.float64).eps)

    @cached_property
    def positions(self) -> dict[Lane, int]:
        return {lane: position for position, lane in enumerate(self.before)}


class Lane(NamedTuple):
    """One value of a stage, and what has been done to it since."""

    stage: Stage
    position: int
    steps: Steps = ()

    def then(self, *steps: Step) -> Lane:
        if len(self.steps) >= limits.ONNX_STEPS:
            raise limits.exceeded("the graph", limits.ONNX_STEPS, "elementwise steps in a row")
        return Lane(self.stage, self.position, self.steps + steps)

    def back(self, count: int = 1) -> Lane:
        """The lane before its last steps."""
        return Lane(self.stage, self.position, self.steps[: len(self.steps) - count])

    @property
    def last(self) -> Step:
        return self.steps[-1] if self.steps else Step("")


@dataclass(slots=True)
class Cell:
    """A lane's value for one row of the batch."""

    row: int
    lane: Lane


def is_flow(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.size > 0 and isinstance(value.item(0), Cell)


def flow(stage: Stage, rows: Sequence[int], width: int, steps: Steps = ()) -> Tensor:
    lanes = [Lane(stage, position, steps) for position in range(width)]
    return np.fromiter((Cell(row, lane) for row in rows for lane in lanes), object).reshape(len(rows), width)


def rows_and_lanes(vectors: Tensor) -> tuple[list[int], tuple[Lane, ...]]:
    """For a matrix with one row of the batch in each line: which rows those are, and the lanes that all share."""
    rows = [cell.row for cell in vectors[:, 0]]
    lanes = tuple(cell.lane for cell in vectors[0])
    if any(cell.row != row for row, line in zip(rows, vectors, strict=True) for cell in line):
        raise Unfit("mixes the rows of a batch")
    if len(set(rows)) < len(rows):
        raise Unfit("works on several parts of a row separately")
    if any(tuple(cell.lane for cell in line) != lanes for line in vectors[1:]):
        raise Unfit("gets rows of a batch that were not treated alike")
    return rows, lanes


@lru_cache(maxsize=256)  # Every neuron of a layer asks for the same one.
def activation(function: str, **settings: Any) -> Step:
    return Step("activation", Activation(function, **settings))


def add(number: float) -> Step:
    return Step("add", number)


def multiply(number: float) -> Step:
    return Step("multiply", number)


def divide(number: float) -> Step:
    return Step("divide", number)


def linear_tail(steps: Steps) -> int:
    """How many of the last steps are linear."""
    return next((count for count, step in enumerate(reversed(steps)) if step.kind not in LINEAR), len(steps))


def apply_line(steps: Steps, x: float) -> float:
    for kind, number, _ in steps:
        x = x + number if kind == "add" else x * number if kind == "multiply" else x / number
    return x


def line_of(steps: Steps) -> tuple[float, float] | None:
    """The factor and shift of steps that are all linear, with finite numbers."""
    if linear_tail(steps) < len(steps) or not all(math.isfinite(step.value) for step in steps):
        return None
    return apply_line(tuple(step for step in steps if step.kind != "add"), 1.0), apply_line(steps, 0.0)
