"""The steps that an input column can hold. Each takes a `Reading` of a column, and gives the reading after it."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from nnspec.core.build.graph import Graph, Refuse, Scaling, Step, Value
from nnspec.core.columns import Cell, Column, Input, Label, Transform
from nnspec.program.arrays import Array

Bounds = tuple[float, float]
UNBOUNDED = (-math.inf, math.inf)


class Feature(NamedTuple):
    """A column, and what has been done to it so far. The scaling that follows stays outside, in the `Value`."""

    column: int
    missing: Cell = None
    clip: Bounds = UNBOUNDED
    transform: Transform | None = None
    curve: Column | None = None
    """Only its `points` count."""
    encoding: Input | None = None
    """Only its `categories` and `unknown` count."""
    category: int = 0
    """With an encoding, the position of the category that this feature indicates."""
    refuse_missing: Refuse | None = None
    """Set while no raw value gives the stand-in: `missing` is NaN, or outside `clip`. The refusal waits until the
    network is built, since a later clip may bring it inside, or another reading may make an empty cell an error."""
    outside_domain: Literal["cannot occur", "fails", "is filled", "is clipped"] = "cannot occur"
    """What has become of a value that the transform cannot take. A source may fill in its NaN, whereas a clip moves to
    the raw value and bounds it. Doing both would give another number than the source."""

    def at(self, scaling: Scaling, raw: float) -> float:
        """What this feature gives for a raw number, after the scaling."""
        return self._unclipped(scaling, min(max(raw, self.clip[0]), self.clip[1]))

    def _unclipped(self, scaling: Scaling, value: float) -> float:
        value = self.transform.apply(value) if self.transform else value
        value = self.curve.to_scaled(np.array([value]))[0] if self.curve else value
        if scaling.invertible:
            return float((value - scaling.offset) / scaling.scale)
        return float(value * scaling.factor + scaling.shift)

    def raw(self, scaling: Scaling, value: float) -> float:
        """The raw number that would give this value without the clip, or NaN. An infinite value is an open end."""
        raw = value * scaling.scale + scaling.offset if scaling.invertible else math.nan
        if math.isinf(value):
            curve_falls = self.curve and self.curve.points[0][1] > self.curve.points[1][1]
            return -raw if curve_falls else raw
        raw = self.curve.to_raw(np.array([raw]))[0] if self.curve else raw
        raw = float(self.transform.undo(raw) if self.transform else raw)
        # Beside a huge offset the value is lost in rounding.
        return raw if is_close(self._unclipped(scaling, raw), value, 1e-10) else math.nan

    def raw_bounds(self, scaling: Scaling, bounds: Bounds) -> Bounds | None:
        first, second = self.raw(scaling, bounds[0]), self.raw(scaling, bounds[1])
        return None if math.isnan(first) or math.isnan(second) else (min(first, second), max(first, second))


Reading = tuple[Feature, Scaling]
"""A value that comes straight from a column."""


@dataclass(eq=False, kw_only=True)
class Features(Step):
    """Its units are columns, or their indicators."""

    features: list[Feature]


def readings(graph: Graph, x: Value) -> list[Reading | None]:
    """For each value, its feature and scaling, if it comes straight from a column."""
    found: list[Reading | None] = []
    for unit, scaling in zip(x.units.tolist(), x.each_scaling(), strict=True):
        step = graph.step_of(unit)
        found.append((step.features[unit - step.start], scaling) if isinstance(step, Features) else None)
    return found


def filled(reading: Reading, value: Cell, refuse: Refuse) -> Reading:
    feature, scaling = reading
    if feature.missing is not None or feature.encoding:  # It is never missing.
        return reading
    if feature == Feature(feature.column) and scaling.is_plain:
        return feature._replace(missing=value), scaling
    raw = math.nan if isinstance(value, str) or value is None else feature.raw(scaling, value)
    if feature.outside_domain == "fails":
        feature = feature._replace(outside_domain="is filled")
    if not math.isnan(raw) and feature.outside_domain != "is clipped":
        return _with_missing(feature, raw, refuse), scaling
    if scaling.factor == 0 and is_close(scaling.shift, value):  # Any stand-in will do.
        return feature._replace(missing=0.0), scaling
    return feature._replace(missing=math.nan, refuse_missing=refuse), scaling


def _with_missing(feature: Feature, raw: float, refuse: Refuse) -> Feature:
    is_inside = is_close(min(max(raw, feature.clip[0]), feature.clip[1]), raw)
    return feature._replace(missing=raw, refuse_missing=None if is_inside else refuse)


def clipped(reading: Reading, bounds: Bounds) -> Reading | None:
    """None if no raw bounds do the same."""
    feature, scaling = reading
    if feature.encoding:
        return indicating(reading, lambda values: np.clip(values, *bounds))
    ends = feature.raw_bounds(scaling, bounds)
    if ends is None:
        return None
    if ends[0] > -math.inf and feature.outside_domain == "is filled":
        return None
    if ends[0] > -math.inf and feature.outside_domain == "fails":
        feature = feature._replace(outside_domain="is clipped")
    feature = feature._replace(clip=within(feature.clip, ends))
    if feature.refuse_missing and isinstance(feature.missing, float):
        feature = _with_missing(feature, min(max(feature.missing, ends[0]), ends[1]), feature.refuse_missing)
    return feature, scaling


def transformed(reading: Reading, transform: Transform, refuse: Refuse) -> Reading:
    feature, scaling = reading
    if feature.encoding:
        return indicating(reading, transform.apply)
    name, after = transform.function, Scaling()
    if name in ("log", "log10") and scaling.factor > 0 and scaling.shift in (0, scaling.factor):
        # log(a x) is log x + log a, and log(x + 1) is log1p x.
        base = 1.0 if name == "log" else math.log(10)
        if scaling.shift:
            transform, after = Transform("log1p"), Scaling.dividing(-math.log(scaling.factor), base)
        else:
            after = Scaling.multiplying(1.0, math.log(scaling.factor) / base)
    elif name == "sqrt" and scaling.factor > 0 and scaling.shift == 0:
        after = Scaling.multiplying(math.sqrt(scaling.factor))
    elif not scaling.is_plain:
        raise refuse(f"takes the {name} of a column that is already scaled, whereas a transform comes before scaling")
    if feature.transform or feature.curve:
        raise refuse("transforms a column for the second time")
    if np.isnan(transform.apply(feature.clip[0])):
        feature = feature._replace(outside_domain="fails")
    return feature._replace(transform=transform), after


def through_points(reading: Reading, curve: Column, refuse: Refuse) -> Reading:
    feature, scaling = reading
    if feature.encoding:
        return indicating(reading, curve.to_scaled)
    if feature.curve or not scaling.invertible:
        raise refuse("maps a column through points, though it is constant or has points already")
    moved = tuple(sorted((x * scaling.scale + scaling.offset, y) for x, y in curve.points))
    return feature._replace(curve=Column(points=moved)), Scaling()


def indicators(reading: Reading, labels: Sequence[Label], unknown: Label | None, refuse: Refuse) -> list[Feature]:
    feature, scaling = reading
    if feature != Feature(feature.column, feature.missing) or not scaling.is_plain:
        raise refuse("looks for categories in a column that another step has changed")
    listed = tuple(labels) if unknown is None or unknown in labels else (*labels, unknown)
    encoding = Input(categories=listed, unknown=unknown)
    missing = None
    if feature.missing is not None:  # A stand-in that is no category is one more unknown label.
        missing = encoding.categories[listed.index(feature.missing)] if feature.missing in listed else encoding.unknown
    return [Feature(feature.column, missing, encoding=encoding, category=k) for k in range(len(labels))]


def indicating(reading: Reading, function: Callable[[Array], Array]) -> Reading:
    """Any function takes an indicator's two values to two others, so a straight line does the same."""
    feature, scaling = reading
    off, on = function(np.array([feature.at(scaling, 0.0), feature.at(scaling, 1.0)])).tolist()
    return feature, Scaling.multiplying(on - off, off)


def within(bounds: Bounds, outer: Bounds) -> Bounds:
    return min(max(bounds[0], outer[0]), outer[1]), min(max(bounds[1], outer[0]), outer[1])


def is_close(a: Cell, b: Cell, tolerance: float = 1e-12) -> bool:
    if isinstance(a, (int, float)) and isinstance(b, (int, float)):
        return math.isclose(a, b, rel_tol=tolerance, abs_tol=tolerance)
    return a == b
