"""Rows that two models can both be given, although they may name or order their inputs and categories differently."""

from __future__ import annotations

from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np

from nnspec.core import probes
from nnspec.core.columns import Input, label_text
from nnspec.core.layer import INPUTS, Layer
from nnspec.core.network import Network
from nnspec.core.rows.matching import fold, has_default_names
from nnspec.program.arrays import Array
from nnspec.review.align.alignment import Alignment, input_starts
from nnspec.review.align.pairing import NONE, Indices, Mask

UNLISTED = "(unlisted)"
"""The joint category for all the labels that neither model lists. Each takes it for its own `unknown`."""


@dataclass(frozen=True)
class View:
    """How one model reads the joint columns."""

    net: Network
    joint: Network
    """Serves only to read rows. It has every input and category of either model, and the new outputs and classes."""
    columns: Indices
    """The joint column of each of its inputs."""
    categories: dict[int, Indices]
    """For each input with categories, the joint position of each."""

    def own_cells(self, joint_cells: Array) -> tuple[Array, Mask]:
        """The model's own cells, and which of the rows it accepts."""
        cells = joint_cells.take(self.columns, axis=1)
        required = np.array([column.missing is None for column in self.net.inputs])
        accepted = ~(np.isnan(cells) & required).any(axis=1)
        for index in self.categories:
            given = ~np.isnan(cells[:, index])
            cells[given, index] = self.own_categories(index)[cells[given, index].astype(np.intp)]
            accepted &= cells[:, index] != NONE
        cells[~accepted] = 0.0
        return cells, accepted

    def own_categories(self, index: int) -> Indices:
        """For each joint category of one of its inputs, the one that the model takes it for, or NONE."""
        column = self.net.inputs[index]
        unknown = column.position(column.unknown)
        own = np.full(self.joint.inputs[self.columns[index]].width, NONE if unknown is None else unknown)
        own[self.categories[index]] = range(column.width)
        return own

    def joint_cells(self, cells: Array) -> Array:
        """Inputs that the model lacks get seeded values."""
        complete = len(self.columns) == len(self.joint.inputs)
        joined = np.empty_like(cells) if complete else probes.random_cells(self.joint, len(cells), seed=2)
        joined[:, self.columns] = cells
        for index, positions in self.categories.items():
            given = ~np.isnan(cells[:, index])
            joined[given, self.columns[index]] = positions[cells[given, index].astype(np.intp)]
        return joined


def _same_categories(before: Input, after: Input, partners: Indices, doubtful: Mask) -> Indices:
    """For each old category, the new one that rows give in its place, or NONE.

    A new label stands for an old one only if that is certain, and no model has an `unknown`. One that has would
    answer the other's label in its own way.
    """
    takes_any = before.unknown is not None or after.unknown is not None
    same = partners.copy()
    for k in np.flatnonzero((partners != NONE) & (doubtful | takes_any)).tolist():
        labels = before.categories[k], after.categories[partners[k]]
        # A cell may spell a boolean in several ways, so its old spelling cannot stand beside it.
        if label_text(labels[0]) != label_text(labels[1]) and bool not in map(type, labels):
            same[k] = NONE
    return same


def without_guessed_inputs(alignment: Alignment) -> Alignment:
    """An input with another name and other weights may be another quantity. In a table, each model reads its own."""
    old, new, inputs = alignment.old.inputs, alignment.new.inputs, deepcopy(alignment.inputs)
    for i, j in () if has_default_names(old) or has_default_names(new) else inputs.pairs():
        if inputs.doubtful[i] and fold(old[i].name) != fold(new[j].name):
            inputs.unlink(i)
    return replace(alignment, inputs=inputs)


def join_inputs(alignment: Alignment) -> tuple[View, View]:
    """The new model's inputs, followed by those that only the old one has. A nameless model takes the other's names."""
    old, new, inputs = alignment.old, alignment.new, alignment.inputs
    columns = [*new.inputs, *(old.inputs[i] for i in inputs.removed)]
    places = inputs.new_of.copy()
    places[inputs.removed] = range(len(new.inputs), len(columns))
    old_starts, new_starts = input_starts(old), input_starts(new)
    old_labels, new_labels = (
        {i: np.arange(c.width) for i, c in enumerate(n.inputs) if c.categories} for n in (old, new)
    )
    nameless = has_default_names(new.inputs) and inputs.is_complete
    for i, j in inputs.pairs():
        before, after = old.inputs[i], new.inputs[j]
        if after.categories:
            neurons, own = alignment.neurons[INPUTS], slice(old_starts[i], old_starts[i + 1])
            partners = np.where(neurons.new_of[own] == NONE, NONE, neurons.new_of[own] - new_starts[j])
            old_labels[i] = _same_categories(before, after, partners, neurons.doubtful[own])
            gone = np.flatnonzero(old_labels[i] == NONE)
            old_labels[i][gone] = range(after.width, after.width + len(gone))
            labels = (*after.categories, *(before.categories[k] for k in gone))
            if before.unknown is None and after.unknown is None:
                columns[j] = replace(after, categories=labels)
            else:
                columns[j] = replace(after, categories=(*labels, UNLISTED), unknown=UNLISTED)
        if before != after:  # The joint column takes whatever either does.
            columns[j] = replace(
                columns[j],
                name=(before if nameless else after).name,
                missing=before.missing if after.missing is None else after.missing,
                transform=after.transform if (before.transform, before.clip) == (after.transform, after.clip) else None,
            )
    shapes = (1, sum(column.width for column in columns)), (len(new.outputs), 1)
    layers = [Layer(np.zeros(shape), None, "identity") for shape in shapes]
    joint = Network(layers, inputs=columns, outputs=new.outputs, classes=new.classes, check=False)
    return View(old, joint, places, old_labels), View(new, joint, np.arange(len(new.inputs)), new_labels)
