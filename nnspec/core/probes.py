"""Seeded inputs on which two networks can be compared. They come as cells; see `rows`."""

from __future__ import annotations

import numpy as np

from nnspec.core.columns import Input
from nnspec.core.example_table import ExampleTable
from nnspec.core.network import Network
from nnspec.program.arrays import Array

_MOST_EDGE_CELLS = 2**21


def input_range(column: Input) -> tuple[float, float]:
    """Where a numeric input's values are expected: its range or clip, else its points, else offset ± 3 scales, else -1
    to 1. Under a transform, the last three are transformed values.
    """
    if column.points:
        low, high = column.points[0][0], column.points[-1][0]
    else:
        reach = 3 * abs(column.scale) if column.is_scaled else 1.0
        low, high = column.offset - reach, column.offset + reach
    if column.transform:
        raw = column.transform.undo(np.linspace(low, high, 61))
        raw = raw[np.isfinite(raw)]
        low, high = (float(raw[0]), float(raw[-1])) if len(raw) > 1 else (1.0, 2.0)
    # Some formats spell "no bound" as a bound near the largest float. That says nothing about the values.
    floor, ceiling = (None if abs(bound) > 1e30 else bound for bound in column.domain)
    span = high - low
    if floor is not None:
        low, high = floor, high if high > floor else floor + span
    if ceiling is not None:
        low, high = low if low < ceiling or floor is not None else ceiling - span, ceiling
    return max(low, -1e300), min(high, 1e300)


def example_cells(net: Network) -> Array:
    if isinstance(net.examples, ExampleTable):
        return net.examples.inputs
    return net.reader.read([e.input for e in net.examples]) if net.examples else np.empty((0, len(net.inputs)))


def random_cells(net: Network, rows: int, seed: int = 0) -> Array:
    """Rows spread evenly over each input's range or categories."""
    ranges = np.array([(0, len(c.categories)) if c.categories else input_range(c) for c in net.inputs], np.float64)
    cells = ranges[:, 0] + np.random.default_rng(seed).random((rows, len(ranges))) * (ranges[:, 1] - ranges[:, 0])
    labelled = [index for index, column in enumerate(net.inputs) if column.categories]
    cells[:, labelled] = np.floor(cells[:, labelled])
    return cells


def edge_cells(net: Network) -> Array:
    """Zero, and rows that reach both sides of each clip and point, every category, and every missing cell."""
    edges = [_edges(column) for column in net.inputs]
    # Each edge gets a row of its own while that stays small. Else the columns take their turns in shared rows.
    apart = sum(map(len, edges)) * len(edges) <= _MOST_EDGE_CELLS
    cells = random_cells(net, 1 + (sum if apart else max)(map(len, edges)), seed=1)
    cells[0] = 0.0
    row = 1
    for index, values in enumerate(edges):
        cells[row : row + len(values), index] = values
        row += len(values) if apart else 0
    return cells


def _edges(column: Input) -> list[float]:
    values = [np.nan] if column.missing is not None else []
    if column.categories:
        return values + list(range(len(column.categories)))
    corners = [bound for bound in column.clip if bound is not None and abs(bound) <= 1e30]
    corners += [raw for raw, _ in column.points]
    if not corners:
        return values
    low, high = input_range(column)
    margin = (high - low) / 10 or 1.0
    return values + [corner + side for corner in corners for side in (-margin, 0.0, margin)]
