"""Bounds on every step of a graph: intervals forwards, and linear bounds backwards (the method known as CROWN).

To bound a weighted sum of some step's values from above, we replace each step in turn by what it reads: a linear one
exactly, and any other by its upper line where the coefficient is positive, and by its lower line where it is negative.
What remains is linear in the variables, and is largest at a corner of the box.

Rounding. A step's `size` is its value with every term taken as positive, back to the nearest steps that are not linear.
All rounding between those and the step, ours and `eval`'s, is within `graph.rounding` times that size. Whatever reads
the step pays for it: lines are moved apart by that much times their slope, and so is the final bound.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from nnspec.program.arrays import Array
from nnspec.proofs.bounds.curves import Lines
from nnspec.proofs.bounds.functions import Nonlinear, level_lines
from nnspec.proofs.bounds.graph import Graph
from nnspec.proofs.bounds.intervals import Interval, Mask
from nnspec.proofs.bounds.linear import Centre, Linear, Matrix
from nnspec.proofs.bounds.pruning import prunable_layers, prune
from nnspec.proofs.effort import CALL, Effort

Positions = NDArray[np.intp]

_LEAST_SIZE, _MOST_SIZE, _UNDERFLOW = 1e-100, 1e100, 1e-200
"""A larger size counts as infinite. So what coefficients lose to underflow, times the sizes, is below the third."""
_CHUNK_VALUES = 2**15
"""Coefficients go back in chunks that stay in the cache."""
_MOST_BLAMED = 24


class Plan:
    """Which steps of a graph are worth a linear bound of their own, and where each box remembers it."""

    def __init__(self, graph: Graph, labels: Positions, label_starts: Positions, goal: int | None = None) -> None:
        """Among the variables in each run of `labels`, exactly one is 1. `goal` is tightened as the caller asks."""
        self.graph, self.labels, self.label_starts, self.goal = graph, labels, label_starts, goal
        self.readers: dict[int, list[int]] = {} if goal is None else {goal: []}
        """For each step whose bounds a box remembers, the functions for whose sake they are tightened."""
        self.prunable = prunable_layers(graph)
        # Intervals are exact until values that depend on each other have been added up.
        mixings = [1 if len(labels) else 0]
        for index, step in graph.steps.items():
            mixes = isinstance(step, Matrix | Centre) or len(step.sources) > 1
            mixings.append(max(mixings[source] for source in step.sources) + mixes)
            if isinstance(step, Nonlinear):
                # A function's last source is the one that its bounds rest on.
                moves = graph.partners[index].moves if index in graph.partners else ()
                for source in (step.sources[-1], *moves[-1:]):
                    if isinstance(graph.steps.get(source), Linear):
                        self.readers.setdefault(source, []).extend([index] if mixings[source] > 1 else [])
        owners = {partner.moves[-1]: graph.steps[index].sources[-1] for index, partner in graph.partners.items()}
        self.moves = {move: owner for move, owner in owners.items() if owner in self.readers}
        """For each move between two programs, the step of the second that it belongs to."""
        ends = np.cumsum([0, *[graph.widths[index] for index in self.readers]])
        self.memory = {index: np.arange(*ends[place : place + 2]) for place, index in enumerate(self.readers)}
        self.remembered = int(ends[-1])
        self.rounding = graph.rounding
        functions = [step for step in graph.steps.values() if isinstance(step, Nonlinear)]
        self.box_values = sum(graph.widths) + sum(step.box_values for step in functions)

    def nothing_known(self, boxes: int) -> Array:
        return np.tile([[-np.inf], [np.inf]], (boxes, 1, self.remembered))


@dataclass(frozen=True, eq=False)
class _Band:
    """|value - (slope * u + intercept)| <= spread * u + margin, with room for all rounding.

    Where `paired`, this is of the value less its partner's, and u is the first move.
    """

    numbers: Array
    """Slope, spread, intercept and margin, each for (boxes, 1, values)."""
    slack: Array
    """Half the distance between the lines, in the middle."""
    paired: Mask | None = None

    def where(self, condition: Mask, otherwise: _Band, paired: Mask | None = None) -> _Band:
        numbers = np.where(condition[:, None], self.numbers, otherwise.numbers)
        return _Band(numbers, np.where(condition, self.slack, otherwise.slack), paired)


class Bounds:
    def __init__(
        self, plan: Plan, variables: Interval, known: Array, effort: Effort, wanted: Mask | None = None
    ) -> None:
        """`known` has (boxes, 2, plan.remembered) bounds that hold already, and is tightened in place. Once the effort
        is spent, intervals alone must do. `wanted` says which values of the plan's goal matter.
        """
        self._plan, self._effort = plan, effort
        whole = Interval(known[:, 0].min(axis=0), known[:, 1].max(axis=0))
        layers = plan.prunable if np.isfinite(whole.magnitude).any() else []
        self.graph, kept = prune(plan.graph, layers, {index: whole[place] for index, place in plan.memory.items()})
        """The values of hidden steps may lack positions that are 0. Where nothing is known yet, none do."""
        self.values, self._sizes = [variables], [_size(variables.magnitude)]
        self._bands: dict[int, _Band] = {}
        self._own_bands: dict[int, _Band] = {}
        """The same, but none that refers to a partner."""
        self.is_defined = np.ones(len(known), bool)
        """For each box, whether every function surely has a value."""
        for index, step in self.graph.steps.items():
            sources = [self.values[source] for source in step.sources]
            self.values.append(step.bounds(*sources))
            if isinstance(step, Nonlinear):
                self._sizes.append(_size(self.values[index].magnitude))
                self._bands[index] = self._own_bands[index] = self._band(index, step)
                if index in plan.graph.partners:
                    self._bands[index] = self._paired_band(index, step)
                self.is_defined &= step.is_defined(*sources)
                effort.spend(len(known) * step.box_cost + (120 if step.is_exact else 500) * CALL)
            else:
                size = step.unsigned(*[self._sizes[source] for source in step.sources])
                self._sizes.append(_size(size if step.constants is None else size + np.abs(step.constants)))
                effort.spend(len(known) * (10 * step.cost + 40 * step.width) + 60 * CALL)
            if index in plan.memory:
                place = plan.memory[index][kept.get(index, slice(None))]
                self.values[index] &= Interval(known[:, 0, place], known[:, 1, place])
                if index in plan.moves:
                    self._tighten_move(index)
                elif index not in plan.moves.values():
                    self._tighten(index, self._bent(index), self._bands)
        if plan.goal is not None and wanted is not None:
            for bands in (self._bands, self._own_bands) if plan.graph.partners else (self._bands,):
                self._tighten(plan.goal, wanted, bands)
        for index, place in plan.memory.items():
            place = place[kept.get(index, slice(None))]
            known[:, 0, place], known[:, 1, place] = self.values[index].low, self.values[index].high

    def highest(self, index: int, coefficients: Array, boxes: Positions) -> tuple[Array, Array]:
        """Upper bounds on coefficients[i, k] times a step's values, in boxes[i]; and their slopes in the variables."""
        rows = self._chunk(index, coefficients.shape[1])
        parts = [
            self._back(index, coefficients[start : start + rows], boxes[start : start + rows], self._bands)
            for start in range(0, len(boxes), rows)
        ]
        return np.concatenate([part[0] for part in parts]), np.concatenate([part[1] for part in parts])

    def _back(
        self,
        index: int,
        coefficients: Array,
        boxes: Positions,
        bands: Mapping[int, _Band],
        seen: Callable[[int, Array], None] | None = None,
    ) -> tuple[Array, Array]:
        """Throughout, the sum is at most `total` plus each waiting step's values times its coefficients."""
        total = self._plan.rounding * _dot(np.abs(coefficients), self._sizes[index][boxes]) + _UNDERFLOW
        waiting, work = {0: np.zeros((*total.shape, self.graph.widths[0])), index: coefficients}, 0.0
        while index := max(waiting):
            step, own = self.graph.steps[index], waiting.pop(index)
            work += own.size / step.width * step.cost + 12 * CALL
            if isinstance(step, Linear):
                shares = list(zip(step.sources, step.back(own), strict=True))
                if step.constants is not None:
                    total += (own.reshape(-1, step.width) @ step.constants).reshape(total.shape)
            else:
                if seen:
                    seen(index, own)
                shares = self._through_band(index, bands[index], own, boxes, total)
                if step.is_layer_wide:  # Its lines are often level, and then nothing goes further back.
                    shares = [(source, share) for source, share in shares if share.any()]
            for source, share in shares:
                waiting[source] = waiting[source] + share if source in waiting else share
        self._effort.spend(work)
        total += self._at_best_corner(waiting[0], boxes)
        return np.where(np.isfinite(total), total, np.inf), waiting[0]

    def _through_band(
        self, index: int, band: _Band, own: Array, boxes: Positions, total: Array
    ) -> list[tuple[int, Array]]:
        """Adds the lines' constants to `total`, and gives the coefficients on what they read."""
        source = self.graph.steps[index].sources[0]
        slope, spread, intercept, margin = band.numbers.take(boxes, axis=1)
        sizes = np.abs(own)
        total += np.vecdot(own, intercept)
        total += np.vecdot(sizes, margin)
        sizes *= spread
        sizes += own * slope
        if band.paired is None:
            return [(source, sizes)]
        partner = self.graph.partners[index]
        if band.paired.all():
            return [(partner.moves[0], sizes), (partner.step, own)]
        paired = band.paired[boxes, None]
        on_move = sizes * paired
        return [(source, sizes - on_move), (partner.moves[0], on_move), (partner.step, own * paired)]

    def _at_best_corner(self, slopes: Array, boxes: Positions) -> Array:
        middle, radius = self._corners
        total = _dot(slopes, middle[boxes]) + _dot(np.abs(slopes), radius[boxes])
        if len(labels := self._plan.labels):
            possible = np.where(self.values[0].high[boxes][:, None, labels] > 0, slopes[..., labels], -np.inf)
            total += np.maximum.reduceat(possible, self._plan.label_starts, axis=-1).sum(axis=-1)
        return total

    @cached_property
    def _corners(self) -> tuple[Array, Array]:
        """The middle and radius of the numeric variables. A bound that rests on an open one is infinite by its size."""
        variables, counts = self.values[0], np.isfinite(self._sizes[0])
        counts[:, self._plan.labels] = False
        return np.where(counts, variables.middle, 0.0), np.where(counts, variables.high / 2 - variables.low / 2, 0.0)

    def _tighten(self, index: int, wanted: Mask, bands: Mapping[int, _Band]) -> None:
        values, rows = self.values[index], self._chunk(index, 2)
        all_boxes, all_neurons = np.nonzero(wanted & np.isfinite(self._sizes[index]))
        for start in range(0, len(all_boxes), rows):
            if self._effort.is_spent:
                return
            boxes, neurons = all_boxes[start : start + rows], all_neurons[start : start + rows]
            both_ways = np.zeros((len(boxes), 2, values.low.shape[1]))
            both_ways[np.arange(len(boxes)), :, neurons] = -1.0, 1.0
            below, above = self._back(index, both_ways, boxes, bands)[0].T
            values.low[boxes, neurons] = np.maximum(values.low[boxes, neurons], -below)
            values.high[boxes, neurons] = np.minimum(values.high[boxes, neurons], above)

    def _tighten_move(self, move: int) -> None:
        """The second program's values are the first's plus the move. That is bound enough where the move is small."""
        ours, theirs = self.graph.steps[move].sources
        self._tighten(move, self._bent(move), self._bands)
        moves = self.values[move]
        values = self.values[ours] = self.values[ours] & self.values[theirs] + moves
        is_large = moves.high - moves.low > 0.01 * (values.high - values.low)
        self._tighten(ours, self._bent(ours) & is_large, self._own_bands)
        self.values[move] &= values - self.values[theirs]

    def _chunk(self, index: int, rows_each: int) -> int:
        """A wide layer gets enough rows for its matrix product to run at full speed."""
        widest = max(self.graph.widths[: index + 1])
        return max(1, max(_CHUNK_VALUES // widest, min(256, 32 * _CHUNK_VALUES // widest)) // rows_each)

    def _bent(self, index: int) -> Mask:
        """The values of a step that some reader has no exact line for."""
        wanted = np.zeros(self.values[index].low.shape, bool)
        for reader in self._plan.readers[index]:
            step = self.graph.steps[reader]
            assert isinstance(step, Nonlinear)
            if index in step.sources:
                wanted |= step.is_bent(self.values[index])
            else:  # A move, whose own sources are the two programs' values.
                ours, theirs = self.graph.steps[index].sources
                wanted |= step.is_bent(self.values[ours] | self.values[theirs])
        return wanted

    def _band(self, index: int, step: Nonlinear) -> _Band:
        sources, values = [self.values[source] for source in step.sources], self.values[index]
        band = self._with_room(step.lines(sources, values), step.sources[0])
        if (has_no_lines := np.isinf(band.slack)).any():
            return self._with_room(level_lines(values), step.sources[0]).where(has_no_lines, band)
        return band

    def _paired_band(self, index: int, step: Nonlinear) -> _Band:
        """For each value, lines around its difference from its partner's, if those are tighter than the two's own."""
        sources, values = [self.values[source] for source in step.sources], self.values[index]
        band, partner = self._own_bands[index], self.graph.partners[index]
        others = [self.values[source] for source in self.graph.steps[partner.step].sources]
        spans, both = [a | b for a, b in zip(sources, others, strict=True)], values | self.values[partner.step]
        lines = step.lines_of_change(spans, [self.values[move] for move in partner.moves])
        intercepts = lines.intercepts + np.array([-2.0, 2.0])[:, None, None] * step.error(spans, both)
        change = self._with_room(Lines(lines.slopes, intercepts, lines.terms + both.magnitude), partner.moves[0])
        # A near tie goes to the pair, which also tightens the moves after it. Having all values paired saves work, too.
        rounding = 100 * self._plan.rounding * self._sizes[partner.moves[0]]
        paired = change.slack < 1.3 * (band.slack + self._own_bands[partner.step].slack) + rounding
        return change.where(paired, band, paired)

    def _with_room(self, lines: Lines, source: int) -> _Band:
        """Level lines take nothing from their source, which may then be unbounded."""
        (gentle, steep), (below, above) = lines.slopes, lines.intercepts
        steepest = np.maximum(np.abs(gentle), np.abs(steep))
        is_level = steepest == 0
        terms = np.where(is_level, 0.0, steepest * self._sizes[source]) + np.abs(below) + np.abs(above) + lines.terms
        spread, margin = (steep - gentle) / 2, (above - below) / 2 + self._plan.rounding * _size(terms)
        slack = np.where(is_level, 0.0, spread * self.values[source].middle) + margin
        numbers = np.stack([(gentle + steep) / 2, spread, (below + above) / 2, margin])
        return _Band(numbers[:, :, None], np.where(np.isfinite(slack), slack, np.inf))

    def blame(self, index: int, coefficients: Array, boxes: Positions) -> tuple[Array, Array]:
        """A guess at how much of the slack in an upper bound each variable's width causes, and the bound's slopes.

        Each neuron's slack is shared among the variables by how far they move its sum. Early slack counts for more,
        since it also loosens the bounds on all later neurons.
        """
        weights: dict[int, Array] = {}
        slopes = self._back(index, coefficients[:, None], boxes, self._bands, weights.__setitem__)[1][:, 0]
        variables = self.values[0][boxes]
        radius, slopes = np.nan_to_num(variables.high / 2 - variables.low / 2, posinf=0.0), np.nan_to_num(slopes)
        reach = np.abs(slopes) * radius
        suspects = np.argsort(-reach - 1e-3 * radius * np.abs(slopes).mean() - 1e-30 * radius)[:, :_MOST_BLAMED]
        moves = {0: (suspects[..., None] == np.arange(radius.shape[1])) * radius[:, None]}
        shares = np.zeros(suspects.shape)
        for position in range(1, max(weights, default=0) + 1):
            step = self.graph.steps[position]
            self._effort.spend(2 * suspects.size * step.cost + 10 * CALL)
            if isinstance(step, Linear):
                moves[position] = step.forward(*[moves[source] for source in step.sources])
                continue
            band, sizes = self._bands[position], np.abs(moves[step.sources[-1]])
            sums, values = self.values[step.sources[0]][boxes], self.values[position][boxes]
            steepness = (values.high - values.low) / (sums.high - sums.low + _LEAST_SIZE)
            steepness = np.fmax(steepness, 0.0) * np.where(band.numbers[0, boxes, 0] < 0, -1, 1)
            moves[position] = moves[step.sources[0]] * steepness[:, None]
            if position in weights:
                sizes = sizes.sum(axis=-1, keepdims=True) if step.is_layer_wide else sizes
                slack = np.abs(weights[position][:, 0]) * band.slack[boxes] / 8 ** (position / len(self.graph.steps))
                shares += np.nan_to_num((sizes * (slack / (sizes.sum(axis=1) + 1e-300))[:, None]).sum(axis=-1))
        blame = 1e-3 * reach
        np.put_along_axis(blame, suspects, np.take_along_axis(blame, suspects, 1) + shares, 1)
        return blame, slopes


def _size(magnitudes: Array) -> Array:
    return np.where(magnitudes < _MOST_SIZE, magnitudes + _LEAST_SIZE, np.inf)


def _dot(rows: Array, vectors: Array) -> Array:
    """(boxes, k, n) by (boxes, n)."""
    return np.asarray(np.vecdot(rows, vectors[:, None]))
