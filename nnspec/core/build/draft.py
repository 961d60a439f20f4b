"""A layer that the builder is still putting together, and its activations."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from nnspec.core.activations import Activation, Chain
from nnspec.core.build.affine import Affine
from nnspec.core.layer import Layer
from nnspec.program.arrays import Array

Chains = list[Chain]
"""One for the whole layer, or one for each neuron."""

_IDENTITY = Activation("identity")
_LARGEST = float(np.finfo(np.float64).max)


@dataclass
class Draft:
    weights: Array
    thresholds: Array | None
    name: str = ""
    chains: Chains = field(default_factory=lambda: [()])
    folded: bool = False
    added: bool = False
    """Whether the source has no such layer."""

    def scale_inputs(self, scaling: Affine) -> None:
        if not scaling.is_plain:
            shifts = (self.weights * scaling.shift).sum(axis=1)  # Unlike BLAS, this adds in one order on every machine.
            self.weights, self.thresholds, self.folded = self.weights * scaling.factor, self._bias + shifts, True

    def scale_sums(self, scaling: Affine) -> None:
        if not scaling.is_plain:
            self.thresholds = self._bias * scaling.factor + scaling.shift
            self.weights = (self.weights.T * scaling.factor).T + 0.0
            self.folded = not self.added

    def can_append(self, chains: Chains) -> bool:
        """A layer cannot hold both a layer-wide function and neurons with activations of their own."""
        wide = any(step.layer_wide for steps in self.chains + chains for step in steps)
        return len(self.chains) == len(chains) == 1 or not wide

    def append(self, chains: Chains) -> None:
        size = max(len(self.chains), len(chains))
        self.chains = tidied([self.chains[i % len(self.chains)] + chains[i % len(chains)] for i in range(size)])

    def finish(self) -> Layer:
        chains = [steps or (_IDENTITY,) for steps in self.chains]
        shared = Counter(chains).most_common(1)[0][0]
        own = {neuron: steps for neuron, steps in enumerate(chains) if steps != shared}
        return Layer(self.weights, self.thresholds, shared, self.name, overrides=own)

    @property
    def _bias(self) -> Array:
        return np.zeros(len(self.weights)) if self.thresholds is None else self.thresholds


def tidied(chains: Chains) -> Chains:
    """Without plain identities, and as one chain if all are alike."""
    chains = [tuple(step for step in steps if step != _IDENTITY) for steps in chains]
    return chains[:1] if len(set(chains)) == 1 else chains


@lru_cache(maxsize=64)
def clamp(low: float, high: float) -> Chain:
    if high == np.inf and low in (0, -np.inf):
        return (Activation("relu"),) if low == 0 else ()
    return (Activation("clamp", min=max(low + 0.0, -_LARGEST), max=min(high + 0.0, _LARGEST)),)


@lru_cache(maxsize=64)
def sharpened(steps: Chain, factor: float) -> Chain:
    if factor == 1:
        return steps
    first, *rest = steps or (_IDENTITY,)
    return (Activation(first.function, sharpness=first.sharpness * factor + 0.0, **dict(first.parameters)), *rest)
