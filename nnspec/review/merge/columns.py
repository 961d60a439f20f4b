"""Merging the settings of inputs and outputs, and the classes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from nnspec.core.columns import Input, Label, Output
from nnspec.core.keys import Part, settings
from nnspec.core.layer import INPUTS
from nnspec.review.merge.decisions import ABSENT, BASE, SIDE_NAMES, SIDES, VERSIONS, Decisions, each, first, other
from nnspec.review.merge.members import Members
from nnspec.review.merge.overlay import Overlay


def merge_inputs(overlay: Overlay, members: Members, decisions: Decisions) -> list[Input]:
    columns, neurons = overlay.inputs.gather([net.inputs for net in overlay.nets]), overlay.neurons[INPUTS]
    labels = neurons.gather([[label for _, label in owners] for owners in overlay.owners])
    merged = []
    for item, own in members.inputs.items():
        versions, column = columns[item], first(columns[item])
        if not column.categories and versions.count(column) == 3:
            merged.append(column)
            continue
        if column.categories:
            names = {neuron: decisions.pick(f"a category of input {column.name}", labels[neuron]) for neuron in own}
            certain = [neuron for neuron in own if not neurons.doubtful[:, neuron].any()]
            renamed = [{labels[neuron][version]: names[neuron] for neuron in certain} for version in VERSIONS]
            versions = tuple(_relabelled(*pair, tuple(names.values())) for pair in zip(versions, renamed, strict=True))
        doubtful = overlay.inputs.doubtful[:, item].tolist()
        merged.append(Input(**_settings("input", versions, overlay.objections(INPUTS, doubtful), doubtful, decisions)))
    return merged


def merge_outputs(overlay: Overlay, members: Members, decisions: Decisions) -> tuple[list[Output], list[Label]]:
    """The outputs and the classes. A class goes with its output, and a single output carries both."""
    ids = overlay.neurons[overlay.last]
    columns = ids.gather([net.outputs for net in overlay.nets])
    labels = ids.gather(
        [[n.classes[i : i + 1] if n.outputs[1:] else n.classes for i in range(len(n.outputs))] for n in overlay.nets]
    )
    outputs, classes = [], []
    for item in members.neurons[overlay.last]:
        doubtful = ids.doubtful[:, item].tolist()
        objections = overlay.objections(overlay.last, doubtful)
        outputs.append(Output(**_settings("output", columns[item], objections, doubtful, decisions)))
        classes += decisions.pick(f"the class of output {first(columns[item]).name}", labels[item])
    return outputs, classes


def _relabelled(column: Any, renamed: dict[Label, Label], categories: tuple[Label, ...]) -> Any:
    """A version of an input with the merged categories. A key that names a category follows its renaming."""
    if column is ABSENT:
        return column
    values = {key.name: key.value(column) for key in settings("input")}
    labels = {name: renamed.get(value, value) for name, value in values.items() if isinstance(value, Label)}
    return replace(column, **labels, categories=categories)


def _settings(
    part: Part, versions: Sequence[Any], objections: Sequence[str], doubtful: Sequence[bool], decisions: Decisions
) -> dict[str, Any]:
    """Scaling meets the objections that weights do, because the weights were trained for it. It also counts in the
    units of the transform, so it cannot pass to another.

    The keys that `convert --update` can keep, such as `clip`, are about raw values. They outlive a retraining, but
    not the column that they are for.
    """
    subject, names = f"{part} {first(versions).name}", each(versions, "name")
    replaced = [
        f"{SIDE_NAMES[v]} may have replaced {names[BASE]} with {names[v]}" if doubt and names[v] != names[BASE] else ""
        for v, doubt in enumerate(doubtful)
    ]
    transforms, rescaled = each(versions, "transform"), list(objections)
    for side in SIDES:
        if transforms[side] not in (transforms[BASE], transforms[other(side)]):
            rescaled[side] = rescaled[side] or f"{SIDE_NAMES[side]} changed its transform"
    merged = {"name": decisions.pick(f"the name of {subject}", names)}
    for key in settings(part):
        is_trained = key.update == "source" and key.affects == "function"
        merged[key.name] = decisions.setting(f"{subject} ", key, versions, rescaled if is_trained else replaced)
    return merged
