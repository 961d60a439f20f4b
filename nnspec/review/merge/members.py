"""Which inputs and neurons the merged network has, and in which order."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nnspec.core.layer import INPUTS
from nnspec.review.align.pairing import Mask
from nnspec.review.merge.decisions import (
    ABSENT,
    BASE,
    OURS,
    SIDE_NAMES,
    SIDES,
    THEIRS,
    VERSIONS,
    Decisions,
    Unmergeable,
    each,
    first,
    oldest,
)
from nnspec.review.merge.overlay import LayerOverlay, Overlay


@dataclass(frozen=True)
class Members:
    """Ids, in merged order."""

    inputs: dict[int, list[int]]
    """Each with its input neurons."""
    neurons: dict[int, list[int]]
    """By the id of their layer, or INPUTS."""


def choose_members(overlay: Overlay, decisions: Decisions) -> Members:
    inputs = _inputs(overlay, decisions)
    neurons = {layer: _neurons(overlay, layer, decisions) for layer in overlay.layers}
    neurons[INPUTS] = [neuron for own in inputs.values() for neuron in own]
    if not all([*inputs.values(), *neurons.values()]):
        raise Unmergeable("together, the two sides remove all the neurons of a layer, or all the inputs or categories")
    for item, layer in overlay.layers.items():
        for source in () if layer.is_dense else layer.sources:
            own, read = (overlay.neurons[i].positions[layer.wired][:, neurons[i]] for i in (item, source))
            if not np.array_equal(own, read):
                name = first(layer.versions).name
                raise Unmergeable(f"the sides disagree on the neurons that {name} reads one to one")
    return Members(inputs, neurons)


def own_activations(layer: LayerOverlay) -> list[tuple[Any, ...]]:
    """For each neuron, the activation that it has in place of its layer's, or None."""
    own = [[] if a is ABSENT else list(map(a.overrides.get, range(a.size))) for a in layer.versions]
    return layer.neurons.gather(own)


def _outgoing_edits(overlay: Overlay, source: int) -> Mask:
    """For each version and neuron id, whether a weight on that neuron changed."""
    edited = np.zeros_like(overlay.neurons[source].present)
    for layer in overlay.layers.values():
        if layer.is_dense and source in layer.sources:
            edited |= layer.edits[:, :, layer.sources[source]].any(axis=1)
    return edited


def _objections(overlay: Overlay, layer: int) -> list[str]:
    """Why each version cannot take a new or a lost neuron in this layer."""
    readers = [item for item, reader in overlay.layers.items() if layer in reader.sources]
    neighbours = [*(() if layer == INPUTS else overlay.layers[layer].sources), *readers]
    found = []
    for version in VERSIONS:
        reasons = [overlay.objections(item)[version] for item in (layer, *readers)]
        if any(overlay.neurons[item].doubtful[version].any() for item in neighbours):
            reasons.append(f"{SIDE_NAMES[version]} has neurons next to it that match none of the base's for certain")
        found.append(next(filter(None, reasons), ""))
    return found


def _neurons(overlay: Overlay, item: int, decisions: Decisions) -> list[int]:
    layer, ids = overlay.layers[item], overlay.neurons[item]
    kept = ids.present[OURS] | ids.present[THEIRS]
    if (ids.present[OURS] != ids.present[THEIRS]).any():
        edited = layer.edits.any(axis=2) | _differ(own_activations(layer)) | _outgoing_edits(overlay, item)
        if item == overlay.last:
            edited |= _differ(ids.gather([[replace(c, name="") for c in net.outputs] for net in overlay.nets]))
        names, name = ids.gather(each(layer.versions, "names")), first(layer.versions).name
        kept = ids.survivors(decisions, lambda i: f"{name}.{oldest(names[i])}", edited, _objections(overlay, item))
    return ids.order(kept, decisions if item == overlay.last else None, "outputs")


def _inputs(overlay: Overlay, decisions: Decisions) -> dict[int, list[int]]:
    inputs, neurons = overlay.inputs, overlay.neurons[INPUTS]
    owner = np.empty(len(neurons), np.intp)
    for version in VERSIONS:
        owner[neurons.ids[version]] = [inputs.ids[version][column] for column, _ in overlay.owners[version]]
    columns = inputs.gather([net.inputs for net in overlay.nets])
    edited, reweighted = np.zeros_like(inputs.present), _outgoing_edits(overlay, INPUTS)
    for item in np.flatnonzero(inputs.present[OURS] != inputs.present[THEIRS]):
        base, *_ = plain = [c if c is ABSENT else replace(c, name="", categories=()) for c in columns[item]]
        edited[:, item] = [column != base for column in plain]
    for side in SIDES:
        edited[side, owner[reweighted[side]]] = True
    objections = _objections(overlay, INPUTS)
    kept = inputs.survivors(decisions, lambda item: f"the input {oldest(columns[item]).name}", edited, objections)
    labels = neurons.gather([net.neuron_names(INPUTS) for net in overlay.nets])
    # The categories of an input that only one side has come and go with it.
    shared = (inputs.present[OURS] & inputs.present[THEIRS])[owner]
    kept_neurons = neurons.survivors(decisions, lambda item: oldest(labels[item]), reweighted, objections, shared)
    members: dict[int, list[int]] = {item: [] for item in inputs.order(kept, decisions, "inputs")}
    for neuron in neurons.order(kept_neurons & kept[owner]):
        members[owner[neuron]].append(neuron)
    return members


def _differ(entries: Sequence[Sequence[Any]]) -> Mask:
    """For each version and id, whether its entry differs from the base's."""
    return np.array([[values[version] != values[BASE] for values in entries] for version in VERSIONS])
