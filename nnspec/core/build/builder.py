"""The operations that an importer calls, in the order of its source."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nnspec import limits
from nnspec.core.activations import ChainLike, chain
from nnspec.core.build import features, layers, outputs
from nnspec.core.build.drafts import Activated, Chains, Draft, clamp, tidied
from nnspec.core.build.features import UNBOUNDED, Bounds, Feature, Features, Reading, readings
from nnspec.core.build.graph import Graph, Refuse, Scaling, Step, Value
from nnspec.core.build.inputs import Columns, input_for
from nnspec.core.build.planner import Planner
from nnspec.core.columns import Cell, Column, Input, Label, Output
from nnspec.core.network import Network
from nnspec.diagnostics import count, error
from nnspec.program.arrays import Array, all_finite, frozen_array, to_float32

_quietly = np.errstate(all="ignore")  # A number that overflows is refused when the network is made.


class Builder:
    """Call the operations in the source's order, then `build` once. A value may be used any number of times."""

    def __init__(self) -> None:
        self.refuse: Refuse = lambda reason: error("unsupported", f"a step of the model {reason}")
        """Set this before an operation, to have its refusal name the place in the source."""
        self.kept: list[int] = []
        """After `build`, the positions of the input columns that the network has."""
        self._graph = Graph()
        self._names: list[str] = []
        self._groups: list[range] = []
        self._ranges: dict[int, Bounds] = {}
        self._layers = self._parameters = 0

    def inputs(self, columns: int | Sequence[str]) -> Value:
        """More raw columns: how many, or their names. They are left out together if nothing reads any of them."""
        group = range(len(self._names), len(self._names) + (columns if isinstance(columns, int) else len(columns)))
        limits.check_network(0, group.stop)
        self._names += [""] * columns if isinstance(columns, int) else map(str, columns)
        self._groups.append(group)
        return self._graph.add(Features(len(group), features=list(map(Feature, group))))

    def constant(self, numbers: ArrayLike) -> Value:
        return self.affine(self._graph.zero[[0] * np.size(numbers)], shift=numbers)

    def concatenate(self, values: Sequence[Value]) -> Value:
        limits.check_network(0, sum(map(len, values)))
        return Value.joined(values)

    @_quietly
    def standardise(self, x: Value, offset: ArrayLike = 0.0, scale: ArrayLike = 1.0) -> Value:
        """(x - offset) / scale."""
        offset, scale = _each(offset, len(x), "an offset"), _each(scale, len(x), "a scale")
        if not scale.all():
            raise error("invalid-value", "the model divides by a scale of 0")
        return x.scaled(Scaling.dividing(offset, scale))

    @_quietly
    def affine(self, x: Value, factor: ArrayLike = 1.0, shift: ArrayLike = 0.0) -> Value:
        """x * factor + shift. A plain shift right after a layer without a bias is that layer's bias."""
        factor, shift = _each(factor, len(x), "a factor"), _each(shift, len(x), "a shift")
        layer = self._graph.whole(x) if len(x) else None
        if isinstance(layer, Draft) and layer.lacks_bias and x.scaling.is_plain and (factor == 1).all():
            return self._graph.add(replace(layer, thresholds=shift, lacks_bias=False)) if shift.any() else x
        return x.scaled(Scaling.multiplying(factor, shift))

    @_quietly
    def batch_norm(
        self, x: Value, mean: ArrayLike, variance: ArrayLike, epsilon: float, gain: ArrayLike = 1, shift: ArrayLike = 0
    ) -> Value:
        """(x - mean) / sqrt(variance + epsilon) * gain + shift."""
        deviation = np.sqrt(_each(variance, len(x), "a variance") + epsilon)
        return self.affine(self.standardise(x, mean, deviation), gain, shift)

    @_quietly
    def clip(self, x: Value, low: ArrayLike = -np.inf, high: ArrayLike = np.inf) -> Value:
        """min(max(x, low), high). An open end is infinite."""
        bounds = _bounds(len(x), low, high)
        changed = {}
        for position, reading in enumerate(readings(self._graph, x)):
            if reading and bounds[position] != UNBOUNDED and (new := features.clipped(reading, bounds[position])):
                changed[position], bounds[position] = new, UNBOUNDED
        # What no column could take is left to an activation.
        return self._activated(self._with_readings(x, changed), [clamp(*pair) for pair in bounds])

    def dense(self, x: Value, weights: ArrayLike, bias: ArrayLike | None = None, name: str = "") -> Value:
        """weights @ x + bias, with a row of weights for each neuron."""
        return self._layer([x], weights, len(x), bias, name=name)

    def linear(self, x: Value, weights: ArrayLike, bias: ArrayLike | None = None) -> Value:
        """The same, for what is no layer of the source. It is folded into the dense layers that read it."""
        return self._layer([x], weights, len(x), bias, is_foldable=True, is_added=True)

    def one_to_one(
        self, values: Sequence[Value], weights: ArrayLike, bias: ArrayLike | None = None, name: str = ""
    ) -> Value:
        """A layer whose neuron i has one weight on value i of each vector, such as a layer norm's gain and bias."""
        return self._layer(values, weights, len(values), bias, name=name, one_to_one=True)

    def add(self, values: Sequence[Value], name: str = "") -> Value:
        weights = np.broadcast_to(1.0, (len(values[0]), len(values)))
        limits.check_network(0, weights.size)
        return self._layer(values, weights, len(values), None, name=name, one_to_one=True, is_sum=True)

    def activation(self, x: Value, spec: ChainLike) -> Value:
        """An activation as a model file gives it. A layer-wide one takes in all of x."""
        return self._activated(x, [chain(spec)])

    def activations(self, x: Value, specs: Sequence[ChainLike]) -> Value:
        """An activation for each value."""
        if len(specs) != len(x):
            raise error("wrong-length", f"there are {count(len(specs), 'activation')} for {count(len(x), 'value')}")
        return self._activated(x, [chain(spec) for spec in specs])

    @_quietly
    def fill_missing(self, x: Value, stand_ins: Sequence[Cell]) -> Value:
        """For each value, what it is when its cell is empty. None and NaN leave it as it is."""
        chosen = [position for position, value in enumerate(stand_ins) if value is not None and value == value]
        found = zip(chosen, self._require_columns(x[chosen], "fills in missing values"), strict=True)
        return self._with_readings(x, {i: features.filled(reading, stand_ins[i], self.refuse) for i, reading in found})

    @_quietly
    def transform(self, x: Value, spec: Any) -> Value:
        """A transform as `Input` takes it."""
        found = self._require_columns(x, "takes a logarithm, a root or a power")
        transform = Column(transform=spec).transform
        assert transform
        return self._recorded([features.transformed(reading, transform, self.refuse) for reading in found])

    @_quietly
    def points(self, x: Value, points: Sequence[tuple[float, float]]) -> Value:
        """Straight lines through points whose first numbers rise, continued past both ends. On inputs or outputs."""
        curve = Column(points=tuple(points))
        rises = np.diff([y for _, y in points])
        if not ((rises > 0).all() or (rises < 0).all()):
            raise self.refuse("makes a curve that does not keep rising or falling")
        found = list(filter(None, readings(self._graph, x)))
        if len(found) == len(x):
            return self._recorded([features.through_points(reading, curve, self.refuse) for reading in found])
        return self._ending(x, points=curve.inverse_points)

    @_quietly
    def inverse_transform(self, x: Value, spec: Any) -> Value:
        """The inverse of a transform, such as e^x for `log`. Only the outputs may read it."""
        return self._ending(x, transform=spec)

    def one_hot(self, x: Value, labels: Sequence[Label], unknown: Label | None = None) -> Value:
        """An indicator for each label of one column. If `unknown` is no label, it is a category without one."""
        (reading,) = self._require_columns(x, "looks for categories")
        indicators = features.indicators(reading, labels, unknown, self.refuse)
        return self._graph.add(Features(len(labels), features=indicators))

    def lookup(self, x: Value, labels: Sequence[Label], rows: ArrayLike, unknown: Label | None = None) -> Value:
        """The row of numbers for the label in one column: an embedding, or an encoder's codes."""
        return self.linear(self.one_hot(x, labels, unknown), np.transpose(rows))

    @_quietly
    def declare_range(self, x: Value, low: ArrayLike = -np.inf, high: ArrayLike = np.inf) -> None:
        """Note what the source states about these values, for those that come straight from a numeric column."""
        for reading, bounds in zip(readings(self._graph, x), _bounds(len(x), low, high), strict=True):
            if reading and (raw := reading[0].raw_bounds(reading[1], bounds)):
                self._ranges.setdefault(reading[0].column, raw)

    def features(self, x: Value) -> list[Feature | None]:
        """For each value that comes straight from a column: which column, and what has been done to it."""
        return [reading and reading[0] for reading in readings(self._graph, x)]

    @_quietly
    def as_input(self, x: Value) -> Input | None:
        """The input that would give this one value. None unless it varies with a column, and comes straight from it."""
        (reading,) = readings(self._graph, x)
        if reading is None or not reading[1].invertible:
            return None
        return input_for(self._names[reading[0].column], [reading], reading[1], UNBOUNDED)

    @_quietly
    def build(
        self, x: Value, *, output_names: Sequence[str] = (), float32: bool = False, **settings: Any
    ) -> tuple[Network, tuple[str, ...]]:
        """The network whose outputs are x, and notes for the user.

        `float32` says how the source stores its weights. `settings`, such as `classes`, go to `Network`.
        """
        x, ends = outputs.split(self._graph, x)
        steps = self._graph.needed_for(x)
        columns = Columns(self._names, self._groups, self._ranges, self._column_readings(steps, x))
        if not columns.kept:
            raise error("unsupported", "the model's outputs do not depend on any input")
        planner = Planner(self._graph, columns)
        for step in steps:
            planner.place(step)
        x = planner.place_outputs(x)
        built, notes = layers.finished(self._graph, planner.inputs, planner.drafts, self._graph.step_of(x.units[0]))
        narrow = float32 and all(_fits_float32(layer.weights) and _fits_float32(layer.thresholds) for layer in built)
        if float32 and not narrow:
            notes.append("the precision is float64, because the new numbers do not fit float32")
        self.kept = columns.kept
        settings |= {"inputs": columns.inputs, "outputs": outputs.finished(ends, x.each_scaling(), output_names)}
        return Network(built, precision="float32" if narrow else "float64", **settings), tuple(notes)

    def _column_readings(self, steps: Sequence[Step], outputs: Value) -> list[Reading]:
        """Those before a jump come first. A column takes its first reading's scaling, so ties fall as in the source."""
        jumps_first = sorted(steps, key=lambda step: not (isinstance(step, Activated) and step.jumps))
        values = [*(value for step in jumps_first for value in step.reads), outputs]
        return [reading for value in values for reading in readings(self._graph, value) if reading]

    def _layer(
        self, reads: Sequence[Value], weights: ArrayLike, width: int, bias: ArrayLike | None, **settings: Any
    ) -> Value:
        matrix = frozen_array(weights, 2, "a layer's weights")
        size = len(matrix)
        if matrix.shape[1] != width or not matrix.size:
            has = f"layer {self._layers + 1} has {count(size, 'neuron')} of {count(matrix.shape[1], 'weight')}"
            raise error("weight-count", f"{has}, after {count(width, 'value')}")
        thresholds = _each(0.0 if bias is None else bias, size, "a bias")
        draft = Draft(size, list(reads), weights=matrix, thresholds=thresholds, lacks_bias=bias is None, **settings)
        if draft.one_to_one and any(len(x) != size for x in reads):
            raise self.refuse("adds vectors of different sizes")
        if not draft.is_foldable and not draft.is_sum:  # Those two may yet become part of another layer.
            self._layers += 1
        self._parameters += matrix.size + size
        limits.check_network(self._layers, self._parameters)
        return self._graph.add(draft)

    def _activated(self, x: Value, chains: Chains) -> Value:
        if not len(x) or not any(chains) or not any(chains := tidied(chains)):
            return x
        if len(chains) > 1 and any(step.layer_wide for steps in chains for step in steps):
            raise self.refuse("has a layer-wide function beside other activations")
        return self._graph.add(Activated(len(x), [x], chains=chains))

    def _require_columns(self, x: Value, does: str) -> list[Reading]:
        found = [reading for reading in readings(self._graph, x) if reading]
        if len(found) < len(x):
            raise self.refuse(f"{does} somewhere other than straight on an input column")
        return found

    def _recorded(self, new: Sequence[Reading]) -> Value:
        step = Features(len(new), features=[feature for feature, _ in new])
        return Value.of(self._graph.add(step).units, [scaling for _, scaling in new])

    def _with_readings(self, x: Value, changed: dict[int, Reading]) -> Value:
        """x with other readings at some positions, which are in rising order."""
        if not changed:
            return x
        new = self._recorded(list(changed.values()))
        return new if len(new) == len(x) else x.replaced([(np.array(list(changed)), new)])

    def _ending(self, x: Value, **setting: Any) -> Value:
        x, columns = outputs.split(self._graph, x)
        if any(column.transform or (column.points and "points" in setting) for column in columns):
            raise self.refuse("maps an output through points or a transform for the second time")
        ends: list[Output] = [replace(column, **setting) for column in columns]
        return self._graph.add(outputs.Ending(len(x), [x], columns=ends, refuse=self.refuse))


def other_label(labels: Collection[Label], name: str = "other") -> str:
    """A name for one more category, which none of these has."""
    while name in labels:
        name += "_"
    return name


def _each(values: ArrayLike, size: int, what: str, open_end: float = 0.0) -> Array:
    """A setting as a number for each value. Besides finite numbers, `open_end` is allowed."""
    if isinstance(values, float) and (math.isfinite(values) or values == open_end):
        return np.full(size, values)
    array = frozen_array(np.ravel(values), 1, what)
    if len(array) not in (1, size):
        raise error("wrong-length", f"{what} has {count(len(array), 'number')}, for {count(size, 'value')}")
    if not all_finite(array[array != open_end]):
        raise error("not-finite", f"{what} in the model is not a finite number")
    return array if len(array) == size else np.broadcast_to(array, size)


def _bounds(size: int, low: ArrayLike, high: ArrayLike) -> list[Bounds]:
    low, high = _each(low, size, "a bound", -np.inf), _each(high, size, "a bound", np.inf)
    return list(zip(np.minimum(low, high).tolist(), high.tolist(), strict=True))


def _fits_float32(values: Array) -> bool:
    return np.array_equal(to_float32(values), values, equal_nan=True)
