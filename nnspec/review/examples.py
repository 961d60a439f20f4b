"""Recognising an example in another version of its model, whose inputs may be others or in another order."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence

from nnspec.core.columns import Cell
from nnspec.core.network import Network
from nnspec.diagnostics import count
from nnspec.review.alignment import Alignment, slot_starts
from nnspec.review.changes import Change
from nnspec.review.pairing import Pairing, numbered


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


def example_changes(alignment: Alignment) -> Iterator[Change]:
    old, new = alignment.old.examples, alignment.new.examples
    pairing, outputs = match_examples(alignment), alignment.outputs.pairs()

    def differ(before: tuple[float, ...] | None, after: tuple[float, ...] | None) -> bool:
        return any(before[i] != after[j] for i, j in outputs) if before and after else before != after

    recorded = sum(differ(old[i].output, new[j].output) for i, j in pairing.pairs())
    parts = [f"{len(pairing.added):,} added"] * bool(len(pairing.added))
    parts += [f"{len(pairing.removed):,} removed"] * bool(len(pairing.removed))
    parts += [f"other outputs expected for {count(recorded, 'example')}"] * bool(recorded)
    parts += ["reordered"] * pairing.is_reordered
    if parts:
        yield Change("summary", "examples", effect="none", detail=", ".join(parts))
