"""A layer of neurons, and which earlier layers it reads."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import partial
from operator import index as whole_number
from types import MappingProxyType
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from nnspec.core.activations import Chain, ChainLike, chain, describe
from nnspec.core.arguments import changed, checked
from nnspec.diagnostics import NnspecError, count, error, quote
from nnspec.program.arrays import Array, frozen_array

Wiring = Literal["dense", "one_to_one"]
INPUTS = -1
"""Among the positions of layers, that of the input neurons."""
INPUTS_NAME = "inputs"
"""What `sources` calls them."""


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Layer:
    """Neurons that read earlier layers. Empty names stand for defaults, which `Network` fills in."""

    weights: Array
    """(neurons, inputs): a row for each neuron, as in a model file."""
    thresholds: Array
    activation: Chain
    name: str
    names: tuple[str, ...]
    """The neurons' names."""
    overrides: Mapping[int, Chain]
    """The activations of the neurons that have their own, by position."""
    sources: tuple[str, ...]
    """The names of the layers that it reads. Empty for the default, which is the layer before."""
    wiring: Wiring

    def __init__(
        self,
        weights: ArrayLike,
        thresholds: ArrayLike | None = None,
        activation: ChainLike = (),
        name: str = "",
        names: Sequence[str] = (),
        overrides: Mapping[int, ChainLike] | None = None,
        *,
        sources: Sequence[str] = (),
        wiring: Wiring = "dense",
    ) -> None:
        if wiring not in ("dense", "one_to_one"):
            raise error("invalid-value", f"wiring is dense or one_to_one, not {quote(wiring)}")
        matrix = frozen_array(weights, 2, "a layer's weights")
        size = len(matrix)
        shared = chain(activation)
        given = checked(overrides or {}, "`overrides`", "a mapping from positions to activations", _by_position)
        own = {index: chain(spec) for index, spec in given}
        # A repeat of the layer's activation says nothing, unless it is layer-wide, which the rules reject.
        own = {index: steps for index, steps in own.items() if steps != shared or any(a.layer_wide for a in steps)}
        vars(self).update(
            weights=matrix,
            thresholds=_thresholds(thresholds, size),
            activation=shared,
            name=str(name),
            names=checked(names, "`names`", "a list of names", _texts) or ("",) * size,
            overrides=MappingProxyType(own),
            sources=checked(sources, "`sources`", "a list of layers' names", _texts),
            wiring=wiring,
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

    def named(self, name: str, names: tuple[str, ...], sources: tuple[str, ...] | None = None) -> Layer:
        """The same layer under other names, without copying its numbers."""
        twin = object.__new__(Layer)
        vars(twin).update(vars(self), name=name, names=names, sources=self.sources if sources is None else sources)
        return twin

    def replace(self, **changes: Any) -> Layer:
        return Layer(**changed({field.name: getattr(self, field.name) for field in fields(self)}, changes))

    def _settings(self) -> dict[str, Any]:
        """All but the numbers."""
        return {field.name: getattr(self, field.name) for field in fields(self)[2:]} | {
            "overrides": dict(self.overrides)
        }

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
        return partial(Layer, **self._settings()), (self.weights, self.thresholds)

    def __repr__(self) -> str:
        shape = f"{self.inputs} -> {self.size}" if self.wiring == "dense" else f"{self.size} one to one"
        return f"<Layer {self.name}: {shape}, {describe(self.activation)}>"


def find_sources(names: Sequence[str], sources: Sequence[Sequence[str]]) -> list[tuple[int, ...]]:
    """For layers with these names and `sources`, the positions that each reads. Wrong names are left out."""
    earlier = {INPUTS_NAME: INPUTS}
    found = []
    for index, (name, given) in enumerate(zip(names, sources, strict=True)):
        found.append(tuple(earlier[source] for source in given if source in earlier) if given else (index - 1,))
        earlier.setdefault(name, index)
    return found


def _thresholds(values: ArrayLike | None, size: int) -> Array:
    """A column of them, as MATLAB and many courses keep a bias, is as good as a list."""
    what = "a layer's thresholds"
    try:
        return frozen_array(np.zeros(size) if values is None else values, 1, what)
    except NnspecError:
        if np.shape(np.asarray(values, object)) != (size, 1):
            raise
        return frozen_array(np.ravel(values), 1, what)  # type: ignore[arg-type]


def _texts(values: Iterable[object]) -> tuple[str, ...]:
    if isinstance(values, str):
        raise TypeError
    return tuple(map(str, values))


def _by_position(overrides: Mapping[int, ChainLike]) -> list[tuple[int, ChainLike]]:
    return sorted({whole_number(position): spec for position, spec in dict(overrides).items()}.items())
