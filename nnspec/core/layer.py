"""A fully connected layer."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nnspec.core.activations import Chain, ChainLike, chain, describe
from nnspec.diagnostics import count, error
from nnspec.program.arrays import Array, frozen_array


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Layer:
    """Neurons that each read the whole layer before. Empty names stand for defaults, which `Network` fills in."""

    weights: Array
    """(neurons, inputs): a row for each neuron, as in a model file."""
    thresholds: Array
    activation: Chain
    name: str
    names: tuple[str, ...]
    """The neurons' names."""
    overrides: Mapping[int, Chain]
    """The activations of the neurons that have their own, by position."""

    def __init__(
        self,
        weights: ArrayLike,
        thresholds: ArrayLike | None,
        activation: ChainLike,
        name: str = "",
        names: Sequence[str] = (),
        overrides: Mapping[int, ChainLike] | None = None,
    ) -> None:
        matrix = frozen_array(weights, 2, "a layer's weights")
        size = len(matrix)
        shared = chain(activation)
        own = {index: chain(spec) for index, spec in sorted((overrides or {}).items())}
        # A repeat of the layer's activation says nothing, unless it is layer-wide, which the rules reject.
        own = {index: steps for index, steps in own.items() if steps != shared or any(a.layer_wide for a in steps)}
        vars(self).update(
            weights=matrix,
            thresholds=frozen_array(np.zeros(size) if thresholds is None else thresholds, 1, "a layer's thresholds"),
            activation=shared,
            name=str(name),
            names=tuple(map(str, names)) or ("",) * size,
            overrides=MappingProxyType(own),
        )
        if len(self.thresholds) != size or len(self.names) != size or not all(0 <= i < size for i in own):
            raise error("neuron-count", f"thresholds, names and overrides must fit the layer's {count(size, 'neuron')}")

    @property
    def size(self) -> int:
        return len(self.weights)

    @property
    def inputs(self) -> int:
        """How many weights each neuron has."""
        return int(self.weights.shape[1])

    @property
    def matrix(self) -> Array:
        """The textbook layout, (inputs + 1, neurons): a column for each neuron, with the thresholds in the last row."""
        return np.vstack([self.weights.T, self.thresholds])

    def activation_of(self, neuron: int) -> Chain:
        return self.overrides.get(neuron, self.activation)

    def activation_groups(self) -> dict[Chain, list[int]]:
        """Each activation in use, with the positions of the neurons that use it."""
        if not self.overrides:
            return {self.activation: list(range(self.size))}
        groups: dict[Chain, list[int]] = {}
        for neuron in range(self.size):
            groups.setdefault(self.activation_of(neuron), []).append(neuron)
        return groups

    def label(self, neuron: int) -> str:
        """What messages call a neuron: `hidden1.n2`."""
        return f"{self.name}.{self.names[neuron]}"

    def named(self, name: str, names: tuple[str, ...]) -> Layer:
        """The same layer under other names, without copying its numbers."""
        twin = object.__new__(Layer)
        vars(twin).update(vars(self), name=name, names=names)
        return twin

    def replace(self, **changes: Any) -> Layer:
        return Layer(**{field.name: getattr(self, field.name) for field in fields(self)} | changes)

    def _settings(self) -> tuple[Any, ...]:
        return self.activation, self.name, self.names, dict(self.overrides)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Layer)
            and self._settings() == other._settings()
            and np.array_equal(self.weights, other.weights)
            and np.array_equal(self.thresholds, other.thresholds)
        )

    def __hash__(self) -> int:
        return hash((self.name, self.names, self.activation))

    def __reduce__(self) -> tuple[Any, ...]:
        return Layer, (self.weights, self.thresholds, *self._settings())

    def __repr__(self) -> str:
        return f"<Layer {self.name}: {self.inputs} -> {self.size}, {describe(self.activation)}>"
