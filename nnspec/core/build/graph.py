"""What the builder records. A step computes some units: single numbers, such as a neuron's sum, which are numbered
through the whole graph. A `Value` is a vector of units from any steps.
"""

from __future__ import annotations

from array import array
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nnspec import limits
from nnspec.diagnostics import NnspecError
from nnspec.program.arrays import Array

Positions = NDArray[np.intp]
Refuse = Callable[[str], NnspecError]
"""Makes the error for a step, from the rest of a sentence that starts with the step's name."""


class Scaling(NamedTuple):
    """The same scaling in two spellings, x * factor + shift and (x - offset) / scale, so that the source's own numbers
    stay exact in either. Each field is a number, or an array with one for each value.
    """

    factor: Any = 1.0
    shift: Any = 0.0
    offset: Any = 0.0
    scale: Any = 1.0

    @classmethod
    def multiplying(cls, factor: Any = 1.0, shift: Any = 0.0) -> Scaling:
        return cls(factor, shift, np.divide(-shift, factor), np.divide(1, factor))

    @classmethod
    def dividing(cls, offset: Any, scale: Any) -> Scaling:
        return cls(np.divide(1, scale), np.divide(-offset, scale), offset, scale)

    def then(self, other: Scaling) -> Scaling:
        factor, shift = self.factor * other.factor, self.shift * other.factor + other.shift
        return Scaling(factor, shift, self.offset + other.offset * self.scale, self.scale * other.scale)

    @property
    def is_plain(self) -> bool:
        plain = (self.factor == 1) & (self.shift == 0)
        return plain if isinstance(plain, bool) else bool(plain.all())

    @property
    def invertible(self) -> Any:
        """For each value, whether the scaling can be undone."""
        return (abs(self.scale) < np.inf) & (abs(self.offset) < np.inf) & (self.scale != 0)


_PLAIN = np.array(Scaling())[:, None]


@dataclass(frozen=True, eq=False)
class Value:
    """A vector of units, each with scaling that is still to be applied. Index it to select or reorder."""

    units: Positions
    scalings: Array
    """A row for each field of `Scaling`, and a column for each unit."""

    @classmethod
    def of(cls, units: Positions, scalings: Sequence[Scaling] = ()) -> Value:
        """With a scaling for each unit, or none."""
        if not scalings:
            return cls(units, _PLAIN.repeat(len(units), axis=1))
        return cls(units, np.fromiter(chain.from_iterable(scalings), np.float64).reshape(len(units), -1).T)

    @classmethod
    def joined(cls, values: Sequence[Value]) -> Value:
        return cls(np.concatenate([x.units for x in values]), np.concatenate([x.scalings for x in values], axis=1))

    def __len__(self) -> int:
        return len(self.units)

    def __getitem__(self, chosen: int | slice | Sequence[int] | NDArray[Any]) -> Value:
        key: Any = chosen if isinstance(chosen, slice | np.ndarray) else np.array(chosen, np.intp, ndmin=1)
        return Value(self.units[key], self.scalings[:, key])

    @property
    def scaling(self) -> Scaling:
        return Scaling(*self.scalings)

    @property
    def unscaled(self) -> Value:
        return Value.of(self.units)

    def each_scaling(self) -> list[Scaling]:
        if len(self) > 1 and (self.scalings == self.scalings[:, :1]).all():
            return self[0].each_scaling() * len(self)
        return list(map(Scaling._make, self.scalings.T.tolist()))

    def scaled(self, scaling: Scaling) -> Value:
        return Value(self.units, np.array(self.scaling.then(scaling)))

    def replaced(self, changes: Iterable[tuple[Positions, Value]]) -> Value:
        units, scalings = self.units.copy(), self.scalings.copy()
        for where, new in changes:
            units[where], scalings[:, where] = new.units, new.scalings
        return Value(units, scalings)


@dataclass(eq=False)
class Step:
    """Computes `size` units, numbered from `start`."""

    size: int
    reads: list[Value] = field(default_factory=list)
    start: int = field(init=False, default=0)


class Part(NamedTuple):
    """The values of a vector that one step computes."""

    step: Step
    where: Positions
    """In the vector."""
    index_in_step: Positions


class Graph:
    """Steps in the order of their recording, so each reads only earlier ones."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self._owners = array("i")
        """For each unit, the position of its step. Unlike numpy's arrays, this kind grows cheaply."""
        self._uses = array("i")
        self.zero = self.add(Step(1))
        """Unit 0, which is always 0. A constant is this unit with a shift."""

    def add(self, step: Step) -> Value:
        step.start = len(self._owners)
        if step.start + step.size > limits.PARAMETERS:
            raise limits.exceeded("the model", limits.PARAMETERS, "computed values")
        self._owners.extend(array("i", [len(self.steps)]) * step.size)
        self._uses.extend(array("i", [1]) * step.size)
        self.steps.append(step)
        return Value.of(np.arange(step.start, step.start + step.size))

    @property
    def uses(self) -> NDArray[np.intc]:
        """How often each unit is read. This is a view: do not keep it across `add`."""
        return np.frombuffer(self._uses, np.intc)

    def step_of(self, unit: int) -> Step:
        return self.steps[self._owners[unit]]

    def parts(self, x: Value) -> list[Part]:
        """In the order of their first values."""
        if not len(x):
            return []
        owners = np.frombuffer(self._owners, np.intc)[x.units]
        if (owners == owners[0]).all():
            groups = [np.arange(len(x))]
        else:
            order = np.argsort(owners, kind="stable")
            groups = sorted(np.split(order, np.flatnonzero(np.diff(owners[order])) + 1), key=lambda where: where[0])
        steps = [self.steps[owners[where[0]]] for where in groups]
        return [Part(step, where, x.units[where] - step.start) for step, where in zip(steps, groups, strict=True)]

    def steps_of(self, x: Value) -> list[Step]:
        """The steps that compute x, in the order of their first values."""
        owners = np.frombuffer(self._owners, np.intc)[x.units]
        return [self.steps[owner] for owner in dict.fromkeys(owners.tolist())]

    def whole(self, x: Value) -> Step | None:
        """The step of which x has all units, in order."""
        step = self.step_of(x.units[0])
        is_whole = len(x) == step.size and np.array_equal(x.units, np.arange(step.start, step.start + step.size))
        return step if is_whole else None

    def needed_for(self, x: Value) -> list[Step]:
        """The steps that x depends on, in order. Sets `uses` to count only their reads, and x itself."""
        needed = set(self.steps_of(x))
        self.uses[:] = 0
        np.add.at(self.uses, x.units, 1)
        for step in reversed(self.steps):
            if step in needed:
                for value in step.reads:
                    needed.update(self.steps_of(value))
                    np.add.at(self.uses, value.units, 1)
        return [step for step in self.steps if step in needed]
