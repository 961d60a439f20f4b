"""Which inputs, layers and neurons of an old network are which of a new one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np

from nnspec.core.columns import label_text
from nnspec.core.layer import INPUTS, Layer
from nnspec.core.names import default_output_names
from nnspec.core.network import Network
from nnspec.core.rows.matching import fold, has_default_names
from nnspec.program.arrays import Array, to_float32
from nnspec.review.align.layers import match_layers, partners
from nnspec.review.align.neurons import match_hidden, match_named
from nnspec.review.align.pairing import NONE, Indices, Mask, Pairing
from nnspec.review.align.reordering import weight_blocks, weight_starts
from nnspec.review.align.similarity import Neurons

_MOST_HAND_EDITS = 20


@dataclass
class Alignment:
    """Its methods take a paired layer by its old position."""

    old: Network
    new: Network
    layers: Pairing
    inputs: Pairing
    neurons: dict[int, Pairing]
    """For each paired layer, and under INPUTS for the input neurons: one for each numeric input or category."""

    @property
    def outputs(self) -> Pairing:
        return self.neurons[len(self.old.layers) - 1]

    @property
    def classes(self) -> Pairing:
        """By label or, for one that was renamed, by its output."""
        old, new = (list(map(label_text, net.classes)) for net in (self.old, self.new))
        pairing = Pairing(len(old), len(new))
        pairing.link_by(old, new)
        if 1 in (len(self.old.outputs), len(self.new.outputs)):
            pairing.link_by(range(len(old)), range(len(new)))
        else:
            pairing.link_by(self.outputs.new_of.tolist(), range(len(new)))
        return pairing

    def position(self, layer: int) -> int:
        return int(self.layers.new_of[layer])

    def partner(self, layer: int) -> Layer:
        return self.new.layers[self.position(layer)]

    def sources(self, layer: int) -> Pairing:
        """The pairing of the layers that it reads."""
        olds, news = self.old.sources(layer), self.new.sources(self.position(layer))
        pairing = Pairing(len(olds), len(news))
        if self.old.layers[layer].wiring == self.partner(layer).wiring:
            places = {source: k for k, source in enumerate(news)}
            for k, source in enumerate(partners(self.layers, olds)):
                if source in places:
                    pairing.link(k, places[source])
        return pairing

    def weights(self, layer: int) -> Pairing:
        """The pairing of a neuron's weights, by what they read."""
        olds, sources = self.old.sources(layer), self.sources(layer)
        if self.old.layers[layer].wiring == "one_to_one":
            own = self.neurons.get(layer)
            for k in sources.old.tolist():
                if own and (read := self.neurons.get(olds[k])) and not np.array_equal(own.new_of, read.new_of):
                    sources.unlink(k)  # The two were reordered apart, so each weight reads another neuron now.
            return sources
        old_starts, new_starts = weight_starts(self.old, layer), weight_starts(self.new, self.position(layer))
        pairing = Pairing(self.old.layers[layer].inputs, self.partner(layer).inputs)
        for k, new_k in sources.pairs():
            if read := self.neurons.get(olds[k]):
                pairing.link(read.old + old_starts[k], read.new + new_starts[new_k])
        return pairing

    def is_rewired(self, layer: int) -> bool:
        """Whether it now reads other layers, or reads them in another way."""
        is_dense = self.old.layers[layer].wiring == "dense"
        return not (self.sources(layer) if is_dense else self.weights(layer)).is_complete

    def numbers(self, layer: int) -> tuple[Array, Array]:
        """The numbers that both versions have, lined up: a row for each neuron, its threshold last."""
        rows, (old, new) = self.neurons[layer], _incoming(self, layer)
        return old[rows.old], new[rows.new]

    def changed(self, old: Array, new: Array) -> Mask:
        """Which of these numbers differ by more than a change of precision explains."""
        if self.old.precision != self.new.precision:
            old, new = to_float32(old), to_float32(new)
        return np.asarray(old != new)

    def retrained(self) -> set[int]:
        """The layers that kept under half of their numbers, or had more changed than anyone edits by hand.

        In a tiny layer a few edits are most of it too, and do not count.
        """
        found: set[int] = set()
        for layer in self.layers.old.tolist():
            old, new = self.numbers(layer)
            used = np.count_nonzero((old != 0) | (new != 0))
            kept = used - np.count_nonzero(self.changed(old, new))
            if not self.is_rewired(layer):  # Neurons that were replaced have no partners, but count as changed.
                used = max(used, min(np.count_nonzero(a.matrix) for a in (self.old.layers[layer], self.partner(layer))))
            changed, follows = used - kept, not found.isdisjoint(self.old.sources(layer))
            most = 2 * changed > used and (changed > 4 or changed == used > 2 or follows)
            if most or (changed > _MOST_HAND_EDITS and 4 * changed > used):
                found.add(layer)
        return found


def align(old: Network, new: Network) -> Alignment:
    """Match forwards, knowing only what each neuron reads, and then backwards, knowing also what reads it."""
    if old.precision != new.precision:
        rounded = (net.replace(precision="float32", check=False) for net in (old, new))
        return replace(align(*rounded), old=old, new=new)
    alignment = Alignment(old, new, match_layers(old, new), Pairing(0, 0), {})
    groups = _joined_layers(alignment)
    for group in groups + groups[-2::-1]:
        if INPUTS in group:
            alignment.inputs, pairing = _match_inputs(alignment, group)
        elif len(old.layers) - 1 in group:
            pairing = _match_outputs(alignment, group)
        else:
            names = old.layers[group[0]].names, alignment.partner(group[0]).names
            pairing = match_hidden(*_neurons(alignment, group, names))
            pairing.doubtful |= alignment.layers.doubtful[group].any()
        alignment.neurons |= dict.fromkeys(group, pairing)
    return alignment


def input_starts(net: Network) -> list[int]:
    """The first input neuron of each input, and at the end their number."""
    return [0, *accumulate(column.width for column in net.inputs)]


def has_default_outputs(net: Network) -> bool:
    return list(net.layers[-1].names) == default_output_names(len(net.outputs), ())


def _joined_layers(alignment: Alignment) -> list[list[int]]:
    """The inputs and the paired layers, in groups. Those that are joined one to one share one order of neurons."""
    old = alignment.old
    group_of = {INPUTS: [INPUTS]}
    for layer in alignment.layers.old.tolist():
        group_of[layer] = [layer]
        for k in alignment.sources(layer).old.tolist() if old.layers[layer].wiring == "one_to_one" else ():
            joined = sorted({*group_of[layer], *group_of[old.sources(layer)[k]]})
            if joined[0] != INPUTS or layer != len(old.layers) - 1:  # Inputs and outputs each go by their own names.
                group_of |= dict.fromkeys(joined, joined)
    return [group for layer, group in group_of.items() if layer == group[0]]


def _incoming(alignment: Alignment, layer: int) -> tuple[Array, Array]:
    def numbers(version: Layer, weights: Indices) -> Array:
        return np.concatenate([version.weights.take(weights, axis=1), version.thresholds[:, None]], axis=1)

    weights = alignment.weights(layer)
    return numbers(alignment.old.layers[layer], weights.old), numbers(alignment.partner(layer), weights.new)


def _neurons(alignment: Alignment, group: Sequence[int], names: Sequence[Sequence[str]]) -> tuple[Neurons, Neurons]:
    """Both versions of a group's neurons. Each has the numbers that lead into and out of it in any of the layers."""
    old, new = alignment.old, alignment.new
    nothing = np.empty((len(names[0]), 0)), np.empty((len(names[1]), 0))
    incoming, outgoing, lined_up = [], [], True
    for layer in group:
        if layer != INPUTS:
            before, after = _incoming(alignment, layer)
            if old.layers[layer].wiring == "one_to_one":  # Weights of 1 that merely add layers tell no neuron apart.
                varies = (np.vstack([before, after]) != before[0]).any(axis=0)
                before, after = before[:, varies], after[:, varies]
            incoming.append((before, after))
        for reader in old.readers(layer):
            if alignment.position(reader) == NONE or old.layers[reader].wiring != "dense":
                continue
            k = old.sources(reader).index(layer)
            if (new_k := alignment.sources(reader).new_of[k]) == NONE:
                continue
            before = weight_blocks(old, reader)[layer]
            after = list(weight_blocks(new, alignment.position(reader)).values())[new_k]
            if (rows := alignment.neurons.get(reader)) and len(rows.old):
                before, after = before[rows.old], after[rows.new]
            else:
                lined_up = False
            outgoing.append((before.T, after.T))
    ins, outs = ([np.hstack(parts) for parts in zip(nothing, *pairs, strict=True)] for pairs in (incoming, outgoing))
    return Neurons(names[0], ins[0], outs[0], lined_up), Neurons(names[1], ins[1], outs[1], lined_up)


def _match_outputs(alignment: Alignment, group: Sequence[int]) -> Pairing:
    nets = alignment.old, alignment.new
    labels = [list(map(label_text, net.classes)) for net in nets if len(net.classes) == len(net.outputs)]
    return match_named(
        *_neurons(alignment, group, [list(map(fold, net.layers[-1].names)) for net in nets]),
        has_default_outputs(nets[0]) != has_default_outputs(nets[1]),
        *(labels if len(labels) == 2 else []),
    )


def _match_inputs(alignment: Alignment, group: Sequence[int]) -> tuple[Pairing, Pairing]:
    """The pairings of the inputs, and of the input neurons."""
    old, new = alignment.old, alignment.new
    old_starts, new_starts = input_starts(old), input_starts(new)
    names = [[name for c in net.inputs for name in [*map(label_text, c.categories)] or [""]] for net in (old, new)]
    before, after = _neurons(alignment, group, names)

    def columns(net: Network, own: Neurons, starts: list[int]) -> Neurons:
        # The largest number over an input's categories stands for them all, whatever their order.
        incoming, outgoing = (np.maximum.reduceat(numbers, starts[:-1]) for numbers in (own.incoming, own.outgoing))
        return Neurons([fold(column.name) for column in net.inputs], incoming, outgoing, own.outgoing_lines_up)

    nameless = has_default_names(old.inputs) or has_default_names(new.inputs)
    inputs = match_named(columns(old, before, old_starts), columns(new, after, new_starts), nameless)
    neurons = Pairing(old_starts[-1], new_starts[-1])
    numeric = []
    for i, j in inputs.pairs():
        if bool(old.inputs[i].categories) != bool(new.inputs[j].categories):  # They have only a name in common.
            inputs.unlink(i)
        elif old.inputs[i].categories:
            olds, news = np.arange(*old_starts[i : i + 2]), np.arange(*new_starts[j : j + 2])
            own = match_named(before.subset(olds), after.subset(news), False)
            neurons.link(olds[own.old], news[own.new])
            neurons.doubtful[olds] = own.doubtful
        else:
            numeric.append(i)
    neurons.link(np.array(old_starts)[numeric], np.array(new_starts)[inputs.new_of[numeric]])
    neurons.doubtful |= np.repeat(inputs.doubtful, np.diff(old_starts))
    return inputs, neurons
