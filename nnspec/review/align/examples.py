"""Recognising an example in another version of its model, whose inputs may be others or in another order."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from nnspec.core.columns import Cell
from nnspec.core.network import Network
from nnspec.review.align.alignment import Alignment, slot_starts
from nnspec.review.align.pairing import Pairing, numbered


def example_keys(net: Network, columns: Sequence[int], slot_ids: Sequence[int]) -> list[Hashable]:
    """An example is its input in `columns`. A category counts as its neuron's id, so that it may be renamed."""
    if not net.examples:
        return []
    ids: list[dict[Cell, int]] = [
        {label: slot_ids[start + k] for k, label in enumerate(column.categories)}
        for column, start in zip(net.inputs, slot_starts(net), strict=False)
    ]
    return list(numbered(tuple(ids[i].get(e.input[i], e.input[i]) for i in columns) for e in net.examples))


def match_examples(alignment: Alignment) -> Pairing:
    old, new, slots = alignment.old, alignment.new, alignment.slots
    new_ids = [i if i >= 0 else -1 - j for j, i in enumerate(slots.old_of.tolist())]
    pairing = Pairing(len(old.examples), len(new.examples))
    pairing.link_by(
        example_keys(old, alignment.inputs.old.tolist(), range(len(slots.new_of))),
        example_keys(new, alignment.inputs.new.tolist(), new_ids),
    )
    return pairing
