"""The symbols that stand for whatever is computed from the input.

A `Value` is a vector, with one number for each neuron. A symbolic tensor is a numpy array whose elements each name a
place in some value and a row of the batch, so numpy reshapes, slices and joins it like any other tensor.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto, helper

from nnspec import limits
from nnspec.formats.onnx.read.parsing import Tensor

SYMBOL = np.dtype([("place", np.int64), ("row", np.int32), ("type", np.int32)])
"""A place is the value's number * 2**32 + a position in it. The type is one of ONNX's, or `TRUNCATED`."""
TRUNCATED = -1
"""The type of a number that was cast to an integer. It may serve as a category, and for nothing else."""
_EPSILONS: dict[int, float] = {
    TensorProto.DOUBLE: 2**-52, TensorProto.FLOAT: 2**-23, TensorProto.FLOAT16: 2**-10, TensorProto.BFLOAT16: 2**-7,
}  # fmt: skip
FLOATS = tuple(_EPSILONS)
LINEAR: dict[str, Callable[[Any, Any], Any]] = {"add": np.add, "multiply": np.multiply, "divide": np.divide}
Numbers = Any
"""One number for all positions of a value, or an array with one for each."""
Operand = Any
"""A `Value` or `Numbers`."""


class Unfit(Exception):
    """A node does what nnspec cannot hold. The message continues a sentence that starts with the node."""

    def __init__(self, reason: str, advice: str | None = None) -> None:
        super().__init__(reason)
        self.advice = advice


@dataclass(frozen=True, eq=False, repr=False)
class Value:
    """The result of one step. As in numpy, a source or setting of width 1 serves every position."""

    owner: Values
    number: int
    kind: str
    """A function of nnspec, a step in `building`, or a part of a pattern that a later node may complete."""
    sources: tuple[Value, ...]
    settings: dict[str, Any]
    width: int
    node: str
    steps: int
    """How many elementwise steps in a row lead here."""

    def __getitem__(self, setting: str) -> Any:
        return self.settings[setting]

    @property
    def source(self) -> Value:
        return self.sources[0]

    @property
    def places(self) -> Tensor:
        return np.asarray(self["places"]) if self.kind == "pick" else (self.number << 32) + np.arange(self.width)

    def then(self, kind: str, *others: Value, **settings: Any) -> Value:
        return self.owner.make(kind, (self, *others), **settings)


class Values:
    """All values of a graph, in the order in which they were made. The same step twice gives the same object."""

    def __init__(self, keeps_zeros: bool) -> None:
        self.keeps_zeros = keeps_zeros
        """Whether x * 0 stays a value, as a sharpness of 0 must. Other producers write it to broadcast a constant."""
        self.all: list[Value] = []
        self.node = "the input"
        """The node that is running, to blame for the values that it makes."""
        self.epsilon = _EPSILONS[TensorProto.DOUBLE]
        """Of the coarsest arithmetic so far: how far rounding may have moved a constant, relative to its size."""
        self.notes: dict[Value, str] = {}
        """What the user must hear if an output needs that value."""
        self._known: dict[Any, Value] = {}

    @property
    def float32(self) -> bool:
        """Whether any of the arithmetic so far was in less than float64."""
        return self.epsilon >= _EPSILONS[TensorProto.FLOAT]

    @property
    def float16(self) -> bool:
        return self.epsilon >= _EPSILONS[TensorProto.FLOAT16]

    def computes_in(self, type: int) -> None:
        self.epsilon = max(self.epsilon, _EPSILONS.get(type, 0.0))

    def make(self, kind: str, sources: tuple[Value, ...], width: int = 0, **settings: Any) -> Value:
        key = (kind, sources, width, *((name, _hashable(setting)) for name, setting in settings.items()))
        if key not in self._known:
            sizes = [len(setting) for setting in settings.values() if isinstance(setting, np.ndarray) and setting.ndim]
            width = width or max([1, *sizes, *(source.width for source in sources)])
            steps = 0 if kind in ("dense", "sum") else max((s.steps + (kind != "pick") for s in sources), default=0)
            if steps > limits.ONNX_STEPS:
                raise limits.exceeded("the graph", limits.ONNX_STEPS, "elementwise steps in a row")
            self.all.append(Value(self, len(self.all), kind, sources, settings, width, self.node, steps))
            self._known[key] = self.all[-1]
        return self._known[key]

    def holding(self, places: Tensor) -> tuple[Value, ...]:
        """The values that these places lie in."""
        return tuple(self.all[number] for number in dict.fromkeys((places.ravel() >> 32).tolist()))

    def pick(self, places: Tensor) -> Value:
        first = self.all[int(places[0]) >> 32]
        if len(places) == first.width and np.array_equal(places, first.places):
            return first
        return self.make("pick", self.holding(places), len(places), places=places)


def _hashable(setting: Any) -> Any:
    if isinstance(setting, np.ndarray):
        return setting.tobytes() if setting.ndim < 2 else id(setting)
    return setting


def is_symbolic(tensor: object) -> bool:
    return isinstance(tensor, np.ndarray) and tensor.dtype == SYMBOL


def symbols(places: Tensor, rows: Any, type: int) -> Tensor:
    tensor = np.empty(np.broadcast_shapes(places.shape, np.shape(rows)), SYMBOL)
    tensor["place"], tensor["row"], tensor["type"] = places, rows, type
    return tensor


def type_of(tensor: Tensor) -> int:
    """If a symbolic tensor joins several types, `TRUNCATED` must not be lost, and that is the least."""
    return int(tensor["type"].min() if is_symbolic(tensor) else helper.np_dtype_to_tensor_dtype(tensor.dtype))


class Line(NamedTuple):
    """base * factor + shift."""

    base: Value
    factor: Numbers
    shift: Numbers


def lines(value: Value) -> Iterator[Line]:
    """A value in terms of itself, and then of each earlier one from which only linear steps lead to it."""
    factor, shift = np.float64(1), np.float64(0)
    yield Line(value, factor, shift)
    while value.kind in LINEAR:
        if value.kind == "add":
            shift = shift + factor * value["by"]
        else:
            factor = LINEAR[value.kind](factor, value["by"])
        value = value.source
        yield Line(value, factor, shift)


def line(value: Value) -> Line:
    """A value in terms of its last step that is not linear."""
    *_, last = lines(value)
    return last


def fork(a: Value, b: Value) -> tuple[Line, Line] | None:
    """Two values in terms of the last one that they share, if only linear steps lead from there."""
    of_b = {own.base: own for own in lines(b)}
    return next(((own, of_b[own.base]) for own in lines(a) if own.base in of_b), None)


def relative(value: Value | Numbers, x: Value) -> Line | None:
    """A value or a constant as a straight line in x, if it is one."""
    if not isinstance(value, Value):
        return Line(x, np.float64(0), value)
    if not (found := fork(value, x)):
        return None
    factor = found[0].factor / found[1].factor
    shift = found[0].shift - factor * found[1].shift
    return Line(x, factor, shift) if np.isfinite(factor + shift).all() else None


def equal(numbers: Numbers, *others: Numbers) -> bool:
    return all(np.all(numbers == other) for other in others)


def close(a: Numbers, b: Numbers, x: Value, roundings: int = 4) -> bool:
    """Whether two constants are the same but for the rounding of x's graph."""
    return bool(np.all(np.abs(a - b) <= roundings * x.owner.epsilon * np.abs(b)))


def as_typed(number: Numbers, x: Value) -> Numbers:
    """In a float32 graph, 0.009999999776 is the 0.01 that somebody typed."""
    return np.asarray(number, np.float32).astype(str).astype(np.float64)[()] if x.owner.float32 else number


def inside(x: Value, kind: str, factor: float, shift: float) -> Value | None:
    """If x is kind(u) * factor + shift: u."""
    found = line(x)
    matches = found.base.kind == kind and equal(found.factor, factor) and equal(found.shift, shift)
    return found.base.source if matches else None


def scaled(x: Value, factor: Numbers) -> Value:
    return x if close(factor, 1.0, x) else x.then("multiply", by=factor)
