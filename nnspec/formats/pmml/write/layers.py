"""Rewriting layers for PMML, where a layer has one function, from a short list, and that takes no settings.

An activation's first stage is folded into the layer's weights. The stages that follow, and their sums, take layers
of their own.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from nnspec.core.columns import Output
from nnspec.core.layer import INPUTS, Layer
from nnspec.core.network import Network
from nnspec.diagnostics import quote
from nnspec.formats.pmml.conventions import complement_cutoff
from nnspec.formats.pmml.write.stages import (
    NORMALISATIONS,
    WAITING,
    Stage,
    refusal,
    stages_of,
    transform_after_layers,
    unscaling,
)
from nnspec.program.arrays import Array


@dataclass(frozen=True)
class Row:
    """A weighted sum over the neurons with these ids."""

    sources: Sequence[str]
    weights: Array
    bias: float = 0.0

    def scaled(self, gain: float, shift: float = 0.0) -> Row:
        weights = self.weights if gain == 1 else self.weights * gain
        return Row(self.sources, weights, self.bias * gain + shift if shift else self.bias * gain)


@dataclass
class PlainLayer:
    rows: list[Row]
    functions: list[str]
    """One for each row. Where they differ, each function gets a NeuralLayer, and those stand side by side."""
    threshold: float | None = None
    normalisation: str | None = None


def neuron_ids(position: int, size: int) -> list[str]:
    """The ids in the layer at this position of the file. The input neurons are at position 0."""
    return [f"{position}.{index}" for index in range(size)]


def scales_in_layers(net: Network, column: Output) -> bool:
    """Whether neurons undo an output's scaling, in place of a Target.

    A classifier compares the neurons themselves, and JPMML fails on an output beyond the ends of a NormContinuous.
    """
    return bool(net.classes or column.points or (column.transform and not transform_after_layers(column)))


def plain_layers(net: Network) -> list[PlainLayer]:
    """Layers that compute the outputs but for their offset and scale; for a classifier, a score for each class."""
    for column in net.outputs:
        if net.classes and (transform := transform_after_layers(column)):
            raise refusal(f"the `transform` {transform.function} of {quote(column.name)} in a model with classes")
    draft = _Draft(net.topology[0])
    values = {INPUTS: draft.ids}
    for index, layer in enumerate(net.layers):
        if index:
            draft.settle()
            values[index - 1] = draft.ids
        draft.add(layer, [values[source] for source in net.sources(index)])
    draft.run([unscaling(column) if scales_in_layers(net, column) else [] for column in net.outputs])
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
    """The layers written so far, and the current values as sums over their neurons."""

    def __init__(self, inputs: int) -> None:
        self.layers: list[PlainLayer] = []
        self._finished = 0
        """How many of them hold earlier layers of the model. Those must not change, as later ones may read them."""
        self._start(inputs)

    def _start(self, size: int) -> None:
        """Make the neurons of the last layer the current values."""
        self.ids = neuron_ids(len(self.layers), size)
        one = np.ones(1)
        self.rows = [Row([neuron], one) for neuron in self.ids]

    def add(self, layer: Layer, sources: list[list[str]]) -> None:
        stages = {chain: [s for step in chain for s in stages_of(step, layer)] for chain in layer.activation_groups()}
        if layer.wiring == "one_to_one":
            reads: list[Sequence[str]] = list(zip(*sources, strict=True))
        else:
            reads = [[neuron for ids in sources for neuron in ids]] * layer.size
        self.rows = list(map(Row, reads, layer.weights, layer.thresholds.tolist()))
        self._finished = len(self.layers)
        self.run([stages[layer.activation_of(neuron)] for neuron in range(layer.size)])

    def run(self, stages: list[list[Stage]]) -> None:
        """Take each of the current values through its own stages."""
        waiting = [own[::-1] for own in stages]
        while any(waiting):
            functions = [rest[-1].function if rest else None for rest in waiting]
            # Neurons that are not ready for a function can wait through an identity or a rectifier, which keeps the
            # layers in a chain. All other functions go at once, side by side.
            function = next((name for name in WAITING if name in functions), None)
            turns = zip(waiting, functions, strict=True)
            idle = WAITING[function or "identity"]
            self._apply([rest.pop() if own and function in (None, own) else idle for rest, own in turns])

    def settle(self) -> None:
        """Make the current values the neurons of the last layer."""
        plain = all(len(row.weights) == 1 and row.weights[0] == 1 and row.bias == 0 for row in self.rows)
        if not plain or [row.sources[0] for row in self.rows] != self.ids or len(self.layers) == self._finished:
            self._write(self.rows)

    def _write(self, rows: list[Row], functions: list[str] | None = None, threshold: float | None = None) -> None:
        self.layers.append(PlainLayer(rows, functions or ["identity"] * len(rows), threshold))
        self._start(len(rows))

    def _apply(self, stages: list[Stage]) -> None:
        if len({stage.at for stage in stages if stage.function == "threshold"}) > 1:
            stages = [_at_zero(stage) for stage in stages]
        steps = [stage for stage in stages if stage.function == "threshold"]
        if any(abs(gain) != 1 or shift for stage in steps for _, gain, shift in stage.terms):
            self.settle()  # Folding would round differently, and so move the step.
        rows = [row.scaled(gain, shift) for row, s in zip(self.rows, stages, strict=True) for _, gain, shift in s.terms]
        functions = [stage.function for stage in stages for _ in stage.terms]
        if set(functions) == {"identity"}:
            self.rows = rows
        elif functions[0] in NORMALISATIONS:
            self.rows = rows
            self.settle()
            if self.layers[-1].normalisation or len(set(self.layers[-1].functions)) > 1:
                self._write(self.rows)
            self.layers[-1].normalisation = functions[0]
        else:
            self._write(rows, functions, steps[0].at if steps else None)
            ids = iter(self.ids)
            self.rows = [
                Row(
                    [next(ids) for _ in stage.terms], np.array([factor for factor, _, _ in stage.terms]), stage.constant
                )
                for stage in stages
            ]


def _at_zero(stage: Stage) -> Stage:
    """The same function, with any step moved to 0."""
    return replace(stage, terms=tuple((factor, gain, shift - stage.at) for factor, gain, shift in stage.terms), at=0.0)


def _looks_like_cutoff(layers: list[PlainLayer]) -> bool:
    last = layers[-1]
    if len(layers) < 2 or len(layers[-2].rows) != 1 or set(last.functions) != {"identity"} or last.normalisation:
        return False
    return (
        complement_cutoff(np.array([r.weights for r in last.rows]), np.array([r.bias for r in last.rows])) is not None
    )
