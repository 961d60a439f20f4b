"""An elementwise function on intervals: its values, its slopes, and lines around it. All comes from its table entry.

This trusts the entry in two things, which the tests check for each. Its shape is as `Function` describes. And a curved
formula, in float64, is within a quarter of `ACCURACY` of the exact value at an argument that is within a quarter of
`_ARGUMENT` of the given one.

Most turns and bends lie between two floats. The function is level or straight there, so that the error of taking the
nearest float is of second order, far below `ACCURACY`.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from nnspec.engine.reference import NUMPY
from nnspec.program.arrays import Array
from nnspec.program.functions import FUNCTIONS
from nnspec.program.operations import Apply
from nnspec.proofs.bounds.intervals import ANYTHING, Interval, Mask, is_short

ACCURACY = 2.0**-40
UNDERFLOW = 1e-280
"""More than a formula can lose to underflow."""
_OVERFLOW = 1e280
"""Less than any value whose formula overflows."""
_ARGUMENT = 2.0**-48
_MOST_PERIODIC = 2.0**20
"""Further out, rounding blurs where in its period an argument lies."""
_EXACT = ("relu", "clamp", "step")
"""These only choose among their argument and their parameters. Leaving one out would merely widen its bounds."""
_BISECTIONS = 8


@dataclass(frozen=True, eq=False)
class Lines:
    """slopes[0] * u + intercepts[0] <= value <= slopes[1] * u + intercepts[1], but for the rounding of these numbers.

    That rounding is relative to `terms`, the slopes times u, and the intercepts. NaN stands for no such lines.
    """

    slopes: Array
    intercepts: Array
    terms: Array


class Curve:
    def __init__(self, op: Apply, rounding_matters: bool) -> None:
        """Where `rounding_matters`, bounds also hold what `eval` computes. Else they may end on an exact limit."""
        function, parameters = op.function, op.parameters
        self.is_exact, self.is_straight = function.name in _EXACT, function.straight
        self._formula = partial(function.formula, NUMPY, **parameters)
        self._slope = partial(function.slope, NUMPY, **parameters)
        self._period = function.period
        self._is_partial = bool(np.isfinite(function.domain(**parameters)).any())

        # `along` subtracts points from each other, so its error follows their size and not that of its result.
        points = np.array(parameters.get("points", ())).reshape(-1, 2)
        largest = np.abs(points).max(axis=0, initial=0.0)
        self._least_error = UNDERFLOW + (_ARGUMENT * largest[1] if largest.max() < 1e100 else np.inf)

        corners, turns, self._jumps = (
            np.array(places(**parameters), np.float64) for places in (function.corners, function.turns, function.jumps)
        )
        self._breaks = np.unique(np.concatenate([corners, _with_neighbours(self._jumps), function.bends(**parameters)]))
        """Between two of these the function is smooth, and curves one way."""
        self._places = np.union1d(self._breaks, turns)
        """Between two of these it also only rises or only falls."""
        self._sides = np.union1d(self._breaks, _with_neighbours(corners))
        """Between two of these its slope only rises or only falls."""

        self._set_pieces(points, turns, is_smooth=not len(corners) + len(self._jumps))
        self._at_anchors: Interval | None = None
        """Any value lies between those at the anchors on its two sides, which are often known exactly."""
        if not (rounding_matters or self.is_exact or self._period):
            self._at_anchors = self._exact_where_known(points, function.name in FUNCTIONS)
        self._at_places, self._slope_at_sides = self._at(self._places), self._slope_at(self._sides)
        self._limits = self._global_limits(rounding_matters)

        before, at, after = self._formula(_with_neighbours(self._jumps)).reshape(3, -1)
        self._arrives, self._leaves = np.sign(at - before), np.sign(after - at)
        """Which way the value moves on reaching each jump, and on passing it."""

    def _set_pieces(self, points: Array, turns: Array, is_smooth: bool) -> None:
        """Anchors cut the whole line into pieces, each of which rises, falls or is level."""
        anchors = np.array([-np.inf, np.inf, *self._places, *([] if self.is_straight else [0.0])])
        if len(points):
            anchors = np.append(anchors[(anchors < points[0, 0]) | (anchors > points[-1, 0])], points[:, 0])
        self._anchors = anchors = np.unique(anchors)
        # Pieces overlap at a turn that lies between two floats.
        is_rounded = np.isin(anchors, turns) & ~is_short(anchors)
        starts, ends = (np.where(is_rounded, np.nextafter(anchors, to), anchors) for to in (-np.inf, np.inf))
        self._pieces = Interval(starts[:-1], ends[1:])
        self._directions = np.sign(np.diff(self._formula(anchors)))
        if is_smooth and not (self.is_straight or len(turns)):
            # It goes one way throughout. A transform may have no value at some anchors, so ask its slope.
            self._directions[:] = np.sign(np.nansum(self.plain_slope(np.array([0.0, 1.0]))))

    @property
    def pieces(self) -> int:
        return len(self._breaks) + 1

    def plain_slope(self, u: Array) -> Array:
        """As computed, for guesses."""
        return np.broadcast_to(self._slope(u), u.shape)

    def is_defined(self, u: Interval) -> Mask:
        if not self._is_partial:
            return np.ones(u.low.shape, bool)
        return np.asarray(~np.isnan(self._formula(np.concatenate([_around(u.low), _around(u.high)]))).any(axis=0))

    def is_bent(self, u: Interval) -> Mask:
        """Whether it may be more than one straight line there."""
        if not self.is_straight:
            return np.asarray(u.high - u.low > 1e-9 * u.magnitude)
        breaks = _along_first(self._breaks, u)
        return np.asarray(((u.low < breaks) & (breaks < u.high)).any(axis=0)) | self._jump_directions(u).any(axis=0)

    def values(self, u: Interval) -> Interval:
        """The extremes lie at the ends, or at a place between them."""
        return self._extremes(u, self._at, self._places, self._at_places) & self._limits

    def slopes(self, u: Interval) -> Interval:
        """Holds (f(b) - f(a)) / (b - a) for any a and b in u. A jump makes that infinite."""
        found = self._extremes(u, self._slope_at, self._sides, self._slope_at_sides)
        low, high = found.low, found.high
        if not self._period:
            # A slope too small to compute still has the sign of its piece.
            starts, ends = _along_first(self._pieces.low, u), _along_first(self._pieces.high, u)
            touched = np.where(u.low < u.high, (starts < u.high) & (u.low < ends), (starts <= u.high) & (u.low <= ends))
            directions = _along_first(self._directions, u)
            low = np.where((~touched | (directions >= 0)).all(axis=0), np.maximum(low, 0.0), low)
            high = np.where((~touched | (directions <= 0)).all(axis=0), np.minimum(high, 0.0), high)
            # A piece between two neighbouring floats has a slope that no float shows.
            low = np.where((touched & (directions < 0)).any(axis=0) & (low >= 0) & (u.low < u.high), -np.inf, low)
            high = np.where((touched & (directions > 0)).any(axis=0) & (high <= 0) & (u.low < u.high), np.inf, high)
        down, up = self._jump_directions(u)
        return Interval(np.where(down, -np.inf, low), np.where(up, np.inf, high)).where(self.is_defined(u), ANYTHING)

    def error(self, u: Interval, values: Interval) -> Array | float:
        """How far `eval` may be from the exact value."""
        if self.is_exact:
            return 0.0
        error = ACCURACY * values.magnitude + self._least_error
        return error if self.is_straight else error + _ARGUMENT * u.magnitude * self.slopes(u).magnitude

    def lines(self, u: Interval, values: Interval) -> Lines:
        """Any slope gives true lines, since the intercepts are then bounded for it. We try the chord's and the
        tangent's, and keep for each side the one that is tighter in the middle.
        """
        knots = self._knots(u)
        at_knots, middle = self._at(knots), u.middle
        tangent = self.plain_slope(middle)
        chord = (at_knots.low[-1] - at_knots.low[0]) / (u.high - u.low)
        slopes = np.stack([np.where(u.high - u.low > 1e-9 * u.magnitude, chord, tangent), tangent])
        tilt = slopes[:, None] * knots
        lowest, highest = (at_knots.low - tilt).min(axis=1), (at_knots.high - tilt).max(axis=1)
        terms = values.magnitude
        if not self.is_straight:
            below, above, steepest = self._tangents(knots[:-1], knots[1:], slopes[:, None])
            lowest, highest = np.minimum(lowest, below), np.maximum(highest, above)
            terms = terms + steepest * u.magnitude
        at_middle = slopes * middle
        better = np.stack([np.less(*(lowest + at_middle)), np.greater(*(highest + at_middle))])
        error = self.error(u, values)
        intercepts = [np.where(better[0], *lowest[::-1]) - error, np.where(better[1], *highest[::-1]) + error]
        return Lines(np.where(better, slopes[1], slopes[0]), np.stack(intercepts), terms)

    def _tangents(self, starts: Array, ends: Array, slopes: Array) -> tuple[Array, Array, Array]:
        """A piece that curves one way lies between its chord and any of its tangents. So f(u) - slope * u is bounded
        by its values at the ends, and those of one tangent. The tightest is the one with the same slope.
        """
        step = (ends - starts) / 2
        touch = np.broadcast_to(starts + step, (len(slopes), *starts.shape))
        curving = np.sign(self.plain_slope(ends - step / 256) - self.plain_slope(starts + step / 256))
        for _ in range(_BISECTIONS):
            step = step / 2
            touch = touch + np.sign(slopes - self.plain_slope(touch)) * (curving * step)
        touch = np.clip(touch, starts, ends)
        value, slope, tilt = self._at(touch), self._slope_at(touch), slopes * touch
        least, most, back, on = slope.low - slopes, slope.high - slopes, starts - touch, ends - touch
        below = value.low - tilt + np.minimum(most * back, least * on)
        above = value.high - tilt + np.maximum(least * back, most * on)
        return below.min(axis=1), above.max(axis=1), slope.magnitude.max(axis=(0, 1))

    def _knots(self, u: Interval) -> Array:
        """The ends of u with the breaks between them, in order. NaN if a periodic function has too many."""
        breaks = _along_first(self._breaks, u)
        if self._period:
            breaks = np.sort(self._next_repeat(breaks, u), axis=0)
            breaks = np.where((u.high - u.low < self._period) & (u.magnitude < _MOST_PERIODIC), breaks, np.nan)
        return np.concatenate([u.low[None], np.minimum(np.maximum(breaks, u.low), u.high), u.high[None]])

    def _next_repeat(self, places: Array, u: Interval) -> Array:
        assert self._period
        return np.asarray(places + self._period * np.ceil((u.low - places) / self._period))

    def _extremes(self, u: Interval, at: Callable[[Array], Interval], places: Array, known: Interval) -> Interval:
        spots = _along_first(places, u)
        if self._period:
            is_far = u.magnitude >= _MOST_PERIODIC
            u = Interval(np.where(is_far, 0.0, u.low), np.where(is_far, 2 * self._period, u.high))
            spots = self._next_repeat(spots, u)
        inside = (spots <= u.high) if self._period else (u.low <= spots) & (spots <= u.high)
        low = np.where(inside, _along_first(known.low, u), np.inf).min(axis=0, initial=np.inf)
        high = np.where(inside, _along_first(known.high, u), -np.inf).max(axis=0, initial=-np.inf)
        return at(u.low) | at(u.high) | Interval(low, high)

    def _at(self, u: Array) -> Interval:
        """The value at each u."""
        if self.is_exact:
            return Interval.point(self._formula(u))
        found = self._computed(self._formula, u, self._least_error)
        if self._at_anchors is None:
            return found
        before, after = np.searchsorted(self._anchors, u, "right") - 1, np.searchsorted(self._anchors, u)
        around = self._at_anchors[before] | self._at_anchors[np.minimum(after, len(self._anchors) - 1)]
        return found & around.where(~np.isnan(u), ANYTHING)

    def _slope_at(self, u: Array) -> Interval:
        if self.is_exact:
            return Interval.point(self.plain_slope(u))
        return self._computed(self.plain_slope, u, UNDERFLOW if np.isfinite(self._least_error) else np.inf)

    def _computed(self, formula: Callable[[Array], Array], u: Array, least_error: float) -> Interval:
        if self.is_straight:
            low = high = formula(u)
            low = high = np.where(np.isinf(low) & np.isfinite(u), np.nan, low)
        else:
            results = formula(_around(u))
            low, high = results.min(axis=0), results.max(axis=0)
        low, high = np.where(low == np.inf, _OVERFLOW, low), np.where(high == -np.inf, -_OVERFLOW, high)
        return Interval.between(
            low - ACCURACY * np.abs(low) - least_error, high + ACCURACY * np.abs(high) + least_error
        )

    def _exact_where_known(self, points: Array, is_activation: bool) -> Interval:
        """The values at the anchors. They are exact at the corners of straight lines, where they are stored numbers;
        at an activation's limits; at a transform's, if that is 0 or -1; and where a curve takes a round number, such
        as sigmoid(0).
        """
        computed = self._formula(self._anchors)
        at_limit = is_activation | np.isin(computed, (0.0, -1.0))
        elsewhere = self.is_straight | is_short(computed)
        is_known = np.where(np.isinf(self._anchors), at_limit, elsewhere) & np.isfinite(computed)
        exact = computed.copy()
        if len(points):
            exact[np.isin(self._anchors, points[:, 0])] = points[:, 1]
        return Interval.point(exact).where(is_known, self._at(self._anchors))

    def _global_limits(self, rounding_matters: bool) -> Interval:
        """A periodic function stays between its values at its turns. Round ones are exact."""
        if not self._period or rounding_matters:
            return ANYTHING
        computed = self._formula(self._places)
        return Interval.point(computed).where(is_short(computed), self._at_places).hull()

    def _jump_directions(self, u: Interval) -> Mask:
        """Whether a jump downwards, and whether one upwards, lies within each interval."""
        jumps = _along_first(self._jumps, u)
        arrives = ((u.low < jumps) & (jumps <= u.high)) * _along_first(self._arrives, u)
        leaves = ((u.low <= jumps) & (jumps < u.high)) * _along_first(self._leaves, u)
        return np.stack([((arrives < 0) | (leaves < 0)).any(axis=0), ((arrives > 0) | (leaves > 0)).any(axis=0)])


def _with_neighbours(places: Array) -> Array:
    """The floats just before them, then they, then the floats just after."""
    return np.concatenate([np.nextafter(places, -np.inf), places, np.nextafter(places, np.inf)])


def _around(u: Array) -> Array:
    """Two arguments whose computed values lie on both sides of the exact one at u."""
    return np.stack([u * (1 - _ARGUMENT), u * (1 + _ARGUMENT)])


def _along_first(values: Array, u: Interval) -> Array:
    """Shaped to be compared with every element of u."""
    return values.reshape(-1, *[1] * u.low.ndim)
