"""Reading NeuralLayer elements, in which a neuron lists its connections by id, into dense layers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import repeat

import numpy as np

from nnspec import limits
from nnspec.core.activations import Activation, Chain
from nnspec.diagnostics import quote
from nnspec.formats.pmml.conventions import ACTIVATIONS
from nnspec.formats.pmml.read.tree import Element, Neuron
from nnspec.program.arrays import Array


@dataclass
class Dense:
    weights: Array
    bias: Array
    chains: list[Chain]
    """One for each neuron. An empty one passes the sum on."""


@dataclass
class _Part:
    """A NeuralLayer. `phase` is what its functions need added to the sums."""

    neurons: list[Neuron]
    functions: Chain
    phase: float


def read_layers(model: Element, inputs: list[Element], notes: list[str]) -> tuple[list[Dense], dict[str, int]]:
    """The layers, and the position of each id in the last. One that only applies a function joins the one before."""
    elements = model.all("NeuralLayer")
    if not elements:
        raise model.damaged("has no <NeuralLayer>")
    limits.check_network(len(elements), 0)
    groups = _side_by_side([_part(element, model) for element in elements])
    members = [[neuron for part in group for neuron in part.neurons] for group in groups]
    ids: set[str] = set()
    positions = [_positions(inputs, ids), *(_positions(neurons, ids) for neurons in members)]
    joins = [
        index > 0 and len(groups[index - 1]) == len(group) == 1 and _passes_on(group[0], positions[index])
        for index, group in enumerate(groups)
    ]
    plan = list(zip(groups, members, positions, joins, strict=False))
    # Absent connections are zeros, so a small file can be a huge one.
    limits.check_network(0, sum(len(neurons) * (len(before) + 1) for _, neurons, before, joined in plan if not joined))
    layers: list[Dense] = []
    for group, neurons, before, joined in plan:
        if joined:
            layers[-1].chains = [layers[-1].chains[0] + group[0].functions] * len(neurons)
            continue
        parts = [part for part in group for _ in part.neurons]
        bias = np.array([neuron.number("bias", 0.0) for neuron in neurons])
        if any(part.phase for part in group):
            bias += [part.phase for part in parts]
            notes.append("cosine became sine, with pi / 2 added to the thresholds")
        layers.append(Dense(_weights(neurons, before, ids), bias, [part.functions for part in parts]))
    return layers, positions[-1]


def _side_by_side(parts: list[_Part]) -> list[list[_Part]]:
    """Neighbours that do not read each other are one layer, whose neurons have functions of their own."""
    groups: list[list[_Part]] = []
    last: set[str] = set()  # The ids in the last group, if it can take in more.
    for part in parts:
        normalises = any(step.layer_wide for step in part.functions)
        sources = [neuron.sources for neuron in part.neurons]
        if normalises or not last or not any(sources) or not all(map(last.isdisjoint, sources)):
            groups.append([])
            last = set()
        groups[-1].append(part)
        last.update(() if normalises else (neuron["id"] for neuron in part.neurons))
    return groups


def _positions(members: Sequence[Element], ids: set[str]) -> dict[str, int]:
    for member in members:
        if member["id"] in ids:
            raise member.damaged("has the id of another neuron")
        ids.add(member["id"])
    return {member["id"]: position for position, member in enumerate(members)}


def _passes_on(part: _Part, before: dict[str, int]) -> bool:
    return (
        not part.phase
        and len(part.neurons) == len(before)
        and all(
            neuron.sources == [source] and neuron.weights[0] == 1 and neuron.number("bias", 0.0) == 0
            for neuron, source in zip(part.neurons, before, strict=True)
        )
    )


def _weights(neurons: list[Neuron], before: dict[str, int], ids: set[str]) -> Array:
    matrix = np.zeros((len(neurons), len(before)))
    in_order = list(before)
    for row, neuron in zip(matrix, neurons, strict=True):
        weights = np.array(neuron.weights)
        if neuron.sources == in_order:
            row[:] = weights
            continue
        columns = np.fromiter(map(before.get, neuron.sources, repeat(-1)), np.intp, len(weights))
        for stray in np.flatnonzero(columns < 0).tolist():
            source = neuron.sources[stray]
            if source not in ids:
                raise neuron.damaged(f"has a connection from {quote(source)}, which is no neuron's id")
            if weights[stray]:
                advice = "each neuron may read only the layer just before it"
                raise neuron.unsupported(f"has a skip or recurrent connection from {quote(source)}", advice)
        np.add.at(row, columns, weights)
    return matrix


def _part(layer: Element, model: Element) -> _Part:
    """The network's settings are each layer's defaults."""

    def owner(key: str) -> Element:
        return layer if key in layer.attributes else model

    if not (neurons := [child for child in layer.children if isinstance(child, Neuron)]):
        raise layer.damaged("has no <Neuron>")
    if "activationFunction" not in owner("activationFunction").attributes:
        raise layer.damaged("has no activationFunction, and neither has the network")
    name = owner("activationFunction").choice("activationFunction", "", (*ACTIVATIONS, "threshold", "cosine"))
    if name == "threshold":
        function = Activation("step", at=owner("threshold").number("threshold", 0.0))
    elif name == "rectifier" and (leakage := owner("leakage").number("leakage", 0.0)):
        function = Activation("leaky_relu", alpha=leakage)
    else:
        function = Activation("sine" if name == "cosine" else ACTIVATIONS[name])
    method = owner("normalizationMethod").choice("normalizationMethod", "none", ("none", "softmax", "simplemax"))
    functions = [] if name == "identity" else [function]
    functions += [] if method == "none" else [Activation(method)]
    return _Part(neurons, tuple(functions), math.pi / 2 if name == "cosine" else 0.0)
