"""The network's input columns. A source may read a column in several ways, and one `Input` must serve them all."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from nnspec.core.build.features import (
    UNBOUNDED,
    Bounds,
    Feature,
    Reading,
    indicating,
    is_close,
    within,
)
from nnspec.core.build.graph import Scaling
from nnspec.core.columns import Cell, Input, Interval, Label
from nnspec.diagnostics import error, quote

_RAW, _PLAIN = Input(), Scaling()


class Columns:
    """A column takes the scaling of its first reading, and the others are relative to that.

    Of the `groups` of columns, those are kept of which anything is read.
    """

    def __init__(
        self, names: Sequence[str], groups: Sequence[range], ranges: Mapping[int, Bounds], read: Iterable[Reading]
    ) -> None:
        by_column: dict[int, list[Reading]] = {}
        for reading in read:
            by_column.setdefault(reading[0].column, []).append(reading)
        self.kept = [column for group in groups if any(c in by_column for c in group) for column in group]
        self.width = 0
        """The number of input neurons."""
        self._inputs: dict[int, Input] = {}
        """Only the columns that have a name or a setting."""
        self._scalings: dict[int, Scaling] = {}
        self._first_neurons: dict[int, int] = {}
        for number, column in enumerate(self.kept, 1):
            untouched = [(Feature(column), _PLAIN)]
            uses = by_column.get(column, untouched)
            self._scalings[column] = scaling = uses[0][1] if uses[0][1].invertible else _PLAIN
            if names[column] or column in ranges or uses != untouched:
                stated = ranges.get(column, UNBOUNDED)
                self._inputs[column] = input_for(names[column] or f"x{number}", uses, scaling, stated)
            self._first_neurons[column] = self.width
            self.width += self._inputs.get(column, _RAW).width

    @property
    def inputs(self) -> list[Input] | None:
        return [self._inputs.get(column, _RAW) for column in self.kept] if self._inputs else None

    def neuron(self, reading: Reading) -> tuple[int, Scaling, Bounds]:
        """The input neuron for a reading, and the scaling and then clipping that are left to do."""
        feature, scaling = reading
        first_neuron, column = self._first_neurons[feature.column], self._inputs.get(feature.column)
        if column is None:
            return first_neuron, _PLAIN, UNBOUNDED
        if feature.encoding:
            position = column.position(feature.encoding.categories[feature.category])
            assert position is not None
            return first_neuron + position, indicating(reading, np.asarray)[1], UNBOUNDED
        bounds = UNBOUNDED
        if feature.clip != column.bounds and scaling.invertible:
            first, second = (feature.at(scaling, end) for end in UNBOUNDED)
            bounds = min(first, second), max(first, second)
        return first_neuron, _remaining(self._scalings[feature.column], scaling), bounds


def input_for(name: str, uses: Sequence[Reading], scaling: Scaling, stated_range: Bounds) -> Input:
    """The one column that serves all these readings, and applies this scaling."""
    features = [feature for feature, _ in uses]
    first, missing = features[0], _stand_in(name, uses)
    clips = {feature.clip for feature in features}
    kinds = {(f.transform, f.curve, f.encoding and (f.encoding.unknown,)) for f in features}
    if len(kinds) > 1 or (len(clips) > 1 and (first.transform or first.curve)):
        raise error("unsupported", f"the input {quote(name)} is transformed or encoded in two ways; a column has one")
    if first.encoding:
        return Input(name, missing=missing, categories=_all_labels(name, features), unknown=first.encoding.unknown)
    clip = min(low for low, _ in clips), max(high for _, high in clips)
    points = first.curve.points if first.curve else ()
    if points and not scaling.is_plain:
        points, scaling = tuple((x, y * scaling.factor + scaling.shift) for x, y in points), _PLAIN
    return Input(
        name,
        offset=scaling.offset + 0.0,  # Adding 0 turns -0.0 into 0.0.
        scale=scaling.scale,
        points=points,
        missing=float(missing) if isinstance(missing, bool) else missing,
        clip=_open(clip),
        transform=first.transform,
        range=_open(_usable_range(stated_range, clip, first)),
    )


def _remaining(done: Scaling, wanted: Scaling) -> Scaling:
    """What must follow the scaling that is done, to give the one that is wanted."""
    if wanted == done:
        return _PLAIN
    if wanted.invertible:
        return Scaling.multiplying(done.scale / wanted.scale, (done.offset - wanted.offset) / wanted.scale)
    return Scaling.multiplying(done.scale, done.offset).then(wanted)


def _stand_in(name: str, uses: Sequence[Reading]) -> Cell:
    """The column's `missing`. None if any reading has none, since the source then fails on an empty cell."""
    if any(feature.missing is None for feature, _ in uses):
        return None
    # A reading that is multiplied by 0 gives the same for any raw stand-in, if it has one.
    deciding = [feature for feature, scaling in uses if scaling.factor != 0 or feature.missing != feature.missing]
    if not deciding:
        first = uses[0][0]
        return (
            min(max(first.missing, first.clip[0]), first.clip[1]) if isinstance(first.missing, float) else first.missing
        )
    missing = deciding[0].missing
    for feature in deciding:
        if feature.refuse_missing:
            raise feature.refuse_missing("treats a missing cell unlike any of its column's values")
        if not is_close(feature.missing, missing):
            raise error("unsupported", f"the input {quote(name)} has two different stand-ins for a missing cell")
    return missing


def _usable_range(stated: Bounds, clip: Bounds, feature: Feature) -> Bounds:
    """The stated range within the clip, and open at an end that the transform cannot take."""
    if stated == UNBOUNDED:
        return stated
    low, high = within(stated, clip)
    if not feature.transform or not np.isnan(feature.transform.apply(low)):
        return low, high
    return UNBOUNDED if np.isnan(feature.transform.apply(high)) else (-math.inf, high)


def _all_labels(name: str, features: list[Feature]) -> tuple[Label, ...]:
    encodings = {id(feature.encoding): feature.encoding for feature in features if feature.encoding}
    labels = tuple(dict.fromkeys(label for encoding in encodings.values() for label in encoding.categories))
    for feature in features:
        own = feature.encoding
        if own and len(own.categories) < len(labels) and own.categories[feature.category] == own.unknown:
            raise error("unsupported", f"a label of the input {quote(name)} is known to one step, but not to another")
    return labels


def _open(bounds: Bounds) -> Interval:
    low, high = bounds
    return low + 0.0 if low > -math.inf else None, high + 0.0 if high < math.inf else None
