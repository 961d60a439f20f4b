"""One call of a Keras layer: its tensors, settings and weights."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nnspec.core.activations import Activation, ChainLike
from nnspec.core.build import Builder, Value
from nnspec.diagnostics import count, error, quote
from nnspec.formats.keras.config import Step, plain
from nnspec.formats.keras.store import Store
from nnspec.program.arrays import Array


@dataclass(frozen=True)
class Tensor:
    """The values for one row of a batch, in row-major order."""

    value: Value
    shape: tuple[int, ...]
    has_free_axis: bool = False
    """An axis of no fixed length counts as 1. It is one more batch axis, as long as no layer works across it."""

    @property
    def positions(self) -> Any:
        return np.arange(len(self.value)).reshape(self.shape)

    def at(self, positions: Any) -> Tensor:
        return replace(self, value=self.value[np.ravel(positions)], shape=np.shape(positions))


@dataclass(frozen=True)
class Layer:
    """One call of a layer."""

    builder: Builder
    store: Store
    step: Step
    arguments: list[Any]
    """Tensors and constants."""
    name: str
    """For the layer that it becomes."""
    indices: dict[int, Value]
    """For each unit so far that is the index of a label or a bin: an indicator for each index, from 0."""

    @property
    def x(self) -> Tensor:
        if len(self.arguments) != 1 or not isinstance(self.arguments[0], Tensor):
            raise self.step.refusal(f"is called with {count(len(self.arguments), 'argument')} instead of one tensor")
        return self.arguments[0]

    @property
    def row(self) -> Value:
        """The argument of a layer that works along the last axis, and must get all values in that way."""
        if (self.x.shape or (1,))[-1] != len(self.x.value):
            shape = quote(list(self.x.shape))
            raise self.step.refusal(f"is applied to each row of an input of the shape {shape}, like a convolution")
        return self.x.value

    @property
    def tensors(self) -> list[Tensor]:
        tensors = [argument for argument in self.arguments if isinstance(argument, Tensor)]
        if len({(len(x.shape), x.has_free_axis) for x in tensors}) > 1:
            raise self.step.refusal("joins tensors whose axes differ")
        return tensors

    @property
    def axes(self) -> list[int]:
        """The layer's `axis` setting, with the batch axis as 0."""
        axis = self.setting("axis", -1)
        axes = axis if isinstance(axis, list) else [] if axis is None else [axis]
        return sorted(range(len(self.tensors[0].shape) + 1)[axis] for axis in axes)

    def setting(self, key: str, default: Any = None) -> Any:
        return plain(self.step.config.get(key, default))

    def weights(self, number: int) -> list[Array]:
        return _expect(self.step, _with_lora_merged(self.step, self.store.weights(self.step)), number)

    def spread(self, values: Array) -> Array:
        """Statistics that are kept along the layer's axes, as one number for each value."""
        kept = [size if axis in self.axes and values.size > 1 else 1 for axis, size in enumerate(self.x.shape, 1)]
        return np.broadcast_to(values.astype(np.float64).reshape(kept), self.x.shape).ravel()

    def across_row(self, function: ChainLike) -> Value:
        """A layer-wide function."""
        if self.axes != [len(self.x.shape)]:
            raise self.step.refusal("works along another axis than the last")
        return self.builder.activation(self.row, function)

    def activated(self, function: str, **settings: Any) -> Value:
        return self.builder.activation(self.x.value, Activation(function, **settings))


def _with_lora_merged(step: Step, weights: list[Array]) -> list[Array]:
    """A .keras file holds the merged kernel. An .h5 file holds its parts, those that are trained first."""
    rank = step.config.get("lora_rank")
    if not rank or len(weights) < 3:
        return weights
    matrices, bias = [array for array in weights if array.ndim == 2], [array for array in weights if array.ndim != 2]
    first, second, third = _expect(step, matrices, 3)
    a, b, kernel = (first, second, third) if step.config.get("trainable", True) else (second, third, first)
    change = np.einsum("ir,ro->io", a, b, dtype=np.float64) * (step.config.get("lora_alpha") or rank) / rank
    return [(kernel + change).astype(kernel.dtype), *bias]


def _expect(step: Step, weights: list[Array], number: int) -> list[Array]:
    if len(weights) != number:
        has = f"{count(len(weights), 'array')} of weights instead of {number}"
        raise error("damaged-file", f"the layer {quote(step.name)} has {has}")
    return weights
