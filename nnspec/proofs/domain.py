"""From boxes of rows to the variables of a graph, on which all bounds rest.

The variables are the first network's input neurons, followed by what the second network's differ in.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nnspec.core.columns import Input
from nnspec.core.keys import settings
from nnspec.core.network import Network
from nnspec.core.properties import Property
from nnspec.program.arrays import Array
from nnspec.program.operations import OneHot
from nnspec.proofs.bounds.graph import Graph
from nnspec.proofs.bounds.intervals import ZERO, Interval
from nnspec.proofs.bounds.linear import Weighted
from nnspec.proofs.points import CHOICE, NUMBER, Choice, Points, Span


class Preparation:
    """What a network does to its numeric columns before the first layer."""

    def __init__(self, net: Network, rounding_matters: bool) -> None:
        program = net.program
        last = program.operations[program.input_neurons]
        end = last.sources[0] if isinstance(last, OneHot) else program.input_neurons
        self.graph = Graph(len(net.inputs))
        self._end = self.graph.include(program, {0: 0}, end, rounding_matters=rounding_matters)[end]

    def values(self, numbers: Interval) -> Interval:
        return self.graph.intervals(numbers)[self._end]

    def slopes(self, numbers: Interval, either_way: bool = False) -> Interval:
        ones = Interval.point(np.ones(numbers.low.shape))
        return self.graph.slopes(self.graph.intervals(numbers), ones, either_way)[self._end]


class Domain(Points):
    def __init__(self, nets: Sequence[Network], spans: Sequence[Span], rounding_matters: bool = False) -> None:
        """Where `rounding_matters`, as it does to the winner, all bounds hold for what `eval` computes as well as for
        the exact values.
        """
        super().__init__(nets, spans)
        self._rounding_matters = rounding_matters
        self.preparations = [Preparation(net, rounding_matters) for net in nets]
        self._widths = np.array([column.width for column in self.columns])
        self.first_neurons = np.cumsum(self._widths) - self._widths
        self._set_variables()

    @classmethod
    def of(cls, net: Network, claim: Property, rounding_matters: bool = False) -> Domain:
        return cls([net], [_span(column, claim) for column in net.inputs], rounding_matters)

    def within(self, low: Array, high: Array) -> Self:
        twin = super().within(low, high)
        vars(twin).pop("directions", None)  # It was cached for the old numbers.
        return twin

    def _set_variables(self) -> None:
        neurons = int(self._widths.sum())
        old, new = self.nets[0].inputs, self.nets[-1].inputs
        stand_ins = self._choice_cells[:, self._first_choices + self.high[CHOICE].astype(np.intp)]
        self._stand_ins = [
            preparation.values(Interval.point(np.where(self.is_numeric, np.nan_to_num(cells), 0.0)[None]))
            for preparation, cells in zip(self.preparations, stand_ins, strict=True)
        ]
        self._alike = np.array([_scaling(a) == _scaling(b) for a, b in zip(old, new, strict=True)])
        ratios = [a.scale / b.scale if a.transform == b.transform else 1.0 for a, b in zip(old, new, strict=True)]
        self._ratios = np.where(np.isfinite(ratios), ratios, 1.0)
        two_stand_ins = (self.high[CHOICE] > 0) & (stand_ins[0] != stand_ins[-1])
        self._gaps = np.flatnonzero(self.is_numeric & (~self._alike | two_stand_ins))
        """The numeric columns where the second network's neuron is the first's, times a ratio, plus a variable."""

        # Each label has a variable that is 1 when it is chosen: its neuron, unless the networks take it differently.
        self._labels = np.flatnonzero(~self.is_numeric[self._choice_columns])
        columns = self._choice_columns[self._labels]
        self._label_neurons = self.first_neurons[columns] + self._choice_cells[:, self._labels].astype(np.intp)
        self._is_split = self._label_neurons[0] != self._label_neurons[-1]
        own = neurons + len(self._gaps) + np.cumsum(self._is_split) - 1
        self.label_variables = np.where(self._is_split, own, self._label_neurons[0])
        self.label_starts = np.unique(columns, return_index=True)[1]
        """Where each column's begin among `label_variables`. Exactly one of them is 1."""
        self.variable_columns = np.concatenate(
            [np.repeat(np.arange(len(old)), self._widths), self._gaps, columns[self._is_split]]
        )

    def new_graph(self) -> tuple[Graph, list[int]]:
        """With the step that gives each network's input neurons."""
        graph, neurons = Graph(len(self.variable_columns)), int(self._widths.sum())
        if len(self.variable_columns) == neurons:
            return graph, [0] * len(self.nets)
        steps, own = [], graph.pick(0, np.arange(neurons))
        for side in (0, 1):
            extras = list(
                zip(self._label_neurons[side, self._is_split], self.label_variables[self._is_split], strict=True)
            )
            if side:
                extras += zip(self.first_neurons[self._gaps], range(neurons, neurons + len(self._gaps)), strict=True)
            # A neuron has at most two extras: for the empty cell, and for an unlisted label.
            positions, weights = np.zeros((2, neurons), np.intp), np.zeros((3, neurons))
            weights[0] = np.repeat(self._ratios, self._widths) if side else 1.0
            for neuron, variable in extras:
                term = int(weights[1, neuron])
                positions[term, neuron], weights[1 + term, neuron] = variable, 1.0
            steps.append(graph.add(Weighted([own, *[graph.pick(0, row) for row in positions]], weights)))
        return graph, steps

    def graph_to(self, operation: int = -1) -> tuple[Graph, dict[int, int]]:
        """Of the first network, up to an operation, and the step that gives each operation's values."""
        program, (graph, inputs) = self.nets[0].program, self.new_graph()
        places, last = {program.input_neurons: inputs[0]}, operation % len(program.operations)
        return graph, graph.include(program, places, last, rounding_matters=self._rounding_matters)

    def variables(self, low: Array, high: Array) -> Interval:
        """Their bounds in each box."""
        numbers = Interval(low[:, NUMBER], high[:, NUMBER])
        prepared = self.preparations[0].values(numbers)
        found = self._with_empty_cell(prepared, self._stand_ins[0], low, high)
        if len(self._labels) or len(self._gaps):
            found = found[:, self.variable_columns].where(self.is_numeric[self.variable_columns], ZERO)
        if len(self._gaps):
            place = slice(int(self._widths.sum()), int(self._widths.sum()) + len(self._gaps))
            empty = self._stand_ins[1] - self._stand_ins[0] * Interval.point(self._ratios)
            gaps = self._with_empty_cell(self._gap(numbers, prepared), empty, low, high)[:, self._gaps]
            found.low[:, place], found.high[:, place] = gaps.low, gaps.high
        if len(self._labels):
            columns = self._choice_columns[self._labels]
            first, last = low[:, CHOICE, columns], high[:, CHOICE, columns]
            choice = self._labels - self._first_choices[columns]
            found.low[:, self.label_variables] = (first == choice) & (choice == last)
            found.high[:, self.label_variables] = (first <= choice) & (choice <= last)
        return found

    def trim(self, low: Array, high: Array, needed: Interval) -> None:
        """Cut off, in place, the ends of each box's numbers whose variables lie wholly outside the needed ones.

        Where to cut is a guess, which is right for plain scaling. It is checked before it is taken.
        """
        needed, prepare = needed[:, self.first_neurons], self.preparations[0].values
        first, last = low[:, NUMBER], high[:, NUMBER]
        start, end = prepare(Interval.point([first, last])).middle
        shares = (np.stack([needed.low, needed.high]) - start) / (end - start)
        shares = np.stack([shares.min(axis=0) - 1e-6, shares.max(axis=0) + 1e-6])
        cuts = self.between(first, last, np.clip(shares, 0.0, 1.0))
        ends = prepare(Interval(np.stack([first, cuts[1]]), np.stack([cuts[0], last])))
        is_safe = ((ends.high < needed.low) | (ends.low > needed.high)) & self.is_numeric & (cuts[0] <= cuts[1])
        low[:, NUMBER], high[:, NUMBER] = np.where(is_safe, cuts, np.stack([first, last]))

    def _with_empty_cell(self, number: Interval, empty: Interval, low: Array, high: Array) -> Interval:
        if not self.has_choices:
            return number
        return number.where(high[:, CHOICE] == 0, (number | empty).where(low[:, CHOICE] == 0, empty))

    def _gap(self, numbers: Interval, first: Interval) -> Interval:
        """The second network's neurons less the first's times the ratios, by the mean value theorem where it helps."""
        ratios, (old, new) = Interval.point(self._ratios), self.preparations
        gap = new.values(numbers) - first * ratios
        # The theorem is about exact values, which is not enough before a jump.
        if not any(net.program.in_order for net in self.nets):
            middle = Interval.point(np.clip(np.nan_to_num(numbers.middle), numbers.low, numbers.high))
            slopes = new.slopes(numbers) - old.slopes(numbers) * ratios
            gap &= new.values(middle) - old.values(middle) * ratios + slopes * (numbers - middle)
        return ZERO.where(self._alike, gap)

    @cached_property
    def directions(self) -> Array:
        """A guess at whether each column's neuron rises or falls with its number."""
        ends = self.preparations[0].values(Interval.point([self.search_box.low, self.search_box.high])).middle
        return np.where(ends[1] < ends[0], -1.0, 1.0)

    def by_column(self, scores: Array) -> Array:
        """Add up the scores of each column's variables."""
        if len(self.variable_columns) == len(self.columns):
            return scores
        order: NDArray[np.intp] = np.argsort(self.variable_columns, kind="stable")
        starts = np.searchsorted(self.variable_columns[order], np.arange(len(self.columns)))
        return np.add.reduceat(scores[:, order], starts, axis=1)


def _span(column: Input, claim: Property) -> Span:
    """A `missing` that is among the values anyway needs no choice of its own."""
    if column.categories:
        positions = {column.position(label): label for label in claim.labels(column)}
        return Span(choices=tuple(Choice(label, (float(position or 0),)) for position, label in positions.items()))
    low, high = claim.interval(column)
    is_apart = claim.covers_missing(column) and not low <= column.missing_cell <= high
    return Span(low, high, (Choice(None, (column.missing_cell,)),) if is_apart else ())


def _scaling(column: Input) -> list[Any]:
    """All that decides what a number becomes."""
    keys = [key for key in settings("input") if key.affects == "function" and key.name not in ("missing", "unknown")]
    return [key.value(column) for key in keys]
