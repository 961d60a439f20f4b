"""Leaving out the neurons that are 0 in every box of a batch. In a relu network those are often most of them."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from nnspec.proofs.bounds.functions import Elementwise
from nnspec.proofs.bounds.graph import Graph
from nnspec.proofs.bounds.intervals import Interval, Mask
from nnspec.proofs.bounds.linear import Divide, Matrix, Weighted

_BY_POSITION = (Elementwise, Weighted, Divide)
"""Value i of these steps reads only value i of their sources."""


def prunable_layers(graph: Graph) -> list[tuple[list[int], list[int]]]:
    """Runs of steps that go position by position, from matrices to matrices; each with the functions that those read.

    A position at which all those functions are 0 affects nothing else.
    """
    layers = {0: [0]}
    for index, step in graph.steps.items():
        joined = (
            [member for source in step.sources for member in layers[source]] if isinstance(step, _BY_POSITION) else []
        )
        members = sorted({*joined, index})
        layers |= dict.fromkeys(members, members)
    leaving: dict[int, list[int]] = {index: [] for index in layers}
    barred = {0, len(graph.widths) - 1}
    for index, step in graph.steps.items():
        if isinstance(step, Matrix):
            leaving[layers[step.sources[0]][0]].append(step.sources[0])
        elif not isinstance(step, _BY_POSITION):
            barred |= {index, *step.sources}
    return [
        (layers[first], read)
        for first, read in leaving.items()
        if read
        and barred.isdisjoint(layers[first])
        and all(isinstance(graph.steps[index], Elementwise) for index in read)
    ]


def prune(
    graph: Graph, layers: list[tuple[list[int], list[int]]], known: Mapping[int, Interval]
) -> tuple[Graph, dict[int, Mask]]:
    """The graph without the positions that `known` shows to be 0, and for each step that lost some, those it kept."""
    kept: dict[int, Mask] = {}
    for members, read in layers:
        is_needed = np.zeros(graph.widths[members[0]], bool)
        for step in map(graph.steps.__getitem__, read):
            is_needed |= step.bounds(known[step.sources[0]]).magnitude > 0 if step.sources[0] in known else True
        is_needed[is_needed.argmax()] = True  # No step may become empty.
        if is_needed.mean() < 0.9:
            kept |= dict.fromkeys(members, is_needed)
    smaller = graph.copy()
    for index, step in graph.steps.items():
        if isinstance(step, Matrix) and (index in kept or step.sources[0] in kept):
            smaller.steps[index] = step.between(kept.get(step.sources[0], slice(None)), kept.get(index, slice(None)))
        elif index in kept:
            assert isinstance(step, _BY_POSITION)
            smaller.steps[index] = step.only(kept[index])
        smaller.widths[index] = smaller.steps[index].width
    return smaller, kept
