"""Merging the layers' names, activations and numbers."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

import numpy as np

from nnspec import limits
from nnspec.core.activations import Chain, describe
from nnspec.core.keys import settings
from nnspec.core.layer import INPUTS, INPUTS_NAME, Layer
from nnspec.core.network import Network
from nnspec.program.arrays import Array
from nnspec.review.merge.decisions import ABSENT, OURS, THEIRS, Decisions, Unmergeable, each, oldest
from nnspec.review.merge.ids import Ids
from nnspec.review.merge.members import Members, own_activations
from nnspec.review.merge.overlay import Overlay
from nnspec.review.wording import number_name, stored


def merge_layers(
    overlay: Overlay, members: Members, numbers: Mapping[int, Numbers], outputs: Sequence[str], decisions: Decisions
) -> list[Layer]:
    """`outputs` are the names of the last layer's neurons."""
    listed = [[layer.name for layer in net.layers] for net in overlay.nets]
    merged_names = _names(overlay.layer_ids, listed, list(overlay.layers), "hidden", decisions, "the layer ")
    layer_names = {INPUTS: INPUTS_NAME, **dict(zip(overlay.layers, merged_names, strict=True))}
    layers = []
    for previous, (item, layer) in zip(layer_names, overlay.layers.items(), strict=False):
        name, rows = layer_names[item], members.neurons[item]
        sources = [] if list(layer.sources) == [previous] else [layer_names[source] for source in layer.sources]
        if sources and len(set(layer_names.values())) < len(layer_names):
            raise Unmergeable(
                f"together, the two sides give two layers one name, so that {name} cannot name its sources"
            )
        names = outputs
        if item != overlay.last:
            names = _names(layer.neurons, each(layer.versions, "names"), rows, "n", decisions, f"{name}.")
        objections = overlay.objections(item)
        activation = decisions.pick(
            f"the activation of {name}", each(layer.versions, "activation"), objections, describe
        )
        overrides = _overrides(overlay, item, dict(zip(rows, (f"{name}.{n}" for n in names), strict=True)), decisions)
        own = {key.name: decisions.setting(f"{name} ", key, layer.versions, objections) for key in settings("layer")}
        merged = numbers[item].merged
        layers.append(Layer(merged[:, :-1], merged[:, -1], activation, name, names, overrides, sources=sources, **own))
    return layers


def _names(
    ids: Ids, names: Sequence[Sequence[str]], order: Sequence[int], stem: str, decisions: Decisions, owner: str
) -> list[str]:
    """A name like `n3` only gives a position: it yields to a real name, and is counted anew where it has to be."""
    is_number = re.compile(rf"{stem}[1-9][0-9]*").fullmatch
    versions = ids.gather(names)
    merged = []
    for base, ours, theirs in (versions[item] for item in order):
        if ours is not ABSENT and theirs is not ABSENT and len({base, ours, theirs}) == 3:
            theirs = ours if is_number(theirs) else theirs
            ours = theirs if is_number(ours) else ours
        merged.append(decisions.pick(f"the name of {owner}{oldest((base, ours, theirs))}", (base, ours, theirs)))
    counted = all(
        name == f"{stem}{number}" or not is_number(name)
        for listed in names
        if listed is not ABSENT
        for number, name in enumerate(listed, 1)
    )
    if counted or len(set(merged)) < len(merged):
        return [f"{stem}{number}" if is_number(name) else name for number, name in enumerate(merged, 1)]
    return merged


def _overrides(overlay: Overlay, layer: int, labels: dict[int, str], decisions: Decisions) -> dict[int, Chain]:
    """The activations of the neurons that have their own. `labels` has each merged neuron's, by its id."""
    versions, overrides = own_activations(overlay.layers[layer]), {}
    for index, (item, label) in enumerate(labels.items()):
        if any(chain not in (None, ABSENT) for chain in versions[item]):
            objections = overlay.objections(layer, overlay.neurons[layer].doubtful[:, item].tolist())
            overrides[index] = decisions.pick(
                f"the activation of {label}", versions[item], objections, lambda c: describe(c) if c else "the layer's"
            )
    return {index: chain for index, chain in overrides.items() if chain}


class Numbers:
    """`Decisions.pick` for all the weights and thresholds of a layer at once. Each is one side's, never a blend."""

    def __init__(self, overlay: Overlay, item: int, members: Members, winner: int) -> None:
        self._overlay, self._item = overlay, item
        layer, rows = overlay.layers[item], members.neurons[item]
        columns: list[int] = []
        doubtful = np.zeros((3, layer.numbers.shape[2]), np.bool_)
        for source, part in layer.sources.items():
            columns += [part.start + neuron for neuron in (members.neurons[source] if layer.is_dense else [0])]
            doubtful[:, part] = overlay.neurons[source].doubtful if layer.is_dense else False
        base, ours, theirs = self._values = layer.numbers.take(rows, axis=1).take([*columns, -1], axis=2)
        self._in_doubt = doubtful[:, None, [*columns, -1]] | layer.neurons.doubtful[:, rows, None]
        objecting = self._in_doubt | np.array(list(map(bool, overlay.objections(item))))[:, None, None]
        in_both = ~np.isnan(ours) & ~np.isnan(theirs)
        clashing = in_both & (ours != theirs)
        clashing &= ((ours != base) | objecting[OURS]) & ((theirs != base) | objecting[THEIRS])
        untouched = (ours == base) & ((np.signbit(ours) == np.signbit(base)) | (theirs != base))
        self.merged: Array = np.where(np.isnan(ours) | (untouched & in_both), theirs, ours)
        """A row for each neuron, its threshold last."""
        self.merged[clashing] = self._values[winner][clashing]
        # One side added the neuron and the other its source. The rest of the file needs some number there.
        self._unknown = np.isnan(self.merged)
        self.merged[self._unknown] = 0.0
        self._conflicts = np.flatnonzero(clashing | self._unknown)

    def report(self, net: Network, position: int, decisions: Decisions) -> None:
        """Note the conflicts, in the words of the merged network."""
        decisions.count += max(0, len(self._conflicts) - limits.DIAGNOSTICS)
        for row, column in zip(*np.divmod(self._conflicts[: limits.DIAGNOSTICS], self.merged.shape[1]), strict=True):
            subject = number_name(net, position, row, column)
            if self._unknown[row, column]:
                decisions.conflict(f"neither side has the {subject}, since each added one end; it is 0.0 for now")
                continue
            cell = [ABSENT if np.isnan(value) else float(value) for value in self._values[:, row, column]]
            spelt = {x: str(stored(x, own)) for x, own in zip(cell, self._overlay.nets, strict=True) if x is not ABSENT}
            objections = self._overlay.objections(self._item, self._in_doubt[:, row, column].tolist())
            decisions.pick(subject, cell, objections, spelt.__getitem__)
