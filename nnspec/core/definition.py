"""What a model file says, with defaults filled in. The rules and the lowering read this."""

from __future__ import annotations

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from nnspec.core.columns import Example, Input, Label, Output, label_text
from nnspec.core.layer import INPUTS, INPUTS_NAME, Layer, find_sources
from nnspec.core.properties import Property

Precision = Literal["float64", "float32"]
Winner = Literal["largest", "smallest"]


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Definition:
    layers: tuple[Layer, ...]
    inputs: tuple[Input, ...]
    outputs: tuple[Output, ...]
    classes: tuple[Label, ...]
    cutoff: float | None
    """The cutoff in force, default included, for a single output with two classes."""
    winner: Winner
    name: str | None
    description: str | None
    precision: Precision
    tolerance: float
    examples: Sequence[Example]
    properties: tuple[Property, ...]
    _metadata: dict[str, Any]

    @property
    def metadata(self) -> dict[str, Any]:
        """A copy, so that the network stays as it is."""
        return deepcopy(self._metadata)

    @property
    def topology(self) -> tuple[int, ...]:
        return (input_width(self.layers[0]), *(layer.size for layer in self.layers))

    @property
    def parameter_count(self) -> int:
        return sum(layer.weights.size + layer.size for layer in self.layers)

    @property
    def default_cutoff(self) -> float | None:
        last = self.layers[-1]
        if len(self.classes) == 2 and last.size == 1 and not self.outputs[0].has_scaling:
            return 0.5 if last.activation_of(0)[-1].function == "sigmoid" else None
        return None

    @property
    def is_chain(self) -> bool:
        """Whether every neuron reads the whole layer before, and nothing else."""
        return not any(layer.sources or layer.wiring != "dense" for layer in self.layers)

    def sources(self, layer: int) -> tuple[int, ...]:
        """The positions of the layers that a layer reads, in the order of its weights. `INPUTS` is the inputs'."""
        return self._sources[layer]

    def readers(self, layer: int) -> tuple[int, ...]:
        """The positions of the layers that read a layer, or the inputs."""
        return tuple(self._readers.get(layer, ()))

    def layer_name(self, layer: int) -> str:
        return INPUTS_NAME if layer == INPUTS else self.layers[layer].name

    def layer_size(self, layer: int) -> int:
        return self._input_neurons if layer == INPUTS else self.layers[layer].size

    def neuron_names(self, layer: int) -> Sequence[str]:
        """Those of the inputs are the columns' names, or `input=category`."""
        if layer != INPUTS:
            return self.layers[layer].names
        return [
            name
            for column in self.inputs
            for name in [f"{column.name}={label_text(label)}" for label in column.categories] or [column.name]
        ]

    def source_names(self, layer: int, neuron: int = 0) -> Sequence[str]:
        """What each weight of a neuron reads. Where the layer has `sources`, names carry their layer's: `stem.n3`."""
        reader = self.layers[layer]
        own = slice(neuron, neuron + 1) if reader.wiring == "one_to_one" else slice(None)
        return [
            f"{self.layer_name(source)}.{name}" if reader.sources else name
            for source in self.sources(layer)
            for name in self.neuron_names(source)[own]
        ]

    @cached_property
    def _input_neurons(self) -> int:
        return sum(column.width for column in self.inputs)

    @cached_property
    def _sources(self) -> list[tuple[int, ...]]:
        return find_sources([layer.name for layer in self.layers], [layer.sources for layer in self.layers])

    @cached_property
    def _readers(self) -> dict[int, list[int]]:
        readers: dict[int, list[int]] = {}
        for reader, sources in enumerate(self._sources):
            for source in sources:
                readers.setdefault(source, []).append(reader)
        return readers


def input_width(first: Layer) -> int:
    """How many input neurons the first layer reads."""
    return first.inputs if first.wiring == "dense" else first.size
