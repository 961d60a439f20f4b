"""Merging one layer's numbers and activations."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from nnspec import limits
from nnspec.core.activations import describe
from nnspec.core.layer import Layer
from nnspec.core.network import Network
from nnspec.program.arrays import Array
from nnspec.review.merge.decisions import ABSENT, OURS, SIDE_NAMES, THEIRS, VERSIONS, Decisions
from nnspec.review.merge.members import own_activations
from nnspec.review.merge.plan import Grid
from nnspec.review.merge.roster import each
from nnspec.review.wording import stored


def objections(grid: Grid, doubtful: Sequence[bool]) -> list[str]:
    """Why each version cannot take an edit to a part of this layer, given in which of them that part is in doubt."""
    return [
        grid.retrained[v] or f"it is unclear where that edit belongs in {SIDE_NAMES[v]}" * bool(doubtful[v])
        for v in VERSIONS
    ]


class LayerMerger:
    """`rows` and `columns` are the ids of the merged layer's neurons and sources."""

    def __init__(self, grid: Grid, rows: list[int], columns: list[int], decisions: Decisions) -> None:
        self._grid, self._rows, self._columns, self._decisions = grid, rows, columns, decisions

    def merge(self, name: str, names: Sequence[str], sources: Sequence[str], nets: Sequence[Network]) -> Layer:
        grid, pick = self._grid, self._decisions.pick
        activation = pick(f"the activation of {name}", each(grid.layers, "activation"), grid.retrained, describe)
        overrides = {}
        versions = own_activations(grid)
        for index, item in enumerate(self._rows):
            if any(chain not in (None, ABSENT) for chain in versions[item]):
                overrides[index] = pick(
                    f"the activation of {name}.{names[index]}",
                    versions[item],
                    objections(grid, grid.neurons.doubtful[:, item].tolist()),
                    lambda chain: describe(chain) if chain else "the layer's",
                )
        numbers = self._numbers([f"{name}.{neuron}" for neuron in names], sources, nets)
        own = {index: chain for index, chain in overrides.items() if chain}
        return Layer(numbers[:, :-1], numbers[:, -1], activation, name, names, own)

    def _numbers(self, labels: Sequence[str], sources: Sequence[str], nets: Sequence[Network]) -> Array:
        """`Decisions.pick` for all of them at once. A number is always one side's, never a blend."""
        grid, decisions = self._grid, self._decisions
        values = grid.numbers.take(self._rows, axis=1).take([*self._columns, -1], axis=2)
        base, ours, theirs = values
        in_doubt = np.pad(grid.sources.doubtful[:, self._columns], ((0, 0), (0, 1)))[:, None, :]
        in_doubt = in_doubt | grid.neurons.doubtful[:, self._rows, None]
        objecting = in_doubt | np.array(list(map(bool, grid.retrained)))[:, None, None]
        in_both = ~np.isnan(ours) & ~np.isnan(theirs)
        clashing = in_both & (ours != theirs)
        clashing &= ((ours != base) | objecting[OURS]) & ((theirs != base) | objecting[THEIRS])
        untouched = (ours == base) & ((np.signbit(ours) == np.signbit(base)) | (theirs != base))
        merged: Array = np.where(np.isnan(ours) | (untouched & in_both), theirs, ours)
        merged[clashing] = values[decisions.winner][clashing]
        # One side added the neuron and the other its source. The rest of the file needs some number there.
        unknown = np.isnan(merged)
        merged[unknown] = 0.0
        places = np.flatnonzero(clashing | unknown)
        decisions.count += max(0, len(places) - limits.DIAGNOSTICS)
        for row, column in zip(*np.divmod(places[: limits.DIAGNOSTICS], merged.shape[1]), strict=True):
            subject = f"{labels[row]} {f'weight from {sources[column]}' if column < len(sources) else 'threshold'}"
            if unknown[row, column]:
                decisions.conflict(f"neither side has the {subject}, since each added one end; it is 0.0 for now")
                continue
            cell = [ABSENT if np.isnan(value) else float(value) for value in values[:, row, column]]
            spellings = {
                value: str(stored(value, net)) for value, net in zip(cell, nets, strict=True) if value is not ABSENT
            }
            decisions.pick(subject, cell, objections(grid, in_doubt[:, row, column].tolist()), spellings.__getitem__)
        return merged
