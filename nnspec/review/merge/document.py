"""Building the merged document, with every conflict settled for one side."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nnspec.core.columns import Input, Output
from nnspec.core.layer import Layer
from nnspec.core.network import Network
from nnspec.document.document import Comments, Document
from nnspec.program.arrays import to_float32
from nnspec.review.align.alignment import Alignment
from nnspec.review.align.comments import Mover
from nnspec.review.align.pairing import NONE, numbered
from nnspec.review.merge.columns import merge_cutoff, merge_inputs, merge_outputs
from nnspec.review.merge.decisions import BASE, OURS, SIDES, THEIRS, VERSIONS, Decisions, merge_lists
from nnspec.review.merge.examples import merge_examples
from nnspec.review.merge.layers import LayerMerger
from nnspec.review.merge.members import Members, choose_members, merge_names
from nnspec.review.merge.metadata import merge_metadata
from nnspec.review.merge.plan import Plan
from nnspec.review.merge.roster import each


def merge_documents(documents: Sequence[Document], plan: Plan, decisions: Decisions) -> Document:
    """The result is not validated: two valid edits can make an invalid model."""
    members = choose_members(plan, decisions)
    inputs = merge_inputs(plan, members, decisions)
    outputs, classes = merge_outputs(plan, members, decisions)
    layers = _layers(plan, members, inputs, outputs, decisions)
    examples, moved_examples = merge_examples(plan, members, inputs, decisions)
    metadata, metadata_text = merge_metadata(documents, decisions)
    net = Network(
        layers,
        inputs=inputs,
        outputs=outputs,
        classes=classes,
        cutoff=merge_cutoff(plan.nets, decisions),
        name=decisions.pick("name", each(plan.nets, "name")),
        description=decisions.pick_nested("description", each(plan.nets, "description")),
        metadata=metadata,
        tolerance=decisions.pick("tolerance", each(plan.nets, "tolerance")),
        precision="float32" if _stays_float32(plan.nets, layers, decisions) else "float64",
        examples=examples,
        check=False,
    )
    movers = [Mover(_alignment(plan, members, version, net), moved_examples[version]) for version in VERSIONS]
    comments = _comments(documents, plan, movers)
    return replace(documents[OURS], network=net, comments=comments, metadata_text=metadata_text)


def _layers(
    plan: Plan, members: Members, inputs: Sequence[Input], outputs: Sequence[Output], decisions: Decisions
) -> list[Layer]:
    listed = [[layer.name for layer in net.layers] for net in plan.nets]
    layer_names = merge_names(plan.layers, listed, plan.layer_order, "hidden", decisions, "the layer ")
    sources = [name for c in inputs for name in [f"{c.name}={label}" for label in c.categories] or [c.name]]
    layers = []
    for index, (grid, name, rows) in enumerate(zip(plan.grids, layer_names, members.neurons, strict=True)):
        if grid is plan.grids[-1]:
            names = [output.name for output in outputs]
        else:
            names = merge_names(grid.neurons, each(grid.layers, "names"), rows, "n", decisions, f"{name}.")
        layers.append(LayerMerger(grid, rows, members.sources(index), decisions).merge(name, names, sources, plan.nets))
        sources = names
    return layers


def _stays_float32(nets: Sequence[Network], layers: Sequence[Layer], decisions: Decisions) -> bool:
    if decisions.pick("precision", each(nets, "precision")) != "float32":
        return False
    if all(np.array_equal(to_float32(layer.matrix), layer.matrix) for layer in layers):
        return True
    decisions.conflict("one side changed the precision to float32, which cannot hold the numbers of the other")
    return nets[decisions.winner].precision == "float32"


def _alignment(plan: Plan, members: Members, version: int, merged: Network) -> Alignment:
    """From one version to the merged network."""
    positions = plan.layers.positions[version, plan.layer_order].tolist()
    return Alignment(
        plan.nets[version],
        merged,
        plan.layers.pairing(version, plan.layer_order),
        plan.inputs.pairing(version, members.inputs),
        plan.slots.pairing(version, members.sources(0)),
        {
            position: grid.neurons.pairing(version, order)
            for position, grid, order in zip(positions, plan.grids, members.neurons, strict=True)
            if position != NONE
        },
    )


def _comments(documents: Sequence[Document], plan: Plan, movers: Sequence[Mover]) -> Comments:
    """A comment goes only if a side removed it. If both reworded one, both wordings stay."""
    moved = [mover.comments(document.comments) for mover, document in zip(movers, documents, strict=True)]
    for side in SIDES:
        to_side = Mover(plan.alignments[side])
        for path, comments in documents[BASE].comments.items():
            # A neuron that a conflict brings back brings its comments along.
            if len(to_side.path(path)) < len(path) == len(target := movers[BASE].path(path)):
                moved[side].setdefault(target, list(comments))
    merged = {
        path: [comment for comment, _ in merge_lists([numbered(own.get(path, ())) for own in moved])]
        for path in moved[OURS] | moved[THEIRS]
    }
    return {path: comments for path, comments in merged.items() if comments}
