"""Which inputs and neurons the merged network has, in which order, and under which names."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nnspec.review.align.pairing import Mask
from nnspec.review.merge.decisions import ABSENT, BASE, OURS, SIDE_NAMES, SIDES, THEIRS, VERSIONS, Clash, Decisions
from nnspec.review.merge.plan import Grid, Plan
from nnspec.review.merge.roster import Roster, each, first, oldest


@dataclass(frozen=True)
class Members:
    """Ids, in merged order."""

    inputs: list[int]
    slots: list[list[int]]
    """For each of `inputs`."""
    neurons: list[list[int]]
    """For each layer."""

    def sources(self, layer: int) -> list[int]:
        return self.neurons[layer - 1] if layer else [slot for slots in self.slots for slot in slots]


def choose_members(plan: Plan, decisions: Decisions) -> Members:
    inputs, slots = _inputs(plan, decisions)
    neurons = [_neurons(plan, index, decisions) for index in range(len(plan.grids))]
    if not all([inputs, *slots, *neurons]):
        raise Clash("together, the two sides remove all the neurons of a layer, or all the inputs or categories")
    return Members(inputs, slots, neurons)


def own_activations(grid: Grid) -> list[tuple[Any, ...]]:
    """For each neuron, the activation that it has in place of its layer's, or None."""
    return grid.neurons.gather([[] if a is ABSENT else list(map(a.overrides.get, range(a.size))) for a in grid.layers])


def merge_names(
    roster: Roster, names: Sequence[Sequence[str]], order: Sequence[int], stem: str, decisions: Decisions, owner: str
) -> list[str]:
    """A name like `n3` only gives a position: it yields to a real name, and is counted anew where it has to be."""
    is_number = re.compile(rf"{stem}[1-9][0-9]*").fullmatch
    versions = roster.gather(names)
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


def _objections(grids: Sequence[Grid], neighbours: Sequence[Roster]) -> list[str]:
    """Why a side cannot take a new or a lost neuron, given the layers with its numbers, and its neighbours."""
    objections = []
    for version in VERSIONS:
        doubt = any(roster.doubtful[version].any() for roster in neighbours)
        unsure = f"{SIDE_NAMES[version]} has neurons next to it that match none of the base's for certain" * doubt
        objections.append(next(filter(None, (grid.retrained[version] for grid in grids)), unsure))
    return objections


def _neurons(plan: Plan, layer_index: int, decisions: Decisions) -> list[int]:
    grids = plan.grids[layer_index : layer_index + 2]  # The neurons' layer and, unless they are outputs, the next.
    grid, roster = grids[0], grids[0].neurons
    kept = roster.present[OURS] | roster.present[THEIRS]
    if (roster.present[OURS] != roster.present[THEIRS]).any():
        edited: Mask = grid.edits.any(axis=2) | _differ(own_activations(grid))
        if grids[1:]:
            edited |= grids[1].edits[:, :, :-1].any(axis=1)
        else:
            edited |= _differ(roster.gather([[replace(c, name="") for c in net.outputs] for net in plan.nets]))
        names, layer = roster.gather(each(grid.layers, "names")), first(grid.layers).name
        objections = _objections(grids, [grid.sources, *(reader.neurons for reader in grids[1:])])
        kept = roster.survivors(decisions, lambda item: f"{layer}.{oldest(names[item])}", edited, objections)
    return roster.order(kept, None if grids[1:] else decisions, "outputs")


def _inputs(plan: Plan, decisions: Decisions) -> tuple[list[int], list[list[int]]]:
    grid, inputs, slots = plan.grids[0], plan.inputs, plan.slots
    columns = inputs.gather([net.inputs for net in plan.nets])
    owner = np.empty(len(slots), np.intp)
    for version in VERSIONS:
        owner[slots.ids[version]] = [inputs.ids[version][column] for column, _ in plan.slot_owners[version]]
    slot_edited = np.asarray(grid.edits[:, :, :-1].any(axis=1))
    edited = _differ(
        [
            [c if c is ABSENT else (c.offset, c.scale, c.points, c.clip, c.missing) for c in versions]
            for versions in columns
        ]
    )
    for side in SIDES:
        edited[side, owner[slot_edited[side]]] = True
    objections = _objections([grid], [grid.neurons])
    kept = inputs.survivors(decisions, lambda item: f"the input {oldest(columns[item]).name}", edited, objections)
    labels = slots.gather([net.source_names(0) for net in plan.nets])
    # The categories of an input that only one side has come and go with it.
    shared = (inputs.present[OURS] & inputs.present[THEIRS])[owner]
    kept_slots = slots.survivors(decisions, lambda item: oldest(labels[item]), slot_edited, objections, shared)
    groups: dict[int, list[int]] = {item: [] for item in inputs.order(kept, decisions, "inputs")}
    for slot in slots.order(kept_slots & kept[owner]):
        groups[owner[slot]].append(slot)
    return list(groups), list(groups.values())


def _differ(entries: Sequence[Sequence[Any]]) -> Mask:
    """For each version and id, whether its entry differs from the base's."""
    return np.array([[values[version] != values[BASE] for values in entries] for version in VERSIONS])
