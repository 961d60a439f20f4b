"""Rows that two models can both be given, although they may name or order their inputs and categories differently."""

from __future__ import annotations

from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np

from nnspec.core import probes
from nnspec.core.columns import OPEN, Input
from nnspec.core.layer import INPUTS, Layer
from nnspec.core.network import Network
from nnspec.core.rows.matching import fold, has_default_names
from nnspec.diagnostics import count
from nnspec.program.arrays import Array
from nnspec.review.align.alignment import Alignment, input_starts
from nnspec.review.align.pairing import NONE, Indices, Mask

UNLISTED = "(unlisted)"
"""The joint category for all the labels that neither model lists. Each takes it for its own `unknown`."""
_PROBES = 1_000
_MOST_PROBE_CELLS = 2**22
_MOST_EDGE_CELLS = 2**26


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
        for index, positions in self.categories.items():
            column, given = self.net.inputs[index], ~np.isnan(cells[:, index])
            unknown = column.position(column.unknown)
            own = np.full(self.joint.inputs[self.columns[index]].width, NONE if unknown is None else unknown)
            own[positions] = range(column.width)
            cells[given, index] = own[cells[given, index].astype(np.intp)]
            accepted &= cells[:, index] != NONE
        cells[~accepted] = 0.0
        return cells, accepted

    def joint_cells(self, cells: Array) -> Array:
        """Inputs that the model lacks get seeded values."""
        complete = len(self.columns) == len(self.joint.inputs)
        joined = np.empty_like(cells) if complete else probes.random_cells(self.joint, len(cells), seed=2)
        joined[:, self.columns] = cells
        for index, positions in self.categories.items():
            given = ~np.isnan(cells[:, index])
            joined[given, self.columns[index]] = positions[cells[given, index].astype(np.intp)]
        return joined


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
            partners = alignment.neurons[INPUTS].new_of[old_starts[i] : old_starts[i + 1]]
            gone = np.flatnonzero(partners == NONE)
            old_labels[i] = partners - new_starts[j]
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


def default_sample(alignment: Alignment, views: tuple[View, View]) -> tuple[Array, str]:
    """Both models' examples and seeded probes over both models' ranges, with words that say so."""
    joint = views[0].joint
    examples = np.vstack([view.joint_cells(probes.example_cells(view.net)) for view in views])
    examples = examples[list({row.tobytes(): index for index, row in enumerate(examples)}.values())]
    pairs = [(alignment.old.inputs[i], alignment.new.inputs[j]) for i, j in alignment.inputs.pairs()]
    differing = [(a, b) for a, b in pairs if a is not b and a != b]
    widest = max(*alignment.old.topology, *alignment.new.topology)
    rows = max(16, min(_PROBES, _MOST_PROBE_CELLS // widest))
    sampled = views[1:] if all(_range(a) == _range(b) for a, b in differing) else views
    blocks = [v.joint_cells(probes.random_cells(v.net, rows // len(sampled), seed)) for seed, v in enumerate(sampled)]
    where = "ranges"
    if any(a.clip != b.clip for a, b in differing) or _leaves_gaps(joint, np.vstack(blocks)):
        blocks += [view.joint_cells(_edge_cells(view.net, widest)) for view in (views if differing else sampled)]
        blocks += [_unlisted(joint, index) for index, column in enumerate(joint.inputs) if column.unknown == UNLISTED]
        where = "ranges and edges"
        for (_, j), (a, b) in zip(alignment.inputs.pairs(), pairs, strict=True):
            for block in blocks if a.range != OPEN or b.range != OPEN else ():  # The edge of a clip may be outside it.
                block[:, j] = block[:, j].clip(min(a.domain[0], b.domain[0]), max(a.domain[1], b.domain[1]))
    words = f"{count(sum(map(len, blocks)), 'seeded probe')} over the inputs' {where}"
    return np.vstack([examples, *blocks]), f"{count(len(examples), 'example')} and {words}" if len(examples) else words


def _edge_cells(net: Network, widest: int) -> Array:
    """A row for each of very many categories would take quadratic time, so they are thinned out."""
    cells = probes.edge_cells(net)[1:]  # The first row is zero, which may be far outside the ranges.
    step = 1 + len(cells) * widest // _MOST_EDGE_CELLS
    kept: Mask = (np.arange(len(cells)) % step == 0) | np.isnan(cells).any(axis=1)
    return cells[kept]


def _unlisted(joint: Network, index: int) -> Array:
    cells = probes.random_cells(joint, 1, seed=index)
    cells[0, index] = joint.inputs[index].width - 1
    return cells


def _leaves_gaps(net: Network, cells: Array) -> bool:
    """Whether the model takes values that these probes lack: a missing cell, or a category that was never drawn."""
    return any(
        column.missing is not None or (column.categories and len(np.unique(own)) < column.width)
        for column, own in zip(net.inputs, cells.T, strict=True)
    )


def _range(column: Input) -> object:
    return set(column.categories) or probes.input_range(column)
