"""The three versions of a network, laid over each other."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nnspec import limits
from nnspec.core.network import Network
from nnspec.core.rows.matching import fold
from nnspec.program.arrays import Array
from nnspec.review.align.alignment import Alignment, align
from nnspec.review.align.pairing import NONE, Indices, Mask, Pairing
from nnspec.review.merge.decisions import ABSENT, BASE, OURS, SIDE_NAMES, SIDES, THEIRS, Clash, other
from nnspec.review.merge.roster import Roster, each, first


@dataclass
class Grid:
    """One layer of the merged network, in all three versions."""

    layers: tuple[Any, ...]
    """Each version's `Layer`, or ABSENT."""
    neurons: Roster
    sources: Roster
    numbers: Array
    """(version, neuron id, source id), with the thresholds as a last source. NaN where a version has no number."""
    edits: Mask
    """Where a version changed a number, or made a new connection."""
    retrained: tuple[str, ...]
    """For each version, a clause that says so, or an empty text."""


class Plan:
    def __init__(self, nets: Sequence[Network]) -> None:
        self.nets = nets
        self.alignments = {side: align(nets[BASE], nets[side]) for side in SIDES}
        ours, theirs = self.alignments.values()
        self.inputs = Roster(ours.inputs, theirs.inputs, self._input_key)
        self.slot_owners = [
            [(i, label) for i, c in enumerate(n.inputs) for label in c.categories or [None]] for n in nets
        ]
        """For each version's input neurons, their input and category."""
        self.slots = Roster(ours.slots, theirs.slots, self._slot_key)
        self.layers = Roster(ours.layers, theirs.layers, lambda side, position: position)
        self.layer_order = self._layer_order()
        self.grids: list[Grid] = []
        for layer in self.layer_order:
            self.grids.append(self._grid(layer))
        self.retrained = ["", *map(self._retraining, SIDES)]
        """For each version, a clause that says so, or an empty text."""
        for grid in self.grids:
            grid.retrained = tuple(own or whole for own, whole in zip(grid.retrained, self.retrained, strict=True))
        for side in SIDES:
            if self.retrained[side] and self.layers.ids[other(side)] not in (
                self.layers.ids[BASE],
                self.layers.ids[side],
            ):
                raise Clash(f"{self.retrained[side]}, and {SIDE_NAMES[other(side)]} added or removed layers")

    def _retraining(self, side: int) -> str:
        """Retraining fits a layer to all the others as they were. One that both sides have is part of their base."""
        grids = dict(zip(self.layer_order, self.grids, strict=True))
        for layer in sorted(self.alignments[side].retrained() & grids.keys()):
            numbers = grids[layer].numbers
            if not np.array_equal(numbers[OURS], numbers[THEIRS], equal_nan=True):
                return f"{SIDE_NAMES[side]} retrained {grids[layer].layers[side].name}"
        return ""

    def _input_key(self, side: int, position: int) -> tuple[str, bool]:
        column = self.nets[side].inputs[position]
        return fold(column.name), bool(column.categories)

    def _slot_key(self, side: int, position: int) -> tuple[int, str]:
        column, label = self.slot_owners[side][position]
        return self.inputs.ids[side][column], str(label)

    def _layer_order(self) -> list[int]:
        """Only one side may add or remove layers, and only where the other left things alone."""
        base, ours, theirs = self.layers.ids
        if base == ours == theirs:
            return base
        if base not in (ours, theirs):
            added = self.layers.gather([net.layers for net in self.nets])[len(base) :]
            if ours != theirs or any(layers[OURS].names != layers[THEIRS].names for layers in added):
                raise Clash("both sides added or removed layers, in different ways")
            return ours
        builder = OURS if ours != base else THEIRS
        for index, layer in enumerate(self.nets[BASE].layers):
            what = _rebuilding(self.alignments[builder], index, layer.name)
            if what and _is_edited(self.alignments[other(builder)], index):
                raise Clash(f"{SIDE_NAMES[builder]} {what}, and {SIDE_NAMES[other(builder)]} changed {layer.name}")
        return self.layers.ids[builder]

    def _grid(self, layer_id: int) -> Grid:
        positions = self.layers.positions[:, layer_id].tolist()
        layers = tuple(ABSENT if i == NONE else net.layers[i] for net, i in zip(self.nets, positions, strict=True))
        sources = self.grids[-1].neurons if self.grids else self.slots
        previous = self.layer_order[len(self.grids) - 1] if self.grids else NONE
        wired = [i != NONE and (self.layers.ids[v][i - 1] if i else NONE) == previous for v, i in enumerate(positions)]
        neurons = self._neurons(layer_id, layers, sources if wired[OURS] and wired[THEIRS] else None)
        if len(neurons) * len(sources) > 2 * limits.PARAMETERS:
            raise Clash(f"together, the two sides would make {first(layers).name} too large")
        numbers = np.full((3, len(neurons), len(sources) + 1), np.nan)
        for version, layer in enumerate(layers):
            if layer is not ABSENT:
                numbers[version, neurons.ids[version], -1] = layer.thresholds
            if wired[version]:
                numbers[version][np.ix_(neurons.ids[version], sources.ids[version])] = layer.weights
        edits = (numbers != np.where(np.isnan(numbers[BASE]), 0.0, numbers[BASE])) & ~np.isnan(numbers)
        retrained = ["", "", ""]
        for side in SIDES:
            if wired[side] and not wired[other(side)]:
                retrained[side] = f"{SIDE_NAMES[side]} rebuilt {layers[side].name}"
        return Grid(layers, neurons, sources, numbers, edits, tuple(retrained))

    def _neurons(self, layer_id: int, layers: tuple[Any, ...], sources: Roster | None) -> Roster:
        if layers[BASE] is ABSENT:
            pairings = [Pairing(0, 0 if size is ABSENT else size) for size in each(layers[1:], "size")]
        else:
            pairings = [alignment.neurons[layer_id] for alignment in self.alignments.values()]
        is_last = layer_id == self.layer_order[-1]

        def name(side: int, position: int) -> str:
            text: str = layers[side].names[position]
            return fold(text) if is_last else text

        if is_last or sources is None:
            return Roster(pairings[0], pairings[1], name)
        common: Indices = sources.positions[:, sources.present[OURS] & sources.present[THEIRS]]

        def numbers(side: int, position: int) -> tuple[bytes, float]:
            """A neuron that both sides added under two names must not count twice."""
            return layers[side].weights[position, common[side]].tobytes(), layers[side].thresholds[position]

        return Roster(pairings[0], pairings[1], numbers, name)


def _rebuilding(alignment: Alignment, index: int, name: str) -> str:
    """What a side that added or removed layers did to this one, if anything."""
    if alignment.layers.new_of[index] == NONE:
        return f"removed {name}"
    if alignment.is_rewired(index):
        return f"made {name} read another layer"
    changed = alignment.neurons[index].is_reordered or _is_edited(alignment, index)
    return f"added or removed layers as well as changing {name}" * changed


def _is_edited(alignment: Alignment, index: int) -> bool:
    old, new, neurons = alignment.old.layers[index], alignment.partner(index), alignment.neurons[index]
    return not (
        neurons.is_complete
        and alignment.sources(index).is_complete
        and np.array_equal(*alignment.numbers(index))
        and all(old.activation_of(i) == new.activation_of(j) for i, j in neurons.pairs())
    )
