"""Which inputs, layers and neurons of an old network are which of a new one. Diff, merge and update rest on this."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from nnspec.core.layer import Layer
from nnspec.core.names import default_output_names
from nnspec.core.network import Network
from nnspec.core.rows.matching import fold, has_default_names
from nnspec.program.arrays import Array
from nnspec.review.align.layers import match_layers
from nnspec.review.align.neurons import match_hidden, match_named
from nnspec.review.align.pairing import NONE, Indices, Pairing
from nnspec.review.align.similarity import Neurons


@dataclass
class Alignment:
    old: Network
    new: Network
    layers: Pairing
    inputs: Pairing
    slots: Pairing
    """The input neurons: one for a numeric input, and one for each category of the others."""
    neurons: dict[int, Pairing]
    """For each paired layer, by its old position."""

    @property
    def outputs(self) -> Pairing:
        return self.neurons[len(self.old.layers) - 1]

    def is_rewired(self, layer: int) -> bool:
        """Whether a paired layer now reads another layer, because one was added or removed before it."""
        partner = self.layers.new_of[layer]
        return bool(self.layers.new_of[layer - 1] != partner - 1 if layer and partner else layer != partner)

    def sources(self, layer: int) -> Pairing:
        """The pairing of what a paired layer's weights read."""
        if self.is_rewired(layer):
            return Pairing(self.old.layers[layer].inputs, self.partner(layer).inputs)
        return self.neurons[layer - 1] if layer else self.slots

    def partner(self, layer: int) -> Layer:
        return self.new.layers[int(self.layers.new_of[layer])]

    def numbers(self, layer: int) -> tuple[Array, Array]:
        """The numbers that both versions of a layer have, lined up: a row for each neuron, its threshold last."""
        rows, sources = self.neurons[layer], self.sources(layer)
        return (
            _incoming(self.old.layers[layer], sources.old)[rows.old],
            _incoming(self.partner(layer), sources.new)[rows.new],
        )

    def retrained(self) -> set[int]:
        """The layers that kept under half of their numbers, or had more changed than anyone edits by hand.

        In a tiny layer a few edits are most of it too, and do not count.
        """
        found: set[int] = set()
        for layer in sorted(self.neurons):
            old, new = self.numbers(layer)
            used = np.count_nonzero((old != 0) | (new != 0))
            kept = used - np.count_nonzero(old != new)
            if not self.is_rewired(layer):  # Neurons that were replaced have no partners, but count as changed.
                used = max(used, min(np.count_nonzero(a.matrix) for a in (self.old.layers[layer], self.partner(layer))))
            changed = used - kept
            most = 2 * changed > used and (changed > 4 or changed == used > 2 or layer - 1 in found)
            if most or (changed > 20 and 4 * changed > used):
                found.add(layer)
        return found


def align(old: Network, new: Network) -> Alignment:
    """Match forwards, knowing only what each neuron reads, and then backwards, knowing also what reads it."""
    alignment = Alignment(old, new, match_layers(old, new), Pairing(0, 0), Pairing(0, 0), {})
    layers = alignment.layers.old.tolist()
    _match_inputs(alignment)
    for layer in layers + layers[-2::-1]:
        alignment.neurons[layer] = _match_neurons(alignment, layer)
    _match_inputs(alignment)
    return alignment


def slot_starts(net: Network) -> list[int]:
    """The first input neuron of each input, and at the end their number."""
    return [0, *accumulate(column.width for column in net.inputs)]


def has_default_outputs(net: Network) -> bool:
    return list(net.layers[-1].names) == default_output_names(len(net.outputs), ())


def _incoming(layer: Layer, sources: Indices) -> Array:
    return np.column_stack([layer.weights.take(sources, axis=1), layer.thresholds])


def _outgoing(alignment: Alignment, old_reader: int, new_reader: int) -> tuple[Array, Array, bool]:
    """The weights of two reading layers, with a row for each source, and whether their columns line up."""
    old, new = alignment.old.layers[old_reader].weights, alignment.new.layers[new_reader].weights
    rows = alignment.neurons.get(old_reader)
    if rows is None or alignment.layers.new_of[old_reader] != new_reader or not len(rows.old):
        return old.T, new.T, False
    return old[rows.old].T, new[rows.new].T, True


def _match_neurons(alignment: Alignment, index: int) -> Pairing:
    old, new, sources = alignment.old.layers[index], alignment.partner(index), alignment.sources(index)
    before, after = _incoming(old, sources.old), _incoming(new, sources.new)
    if old is not alignment.old.layers[-1]:
        old_out, new_out, lined_up = _outgoing(alignment, index + 1, alignment.layers.new_of[index] + 1)
        if index + 1 not in alignment.layers.old or alignment.is_rewired(index + 1):
            old_out, new_out = old_out[:, :0], new_out[:, :0]  # They lead to different layers, and so prove nothing.
        return match_hidden(Neurons(old.names, before, old_out, lined_up), Neurons(new.names, after, new_out, lined_up))
    nets = (alignment.old, alignment.new)
    labels = [list(map(str, net.classes)) for net in nets if len(net.classes) == len(net.outputs)]
    return match_named(
        Neurons(list(map(fold, old.names)), before, before[:, :0], True),
        Neurons(list(map(fold, new.names)), after, after[:, :0], True),
        has_default_outputs(nets[0]) != has_default_outputs(nets[1]),
        *(labels if len(labels) == 2 else []),
    )


def _match_inputs(alignment: Alignment) -> None:
    old, new = alignment.old, alignment.new
    old_out, new_out, lined_up = _outgoing(alignment, 0, 0)
    old_starts, new_starts = slot_starts(old), slot_starts(new)

    def columns(net: Network, outgoing: Array, starts: list[int]) -> Neurons:
        # The largest weight over an input's categories stands for them all, whatever their order.
        largest = outgoing if len(outgoing) == len(net.inputs) else np.maximum.reduceat(outgoing, starts[:-1])
        return Neurons([fold(column.name) for column in net.inputs], largest[:, :0], largest, lined_up)

    def categories(net: Network, index: int, outgoing: Array, starts: list[int]) -> Neurons:
        rows = outgoing[starts[index] : starts[index + 1]]
        return Neurons(list(map(str, net.inputs[index].categories)), rows[:, :0], rows, lined_up)

    nameless = has_default_names(old.inputs) or has_default_names(new.inputs)
    inputs = match_named(columns(old, old_out, old_starts), columns(new, new_out, new_starts), nameless)
    if not any(column.categories for column in old.inputs + new.inputs):
        alignment.inputs = alignment.slots = inputs
        return
    slots = Pairing(old_starts[-1], new_starts[-1])
    numeric = []
    for i, j in inputs.pairs():
        if bool(old.inputs[i].categories) != bool(new.inputs[j].categories):  # They have only a name in common.
            inputs.new_of[i] = inputs.old_of[j] = NONE
        elif old.inputs[i].categories:
            own = match_named(categories(old, i, old_out, old_starts), categories(new, j, new_out, new_starts), False)
            slots.link(own.old + old_starts[i], own.new + new_starts[j])
            slots.doubtful[old_starts[i] : old_starts[i + 1]] = own.doubtful
        else:
            numeric.append(i)
    slots.link(np.array(old_starts)[numeric], np.array(new_starts)[inputs.new_of[numeric]])
    slots.doubtful |= np.repeat(inputs.doubtful, np.diff(old_starts))
    alignment.inputs, alignment.slots = inputs, slots
