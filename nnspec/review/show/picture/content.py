"""What the picture says about each layer, and about what the layer reads."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from nnspec.core.activations import describe
from nnspec.core.layer import INPUTS
from nnspec.core.network import Network
from nnspec.diagnostics import count, shorten
from nnspec.program.arrays import Array
from nnspec.review.show.picture.links import MOST_NUMBERED, Gap, HeatMap, Lines, Link, Parallel, suits_lines
from nnspec.review.show.picture.neurons import Neurons
from nnspec.review.show.picture.skips import Skip
from nnspec.review.show.readout import Readout
from nnspec.review.show.words import activations, number, raw, span

MOST_CELLS = 18_000
"""Of all heat maps together, and half of it for any one. A cell takes about six bytes."""


def input_neurons(net: Network, readout: Readout | None) -> Neurons:
    columns = [column for column in net.inputs for _ in range(column.width)]
    scaled = ["scaled"] if any(column.has_scaling for column in net.inputs) else []
    neurons = Neurons("input", [count(len(columns), "neuron"), *scaled], net.neuron_names(INPUTS))
    if readout is None or not neurons.is_named:
        return replace(neurons, values=readout.inputs if readout else None)
    readings = [
        number(value) if column.categories or cell == value else f"{shorten(raw(cell), 12)} → {number(value)}"
        for column, cell, value in zip(columns, readout.given, readout.inputs.tolist(), strict=True)
    ]
    return replace(neurons, values=readout.inputs, readings=readings)


def layer_neurons(net: Network, index: int, readout: Readout | None) -> Neurons:
    layer = net.layers[index]
    is_last = index == len(net.layers) - 1
    scaled = ["scaled"] if is_last and any(column.has_scaling for column in net.outputs) else []
    subtitles = [
        count(layer.size, "neuron"),
        *(line for text in activations(layer) for line in _wrapped(text)),
        *scaled,
    ]
    values = readout.layers[index].values if readout else None
    neurons = Neurons(layer.name, subtitles, layer.names, layer.thresholds, values=values)
    if not neurons.is_named:
        return neurons
    is_mixed = len(layer.activation_groups()) > 1
    notes = [_wrapped(describe(layer.activation_of(neuron))) if is_mixed else [] for neuron in range(layer.size)]
    if layer.weights.size <= MOST_NUMBERED:
        for neuron in np.flatnonzero(layer.thresholds):
            notes[neuron].append(f"threshold {number(layer.thresholds[neuron])}")
    neurons = replace(neurons, notes=notes, subtitles=[subtitles[0], *scaled] if is_mixed else subtitles)
    if readout is None:
        return neurons
    readings = [number(value) for value in readout.layers[index].values.tolist()]
    if not is_last:
        return replace(neurons, readings=readings)
    results = zip(net.outputs, readings, readout.outputs.tolist(), strict=True)
    readings = [f"{reading} → {number(y, 4)}" if column.has_scaling else reading for column, reading, y in results]
    # A single output with two classes is no contest between neurons.
    return replace(neurons, readings=readings, winner=readout.winner if net.cutoff is None else None)


def links(net: Network, shown: Mapping[int, Neurons]) -> list[Link]:
    """What stands between each two neighbours among the layers that are shown, which go by their positions."""
    found = [_link(net, *pair) for pair in pairwise(shown.items())]
    cells = MOST_CELLS // max(2, sum(isinstance(link, HeatMap) for link in found))
    return [replace(link, most_cells=cells) if isinstance(link, HeatMap) else link for link in found]


def skips(net: Network, middles: Mapping[int, float], shown: Sequence[int]) -> list[Skip]:
    """An arrow for each source that does not stand next to its reader. `middles` has the place of every layer."""
    places = sorted(set(middles.values()))
    neighbours = set(pairwise(places))
    found = {}
    for index, layer in enumerate(net.layers):
        is_sum = layer.wiring == "one_to_one" and len(net.sources(index)) > 1
        for source, weights in _weights_by_source(net, index).items():
            ends = middles[source], middles[index]
            if ends[0] != ends[1] and ends not in neighbours:
                label = _skip_label(net, index, source, weights) if {source, index} <= set(shown) else ""
                found[ends] = Skip(*ends, label, is_sum)
    return list(found.values())


def _link(net: Network, left: tuple[int, Neurons], right: tuple[int, Neurons]) -> Link:
    (before, source), (index, target) = left, right
    if left_out := len(range(before, index)[1:]):
        return Gap(left_out)
    layer, parts = net.layers[index], _weights_by_source(net, index)
    if layer.wiring == "one_to_one":
        return Parallel(source, target, parts[before]) if before in parts else Gap(0)
    if before in parts and suits_lines(source, target):
        return Lines(source, target, parts[before])
    columns = "" if list(parts) == [before] else ", ".join(map(net.layer_name, parts))
    return HeatMap(source, target, layer.weights, MOST_CELLS, columns)


def _weights_by_source(net: Network, index: int) -> dict[int, Array]:
    layer, sources = net.layers[index], net.sources(index)
    widths = [net.layer_size(source) if layer.wiring == "dense" else 1 for source in sources]
    return dict(zip(sources, np.hsplit(layer.weights, np.cumsum(widths)[:-1]), strict=True))


def _skip_label(net: Network, index: int, source: int, weights: Array) -> str:
    name = shorten(net.layer_name(source), 16)
    if net.layers[index].wiring == "one_to_one":
        return name if (weights == 1).all() else f"{name} \N{MULTIPLICATION SIGN} {span(weights)}"
    return f"{name}: {', '.join(map(number, weights.ravel().tolist())) if weights.size <= 4 else span(weights)}"


def _wrapped(activation: str) -> list[str]:
    """On several lines where one would be too wide. It breaks between words, so that no function's name is cut."""
    if len(activation) <= 26:
        return [activation]
    return textwrap.wrap(activation.replace("(", " ("), 26, break_long_words=False, max_lines=12, placeholder=" …")
