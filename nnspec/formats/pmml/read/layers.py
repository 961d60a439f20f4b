"""Reading NeuralLayer elements, in which a neuron lists its connections by id, as layers of the builder."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nnspec import limits
from nnspec.core.activations import Activation, Chain
from nnspec.core.build import Builder, Value
from nnspec.diagnostics import quote
from nnspec.formats.pmml.conventions import ACTIVATIONS, complement_cutoff
from nnspec.formats.pmml.read.tree import Element, Neuron
from nnspec.program.arrays import Array, to_float32


@dataclass
class _Part:
    """A NeuralLayer. `phase` is what its functions need added to the sums."""

    neurons: list[Neuron]
    functions: Chain
    phase: float

    @property
    def is_layer_wide(self) -> bool:
        return any(step.layer_wide for step in self.functions)


class Layers:
    """The values of all neurons. Layer 0 is the input neurons."""

    def __init__(self, builder: Builder, model: Element, inputs: Value, float32: bool, notes: list[str]) -> None:
        elements = model.all("NeuralLayer")
        if not elements:
            raise model.damaged("has no <NeuralLayer>")
        limits.check_network(len(elements), 0)
        self._builder, self._float32 = builder, float32
        self._values = [inputs]
        self._ids: list[list[str]] = []
        self._places: dict[str, tuple[int, int]] = {}
        """For each id, its layer and its position there."""
        self._spreading: tuple[Value, Array, Array] | None = None
        """The source and numbers of the last layer, if it has no function and reads one neuron."""
        parts = [_part(element, model) for element in elements]
        if any(part.phase for part in parts):
            notes.append("cosine became sine, with pi / 2 added to the thresholds")
        self._all_ids = {member["id"] for part in parts for member in part.neurons}
        self._register(model.members("NeuralInput"))
        groups: list[tuple[list[_Part], list[int]]] = []
        for part in parts:
            # Neighbours that read the same layers are one layer, whose neurons have functions of their own.
            sources = self._sources(part)
            is_alike = bool(groups) and sources == groups[-1][1]
            joins = is_alike and not part.is_layer_wide and not groups[-1][0][0].is_layer_wide
            if not joins:
                groups.append(([], sources or [len(groups)]))
            groups[-1][0].append(part)
            self._register(part.neurons, joins)
        for index, (group, sources) in enumerate(groups):
            follows_one_part = index > 0 and sources == [index] and len(groups[index - 1][0]) == len(group) == 1
            self._values.append(self._layer(group, sources, follows_one_part))

    def read_by(self, outputs: Sequence[Element]) -> Value:
        return self._builder.concatenate([self._values[layer][at] for layer, at in map(self._read_place, outputs)])

    def score_and_cutoff(self, outputs: Sequence[Element]) -> tuple[Value, float | None]:
        """The same for two classes, but without a last layer that only spreads one score over both."""
        layers, positions = map(list, zip(*map(self._read_place, outputs), strict=True))
        if self._spreading and layers == [len(self._values) - 1] * 2:
            score, weights, bias = self._spreading
            if (cutoff := complement_cutoff(weights[positions], bias[positions])) is not None:
                return score, cutoff
        return self.read_by(outputs), None

    def _read_place(self, output: Element) -> tuple[int, int]:
        if output["outputNeuron"] not in self._places:
            raise output.damaged("names no neuron")
        return self._places[output["outputNeuron"]]

    def _register(self, members: Sequence[Element], joins: bool = False) -> None:
        if not joins:
            self._ids.append([])
        for member in members:
            if member["id"] in self._places:
                raise member.damaged("has the id of another neuron")
            self._places[member["id"]] = len(self._ids) - 1, len(self._ids[-1])
            self._ids[-1].append(member["id"])

    def _sources(self, part: _Part) -> list[int]:
        """The layers that a part reads, in the order of its connections. Zeros count only if there is nothing else."""
        weighted: dict[int, bool] = {}
        for neuron in part.neurons:
            if neuron.sources == self._ids[-1]:
                weighted[len(self._ids) - 1] = True
                continue
            for source, weight in zip(neuron.sources, neuron.weights, strict=True):
                if place := self._places.get(source):
                    weighted[place[0]] = weighted.get(place[0]) or weight != 0
                elif source not in self._all_ids:
                    raise neuron.damaged(f"has a connection from {quote(source)}, which is no neuron's id")
                elif weight:
                    advice = "each neuron may read only the layers before it"
                    raise neuron.unsupported(f"has a recurrent connection from {quote(source)}", advice)
        return [layer for layer, used in weighted.items() if used] or sorted(weighted)[-1:]

    def _layer(self, group: list[_Part], sources: list[int], follows_one_part: bool) -> Value:
        builder, reads = self._builder, [self._values[source] for source in sources]
        neurons = [neuron for part in group for neuron in part.neurons]
        bias = np.array([neuron.number("bias", 0.0) for neuron in neurons])
        if any(part.phase for part in group):
            bias += [part.phase for part in group for _ in part.neurons]
        is_paired = all(len(x) == len(neurons) for x in reads) and all(
            neuron.sources == [self._ids[source][position] for source in sources]
            for position, neuron in enumerate(neurons)
        )
        self._spreading = None
        if is_paired and follows_one_part and not bias.any() and all(neuron.weights[0] == 1 for neuron in neurons):
            sums = reads[0]  # It only applies a function, and so joins the layer before.
        elif is_paired and (len(sources) > 1 or len(neurons) ** 2 > limits.PARAMETERS):
            weights = np.array([neuron.weights for neuron in neurons])
            sums = builder.one_to_one(reads, self._stored(weights), self._stored(bias))
        else:
            weights = self._weights(neurons, [id for source in sources for id in self._ids[source]])
            sums = builder.dense(builder.concatenate(reads), self._stored(weights), self._stored(bias))
            if weights.shape[1] == 1 and sources != [0] and not any(part.functions for part in group):
                self._spreading = reads[0], weights, bias
        return builder.activations(sums, [part.functions or "identity" for part in group for _ in part.neurons])

    def _stored(self, numbers: Array) -> Array:
        return to_float32(numbers) if self._float32 else numbers

    def _weights(self, neurons: list[Neuron], ids: list[str]) -> Array:
        limits.check_network(0, len(neurons) * len(ids))  # Absent connections are zeros, so a small file can be huge.
        columns = {id: position for position, id in enumerate(ids)}
        matrix = np.zeros((len(neurons), len(ids)))
        for row, neuron in zip(matrix, neurons, strict=True):
            if neuron.sources == ids:
                row[:] = neuron.weights
            else:  # A connection from elsewhere has a weight of 0, which may go anywhere.
                np.add.at(row, np.array([columns.get(source, 0) for source in neuron.sources], np.intp), neuron.weights)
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
