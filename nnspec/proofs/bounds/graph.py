"""A program as steps that can be bounded. Two programs may share one graph, to bound their difference."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields

import numpy as np

from nnspec.diagnostics import error
from nnspec.program.operations import (
    Apply,
    Arithmetic,
    Clip,
    Concatenate,
    Dense,
    Fill,
    Gather,
    OneToOne,
    Operation,
    Program,
    handler,
)
from nnspec.proofs.bounds.curves import Curve
from nnspec.proofs.bounds.functions import Elementwise, Limit, Nonlinear, RmsNorm, Simplemax, Softmax
from nnspec.proofs.bounds.intervals import ROUNDING, Interval
from nnspec.proofs.bounds.linear import Centre, Divide, Join, Linear, Matrix, Pick, Unordered, Weighted

Step = Linear | Nonlinear
_MOST_PAIRED_CLASSES = 32


@dataclass(frozen=True)
class Partner:
    """The step that applies the same function in the other program, and how far each of our sources is from its."""

    step: int
    moves: tuple[int, ...]


class Graph:
    """Steps by their positions, each after its sources. Position 0 has the variables, which the caller bounds."""

    def __init__(self, variables: int) -> None:
        self.steps: dict[int, Step] = {}
        self.widths = [variables]
        self.partners: dict[int, Partner] = {}
        self.before_jump: set[int] = set()
        """The steps whose rounding may decide a jump."""

    def copy(self) -> Graph:
        """To add steps to."""
        twin = Graph(0)
        vars(twin).update({name: value.copy() for name, value in vars(self).items()})
        return twin

    def add(self, step: Step) -> int:
        self.steps[len(self.widths)] = step
        self.widths.append(step.width)
        return len(self.widths) - 1

    def difference(self, first: int, second: int) -> int:
        return self.add(Weighted([first, second], np.outer([1.0, -1.0], np.ones(self.widths[first]))))

    def pick(self, source: int, positions: Sequence[int] | np.ndarray) -> int:
        return self.add(Pick(source, np.asarray(positions, np.intp), self.widths[source]))

    @property
    def rounding(self) -> float:
        """No number goes through more roundings, on its way back to the variables, than there are values and steps."""
        return ROUNDING * (sum(self.widths) + 4 * len(self.widths) + sum(len(s.sources) for s in self.steps.values()))

    def intervals(self, variables: Interval) -> list[Interval]:
        """Each step's values, by interval arithmetic alone."""
        values = [variables]
        for step in self.steps.values():
            values.append(step.bounds(*[values[source] for source in step.sources]))
        return values

    def slopes(self, values: Sequence[Interval], start: Interval, either_way: bool = False) -> list[Interval]:
        """How fast each step's values change, while they are within `values` and the variables change by `start`.

        Rounding can make a sum dip while its exact value rises, and a jump would turn that into a fall. So with
        `either_way`, terms before a jump may not cancel, and a function that rounds may move in both directions.
        """
        slopes = [start]
        for index, step in self.steps.items():
            moves = [slopes[source] for source in step.sources]
            decides = either_way and index in self.before_jump
            if isinstance(step, Linear):
                moves = [move | Interval.point(0.0) for move in moves] if decides else moves
                slopes.append(step.bounds(*moves, with_constants=False))
            else:
                change = step.change([values[source] for source in step.sources], moves)
                slopes.append(change | -change if decides and not step.is_exact else change)
        return slopes

    def include(
        self,
        program: Program,
        places: dict[int, int],
        last: int,
        *,
        rounding_matters: bool = False,
        other: tuple[Program, Mapping[int, int], Mapping[int, int]] | None = None,
    ) -> dict[int, int]:
        """Add the operations after those in `places`, which gives each operation's step, up to `last`.

        `other` is a program that is already here, its places, and which of its operations corresponds to each of ours.
        """
        before_jump = _before_jump(program)
        for index in range(max(places) + 1, last + 1):
            op, start = program.operations[index], len(self.widths)
            sources = [places[source] for source in op.sources]
            twin = other[0].operations[other[2][index]] if other and index in other[2] else None
            if other and twin and _is_same(op, twin) and sources == [other[1][source] for source in twin.sources]:
                places[index] = other[1][other[2][index]]
                continue
            context = _Context(self, rounding_matters or index in before_jump, program.in_order)
            places[index] = handler(_STEPS, op)(context, op, *sources)
            if index in before_jump:
                self.before_jump.update(range(start, len(self.widths)))
            if other and twin and isinstance(op, Apply) and _is_same(op, twin):
                places[index] = self._pair(other[1][other[2][index]])
        return places

    def _pair(self, partner: int) -> int:
        """Give the last step a partner. The moves that it then needs go in before it."""
        step = self.steps.pop(len(self.widths) - 1)
        self.widths.pop()
        moves = tuple(map(self.difference, step.sources, self.steps[partner].sources))
        self.partners[self.add(step)] = Partner(partner, moves)
        return len(self.widths) - 1


@dataclass(frozen=True)
class _Context:
    graph: Graph
    rounding_matters: bool
    in_order: bool


def _before_jump(program: Program) -> set[int]:
    found: set[int] = set()
    for index, op in reversed(list(enumerate(program.operations))) if program.in_order else ():
        if index in found or (isinstance(op, Apply) and op.function.jumps(**op.parameters)):
            found.update(op.sources)
    return found


def _is_same(op: Operation, twin: Operation) -> bool:
    """Whether two operations do the same to their sources."""
    if type(op) is not type(twin) or op.width != twin.width:
        return False
    pairs = [(getattr(op, field.name), getattr(twin, field.name)) for field in fields(op)[len(fields(Operation)) :]]
    return all(
        np.array_equal(mine, theirs) if isinstance(mine, np.ndarray) else mine == theirs for mine, theirs in pairs
    )


def _arithmetic(context: _Context, op: Arithmetic, x: int) -> int:
    if op.symbol == "/":
        return context.graph.add(Divide(x, op.constants))
    if op.symbol == "*":
        return context.graph.add(Weighted([x], op.constants[None]))
    return context.graph.add(Weighted([x], np.ones((1, op.width)), op.constants if op.symbol == "+" else -op.constants))


def _one_to_one(context: _Context, op: OneToOne, *sources: int) -> int:
    kind = Unordered if context.rounding_matters and not context.in_order else Weighted
    return context.graph.add(kind(sources, op.weights.T, op.thresholds))


def _apply(context: _Context, op: Apply, u: int) -> int:
    if not op.function.layer_wide:
        return context.graph.add(Elementwise(u, op.width, Curve(op, context.rounding_matters)))
    if op.function.name not in _LAYER_WIDE:
        raise error("unsupported", f"there are no bounds for the function {op.function.name}")
    return context.graph.add(_LAYER_WIDE[op.function.name](context, op, u))


def _softmax(context: _Context, op: Apply, u: int) -> Step:
    graph, sources = context.graph, [u]
    if 1 < op.width <= _MOST_PAIRED_CLASSES:
        sources.append(graph.difference(*[graph.pick(u, side) for side in np.triu_indices(op.width, 1)]))
    return Softmax(sources, op.width, logarithm=op.function.name == "log_softmax")


def _layer_norm(context: _Context, op: Apply, u: int) -> Step:
    centred = context.graph.add(Centre([u], op.width))
    return RmsNorm(centred, op.width, op.parameters["epsilon"], op.width - 1, context.rounding_matters)


_LAYER_WIDE: dict[str, Callable[[_Context, Apply, int], Step]] = {
    "softmax": _softmax,
    "log_softmax": _softmax,
    "simplemax": lambda _, op, u: Simplemax([u], op.width),
    "layer_norm": _layer_norm,
    "rms_norm": lambda c, op, u: RmsNorm(u, op.width, op.parameters["epsilon"], op.width, c.rounding_matters),
}

# A handler adds an operation's steps, and gives the position of the last. The domain does the work of `OneHot`.
_STEPS: dict[type, Callable[..., int]] = {
    Fill: lambda c, op, x: x,  # The domain has already put each `missing` in.
    Clip: lambda c, op, x: c.graph.add(Limit(x, op.lows, op.highs)),
    Arithmetic: _arithmetic,
    Dense: lambda c, op, x: c.graph.add(Matrix(x, op.weights, op.thresholds)),
    OneToOne: _one_to_one,
    Apply: _apply,
    Gather: lambda c, op, x: c.graph.pick(x, op.positions),
    Concatenate: lambda c, op, *x: c.graph.add(Join(x, [c.graph.widths[source] for source in x])),
}
