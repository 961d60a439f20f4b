"""The steps that an input column can hold, and settling each column from all the ways in which it is read."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nnspec.core.build.graph import Graph, Refuse, Scaling, Step, Value
from nnspec.core.columns import Cell, Column, Input, Interval, Label, Transform
from nnspec.diagnostics import error, quote
from nnspec.program.arrays import Array

Bounds = tuple[float, float]
UNBOUNDED = (-math.inf, math.inf)
_RAW, _PLAIN = Input(), Scaling()
_UNLIKE_ANY_VALUE = "treats a missing cell unlike any of its column's values"


class Feature(NamedTuple):
    """A column, and what has been done to it so far. The scaling that follows stays outside, in the `Value`."""

    column: int
    missing: Cell = None
    clip: Bounds = UNBOUNDED
    transform: Transform | None = None
    curve: Column | None = None
    """Holds its points."""
    encoding: Input | None = None
    """Holds its categories and `unknown`."""
    category: int = 0
    """With an encoding, the position of the category that this feature indicates."""
    stray: Refuse | None = None
    """Refuses the step that filled in `missing`, if that is outside `clip`. A later clip may yet bring it inside."""

    def at(self, line: Scaling, raw: float) -> float:
        value = min(max(raw, self.clip[0]), self.clip[1])
        value = self.transform.apply(value) if self.transform else value
        value = self.curve.to_scaled(np.array([value]))[0] if self.curve else value
        return float((value - line.offset) / line.scale if line.invertible else value * line.factor + line.shift)

    def raw(self, line: Scaling, value: float) -> float:
        """The raw number that would give this value without the clip, or NaN. An infinite value is an open end."""
        raw = value * line.scale + line.offset if line.invertible else math.nan
        if math.isinf(value):
            return -raw if self.curve and self.curve.points[0][1] > self.curve.points[1][1] else raw
        raw = self.curve.to_raw(np.array([raw]))[0] if self.curve else raw
        raw = float(self.transform.undo(raw) if self.transform else raw)
        # Beside a huge offset the value is lost in rounding.
        return raw if _close(self._replace(clip=UNBOUNDED).at(line, raw), value, 1e-10) else math.nan

    def raw_bounds(self, line: Scaling, bounds: Bounds) -> Bounds | None:
        first, second = self.raw(line, bounds[0]), self.raw(line, bounds[1])
        return None if math.isnan(first) or math.isnan(second) else (min(first, second), max(first, second))


Reading = tuple[Feature, Scaling]


@dataclass(eq=False, kw_only=True)
class Features(Step):
    features: list[Feature]


def readings(graph: Graph, x: Value) -> list[Reading | None]:
    """For each value, its feature and scaling, if it comes straight from a column."""
    found: list[Reading | None] = [None] * len(x)
    for step, where, index in graph.parts(x):
        if isinstance(step, Features):
            for position, inner, line in zip(where.tolist(), index.tolist(), x[where].each_scaling(), strict=True):
                found[position] = step.features[inner], line
    return found


def filled(reading: Reading, value: Cell, refuse: Refuse) -> Reading:
    feature, line = reading
    if feature.missing is not None or feature.encoding:  # It is never missing.
        return reading
    if feature == Feature(feature.column) and line.is_plain:
        return feature._replace(missing=value), line
    raw = math.nan if isinstance(value, str) or value is None else feature.raw(line, value)
    if not math.isnan(raw):
        return _with_missing(feature, raw, refuse), line
    if _close(feature.at(line, 0.0), value):  # The line is flat.
        return feature._replace(missing=0.0), line
    raise refuse(_UNLIKE_ANY_VALUE)


def _with_missing(feature: Feature, raw: float, refuse: Refuse) -> Feature:
    is_inside = _close(min(max(raw, feature.clip[0]), feature.clip[1]), raw)
    return feature._replace(missing=raw, stray=None if is_inside else refuse)


def clipped(reading: Reading, bounds: Bounds) -> Reading | None:
    """None if no raw bounds do the same."""
    feature, line = reading
    if feature.encoding:
        return _indicating(reading, lambda values: np.clip(values, *bounds))
    ends = feature.raw_bounds(line, bounds)
    if ends is None:
        return None
    feature = feature._replace(clip=_within(feature.clip, ends))
    if feature.stray and isinstance(feature.missing, float):
        feature = _with_missing(feature, min(max(feature.missing, ends[0]), ends[1]), feature.stray)
    return feature, line


def transformed(reading: Reading, transform: Transform, refuse: Refuse) -> Reading:
    feature, line = reading
    if feature.encoding:
        return _indicating(reading, transform.apply)
    name, after = transform.function, Scaling()
    if name in ("log", "log10") and line.factor > 0 and line.shift in (0, line.factor):
        # log(a x) is log x + log a, and log(x + 1) is log1p x.
        base = 1.0 if name == "log" else math.log(10)
        if line.shift:
            transform, after = Transform("log1p"), Scaling.dividing(-math.log(line.factor), base)
        else:
            after = Scaling.multiplying(1.0, math.log(line.factor) / base)
    elif name == "sqrt" and line.factor > 0 and line.shift == 0:
        after = Scaling.multiplying(math.sqrt(line.factor))
    elif not line.is_plain:
        raise refuse(f"takes the {name} of a column that is already scaled, whereas a transform comes before scaling")
    if feature.transform or feature.curve:
        raise refuse("transforms a column for the second time")
    return feature._replace(transform=transform), after


def bent(reading: Reading, curve: Column, refuse: Refuse) -> Reading:
    feature, line = reading
    if feature.encoding:
        return _indicating(reading, curve.to_scaled)
    if feature.curve or not line.invertible:
        raise refuse("bends a column that is bent or constant already")
    moved = tuple(sorted((x * line.scale + line.offset, y) for x, y in curve.points))
    return feature._replace(curve=Column(points=moved)), Scaling()


def indicators(reading: Reading, labels: Sequence[Label], unknown: Label | None, refuse: Refuse) -> list[Feature]:
    feature, line = reading
    if feature != Feature(feature.column, feature.missing) or not line.is_plain:
        raise refuse("looks for categories in a column that another step has changed")
    listed = tuple(labels) if unknown is None or unknown in labels else (*labels, unknown)
    encoding = Input(categories=listed, unknown=unknown)
    missing = None
    if feature.missing is not None:  # A stand-in that is no category is one more unknown label.
        missing = encoding.categories[listed.index(feature.missing)] if feature.missing in listed else encoding.unknown
    return [Feature(feature.column, missing, encoding=encoding, category=k) for k in range(len(labels))]


def _indicating(reading: Reading, function: Callable[[Array], Array]) -> Reading:
    """Any function takes an indicator's two values to two others, so a line does the same."""
    feature, line = reading
    off, on = function(np.array([feature.at(line, 0.0), feature.at(line, 1.0)])).tolist()
    return feature, Scaling.multiplying(on - off, off)


class Columns:
    """The network's inputs. A column takes the scaling of its first reading, and the others are relative to that."""

    def __init__(
        self, names: Sequence[str], groups: Sequence[range], ranges: Mapping[int, Bounds], read: Iterable[Reading]
    ) -> None:
        by_column: dict[int, list[Reading]] = {}
        for reading in read:
            by_column.setdefault(reading[0].column, []).append(reading)
        self.kept = [column for group in groups if any(c in by_column for c in group) for column in group]
        self._settled: dict[int, Input] = {}
        """Only the columns that have a name or a setting."""
        self._lines: dict[int, Scaling] = {}
        self._neurons: dict[tuple[int, Label | None], int] = {}
        for column in self.kept:
            uses = by_column.get(column) or [(Feature(column), _PLAIN)]
            self._lines[column] = line = uses[0][1] if uses[0][1].invertible else _PLAIN
            if names[column] or column in ranges or uses != [(Feature(column), _PLAIN)]:
                name, features = names[column] or f"x{len(self._lines)}", [feature for feature, _ in uses]
                self._settled[column] = settled(name, features, line, ranges.get(column, UNBOUNDED))
            for label in self._settled.get(column, _RAW).categories or [None]:
                self._neurons[column, label] = len(self._neurons)

    @property
    def inputs(self) -> list[Input] | None:
        return [self._settled.get(column, _RAW) for column in self.kept] if self._settled else None

    @property
    def width(self) -> int:
        return len(self._neurons)

    def neuron(self, reading: Reading) -> tuple[int, Scaling, Bounds]:
        """The input neuron for a reading, and the scaling and then clipping that are left to do."""
        feature, line = reading
        if feature.encoding:
            label = feature.encoding.categories[feature.category]
            return self._neurons[feature.column, label], _indicating(reading, np.asarray)[1], UNBOUNDED
        taken, bounds = self._lines[feature.column], UNBOUNDED
        if feature.clip != self._settled.get(feature.column, _RAW).bounds and line.invertible:
            first, second = (feature.at(line, end) for end in UNBOUNDED)
            bounds = min(first, second), max(first, second)
        if line == taken:
            line = _PLAIN
        elif line.invertible:
            line = Scaling.multiplying(taken.scale / line.scale, (taken.offset - line.offset) / line.scale)
        else:
            line = Scaling.multiplying(taken.scale, taken.offset).then(line)
        return self._neurons[feature.column, None], line, bounds


def settled(name: str, features: list[Feature], line: Scaling, stated: Bounds) -> Input:
    """The one column that serves all these features."""
    first = features[0]
    missing = None if any(feature.missing is None for feature in features) else first.missing
    for feature in features if missing is not None else ():
        if feature.stray:
            raise feature.stray(_UNLIKE_ANY_VALUE)
        if not _close(feature.missing, missing):
            raise error("unsupported", f"the input {quote(name)} has two different stand-ins for a missing cell")
    clips = {feature.clip for feature in features}
    kinds = {(f.transform, f.curve, f.encoding and (f.encoding.unknown,)) for f in features}
    if len(kinds) > 1 or (len(clips) > 1 and (first.transform or first.curve)):
        raise error("unsupported", f"the input {quote(name)} is transformed or encoded in two ways; a column has one")
    if first.encoding:
        return Input(name, missing=missing, categories=_all_labels(name, features), unknown=first.encoding.unknown)
    missing = float(missing) if isinstance(missing, bool) else missing
    clip = min(low for low, _ in clips), max(high for _, high in clips)
    low, high = UNBOUNDED if stated == UNBOUNDED else _within(stated, clip)
    if first.transform and np.isnan(first.transform.apply(low)):
        low, high = -math.inf, math.inf if np.isnan(first.transform.apply(high)) else high
    points = first.curve.points if first.curve else ()
    if points and not line.is_plain:
        points, line = tuple((x, y * line.factor + line.shift) for x, y in points), Scaling()
    offset = line.offset + 0.0  # Adding 0 turns -0.0 into 0.0.
    return Input(
        name, offset, line.scale, points, missing, _open(clip), transform=first.transform, range=_open((low, high))
    )


def _all_labels(name: str, features: list[Feature]) -> tuple[Label, ...]:
    encodings = {id(feature.encoding): feature.encoding for feature in features if feature.encoding}
    labels = tuple(dict.fromkeys(label for encoding in encodings.values() for label in encoding.categories))
    for feature in features:
        own = feature.encoding
        if own and len(own.categories) < len(labels) and own.categories[feature.category] == own.unknown:
            raise error("unsupported", f"a label of the input {quote(name)} is known to one step, but not to another")
    return labels


def _within(bounds: Bounds, outer: Bounds) -> Bounds:
    return min(max(bounds[0], outer[0]), outer[1]), min(max(bounds[1], outer[0]), outer[1])


def _open(bounds: Bounds) -> Interval:
    low, high = bounds
    return low + 0.0 if low > -math.inf else None, high + 0.0 if high < math.inf else None


def _close(a: Cell, b: Cell, tolerance: float = 1e-12) -> bool:
    if isinstance(a, int | float) and isinstance(b, int | float):
        return math.isclose(a, b, rel_tol=tolerance, abs_tol=tolerance)
    return a == b
