"""The three versions of a network, laid over each other."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np

from nnspec import limits
from nnspec.core.columns import label_text
from nnspec.core.layer import INPUTS
from nnspec.core.network import Network
from nnspec.core.rows.matching import fold
from nnspec.program.arrays import Array
from nnspec.review.align.alignment import Alignment, align
from nnspec.review.align.pairing import NONE, Indices, Mask, Pairing
from nnspec.review.align.reordering import weight_starts
from nnspec.review.merge.decisions import ABSENT, BASE, OURS, SIDE_NAMES, SIDES, THEIRS, VERSIONS, Unmergeable, other
from nnspec.review.merge.ids import Ids


@dataclass
class LayerOverlay:
    """One layer of the merged network, in all three versions."""

    versions: tuple[Any, ...]
    """Each version's `Layer`, or ABSENT."""
    neurons: Ids
    wired: list[int]
    """The versions in which it reads what the merged layer reads. The others have only thresholds to give."""
    is_dense: bool
    sources: dict[int, slice]
    """For the id of each layer that it reads, the columns of `numbers` with the weights on that layer's neuron ids."""
    numbers: Array
    """(version, neuron id, column), with the thresholds as a last column. NaN where a version has no number."""
    edits: Mask
    """Where a version changed a number, or made a new connection."""


class Overlay:
    def __init__(self, nets: Sequence[Network]) -> None:
        self.nets = nets
        self.alignments = {side: align(nets[BASE], nets[side]) for side in SIDES}
        ours, theirs = self.alignments.values()
        self.inputs = Ids(ours.inputs, theirs.inputs, self._input_key)
        self.owners = [[(i, label) for i, c in enumerate(n.inputs) for label in c.categories or [None]] for n in nets]
        """For each version's input neurons, their input and category."""
        self.neurons = {INPUTS: Ids(ours.neurons[INPUTS], theirs.neurons[INPUTS], self._category_key)}
        """By the id of their layer."""
        self.layer_ids = Ids(ours.layers, theirs.layers, lambda side, position: position)
        self._rewired = {side: set(filter(a.is_rewired, a.layers.old.tolist())) for side, a in self.alignments.items()}
        self.layers: dict[int, LayerOverlay] = {}
        """By id, in merged order."""
        leader = self._leader()
        for layer in self.layer_ids.ids[leader]:
            self.layers[layer] = self._layer(layer, leader)
            self.neurons[layer] = self.layers[layer].neurons
        self.last = self.layer_ids.ids[leader][-1]
        self.retrained = ["", *map(self._retraining, SIDES)]
        """For each version, a clause that says so, or an empty text."""

    def objections(self, layer: int, doubtful: Sequence[bool] = (False, False, False)) -> list[str]:
        """Why each version cannot take an edit to a part of a layer or the inputs, whose match may be `doubtful`."""
        found = list(self.retrained)
        for side in SIDES:
            readers = self.nets[BASE].readers(INPUTS) if layer == INPUTS else [layer]
            if rebuilt := sorted((self._rewired[side] - self._rewired[other(side)]).intersection(readers)):
                found[side] = f"{SIDE_NAMES[side]} rebuilt {self.alignments[side].partner(rebuilt[0]).name}"
            elif doubtful[side] and not found[side]:
                found[side] = f"it is unclear where that edit belongs in {SIDE_NAMES[side]}"
        return found

    def _input_key(self, side: int, position: int) -> tuple[str, bool]:
        column = self.nets[side].inputs[position]
        return fold(column.name), bool(column.categories)

    def _category_key(self, side: int, position: int) -> tuple[int, str]:
        column, label = self.owners[side][position]
        return self.inputs.ids[side][column], label_text(label)

    def _source_ids(self, version: int, position: int) -> list[int]:
        return [i if i == INPUTS else self.layer_ids.ids[version][i] for i in self.nets[version].sources(position)]

    def _graph(self, version: int) -> object:
        """Which layers a version has, and how they are joined."""
        layers = enumerate(zip(self.layer_ids.ids[version], self.nets[version].layers, strict=True))
        joints = [(item, layer.wiring, self._source_ids(version, i)) for i, (item, layer) in layers]
        return joints, self._rewired.get(version, set())

    def _leader(self) -> int:
        """The side whose graph the result has. Only one may change it, and only where the other left things alone."""
        base, ours, theirs = map(self._graph, VERSIONS)
        if base not in (ours, theirs):
            added = self.layer_ids.gather([net.layers for net in self.nets])[len(self.nets[BASE].layers) :]
            if ours != theirs or any(layers[OURS].names != layers[THEIRS].names for layers in added):
                raise Unmergeable("both sides added, removed or rewired layers, in different ways")
        leader = THEIRS if ours == base else OURS
        for index, layer in enumerate(self.nets[BASE].layers) if ours != theirs else ():
            what = _rebuilding(self.alignments[leader], index, layer.name)
            if what and _is_edited(self.alignments[other(leader)], index):
                raise Unmergeable(f"{SIDE_NAMES[leader]} {what}, and {SIDE_NAMES[other(leader)]} changed {layer.name}")
        return leader

    def _retraining(self, side: int) -> str:
        """Retraining fits a layer to all the others as they were. One that both sides have is part of their base."""
        for layer in sorted(self.alignments[side].retrained() & self.layers.keys()):
            numbers = self.layers[layer].numbers
            if not np.array_equal(numbers[OURS], numbers[THEIRS], equal_nan=True):
                clause = f"{SIDE_NAMES[side]} retrained {self.layers[layer].versions[side].name}"
                rebuilt = self._rewired[other(side)] or not self.alignments[other(side)].layers.is_complete
                if rebuilt and self._graph(OURS) != self._graph(THEIRS):
                    raise Unmergeable(f"{clause}, and {SIDE_NAMES[other(side)]} added, removed or rewired layers")
                return clause
        return ""

    def _layer(self, layer: int, leader: int) -> LayerOverlay:
        places = self.layer_ids.positions[:, layer].tolist()
        versions = tuple(ABSENT if i == NONE else net.layers[i] for net, i in zip(self.nets, places, strict=True))
        wired = [side for side in SIDES if layer in self._rewired[side]] or [v for v in VERSIONS if places[v] != NONE]
        is_dense = versions[leader].wiring == "dense"
        read = self._source_ids(leader, places[leader])
        ends = [0, *accumulate(len(self.neurons[source]) if is_dense else 1 for source in read)]
        sources = {source: slice(*ends[k : k + 2]) for k, source in enumerate(read)}
        weights = np.full((3, ends[-1]), NONE, np.intp)  # Where each column stands among a version's weights.
        for v in wired:
            starts = weight_starts(self.nets[v], places[v])
            for k, source in enumerate(self._source_ids(v, places[v])):
                own = self.neurons[source].positions[v]
                weights[v, sources[source]] = np.where(own == NONE, NONE, own + starts[k]) if is_dense else starts[k]
        neurons = self._neurons(layer, versions, weights[:, (weights[1:] != NONE).all(axis=0) & is_dense])
        if len(neurons) * ends[-1] > 2 * limits.PARAMETERS:
            raise Unmergeable(f"together, the two sides would make {versions[leader].name} too large")
        numbers = np.full((3, len(neurons), ends[-1] + 1), np.nan)
        for v, version in enumerate(versions):
            if version is not ABSENT:
                columns = np.flatnonzero(weights[v] != NONE)
                rows = np.array(neurons.ids[v])
                numbers[v, rows[:, None], columns] = version.weights.take(weights[v, columns], axis=1)
                numbers[v, rows, -1] = version.thresholds
        edits = (numbers != np.where(np.isnan(numbers[BASE]), 0.0, numbers[BASE])) & ~np.isnan(numbers)
        return LayerOverlay(versions, neurons, wired, is_dense, sources, numbers, edits)

    def _neurons(self, layer: int, versions: tuple[Any, ...], common_weights: Indices) -> Ids:
        ours, theirs = (
            alignment.neurons[layer]
            if versions[BASE] is not ABSENT
            else Pairing(0, 0 if versions[side] is ABSENT else versions[side].size)
            for side, alignment in self.alignments.items()
        )
        if layer == len(self.nets[BASE].layers) - 1:
            return Ids(ours, theirs, lambda side, position: fold(versions[side].names[position]))

        def name(side: int, position: int) -> Any:
            return versions[side].names[position]

        def numbers(side: int, position: int) -> tuple[bytes, float]:
            """A neuron that both sides added under two names must not count twice."""
            return versions[side].weights[position, common_weights[side]].tobytes(), versions[side].thresholds[position]

        return Ids(ours, theirs, numbers, name) if common_weights.size else Ids(ours, theirs, name)


def _rebuilding(alignment: Alignment, index: int, name: str) -> str:
    """What a side that changed the graph did to this layer, if anything."""
    if alignment.position(index) == NONE:
        return f"removed {name}"
    if alignment.is_rewired(index):
        return f"made {name} read another layer"
    if not alignment.layers.is_complete and (alignment.neurons[index].is_reordered or _is_edited(alignment, index)):
        return f"added or removed layers as well as changing {name}"
    return ""


def _is_edited(alignment: Alignment, index: int) -> bool:
    old, new, neurons = alignment.old.layers[index], alignment.partner(index), alignment.neurons[index]
    return not (
        neurons.is_complete
        and alignment.weights(index).is_complete
        and np.array_equal(*alignment.numbers(index))
        and all(old.activation_of(i) == new.activation_of(j) for i, j in neurons.pairs())
    )
