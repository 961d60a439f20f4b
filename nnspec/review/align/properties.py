"""Recognising a property in another version of its model, whose columns and labels may have other names."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from nnspec.core.columns import Column, Label, label_text
from nnspec.core.layer import INPUTS
from nnspec.core.properties import Property
from nnspec.review.align.alignment import Alignment, input_starts
from nnspec.review.align.pairing import Pairing


def in_new_names(alignment: Alignment) -> list[Property]:
    """The old network's properties, as the new one would spell them. They follow only a renaming that is certain."""
    old, new = alignment.old, alignment.new
    if not old.properties:
        return []
    inputs, outputs = new_names(alignment)
    classes = {label_text(old.classes[i]): new.classes[j] for i, j in alignment.classes.pairs()}
    categories = _new_categories(alignment)
    found = []
    for claim in old.properties:
        when = {
            name: tuple(categories.get((name, label_text(cell)), cell) for cell in value)
            for name, value in claim.when.items()
        }
        winners = tuple(classes.get(label_text(label), label) for label in claim.classes)
        found.append(replace(claim, when=when, classes=winners).renamed(inputs, outputs))
    return found


def new_names(alignment: Alignment) -> tuple[dict[str, str], dict[str, str]]:
    """For the inputs and for the outputs, the new name by the old one."""

    def names(pairing: Pairing, old: Sequence[Column], new: Sequence[Column]) -> dict[str, str]:
        return {old[i].name: new[j].name for i, j in pairing.pairs() if not pairing.doubtful[i]}

    old, new = alignment.old, alignment.new
    return names(alignment.inputs, old.inputs, new.inputs), names(alignment.outputs, old.outputs, new.outputs)


def match_properties(old: Sequence[Property], new: Sequence[Property]) -> Pairing:
    """By name, and then by what they claim. Both lists must use the same names for columns."""
    pairing = Pairing(len(old), len(new))
    pairing.link_by([claim.name for claim in old], [claim.name for claim in new])
    pairing.link_by(*([repr(claim.data | {"name": ""}) for claim in own] for own in (old, new)))
    return pairing


def _new_categories(alignment: Alignment) -> dict[tuple[str, str], Label]:
    """By the old name of the input and the old label."""
    neurons, starts = alignment.neurons[INPUTS], input_starts(alignment.old)
    labels = [label for column in alignment.new.inputs for label in column.categories or [""]]
    certain = {i: j for i, j in neurons.pairs() if not neurons.doubtful[i]}
    return {
        (column.name, label_text(label)): labels[certain[start + k]]
        for column, start in zip(alignment.old.inputs, starts, strict=False)
        for k, label in enumerate(column.categories)
        if start + k in certain
    }
