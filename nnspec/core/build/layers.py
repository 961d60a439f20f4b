"""From recorded steps to as few layers as will do.

The steps are gone through in order. A neuron that only one step reads can take that step's scaling and activation.
Any other neuron stays as it is, and the step gets a layer of its own.
"""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from nnspec import limits
from nnspec.core.activations import Activation, Chain
from nnspec.core.build.graph import Graph, Part, Positions, Scaling, Step, Value
from nnspec.core.build.inputs import Columns, Features, readings
from nnspec.core.build.outputs import Ending
from nnspec.core.layer import Layer
from nnspec.core.names import default_layer_name
from nnspec.diagnostics import error, listing
from nnspec.program.arrays import Array

Chains = list[Chain]
"""One for all values, or one for each."""

_IDENTITY = Activation("identity")


@dataclass(eq=False, kw_only=True)
class Activated(Step):
    chains: Chains


@dataclass(eq=False, kw_only=True)
class Draft(Step):
    """A layer. A dense one reads one vector; a one-to-one layer has a column of weights for each that it reads."""

    weights: Array
    thresholds: Array
    name: str = ""
    one_to_one: bool = False
    lacks_bias: bool = False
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

    def is_bare(self, neurons: Positions) -> bool:
        return not any(pick(self.chains, neurons))

    def scale_sums(self, neurons: Positions, scaling: Scaling) -> None:
        if not scaling.is_plain:
            self.weights, self.thresholds = np.require(self.weights, requirements="W"), self.thresholds.copy()
            self.weights[neurons] = self.weights[neurons] * scaling.factor[:, None] + 0.0
            self.thresholds[neurons] = self.thresholds[neurons] * scaling.factor + scaling.shift
            self.is_changed = not self.is_added and not self.is_sum

    def append(self, neurons: Positions, chains: Chains) -> None:
        self.is_foldable = self.is_sum = False
        if len(self.chains) == len(chains) == 1 and len(neurons) == self.size:
            self.chains = [self.chains[0] + chains[0]]
            return
        self.chains = self.chains * self.size if len(self.chains) == 1 else self.chains
        for position, neuron in enumerate(neurons.tolist()):
            self.chains[neuron] += chains[position % len(chains)]


class Planner:
    """Every `Value` that a private method takes or gives is in terms of layers, input neurons and constants."""

    def __init__(self, graph: Graph, columns: Columns) -> None:
        self._graph, self._columns = graph, columns
        self._inputs = Step(columns.width)
        graph.add(self._inputs)
        self._drafts: list[Draft] = []
        self._results: dict[Step, Value] = {}

    def place(self, step: Step) -> None:
        if isinstance(step, Activated):
            self._results[step] = result = self._activate(self.resolve(step.reads[0]), step.chains)
            # Those who read the step now read these neurons, in place of the step itself.
            uses = self._graph.uses
            np.add.at(uses, result.units, uses[step.start : step.start + step.size] - 1)
        elif isinstance(step, Draft):
            (self._place_one_to_one if step.one_to_one else self._place_dense)(step)
            self._drafts.append(step)

    def resolve(self, x: Value) -> Value:
        """A recorded vector, in terms of layers, input neurons and constants."""
        changes, columns = [], []
        for step, where, index in self._graph.parts(x):
            if isinstance(step, Activated):
                changes.append((where, self._results[step][index].scaled(x[where].scaling)))
            elif isinstance(step, Features):
                columns.append(where)
            elif isinstance(step, Ending):
                raise step.refuse("does between two layers what only an input or an output can do")
        if columns:
            where = np.sort(np.concatenate(columns))
            found = [self._columns.neuron(reading) for reading in readings(self._graph, x[where]) if reading]
            neurons, lines, bounds = zip(*found, strict=True)
            unclipped = Value(np.array(neurons) + self._inputs.start, np.array(lines).T)
            changes.append((where, self._activate(unclipped, [clamp(*pair) for pair in bounds])))
        return x.replaced(changes)

    def finish(self, x: Value) -> tuple[list[Layer], list[Scaling], list[str]]:
        """The layers that give x, the scaling that is left for the outputs, and notes for the user."""
        x = self._as_one_layer(self.resolve(x), last=True)
        if not isinstance(self._graph.whole(x), Draft):
            x = self._added(Value.of(x.units)).scaled(x.scaling)
        if not x.scaling.invertible.all():
            x = self._with_scaling_folded(x, may_change=True)
        sources: dict[Step, list[Step]] = {self._graph.step_of(x.units[0]): []}
        for draft in reversed(self._drafts):
            if draft in sources:
                sources[draft] = self._sources(draft)
                sources |= {source: [] for source in sources[draft] if source not in sources}
        drafts = [draft for draft in self._drafts if draft in sources]
        if all(draft.is_added for draft in drafts):
            raise error("unsupported", "the model has no dense layer")
        names = _names(drafts)
        return self._layers(drafts, sources, names), x.each_scaling(), _notes(drafts, names)

    def _place_dense(self, draft: Draft) -> None:
        x = self._as_one_layer(self.resolve(draft.reads[0]))
        parts = self._graph.parts(x)
        # Scaling goes into the layer before if it can, and otherwise into this one.
        x = x.replaced(
            (where, self._with_scaling_folded(x[where], may_change=True))
            for step, where, index in parts
            if isinstance(step, Draft) and step.is_bare(index) and self._is_read_once(x[where])
        )
        weights = draft.weights
        if not x.scaling.is_plain:
            draft.thresholds = draft.thresholds + _product(weights, x.scaling.shift[:, None])[:, 0]
            weights, draft.is_changed = weights * x.scaling.factor, not draft.is_added
        folded = [(step, where, index) for step, where, index in parts if isinstance(step, Draft) and step.is_foldable]
        if folded:
            rest = np.delete(np.arange(len(x)), np.concatenate([where for _, where, _ in folded]))
            limits.check_network(0, draft.size * (len(rest) + sum(len(step.reads[0]) for step, _, _ in folded)))
            for step, where, index in folded:
                if step.thresholds.any():
                    draft.thresholds = (
                        draft.thresholds + _product(weights[:, where], step.thresholds[index, None])[:, 0]
                    )
            blocks = [_product(weights[:, where], step.weights[index]) for step, where, index in folded]
            weights, draft.is_changed = np.hstack([weights[:, rest], *blocks]), not draft.is_added
            x = Value.joined([x[rest], *(step.reads[0] for step, _, _ in folded)])
        draft.weights, draft.reads = weights, [Value.of(x.units)]

    def _place_one_to_one(self, draft: Draft) -> None:
        terms: dict[bytes, tuple[Value, Array]] = {}
        for recorded, column in zip(draft.reads, draft.weights.T, strict=True):
            x = self._as_one_layer(self.resolve(recorded))
            if not x.scaling.is_plain:
                draft.thresholds = draft.thresholds + column * x.scaling.shift
                column, draft.is_changed = column * x.scaling.factor, not draft.is_sum
            inner, found = self._graph.whole(x), [(Value.of(x.units), column)]
            if draft.is_sum and isinstance(inner, Draft) and inner.is_sum and not inner.name and self._is_read_once(x):
                draft.thresholds = draft.thresholds + column * inner.thresholds
                found = list(zip(inner.reads, inner.weights.T * column, strict=True))
            for term, weights in found:
                key = term.units.tobytes()
                terms[key] = term, terms[key][1] + weights if key in terms else weights
        varying = [term for term in terms.values() if term[0].units.any()] or list(terms.values())
        draft.reads, draft.weights = [term for term, _ in varying], np.column_stack([column for _, column in varying])

    def _activate(self, x: Value, chains: Chains) -> Value:
        if not any(chains):
            return x
        if is_layer_wide(chains):
            return self._activate_together(self._as_one_layer(x), chains)
        parts = self._graph.parts(x)
        return x.replaced((where, self._activate_together(x[where], pick(chains, where))) for _, where, _ in parts)

    def _activate_together(self, x: Value, chains: Chains) -> Value:
        """All of x ends up in one layer."""
        if not any(chains := tidied(chains)):
            return x
        (step, _, index), *others = self._graph.parts(x)
        may_change = isinstance(step, Draft) and not others and self._is_read_once(x)
        if may_change and isinstance(step, Draft):
            factors = x.scaling.factor.tolist()
            # Sharpness changes no number, but is not worth splitting up a layer that folding would leave whole.
            splits = len(set(factors)) > 1 and len(chains) == 1 and (step.is_bare(index) or is_layer_wide(chains))
            if not x.scaling.is_plain and not x.scaling.shift.any() and not splits:
                chains = tidied([_sharpened(chains[i % len(chains)], factor) for i, factor in enumerate(factors)])
                x = Value.of(x.units)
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
        if not (may_change and isinstance(draft, Draft) and draft.is_bare(index)):
            return self._with_scaling_folded(self._added(Value.of(x.units)).scaled(x.scaling), may_change=True)
        draft.scale_sums(index, x.scaling)
        return Value.of(x.units)

    def _added(self, x: Value) -> Value:
        """A new layer that passes x on."""
        size = len(x)
        weights = np.ones((size, 1))
        return self._new(Draft(size, [x], weights=weights, thresholds=np.zeros(size), one_to_one=True, is_added=True))

    def _new(self, draft: Draft) -> Value:
        self._drafts.append(draft)
        return self._graph.add(draft)

    def _is_read_once(self, x: Value) -> bool:
        return bool((self._graph.uses[x.units] == 1).all())

    def _as_one_layer(self, x: Value, last: bool = False) -> Value:
        """If x is some neurons of a dense layer, or of several with the same sources, make a layer of just those."""
        parts = self._graph.parts(x)
        first = parts[0].step
        drafts = [step for step, _, _ in parts if isinstance(step, Draft) and _are_alike(step, first)]
        if self._graph.whole(x) or len(drafts) < len(parts):
            return x
        if not last and (not self._is_read_once(x) or (len(drafts) > 1 and any(draft.name for draft in drafts))):
            return x
        reorders = len(drafts) == 1 and len(x) == first.size == len(np.unique(x.units))
        if not reorders and any(draft.is_layer_wide for draft in drafts):
            return x
        return self._new(_stacked(drafts, parts, len(x))).scaled(x.scaling)

    def _sources(self, draft: Draft) -> list[Step]:
        found = dict.fromkeys(part.step for x in draft.reads for part in self._graph.parts(x[x.units > 0]))
        return list(found) or [self._inputs]

    def _layers(self, drafts: list[Draft], sources: dict[Step, list[Step]], names: list[str]) -> list[Layer]:
        paired = {d for d in drafts if d.one_to_one and [self._graph.whole(x) for x in d.reads] == sources[d]}
        previous: dict[Step, Step] = dict(zip(drafts, [self._inputs, *drafts], strict=False))
        dense_size = {draft: draft.size * (sum(source.size for source in sources[draft]) + 1) for draft in drafts}
        # More formats hold a chain of dense layers, so a model is not made a wired one just for a layer that we add.
        is_chain = all(sources[draft] == [previous[draft]] for draft in drafts)
        if is_chain and all(draft.is_added for draft in paired) and sum(dense_size.values()) <= limits.PARAMETERS:
            paired = set()
        limits.check_network(
            len(drafts), sum(d.weights.size + d.size if d in paired else dense_size[d] for d in drafts)
        )
        name_of: dict[Step, str] = {self._inputs: "inputs", **dict(zip(drafts, names, strict=True))}
        layers = []
        for draft in drafts:
            chains = [steps or (_IDENTITY,) for steps in draft.chains]
            shared = Counter(chains).most_common(1)[0][0]
            layer = Layer(
                draft.weights if draft in paired else self._spread(draft, sources[draft]),
                draft.thresholds,
                shared,
                name_of[draft],
                overrides={neuron: steps for neuron, steps in enumerate(chains) if steps != shared},
                sources=() if sources[draft] == [previous[draft]] else tuple(map(name_of.__getitem__, sources[draft])),
                wiring="one_to_one" if draft in paired else "dense",
            )
            layers.append(layer)
        return layers

    def _spread(self, draft: Draft, sources: list[Step]) -> Array:
        """A weight for each neuron of each source: 0 where the draft reads none."""
        x = Value.joined(draft.reads)
        if not draft.one_to_one and self._graph.whole(x) is sources[0]:
            return draft.weights
        ends = np.cumsum([source.size for source in sources])
        starts = {source: end - source.size for source, end in zip(sources, ends, strict=True)}
        places = np.full(len(x), ends[-1])  # Constants are in the thresholds already, and go to a spare place.
        for step, where, index in self._graph.parts(x):
            if step in starts:
                places[where] = starts[step] + index
        matrix = np.zeros((ends[-1] + 1, draft.size))
        if draft.one_to_one:
            np.add.at(matrix, (places, np.arange(len(x)) % draft.size), draft.weights.T.ravel())
        else:
            matrix[places] = -0.0  # Adding to this changes no number, not even -0.0.
            np.add.at(matrix, places, draft.weights.T)
        return matrix[:-1].T


def is_layer_wide(chains: Chains) -> bool:
    return any(step.layer_wide for step in chains[0])


def pick(chains: Chains, positions: Positions) -> Chains:
    return chains if len(chains) == 1 else [chains[position] for position in positions.tolist()]


def tidied(chains: Chains) -> Chains:
    """Without plain identities, and as one chain if all are alike."""
    tidy = {steps: tuple(step for step in steps if step != _IDENTITY) for steps in set(chains)}
    return [tidy[chains[0]]] if len(set(tidy.values())) == 1 else [tidy[steps] for steps in chains]


@lru_cache(maxsize=64)
def clamp(low: float, high: float) -> Chain:
    if high == np.inf and low in (0, -np.inf):
        return (Activation("relu"),) if low == 0 else ()
    return (Activation("clamp", min=max(low + 0.0, -sys.float_info.max), max=min(high + 0.0, sys.float_info.max)),)


@lru_cache(maxsize=64)
def _sharpened(steps: Chain, factor: float) -> Chain:
    if factor == 1:
        return steps
    first, *rest = steps or (_IDENTITY,)
    return (Activation(first.function, sharpness=first.sharpness * factor + 0.0, **dict(first.parameters)), *rest)


def _product(a: Array, b: Array) -> Array:
    """a @ b. Unlike BLAS, this adds in one order on every machine."""
    if b.shape[1] <= len(b):
        return np.column_stack([(a * column).sum(axis=1) for column in b.T])
    total = a[:, :1] * b[0]
    for k in range(1, len(b)):
        total += a[:, k, None] * b[k]
    return np.asarray(total)


def _are_alike(draft: Draft, other: Step) -> bool:
    """Whether both are dense layers whose neurons could stand in one."""
    if not isinstance(other, Draft) or draft.one_to_one or other.one_to_one or draft.is_foldable != other.is_foldable:
        return False
    return np.array_equal(draft.reads[0].units, other.reads[0].units)


def _stacked(drafts: Sequence[Draft], parts: Sequence[Part], size: int) -> Draft:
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


def _names(drafts: Sequence[Draft]) -> list[str]:
    """The source's names, but for those that would stand for something else too."""
    defaults = [default_layer_name(index, len(drafts)) for index in range(len(drafts))]
    taken = {"inputs", *(default for default, draft in zip(defaults, drafts, strict=True) if not draft.name)}
    names = []
    for draft, default in zip(drafts, defaults, strict=True):
        name = draft.name or default
        while draft.name and name in taken:
            name += "_"
        taken.add(name)
        names.append(name)
    return names


def _notes(drafts: Sequence[Draft], names: Sequence[str]) -> list[str]:
    notes = []
    if added := [name for name, draft in zip(names, drafts, strict=True) if draft.is_added]:
        notes.append(f"added {listing(added)} to hold a step that fits in no layer of the source")
    if changed := [name for name, draft in zip(names, drafts, strict=True) if draft.is_changed]:
        notes.append(f"folded scaling or another linear step into {listing(changed)}, which changed the numbers")
    return notes
