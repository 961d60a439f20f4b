"""Layers that are still being put together, and their activations."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from nnspec import limits
from nnspec.core.activations import Activation, Chain
from nnspec.core.build.graph import Part, Positions, Scaling, Step
from nnspec.program.arrays import Array
from nnspec.program.functions import FUNCTIONS

Chains = list[Chain]
"""Lists of activations: one list for all values, or one for each."""

IDENTITY = Activation("identity")


@dataclass(eq=False, kw_only=True)
class Activated(Step):
    """Activations that have no layer yet."""

    chains: Chains

    @property
    def jumps(self) -> bool:
        steps = {step for chain in self.chains for step in chain}
        return any(FUNCTIONS[step.function].jumps(**dict(step.parameters)) for step in steps)


@dataclass(eq=False, kw_only=True)
class Draft(Step):
    """A layer. A dense one reads one vector; a one-to-one layer has a column of weights for each that it reads."""

    weights: Array
    thresholds: Array
    name: str = ""
    one_to_one: bool = False
    lacks_bias: bool = False
    """Whether the source gave it none, so that a shift which follows may become its thresholds."""
    is_sum: bool = False
    """Whether it only adds, and so may become part of a longer sum."""
    is_foldable: bool = False
    """Whether the dense layers that read it take over its work."""
    is_added: bool = False
    """Whether the source has no such layer."""
    is_changed: bool = False
    """Whether folding has changed the source's numbers."""
    chains: Chains = field(default_factory=lambda: [()])

    @property
    def is_layer_wide(self) -> bool:
        return is_layer_wide(self.chains)

    def has_no_activation(self, neurons: Positions) -> bool:
        return not any(pick(self.chains, neurons))

    def scale_sums(self, neurons: Positions, scaling: Scaling) -> None:
        if not scaling.is_plain:
            self.weights, self.thresholds = np.require(self.weights, requirements="W"), self.thresholds.copy()
            self.weights[neurons] = self.weights[neurons] * scaling.factor[:, None] + 0.0
            self.thresholds[neurons] = self.thresholds[neurons] * scaling.factor + scaling.shift
            self.is_changed = not self.is_added and not self.is_sum

    def append(self, neurons: Positions, chains: Chains) -> None:
        """Add activations after those that the neurons have."""
        self.is_foldable = self.is_sum = False
        if len(self.chains) == len(chains) == 1 and len(neurons) == self.size:
            self.chains = [self.chains[0] + chains[0]]
            return
        self.chains = self.chains * self.size if len(self.chains) == 1 else self.chains
        for position, neuron in enumerate(neurons.tolist()):
            self.chains[neuron] += chains[position % len(chains)]


def is_layer_wide(chains: Chains) -> bool:
    return any(step.layer_wide for step in chains[0])


def pick(chains: Chains, positions: Positions) -> Chains:
    return chains if len(chains) == 1 else [chains[position] for position in positions.tolist()]


def tidied(chains: Chains) -> Chains:
    """Without plain identities, and as one chain if all are alike."""
    tidy = {steps: tuple(step for step in steps if step != IDENTITY) for steps in set(chains)}
    return [tidy[chains[0]]] if len(set(tidy.values())) == 1 else [tidy[steps] for steps in chains]


@lru_cache(maxsize=64)
def clamp(low: float, high: float) -> Chain:
    """The plainest activation that keeps a value within these bounds."""
    if high == np.inf and low in (0, -np.inf):
        return (Activation("relu"),) if low == 0 else ()
    return (Activation("clamp", min=max(low + 0.0, -sys.float_info.max), max=min(high + 0.0, sys.float_info.max)),)


@lru_cache(maxsize=64)
def sharpened(steps: Chain, factor: float) -> Chain:
    """The chain that first multiplies by the factor."""
    if factor == 1:
        return steps
    first, *rest = steps or (IDENTITY,)
    return (Activation(first.function, sharpness=first.sharpness * factor + 0.0, **dict(first.parameters)), *rest)


def are_alike(draft: Draft, other: Step) -> bool:
    """Whether both are dense layers whose neurons could stand in one."""
    if not isinstance(other, Draft) or draft.one_to_one or other.one_to_one or draft.is_foldable != other.is_foldable:
        return False
    return np.array_equal(draft.reads[0].units, other.reads[0].units)


def stacked(drafts: Sequence[Draft], parts: Sequence[Part], size: int) -> Draft:
    """One layer of the neurons that the parts name. `drafts` are the parts' steps, which are all alike."""
    width = drafts[0].weights.shape[1]
    limits.check_network(0, size * width)
    weights, thresholds = np.empty((size, width)), np.empty(size)
    chains: Chains = [()] * size
    for draft, (_, where, index) in zip(drafts, parts, strict=True):
        weights[where], thresholds[where] = draft.weights[index], draft.thresholds[index]
        for position, neuron in zip(where.tolist(), index.tolist(), strict=True):
            chains[position] = draft.chains[neuron % len(draft.chains)]
    stack = replace(drafts[0], size=size, weights=weights, thresholds=thresholds, chains=tidied(chains))
    stack.name = stack.name if len(drafts) == 1 else ""
    stack.is_changed = any(draft.is_changed for draft in drafts)
    return stack
