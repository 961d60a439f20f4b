"""The rows on which two models are compared when there is no data."""

from __future__ import annotations

import numpy as np

from nnspec.core import probes
from nnspec.core.columns import OPEN, Input
from nnspec.core.network import Network
from nnspec.diagnostics import count
from nnspec.program.arrays import Array
from nnspec.review.align.alignment import Alignment
from nnspec.review.align.pairing import Mask
from nnspec.review.diff.joint import UNLISTED, View

_PROBES = 1_000
_MOST_PROBE_CELLS = 2**22
_MOST_EDGE_CELLS = 2**26


def default_sample(alignment: Alignment, views: tuple[View, View]) -> tuple[Array, Array, str]:
    """Both models' examples and seeded probes over both models' ranges, the examples outside those, and a caption."""
    joint, (low, high) = views[0].joint, _stated_ranges(views)
    examples = np.vstack([view.joint_cells(probes.example_cells(view.net)) for view in views])
    examples = examples[list({row.tobytes(): index for index, row in enumerate(examples)}.values())]
    is_outside = ((examples < low) | (examples > high)).any(axis=1)
    examples, outside = examples[~is_outside], examples[is_outside]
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
    words = f"{count(sum(map(len, blocks)), 'seeded probe')} over the inputs' {where}"
    cells = np.vstack([examples, *blocks]).clip(low, high)  # The edge of a clip may be outside a range.
    return cells, outside, f"{count(len(examples), 'example')} and {words}" if len(examples) else words


def _stated_ranges(views: tuple[View, View]) -> tuple[Array, Array]:
    """For each joint input, the ends of both models' domains together. Infinite unless one has a `range`."""
    size = len(views[0].joint.inputs)
    low, high, stated = np.full(size, np.inf), np.full(size, -np.inf), np.zeros(size, np.bool_)
    for view in views:
        own_low, own_high = np.transpose([column.domain for column in view.net.inputs])
        low[view.columns] = np.minimum(low[view.columns], own_low)
        high[view.columns] = np.maximum(high[view.columns], own_high)
        stated[view.columns] |= [column.range != OPEN for column in view.net.inputs]
    return np.where(stated, low, -np.inf), np.where(stated, high, np.inf)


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
