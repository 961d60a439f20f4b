"""From the planner's drafts to the network's layers, with their names and the notes for the user."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import numpy as np

from nnspec import limits
from nnspec.core.build.drafts import IDENTITY, Draft
from nnspec.core.build.graph import Graph, Step, Value
from nnspec.core.layer import Layer
from nnspec.core.names import default_layer_name
from nnspec.diagnostics import error, listing
from nnspec.program.arrays import Array

Sources = dict[Draft, list[Step]]
"""The drafts in order, each with the steps that it reads."""


def finished(graph: Graph, inputs: Step, drafts: Sequence[Draft], last: Step) -> tuple[list[Layer], list[str]]:
    """The layers that lead from the input neurons to the last draft, and the notes."""
    sources = _sources(graph, inputs, drafts, last)
    drafts = list(sources)
    if all(draft.is_added for draft in drafts):
        raise error("unsupported", "the model has no dense layer")
    previous: dict[Draft, Step] = dict(zip(drafts, [inputs, *drafts], strict=False))
    chained = {draft for draft in drafts if sources[draft] == [previous[draft]]}
    one_to_one = _one_to_one(graph, sources, is_chain=len(chained) == len(drafts))
    names = _names(drafts)
    name_of: dict[Step, str] = {inputs: "inputs", **dict(zip(drafts, names, strict=True))}
    layers = []
    for draft in drafts:
        chains = [steps or (IDENTITY,) for steps in draft.chains]
        shared = Counter(chains).most_common(1)[0][0]
        layer = Layer(
            draft.weights if draft in one_to_one else _dense_weights(graph, draft, sources[draft]),
            draft.thresholds,
            shared,
            name_of[draft],
            overrides={neuron: steps for neuron, steps in enumerate(chains) if steps != shared},
            sources=() if draft in chained else tuple(name_of[source] for source in sources[draft]),
            wiring="one_to_one" if draft in one_to_one else "dense",
        )
        layers.append(layer)
    return layers, _notes(drafts, names)


def _sources(graph: Graph, inputs: Step, drafts: Sequence[Draft], last: Step) -> Sources:
    """Only for the drafts that the last one needs. One that reads nothing but constants gets the inputs."""
    needed, sources = {last}, {}
    for draft in reversed(drafts):
        if draft in needed:
            x = Value.joined(draft.reads)
            sources[draft] = graph.steps_of(x[x.units > 0]) or [inputs]
            needed.update(sources[draft])
    return dict(reversed(sources.items()))


def _one_to_one(graph: Graph, sources: Sources, is_chain: bool) -> set[Draft]:
    """The drafts to write as `one_to_one`. Refuses a network that would be too large with the rest written dense."""
    chosen = {
        draft for draft, steps in sources.items() if draft.one_to_one and [graph.whole(x) for x in draft.reads] == steps
    }
    dense_size = {draft: draft.size * (sum(step.size for step in steps) + 1) for draft, steps in sources.items()}
    # More formats hold a chain of dense layers, so a model is not made a wired one just for a layer that we add.
    if is_chain and all(draft.is_added for draft in chosen) and sum(dense_size.values()) <= limits.PARAMETERS:
        chosen = set()
    sizes = [draft.weights.size + draft.size if draft in chosen else dense_size[draft] for draft in sources]
    limits.check_network(len(sources), sum(sizes))
    return chosen


def _dense_weights(graph: Graph, draft: Draft, sources: list[Step]) -> Array:
    """A weight for each neuron of each source: 0 where the draft reads none."""
    x = Value.joined(draft.reads)
    if not draft.one_to_one and graph.whole(x) is sources[0]:
        return draft.weights
    ends = np.cumsum([source.size for source in sources])
    starts = {source: end - source.size for source, end in zip(sources, ends, strict=True)}
    places = np.full(len(x), ends[-1])  # Constants are in the thresholds already, and go to a spare place.
    for step, where, index in graph.parts(x):
        if step in starts:
            places[where] = starts[step] + index
    matrix = np.zeros((ends[-1] + 1, draft.size))
    if draft.one_to_one:
        np.add.at(matrix, (places, np.arange(len(x)) % draft.size), draft.weights.T.ravel())
    else:
        matrix[places] = -0.0  # Adding to this changes no number, not even -0.0.
        np.add.at(matrix, places, draft.weights.T)
    return matrix[:-1].T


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
