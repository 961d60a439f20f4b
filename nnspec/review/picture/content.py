"""What the picture says about each layer."""

from __future__ import annotations

from dataclasses import replace

from nnspec.core.activations import describe
from nnspec.core.network import Network
from nnspec.diagnostics import count, shorten
from nnspec.review.picture.neurons import Neurons
from nnspec.review.picture.weights import MOST_NUMBERED
from nnspec.review.readout import Readout
from nnspec.review.summary import activations, number, raw


def input_neurons(net: Network, readout: Readout | None) -> Neurons:
    columns = [column for column in net.inputs for _ in range(column.width)]
    scaled = ["scaled"] if any(column.is_scaled for column in net.inputs) else []
    neurons = Neurons("input", [count(len(columns), "neuron"), *scaled], net.source_names(0))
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
    scaled = ["scaled"] if is_last and any(column.is_scaled for column in net.outputs) else []
    subtitles = [count(layer.size, "neuron"), *activations(layer), *scaled]
    values = readout.layers[index].values if readout else None
    neurons = Neurons(layer.name, subtitles, layer.names, layer.thresholds, values=values)
    if not neurons.is_named:
        return neurons
    is_mixed = len(layer.activation_groups()) > 1
    notes = [
        [describe(layer.activation_of(neuron))] * is_mixed
        + [f"threshold {number(threshold)}"] * (bool(threshold) and layer.weights.size <= MOST_NUMBERED)
        for neuron, threshold in enumerate(layer.thresholds.tolist())
    ]
    neurons = replace(neurons, notes=notes, subtitles=[subtitles[0], *scaled] if is_mixed else subtitles)
    if readout is None:
        return neurons
    readings = [number(value) for value in readout.layers[index].values.tolist()]
    if not is_last:
        return replace(neurons, readings=readings)
    results = zip(net.outputs, readings, readout.outputs.tolist(), strict=True)
    readings = [f"{reading} → {number(y, 4)}" if column.is_scaled else reading for column, reading, y in results]
    # A single output with two classes is no contest between neurons.
    return replace(neurons, readings=readings, winner=readout.winner if net.cutoff is None else None)
