"""Rows that two models can both be given, although they may name or order their inputs and categories differently."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from nnspec.core import probes
from nnspec.core.columns import Input
from nnspec.core.layer import INPUTS, Layer
from nnspec.core.network import Network
from nnspec.core.rows.matching import has_default_names
from nnspec.diagnostics import count
from nnspec.program.arrays import Array
from nnspec.review.align.alignment import Alignment, input_starts
from nnspec.review.align.pairing import NONE, Indices, Mask

_PROBES = 1_000
_MOST_PROBE_CELLS = 2**22
_MOST_EDGE_CELLS = 2**26


@dataclass(frozen=True)
class View:
    """How one model reads the joint columns."""

    net: Network
    columns: Indices
    """The joint column of each of its inputs."""
    categories: dict[int, Indices]
    """For each input with categories: its own position for each joint category, or NONE."""

    def cells(self, joint: Array) -> tuple[Array, Mask]:
        """The model's own cells, and which of the rows it accepts."""
        cells = joint.take(self.columns, axis=1)
        required = np.array([column.missing is None for column in self.net.inputs])
        accepted = ~(np.isnan(cells) & required).any(axis=1)
        for index, own in self.categories.items():
            given = ~np.isnan(cells[:, index])
            cells[given, index] = own[cells[given, index].astype(np.intp)]
            accepted &= cells[:, index] != NONE
        return cells, accepted

    def lift(self, cells: Array, joint: Network) -> Array:
        """The model's own cells as joint ones. Inputs that it lacks get seeded values."""
        complete = len(self.columns) == len(joint.inputs)
        lifted = np.empty_like(cells) if complete else probes.random_cells(joint, len(cells), seed=2)
        lifted[:, self.columns] = cells
        for index, own in self.categories.items():
            given = ~np.isnan(cells[:, index])
            positions = np.argsort(own)[np.count_nonzero(own == NONE) :]
            lifted[given, self.columns[index]] = positions[cells[given, index].astype(np.intp)]
        return lifted


@dataclass(frozen=True)
class Joint:
    net: Network
    """A stand-in that has every input and category of either model. It serves to read rows, and computes nothing."""
    old: View
    new: View


def join_inputs(alignment: Alignment) -> Joint:
    """The new model's inputs, followed by those that only the old one has. A nameless model takes the other's names."""
    old, new, inputs = alignment.old, alignment.new, alignment.inputs
    columns = [*new.inputs, *(old.inputs[i] for i in inputs.removed)]
    places = inputs.new_of.copy()
    places[inputs.removed] = range(len(new.inputs), len(columns))
    old_starts, new_starts = input_starts(old), input_starts(new)
    old_labels = {i: np.arange(c.width) for i, c in enumerate(old.inputs) if c.categories}
    new_labels = {j: np.arange(c.width) for j, c in enumerate(new.inputs) if c.categories}
    nameless = has_default_names(new.inputs) and inputs.is_complete
    for i, j in inputs.pairs():
        before, after = old.inputs[i], new.inputs[j]
        labels = after.categories
        if labels:
            kept = alignment.neurons[INPUTS].old_of[new_starts[j] : new_starts[j + 1]]
            gone = np.flatnonzero(alignment.neurons[INPUTS].new_of[old_starts[i] : old_starts[i + 1]] == NONE)
            labels += tuple(before.categories[k] for k in gone)
            old_labels[i] = np.append(np.where(kept == NONE, NONE, kept - old_starts[i]), gone)
            new_labels[j] = np.append(new_labels[j], np.full(len(gone), NONE))
        if labels or before != after:
            missing = before.missing if after.missing is None else after.missing
            columns[j] = replace(after, name=(before if nameless else after).name, missing=missing, categories=labels)
    layer = Layer(np.zeros((1, sum(column.width for column in columns))), None, "identity")
    views = View(old, places, old_labels), View(new, np.arange(len(new.inputs)), new_labels)
    return Joint(Network([layer], inputs=columns, check=False), *views)


def default_sample(alignment: Alignment, joint: Joint) -> tuple[Array, str]:
    """Both models' examples and seeded probes over both models' ranges, with words that say so."""
    views = [joint.old, joint.new]
    examples = np.vstack([view.lift(probes.example_cells(view.net), joint.net) for view in views])
    examples = examples[list({row.tobytes(): index for index, row in enumerate(examples)}.values())]
    pairs = [(alignment.old.inputs[i], alignment.new.inputs[j]) for i, j in alignment.inputs.pairs()]
    differing = [(a, b) for a, b in pairs if a is not b and a != b]
    same_ranges = all(_range(a) == _range(b) for a, b in differing)
    widest = max(*alignment.old.topology, *alignment.new.topology)
    rows = max(16, min(_PROBES, _MOST_PROBE_CELLS // widest))
    sampled = views[1:] if same_ranges else views
    blocks = [
        v.lift(probes.random_cells(v.net, rows // len(sampled), seed), joint.net) for seed, v in enumerate(sampled)
    ]
    edges = any(a.clip != b.clip for a, b in differing) or _leaves_gaps(joint.net, np.vstack(blocks))
    blocks += [v.lift(_edge_cells(v.net, widest), joint.net) for v in (views if differing else sampled) if edges]
    words = f"{count(len(examples), 'example')} and " * bool(len(examples))
    words += f"{count(sum(map(len, blocks)), 'seeded probe')} over the inputs' ranges{' and edges' * edges}"
    return np.vstack([examples, *blocks]), words


def _edge_cells(net: Network, widest: int) -> Array:
    """A row for each of very many categories would take quadratic time, so they are thinned out."""
    cells = probes.edge_cells(net)[1:]  # The first row is zero, which may be far outside the ranges.
    step = 1 + len(cells) * widest // _MOST_EDGE_CELLS
    kept: Mask = (np.arange(len(cells)) % step == 0) | np.isnan(cells).any(axis=1)
    return cells[kept]


def _leaves_gaps(net: Network, cells: Array) -> bool:
    """Whether the model takes values that these probes lack: a missing cell, or a category that was never drawn."""
    return any(
        column.missing is not None or (column.categories and len(np.unique(own)) < column.width)
        for column, own in zip(net.inputs, cells.T, strict=True)
    )


def _range(column: Input) -> object:
    return set(column.categories) or probes.input_range(column)
