"""Merging examples. Their outputs never get markers: they are a record of the model, and the merged one is rerun."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from nnspec.core.columns import Cell, Example, Input
from nnspec.core.layer import INPUTS
from nnspec.review.align.examples import example_keys
from nnspec.review.align.pairing import NONE, Pairing
from nnspec.review.merge.decisions import ABSENT, BASE, OURS, SIDES, VERSIONS, Decisions, first, merge_lists
from nnspec.review.merge.members import Members
from nnspec.review.merge.overlay import Overlay


def merge_examples(
    overlay: Overlay, members: Members, inputs: Sequence[Input], decisions: Decisions
) -> tuple[list[Example], list[Pairing]]:
    """The merged examples, and where each version's went."""
    common = overlay.inputs.present.all(axis=0)
    keys = [
        example_keys(net, overlay.inputs.positions[version, common].tolist(), overlay.neurons[INPUTS].ids[version])
        for version, net in enumerate(overlay.nets)
    ]
    order = merge_lists(keys)
    pairings = [Pairing(len(own), len(order)) for own in keys]
    for pairing, own in zip(pairings, keys, strict=True):
        pairing.link_by(own, order)
    cells = [_cells(overlay, version, members, inputs) for version in VERSIONS]
    places = overlay.neurons[overlay.last].positions[:, members.neurons[overlay.last]].T.tolist()
    merged = []
    for index in range(len(order)):
        found = [int(pairing.old_of[index]) for pairing in pairings]
        rows = [ABSENT if i == NONE else cells[version][i] for version, i in enumerate(found)]
        outputs = [ABSENT if i == NONE else overlay.nets[version].examples[i].output for version, i in enumerate(found)]
        merged.append(Example(_input(f"example {index + 1}", rows, inputs, decisions), _output(outputs, places)))
    return merged, pairings


def _cells(overlay: Overlay, version: int, members: Members, inputs: Sequence[Input]) -> list[tuple[Any, ...]]:
    """A version's example inputs in the merged columns, with the merged labels."""
    if not overlay.nets[version].examples:
        return []
    positions, owners = overlay.neurons[INPUTS].positions[version].tolist(), overlay.owners[version]
    labels = {
        owners[positions[neuron]]: label
        for column, neurons in zip(inputs, members.inputs.values(), strict=True)
        for neuron, label in zip(neurons, column.categories, strict=False)
        if positions[neuron] != NONE
    }
    places = overlay.inputs.positions[version, list(members.inputs)].tolist()
    return [
        tuple(ABSENT if i == NONE else labels.get((i, example.input[i]), example.input[i]) for i in places)
        for example in overlay.nets[version].examples
    ]


def _input(subject: str, rows: Sequence[Any], inputs: Sequence[Input], decisions: Decisions) -> tuple[Cell, ...]:
    row: tuple[Cell, ...] = first(rows)
    if ABSENT not in row and all(rows[side] in (row, ABSENT) for side in SIDES):
        return row
    cells = [
        decisions.pick(f"{column.name} in {subject}", [ABSENT if own is ABSENT else own[k] for own in rows])
        for k, column in enumerate(inputs)
    ]
    # One side added the example and the other the input. Unless that has `missing`, validation will ask for a value.
    return tuple(None if cell is ABSENT else cell for cell in cells)


def _output(outputs: Sequence[Any], places: Sequence[Sequence[int]]) -> tuple[float, ...] | None:
    sides = [outputs[side] for side in SIDES if outputs[side] is not ABSENT]
    if not any(sides) or (None in sides and isinstance(outputs[BASE], tuple)):
        return None
    quietly = Decisions(OURS)
    values = [
        quietly.pick(
            "",
            [own[i] if isinstance(own, tuple) and i != NONE else ABSENT for own, i in zip(outputs, place, strict=True)],
        )
        for place in places
    ]
    # One side added the example and the other the output. The rerun will ask for it to be recorded.
    return tuple(0.0 if value is ABSENT else value for value in values)
