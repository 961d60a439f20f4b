"""Merging the settings of inputs and outputs, and the classes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from nnspec.core.columns import Input, Label, Output
from nnspec.review.merge.decisions import ABSENT, VERSIONS, Decisions, Objections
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
        objecting = objections(plan.grids[0], plan.inputs.doubtful[:, item].tolist())
        settings = _shared_settings(subject, versions, objecting, decisions)
        settings["clip"] = decisions.pick(f"{subject} clip", each(versions, "clip"))
        missing = each(versions, "missing")
        if column.categories:
            names = {slot: decisions.pick(f"a category of {subject}", labels[slot]) for slot in slots}
            settings["categories"] = tuple(names.values())
            # `missing` follows its category through a renaming.
            renamed = [{labels[slot][version]: name for slot, name in names.items()} for version in VERSIONS]
            missing = [v if v is ABSENT else new.get(v, v) for v, new in zip(missing, renamed, strict=True)]
        merged.append(Input(**settings, missing=decisions.pick(f"{subject} missing", missing)))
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


def _shared_settings(
    subject: str, versions: Sequence[Any], objecting: Objections, decisions: Decisions
) -> dict[str, Any]:
    """Scaling meets the objections that weights do, because the weights were trained for it."""
    scaling = {
        key: decisions.pick(f"{subject} {key}", each(versions, key), objecting) for key in ("offset", "scale", "points")
    }
    return {"name": decisions.pick(f"the name of {subject}", each(versions, "name")), **scaling}
