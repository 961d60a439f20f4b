"""Merging the settings of inputs and outputs, and the classes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from nnspec.core.columns import Input, Label, Output
from nnspec.core.network import Network
from nnspec.review.merge.decisions import ABSENT, BASE, SIDE_NAMES, SIDES, VERSIONS, Decisions, Objections
from nnspec.review.merge.layers import objections
from nnspec.review.merge.members import Members
from nnspec.review.merge.plan import Plan
from nnspec.review.merge.roster import each, first


def merge_inputs(plan: Plan, members: Members, decisions: Decisions) -> list[Input]:
    columns = plan.inputs.gather([net.inputs for net in plan.nets])
    labels = plan.slots.gather([[label for _, label in owners] for owners in plan.slot_owners])
    merged = []
    for item, slots in zip(members.inputs, members.slots, strict=True):
        versions = columns[item]
        column = first(versions)
        if not column.categories and versions.count(column) == 3:
            merged.append(column)
            continue
        subject = f"input {column.name}"
        doubtful = plan.inputs.doubtful[:, item].tolist()
        settings = _shared_settings(subject, versions, objections(plan.grids[0], doubtful), decisions)
        # `clip` and `missing` are about raw values: they outlive a retraining, but not the column that they are for.
        replaced = _replaced(each(versions, "name"), doubtful)
        settings["clip"] = decisions.pick(f"{subject} clip", each(versions, "clip"), replaced)
        missing = each(versions, "missing")
        if column.categories:
            names = {slot: decisions.pick(f"a category of {subject}", labels[slot]) for slot in slots}
            settings["categories"] = tuple(names.values())
            # `missing` follows its category through a renaming.
            certain = [slot for slot in slots if not plan.slots.doubtful[:, slot].any()]
            renamed = [{labels[slot][version]: names[slot] for slot in certain} for version in VERSIONS]
            missing = [v if v is ABSENT else new.get(v, v) for v, new in zip(missing, renamed, strict=True)]
        merged.append(Input(**settings, missing=decisions.pick(f"{subject} missing", missing, replaced)))
    return merged


def merge_outputs(plan: Plan, members: Members, decisions: Decisions) -> tuple[list[Output], list[Label]]:
    """The outputs and the classes. A class goes with its output, and a single output carries both."""
    grid = plan.grids[-1]
    columns = grid.neurons.gather([net.outputs for net in plan.nets])
    labels = grid.neurons.gather(
        [
            [net.classes[i : i + 1] if net.outputs[1:] else net.classes for i in range(len(net.outputs))]
            for net in plan.nets
        ]
    )
    outputs, classes = [], []
    for item in members.neurons[-1]:
        subject = f"output {first(columns[item]).name}"
        objecting = objections(grid, grid.neurons.doubtful[:, item].tolist())
        outputs.append(Output(**_shared_settings(subject, columns[item], objecting, decisions)))
        classes += decisions.pick(f"the class of {subject}", labels[item])
    return outputs, classes


def merge_cutoff(nets: Sequence[Network], decisions: Decisions) -> float | None:
    """A cutoff that was chosen for one activation, or one order of the classes, means something else for another."""
    base, objecting = nets[BASE], ["", "", ""]
    for side in SIDES if base.cutoff is not None else ():
        if nets[side].layers[-1].activation_of(0) != base.layers[-1].activation_of(0):
            objecting[side] = f"{SIDE_NAMES[side]} gave the output another activation"
        elif nets[side].classes == base.classes[::-1]:
            objecting[side] = f"{SIDE_NAMES[side]} swapped the classes"
    cutoffs = [None if net.cutoff == net.default_cutoff else net.cutoff for net in nets]
    cutoff: float | None = decisions.pick("cutoff", cutoffs, objecting)
    return cutoff


def _replaced(names: Sequence[Any], doubtful: Sequence[bool]) -> Objections:
    return [
        f"{SIDE_NAMES[v]} may have replaced {names[BASE]} with {names[v]}"
        if doubtful[v] and names[v] != names[BASE]
        else ""
        for v in VERSIONS
    ]


def _shared_settings(
    subject: str, versions: Sequence[Any], objecting: Objections, decisions: Decisions
) -> dict[str, Any]:
    """Scaling meets the objections that weights do, because the weights were trained for it."""
    scaling = {
        key: decisions.pick(f"{subject} {key}", each(versions, key), objecting) for key in ("offset", "scale", "points")
    }
    return {"name": decisions.pick(f"the name of {subject}", each(versions, "name")), **scaling}
