"""From recorded steps to as few layers as will do.

The steps are gone through in order. A neuron that only one step reads can take that step's scaling and activation.
Any other neuron stays as it is, and the step gets a layer of its own.
"""

from __future__ import annotations

import numpy as np

from nnspec import limits
from nnspec.core.build.drafts import (
    Activated,
    Chains,
    Draft,
    are_alike,
    clamp,
    is_layer_wide,
    pick,
    sharpened,
    stacked,
    tidied,
)
from nnspec.core.build.features import UNBOUNDED, Features, readings
from nnspec.core.build.graph import Graph, Positions, Step, Value
from nnspec.core.build.inputs import Columns
from nnspec.core.build.outputs import Ending
from nnspec.program.arrays import Array


class Planner:
    """A recorded `Value` may hold features and pending activations. A resolved one holds only neurons of drafts, input
    neurons and constants. Apart from `_resolve`, the private methods take and give resolved values.
    """

    def __init__(self, graph: Graph, columns: Columns) -> None:
        self.inputs = Step(columns.width)
        """Its units are the input neurons."""
        self.drafts: list[Draft] = []
        """Each reads only earlier ones. Some may end up unread."""
        self._graph, self._columns = graph, columns
        self._activated: dict[Step, Value] = {}
        """The neurons that have taken over each `Activated` step."""
        graph.add(self.inputs)

    def place(self, step: Step) -> None:
        if isinstance(step, Activated):
            self._activated[step] = result = self._activate(self._resolve(step.reads[0]), step.chains)
            # Those who read the step now read these neurons, in place of the step itself.
            uses = self._graph.uses
            np.add.at(uses, result.units, uses[step.start : step.start + step.size] - 1)
        elif isinstance(step, Draft):
            if step.one_to_one:
                self._place_one_to_one(step)
            else:
                self._place_dense(step)
            self.drafts.append(step)

    def place_outputs(self, x: Value) -> Value:
        """The outputs as the whole of one draft, with only such scaling as output columns can do."""
        x = self._as_one_layer(self._resolve(x), is_last=True)
        if not isinstance(self._graph.whole(x), Draft):
            x = self._passed_on(x)
        return x if x.scaling.invertible.all() else self._with_scaling_folded(x, may_change=True)

    def _resolve(self, x: Value) -> Value:
        changes = []
        is_feature = np.zeros(len(x), bool)
        for step, where, index in self._graph.parts(x):
            if isinstance(step, Activated):
                changes.append((where, self._activated[step][index].scaled(x[where].scaling)))
            elif isinstance(step, Features):
                is_feature[where] = True
            elif isinstance(step, Ending):
                raise step.refuse("does between two layers what only an input or an output can do")
        if is_feature.any():
            changes.append((np.flatnonzero(is_feature), self._input_neurons(x[is_feature])))
        return x.replaced(changes)

    def _input_neurons(self, features: Value) -> Value:
        found = [self._columns.neuron(reading) for reading in readings(self._graph, features) if reading]
        neurons, scalings, bounds = zip(*found, strict=True)
        x = Value.of(np.array(neurons) + self.inputs.start, scalings)
        return x if set(bounds) == {UNBOUNDED} else self._activate(x, [clamp(*pair) for pair in bounds])

    def _place_dense(self, draft: Draft) -> None:
        x = self._as_one_layer(self._resolve(draft.reads[0]))
        # Scaling goes into the layer before if it can, and otherwise into this one.
        x = x.replaced(
            (where, self._with_scaling_folded(x[where], may_change=True))
            for step, where, index in self._graph.parts(x)
            if isinstance(step, Draft) and step.has_no_activation(index) and self._is_read_once(x[where])
        )
        if not x.scaling.is_plain:
            draft.thresholds = draft.thresholds + _times_vector(draft.weights, x.scaling.shift)
            draft.weights = draft.weights * x.scaling.factor
            draft.is_changed = not draft.is_added
        draft.reads = [x.unscaled]
        self._absorb_foldable(draft)

    def _absorb_foldable(self, draft: Draft) -> None:
        """Where a dense layer reads foldable ones, make it read what they read."""
        (x,) = draft.reads
        foldable = [
            (step, where, index)
            for step, where, index in self._graph.parts(x)
            if isinstance(step, Draft) and step.is_foldable
        ]
        if not foldable:
            return
        rest = np.delete(np.arange(len(x)), np.concatenate([where for _, where, _ in foldable]))
        limits.check_network(0, draft.size * (len(rest) + sum(len(step.reads[0]) for step, _, _ in foldable)))
        reads, blocks = [x[rest]], [draft.weights[:, rest]]
        for step, where, index in foldable:
            reads.append(step.reads[0])
            blocks.append(_product(draft.weights[:, where], step.weights[index]))
            if step.thresholds.any():
                draft.thresholds = draft.thresholds + _times_vector(draft.weights[:, where], step.thresholds[index])
        draft.reads, draft.weights = [Value.joined(reads)], np.hstack(blocks)
        draft.is_changed = not draft.is_added

    def _place_one_to_one(self, draft: Draft) -> None:
        vectors: dict[bytes, Value] = {}
        weights: dict[bytes, Array] = {}
        for recorded, column in zip(draft.reads, draft.weights.T, strict=True):
            for x, own in self._terms(draft, self._as_one_layer(self._resolve(recorded)), column):
                key = x.units.tobytes()  # A vector that is read twice gets the sum of its weights.
                vectors[key] = x
                weights[key] = weights[key] + own if key in weights else own
        varying = [key for key, x in vectors.items() if x.units.any()] or list(vectors)
        draft.reads = [vectors[key] for key in varying]
        draft.weights = np.column_stack([weights[key] for key in varying])

    def _terms(self, draft: Draft, x: Value, weights: Array) -> list[tuple[Value, Array]]:
        """x * weights as unscaled vectors with their weights. What is constant goes to the draft's thresholds."""
        if not x.scaling.is_plain:
            draft.thresholds = draft.thresholds + weights * x.scaling.shift
            weights = weights * x.scaling.factor
            draft.is_changed = not draft.is_sum
        inner = self._graph.whole(x)
        if draft.is_sum and isinstance(inner, Draft) and inner.is_sum and not inner.name and self._is_read_once(x):
            draft.thresholds = draft.thresholds + weights * inner.thresholds  # (a + b) + c is one sum.
            return list(zip(inner.reads, inner.weights.T * weights, strict=True))
        return [(x.unscaled, weights)]

    def _activate(self, x: Value, chains: Chains) -> Value:
        if not any(chains):
            return x
        if is_layer_wide(chains):
            return self._activate_together(self._as_one_layer(x), chains)
        parts = self._graph.parts(x)
        return x.replaced((where, self._activate_together(x[where], pick(chains, where))) for _, where, _ in parts)

    def _activate_together(self, x: Value, chains: Chains) -> Value:
        """All of x ends up in one layer: the one that it comes from if possible, else a new one."""
        chains = tidied(chains)
        if not any(chains):
            return x
        (step, _, index), *others = self._graph.parts(x)
        may_change = False
        if isinstance(step, Draft) and not others and self._is_read_once(x):
            x, chains = _factors_as_sharpness(x, chains, step, index)
            may_change = True
            if step.is_layer_wide or is_layer_wide(chains):  # It cannot share a layer with activations of neurons.
                step.chains = tidied(step.chains)
                may_change = len(step.chains) == len(chains) == 1 and len(x) == step.size
        if not may_change or not x.scaling.is_plain:
            x = self._with_scaling_folded(x, may_change)
        draft, _, index = self._graph.parts(x)[0]
        assert isinstance(draft, Draft)
        draft.append(index, chains)
        return x

    def _with_scaling_folded(self, x: Value, may_change: bool) -> Value:
        """x as sums without an activation: in the layer that it comes from if that may change, else in a new one."""
        draft, _, index = self._graph.parts(x)[0]
        if not (may_change and isinstance(draft, Draft) and draft.has_no_activation(index)):
            return self._with_scaling_folded(self._passed_on(x), may_change=True)
        draft.scale_sums(index, x.scaling)
        return x.unscaled

    def _passed_on(self, x: Value) -> Value:
        """The same value, from a new layer that only copies its units."""
        ones, zeros = np.ones((len(x), 1)), np.zeros(len(x))
        draft = Draft(len(x), [x.unscaled], weights=ones, thresholds=zeros, one_to_one=True, is_added=True)
        return self._new(draft).scaled(x.scaling)

    def _new(self, draft: Draft) -> Value:
        self.drafts.append(draft)
        return self._graph.add(draft)

    def _is_read_once(self, x: Value) -> bool:
        return bool((self._graph.uses[x.units] == 1).all())

    def _as_one_layer(self, x: Value, is_last: bool = False) -> Value:
        """If x is some neurons of a dense layer, or of several with the same sources, make a layer of just those."""
        parts = self._graph.parts(x)
        drafts = [step for step, _, _ in parts if isinstance(step, Draft) and are_alike(step, parts[0].step)]
        if self._graph.whole(x) or len(drafts) < len(parts):
            return x
        loses_a_name = len(drafts) > 1 and any(draft.name for draft in drafts)
        if not is_last and (loses_a_name or not self._is_read_once(x)):
            return x
        only_reorders = len(drafts) == 1 and len(x) == drafts[0].size == len(np.unique(x.units))
        if not only_reorders and any(draft.is_layer_wide for draft in drafts):
            return x
        return self._new(stacked(drafts, parts, len(x))).scaled(x.scaling)


def _factors_as_sharpness(x: Value, chains: Chains, draft: Draft, neurons: Positions) -> tuple[Value, Chains]:
    """Where x is only multiplied, the activations can do that, which changes no number of the source."""
    if x.scaling.is_plain or x.scaling.shift.any():
        return x, chains
    factors = x.scaling.factor.tolist()
    # That is not worth an activation for each neuron, where folding would leave one for the whole layer.
    if len(set(factors)) > 1 and len(chains) == 1 and (draft.has_no_activation(neurons) or is_layer_wide(chains)):
        return x, chains
    return x.unscaled, tidied([sharpened(chains[i % len(chains)], factor) for i, factor in enumerate(factors)])


def _times_vector(matrix: Array, vector: Array) -> Array:
    return _product(matrix, vector[:, None])[:, 0]


def _product(a: Array, b: Array) -> Array:
    """a @ b. Unlike BLAS, this adds in one order on every machine."""
    if b.shape[1] <= len(b):
        return np.column_stack([(a * column).sum(axis=1) for column in b.T])
    total = a[:, :1] * b[0]
    for k in range(1, len(b)):
        total += a[:, k, None] * b[k]
    return np.asarray(total)
