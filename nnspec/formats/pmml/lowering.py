"""Rewriting layers for PMML, where a layer has one function, from a short list, and that takes no settings.

An activation's first stage is folded into the layer's weights. The stages that follow, and their sums, take layers
of their own.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from nnspec.core.arrays import Array
from nnspec.core.layer import Layer
from nnspec.core.network import Network
from nnspec.formats.pmml.layers import complement_cutoff
from nnspec.formats.pmml.stages import NORMALISATIONS, WAITING, Stage, refusal, stages_of, unscaling


@dataclass(frozen=True)
class Row:
    """A weighted sum over consecutive neurons of the last layer written, from `first` on."""

    first: int
    weights: Array
    bias: float = 0.0

    def scaled(self, gain: float, shift: float = 0.0) -> Row:
        return Row(self.first, self.weights * gain, self.bias * gain + shift if shift else self.bias * gain)


@dataclass
class PlainLayer:
    function: str
    rows: list[Row]
    settings: dict[str, str | float] = field(default_factory=dict)


def lower(net: Network) -> list[PlainLayer]:
    """Layers that compute the outputs but for their offset and scale; for a classifier, a score for each class."""
    draft = _Draft()
    for layer in net.layers:
        draft.settle()
        draft.add(layer)
    # A classifier compares the neurons themselves, so they must hold its scaling. They take `points` too, because
    # JPMML fails on an output beyond the ends of a NormContinuous.
    draft.run([unscaling(column) if net.classes or column.points else [] for column in net.outputs], "the outputs")
    draft.settle()
    if net.cutoff is not None:
        draft.rows = [draft.rows[0].scaled(-1.0, 2 * net.cutoff), draft.rows[0]]
    elif net.classes and _looks_like_cutoff(draft.layers):  # The reader would take it for a single output.
        draft.rows = [row.scaled(0.5) for row in draft.rows]
        draft.settle()
        draft.rows = [row.scaled(2.0) for row in draft.rows]
    draft.settle()
    return draft.layers


class _Draft:
    def __init__(self) -> None:
        self.layers: list[PlainLayer] = []
        self.rows: list[Row] = []
        """The current values, in terms of the last layer written."""

    def add(self, layer: Layer) -> None:
        stages = {chain: [s for step in chain for s in stages_of(step, layer)] for chain in layer.activation_groups()}
        numbers = zip(layer.weights, layer.thresholds.tolist(), strict=True)
        self.rows = [Row(0, weights, bias) for weights, bias in numbers]
        self.run([stages[layer.activation_of(neuron)] for neuron in range(layer.size)], layer.name)

    def run(self, stages: list[list[Stage]], place: str) -> None:
        """Take each of the current values through its own stages."""
        waiting = [own[::-1] for own in stages]
        while any(waiting):
            functions = [rest[-1].function if rest else None for rest in waiting]
            # Neurons that are not ready for a function can wait through an identity or a rectifier, but no other.
            function = next((name for name in WAITING if name in functions), None)
            if function is None and len(set(functions)) > 1:
                raise refusal(f"the per-neuron activations of {place}, as it gives a whole layer one function")
            turns = zip(waiting, functions, strict=True)
            self._apply([WAITING[function] if function and own != function else rest.pop() for rest, own in turns])

    def settle(self) -> None:
        """Make the current values the neurons of the last layer."""
        size = len(self.layers[-1].rows) if self.layers else 0
        plain = all(
            r.first == i and len(r.weights) == 1 and r.weights[0] == 1 and r.bias == 0 for i, r in enumerate(self.rows)
        )
        if len(self.rows) != size or not plain:
            self._write("identity", self.rows)

    def _write(self, function: str, rows: list[Row], **settings: str | float) -> None:
        self.layers.append(PlainLayer(function, rows, settings))
        one = np.ones(1)
        self.rows = [Row(index, one) for index in range(len(rows))]

    def _apply(self, stages: list[Stage]) -> None:
        function = stages[0].function
        settings: dict[str, str | float] = {}
        if function == "threshold":
            if len({stage.at for stage in stages}) > 1:
                stages = [replace(s, terms=tuple((f, gain, -s.at) for f, gain, _ in s.terms), at=0.0) for s in stages]
            if any(abs(gain) != 1 or shift for stage in stages for _, gain, shift in stage.terms):
                self.settle()  # Folding would round differently, and so move the step.
            settings["threshold"] = stages[0].at
        rows = [row.scaled(gain, shift) for row, s in zip(self.rows, stages, strict=True) for _, gain, shift in s.terms]
        if function == "identity":
            self.rows = rows
        elif function in NORMALISATIONS:
            self.rows = rows
            self.settle()
            if "normalizationMethod" in self.layers[-1].settings:
                self._write("identity", self.rows)
            self.layers[-1].settings["normalizationMethod"] = function
        else:
            self._write(function, rows, **settings)
            firsts = np.cumsum([0, *(len(stage.terms) for stage in stages)]).tolist()
            self.rows = [
                Row(i, np.array([t[0] for t in s.terms]), s.constant) for i, s in zip(firsts, stages, strict=False)
            ]


def _looks_like_cutoff(layers: list[PlainLayer]) -> bool:
    last = layers[-1]
    if len(layers) < 2 or len(layers[-2].rows) != 1 or last.function != "identity" or last.settings:
        return False
    return (
        complement_cutoff(np.array([r.weights for r in last.rows]), np.array([r.bias for r in last.rows])) is not None
    )
