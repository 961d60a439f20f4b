"""Building the merged document, with every conflict settled for one side."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nnspec.core.keys import settings
from nnspec.core.layer import INPUTS, Layer
from nnspec.core.network import Network
from nnspec.document.document import Comments, Document
from nnspec.program.arrays import to_float32
from nnspec.review.align.alignment import Alignment
from nnspec.review.align.comments import Mover
from nnspec.review.align.pairing import NONE, numbered
from nnspec.review.merge.columns import merge_inputs, merge_outputs
from nnspec.review.merge.decisions import BASE, OURS, SIDE_NAMES, SIDES, THEIRS, VERSIONS, Decisions, each, merge_lists
from nnspec.review.merge.examples import merge_examples
from nnspec.review.merge.layers import Numbers, merge_layers
from nnspec.review.merge.members import Members, choose_members
from nnspec.review.merge.metadata import merge_metadata
from nnspec.review.merge.overlay import Overlay
from nnspec.review.merge.properties import merge_properties


def merge_documents(documents: Sequence[Document], overlay: Overlay, decisions: Decisions) -> Document:
    """The result is not validated: two valid edits can make an invalid model."""
    nets, members = overlay.nets, choose_members(overlay, decisions)
    parts: dict[str, Any] = {"inputs": merge_inputs(overlay, members, decisions)}
    parts["outputs"], parts["classes"] = merge_outputs(overlay, members, decisions)
    numbers = {item: Numbers(overlay, item, members, decisions.winner) for item in overlay.layers}
    layers = merge_layers(overlay, members, numbers, each(parts["outputs"], "name"), decisions)
    parts["examples"], moved_examples = merge_examples(overlay, members, parts["inputs"], decisions)
    parts["metadata"], metadata_text = merge_metadata(documents, decisions)
    parts["description"] = decisions.pick_nested("description", each(nets, "description"))
    parts["precision"] = _precision(nets, layers, decisions)
    for key in settings("model"):
        if key.name not in parts:
            objections = _other_meaning(nets) if key.affects == "function" else ["", "", ""]
            parts[key.name] = decisions.setting("", key, nets, objections)
    net = Network(layers, **parts, check=False)
    for position, own in enumerate(numbers.values()):
        own.report(net, position, decisions)
    to_merged = [_alignment(overlay, members, version, net) for version in VERSIONS]
    properties, moved_properties = merge_properties(to_merged, decisions)
    if properties:
        net = Network(layers, **parts, properties=properties, check=False)
    comments = _comments(documents, overlay, list(map(Mover, to_merged, moved_examples, moved_properties)))
    return replace(documents[OURS], network=net, comments=comments, metadata_text=metadata_text)


def _other_meaning(nets: Sequence[Network]) -> list[str]:
    """A rule such as `cutoff` was chosen for one activation, scaling and order of the classes, and suits no other."""
    base, objections = nets[BASE], ["", "", ""]
    for side in SIDES if base.classes else ():
        if nets[side].layers[-1].activation_of(0) != base.layers[-1].activation_of(0):
            objections[side] = f"{SIDE_NAMES[side]} gave the output another activation"
        elif len(base.outputs) == 1 and replace(nets[side].outputs[0], name="") != replace(base.outputs[0], name=""):
            objections[side] = f"{SIDE_NAMES[side]} scaled the output differently"
        elif len(base.outputs) == 1 and nets[side].classes == base.classes[::-1]:
            objections[side] = f"{SIDE_NAMES[side]} swapped the classes"
    return objections


def _precision(nets: Sequence[Network], layers: Sequence[Layer], decisions: Decisions) -> str:
    precision: str = decisions.pick("precision", each(nets, "precision"))
    if precision != "float32" or all(np.array_equal(to_float32(layer.matrix), layer.matrix) for layer in layers):
        return precision
    decisions.conflict("one side changed the precision to float32, which cannot hold the numbers of the other")
    return nets[decisions.winner].precision


def _alignment(overlay: Overlay, members: Members, version: int, merged: Network) -> Alignment:
    """From one version to the merged network."""
    places = {item: int(overlay.layer_ids.positions[version, item]) for item in overlay.layers}
    places = {INPUTS: INPUTS} | {item: place for item, place in places.items() if place != NONE}
    return Alignment(
        overlay.nets[version],
        merged,
        overlay.layer_ids.pairing(version, list(overlay.layers)),
        overlay.inputs.pairing(version, list(members.inputs)),
        {place: overlay.neurons[item].pairing(version, members.neurons[item]) for item, place in places.items()},
    )


def _comments(documents: Sequence[Document], overlay: Overlay, movers: Sequence[Mover]) -> Comments:
    """A comment goes only if a side removed it. If both reworded one, both wordings stay."""
    moved = [mover.comments(document.comments) for mover, document in zip(movers, documents, strict=True)]
    for side in SIDES:
        to_side = Mover(overlay.alignments[side])
        for path, comments in documents[BASE].comments.items():
            # A neuron that a conflict brings back brings its comments along.
            if len(to_side.path(path)) < len(path) == len(target := movers[BASE].path(path)):
                moved[side].setdefault(target, list(comments))
    merged = {
        path: [comment for comment, _ in merge_lists([numbered(own.get(path, ())) for own in moved])]
        for path in moved[OURS] | moved[THEIRS]
    }
    return {path: comments for path, comments in merged.items() if comments}
