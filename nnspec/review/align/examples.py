"""Recognising an example in another version of its model, whose inputs may be others or in another order."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from nnspec.core.columns import Cell
from nnspec.core.layer import INPUTS
from nnspec.core.network import Network
from nnspec.review.align.alignment import Alignment, input_starts
from nnspec.review.align.pairing import NONE, Pairing, numbered


def example_keys(net: Network, columns: Sequence[int], neuron_ids: Sequence[int]) -> list[Hashable]:
    """Examples are known by their input in `columns`. A category counts as its neuron's id, so it may be renamed."""
    if not net.examples:
        return []
    ids: list[dict[Cell, Hashable]] = [
        {label: (neuron_ids[start + k],) for k, label in enumerate(column.categories)}
        for column, start in zip(net.inputs, input_starts(net), strict=False)
    ]
    return list(numbered(tuple(ids[i].get(e.input[i], e.input[i]) for i in columns) for e in net.examples))


def match_examples(alignment: Alignment) -> Pairing:
    old, new, neurons = alignment.old, alignment.new, alignment.neurons[INPUTS]
    pairing = Pairing(len(old.examples), len(new.examples))
    if old.inputs == new.inputs and old.examples == new.examples:
        pairing.link_by_position()
        return pairing
    new_ids = [-1 - j if i == NONE else i for j, i in enumerate(neurons.old_of.tolist())]
    pairing.link_by(
        example_keys(old, alignment.inputs.old.tolist(), range(len(neurons.new_of))),
        example_keys(new, alignment.inputs.new.tolist(), new_ids),
    )
    return pairing
