"""The importers' shared way from a chain of operations to a network that reads well.

    builder = Builder(4, float32=True)
    builder.standardise(means, deviations)
    builder.dense(kernel.T, bias, name="hidden")
    builder.activation("relu")
    network, notes = builder.build(input_names=names)

Leading scaling and clipping go to the inputs, and trailing scaling to the outputs. Scaling in between is folded into a
neighbouring layer. An elementwise setting is one number, or one for each value.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nnspec import limits
from nnspec.core.activations import ChainLike, chain
from nnspec.core.build.affine import Affine
from nnspec.core.build.draft import Chains, Draft, clamp, sharpened, tidied
from nnspec.core.columns import Input, Output
from nnspec.core.network import Network
from nnspec.diagnostics import count, error, listing
from nnspec.program.arrays import Array, all_finite, frozen_array, to_float32

_quietly = np.errstate(all="ignore")  # A number that overflows is refused when the network is made.


class Builder:
    """Call the operations in the source's order, then `build` once. `float32` says how the source stores weights."""

    def __init__(self, inputs: int, *, float32: bool = False, indicators: Sequence[int] = ()) -> None:
        """`indicators` are the inputs that are only ever 0 or 1. They stay plain, as a category's must."""
        limits.check_network(0, inputs)
        self.width = inputs
        """How many values the next operation receives."""
        self._float32 = float32
        self._indicators = np.isin(np.arange(inputs), indicators)
        self._bounds: tuple[Any, Any] = (-np.inf, np.inf)
        self._leading = Affine()
        self._pending = Affine()
        self._drafts: list[Draft] = []
        self._parameters = 0

    @_quietly
    def standardise(self, offset: ArrayLike = 0.0, scale: ArrayLike = 1.0) -> None:
        """(x - offset) / scale."""
        offset, scale = self._each(offset, "an offset"), self._each(scale, "a scale")
        if not scale.all():
            raise error("invalid-value", "the model divides by a scale of 0")
        self._pending = self._pending.then(Affine(1 / scale, -offset / scale, offset, scale))

    @_quietly
    def affine(self, factor: ArrayLike = 1.0, shift: ArrayLike = 0.0) -> None:
        """x * factor + shift. A plain shift right after a layer without a bias is that layer's bias."""
        factor, shift = self._each(factor, "a factor"), self._each(shift, "a shift")
        if self._is_bare and self._drafts[-1].thresholds is None and self._pending.is_plain and (factor == 1).all():
            self._drafts[-1].thresholds = np.broadcast_to(shift, self.width)
        else:
            self._pending = self._pending.then(Affine(factor, shift, -shift / factor, 1 / factor))

    @_quietly
    def batch_norm(
        self, mean: ArrayLike, variance: ArrayLike, epsilon: float, gain: ArrayLike = 1.0, shift: ArrayLike = 0.0
    ) -> None:
        """(x - mean) / sqrt(variance + epsilon) * gain + shift."""
        self.standardise(mean, np.sqrt(self._each(variance, "a variance") + epsilon))
        self.affine(gain, shift)

    @_quietly
    def clip(self, low: ArrayLike = -np.inf, high: ArrayLike = np.inf) -> None:
        """min(max(x, low), high). An open end is infinite."""
        low, high = self._each(low, "a bound", -np.inf), self._each(high, "a bound", np.inf)
        low, high = np.broadcast_arrays(np.minimum(low, high), high)
        if self._drafts or not (self._pending.can_undo(low) and self._pending.can_undo(high)):
            self._activate(list(map(clamp, low.tolist(), high.tolist())))
        else:
            ends = [bound * self._pending.scale + self._pending.offset for bound in (low, high)]
            first, second = (np.clip(bound, np.minimum(*ends), np.maximum(*ends)) for bound in self._bounds)
            self._bounds = first, second

    @_quietly
    def dense(self, weights: ArrayLike, bias: ArrayLike | None = None, name: str = "") -> None:
        """weights @ x + bias, with a row of weights for each neuron."""
        matrix = frozen_array(weights, 2, "a layer's weights")
        if matrix.shape[1] != self.width or not matrix.size:
            has = f"layer {len(self._drafts) + 1} has {count(len(matrix), 'neuron')}"
            raise error(
                "weight-count", f"{has} of {count(matrix.shape[1], 'weight')}, after {count(self.width, 'value')}"
            )
        self._reserve(len(matrix))
        self._settle()
        self.width = len(matrix)
        draft = Draft(matrix, None if bias is None else np.broadcast_to(self._each(bias, "a bias"), self.width), name)
        draft.scale_inputs(self._take_pending())
        self._drafts.append(draft)

    def activation(self, spec: ChainLike) -> None:
        """An activation as a model file gives it, for every value."""
        self._activate([chain(spec)])

    def neuron_activations(self, specs: Sequence[ChainLike]) -> None:
        """An activation for each value."""
        if len(specs) != self.width:
            raise error("wrong-length", f"there are {count(len(specs), 'activation')} for {count(self.width, 'value')}")
        self._activate([chain(spec) for spec in specs])

    @_quietly
    def build(
        self, *, input_names: Sequence[str] = (), output_names: Sequence[str] = (), **settings: Any
    ) -> tuple[Network, tuple[str, ...]]:
        """The network, and notes for the user. `settings`, such as `classes` and `cutoff`, go to `Network`."""
        if not self._drafts:
            raise error("unsupported", "the model has no dense layer")
        if not self._pending.is_invertible:
            self._open_layer()
        self._fold_indicators()
        rows = _columns(output_names, "output", self.width, self._pending.shift, self._pending.factor)
        outputs = [Output(*row) for row in rows]
        layers = [draft.finish() for draft in self._drafts]
        narrow = self._float32 and all(_fits_float32(a.weights) and _fits_float32(a.thresholds) for a in layers)
        inputs = self._inputs(input_names)
        net = Network(layers, inputs=inputs, outputs=outputs, precision="float32" if narrow else "float64", **settings)
        return net, self._notes(net)

    def _fold_indicators(self) -> None:
        """Clipping and scaling take 0 and 1 to two other numbers, so a weight and a threshold can do their work."""
        chosen, leading = self._indicators, self._leading
        if chosen.any():
            off, on = ((np.clip(value, *self._bounds) - leading.offset) / leading.scale for value in (0.0, 1.0))
            self._drafts[0].scale_inputs(Affine(np.where(chosen, on - off, 1.0), np.where(chosen, off, 0.0)))
            self._leading = leading.without(chosen)
            self._bounds = np.where(chosen, -np.inf, self._bounds[0]), np.where(chosen, np.inf, self._bounds[1])

    def _inputs(self, names: Sequence[str]) -> list[Input] | None:
        if not len(names) and self._leading.is_plain and not np.isfinite(np.hstack(self._bounds)).any():
            return None
        size = self._drafts[0].weights.shape[1]
        rows = _columns(names, "input", size, self._leading.offset, self._leading.scale, *self._bounds)
        return [Input(name, a, b, clip=(_finite(low), _finite(high))) for name, a, b, low, high in rows]

    def _notes(self, net: Network) -> tuple[str, ...]:
        notes = []
        named = list(zip((layer.name for layer in net.layers), self._drafts, strict=True))
        if added := [name for name, draft in named if draft.added]:
            notes.append(f"added {listing(added)} to hold an elementwise step that fits in no layer of the source")
        if folded := [name for name, draft in named if draft.folded]:
            notes.append(f"folded scaling or batch normalisation into {listing(folded)}, which changed the numbers")
        if self._float32 and net.precision != "float32":
            notes.append("the precision is float64, because the new numbers do not fit float32")
        return tuple(notes)

    @property
    def _is_bare(self) -> bool:
        """Whether the last layer has no activation yet."""
        return bool(self._drafts) and not any(self._drafts[-1].chains)

    @_quietly
    def _activate(self, chains: Chains) -> None:
        chains = tidied(chains)
        if not any(chains):
            return
        if self._drafts and not np.any(self._pending.shift) and not self._pending.is_plain:
            chains = self._with_sharpness(chains)
        if not self._drafts or not self._pending.is_plain or not self._drafts[-1].can_append(chains):
            self._open_layer()
        self._drafts[-1].append(chains)

    def _with_sharpness(self, chains: Chains) -> Chains:
        """Take a pending factor as sharpness, unless it would split up a layer where folding would do."""
        factors = np.broadcast_to(self._pending.factor, self.width).tolist()
        if len(set(factors)) > 1 and len(chains) == 1 and (self._is_bare or any(a.layer_wide for a in chains[0])):
            return chains
        self._take_pending()
        return tidied([sharpened(chains[i % len(chains)], factor) for i, factor in enumerate(factors)])

    def _open_layer(self) -> None:
        """Make the last layer one without an activation, with the pending scaling folded into it."""
        if not self._is_bare:
            self._reserve(self.width)
            self._settle()
            self._drafts.append(Draft(np.eye(self.width), None, added=True))
        self._drafts[-1].scale_sums(self._take_pending())

    def _settle(self) -> None:
        """Before a new layer, give the pending scaling to the inputs or to a layer without an activation."""
        if not self._drafts and self._pending.is_invertible:
            self._leading = self._take_pending()
        elif self._is_bare:
            self._open_layer()

    def _take_pending(self) -> Affine:
        scaling, self._pending = self._pending, Affine()
        return scaling

    def _reserve(self, neurons: int) -> None:
        self._parameters += neurons * (self.width + 1)
        limits.check_network(len(self._drafts) + 1, self._parameters)

    def _each(self, values: ArrayLike, what: str, open_end: float = 0.0) -> Array:
        array = frozen_array(np.ravel(values), 1, what)
        if len(array) not in (1, self.width):
            raise error("wrong-length", f"{what} has {count(len(array), 'number')}, for {count(self.width, 'value')}")
        if not all_finite(array[array != open_end]):
            raise error("not-finite", f"{what} in the model is not a finite number")
        return array


def _columns(names: Sequence[str], what: str, size: int, *settings: Any) -> list[tuple[Any, ...]]:
    """A row for each column: its name, then its value of each setting."""
    if len(names) not in (0, size):
        raise error("wrong-length", f"there are {count(len(names), what + ' name')} for {count(size, what)}")
    values = [np.broadcast_to(setting + 0.0, size).tolist() for setting in settings]  # Adding 0 turns -0.0 into 0.0.
    return list(zip(list(map(str, names)) or [""] * size, *values, strict=True))


def _finite(bound: float) -> float | None:
    return bound if abs(bound) < np.inf else None


def _fits_float32(values: Array) -> bool:
    return np.array_equal(to_float32(values), values, equal_nan=True)
