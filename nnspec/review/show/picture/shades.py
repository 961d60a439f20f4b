"""Numbers as a few steps of colour, and grids of such cells. Few steps mean few paths, which keeps the file small."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nnspec.program.arrays import Array
from nnspec.review.show.picture import svg

STEPS = 6
Steps = NDArray[np.int8]
"""From -STEPS to STEPS."""


def full_scale(values: Array) -> float:
    """The size that gets full colour: the largest, but for a few far larger ones, which would bleach the rest."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    if not sizes.size:
        return 1.0
    return float(sizes.max(where=sizes <= 8 * float(np.quantile(sizes, 0.98, method="lower")), initial=0))


def to_steps(values: Array, scale: float) -> Steps:
    steps: Steps = np.rint(np.nan_to_num(values).clip(-scale, scale) / scale * STEPS).astype(np.int8)
    return steps


def opacity(step: int) -> float:
    return abs(step) / STEPS


def pooled(matrix: Array, rows: int, columns: int) -> Array:
    """The strongest number in each block of rows x columns. A mean would cancel out, and hide a stray weight."""
    low = high = matrix
    for axis, block in ((1, columns), (0, rows)):
        starts = np.arange(0, matrix.shape[axis], block)
        low, high = np.minimum.reduceat(low, starts, axis), np.maximum.reduceat(high, starts, axis)
    return np.where(-low > high, low, high)


@dataclass(frozen=True)
class Grid:
    """Where cells go: the top left corner, and the size of one."""

    x: float
    y: float
    cell_width: int
    cell_height: int
    thickness: float = 1.0
    """The share of its height that a row fills."""

    def draw(self, steps: Steps, used: int | None = None) -> str:
        """A path for each step, in units of cells. Only the first `used` cells exist."""
        exists = np.arange(steps.size).reshape(steps.shape) < (used or steps.size)
        paths = [svg.element("path", class_="blank", d=_runs(exists))]
        for step in np.unique(steps[steps != 0]).tolist():
            paths.append(
                svg.element("path", stroke=svg.colour(step), stroke_opacity=opacity(step), d=_runs(steps == step))
            )
        place = f"translate({svg.figure(self.x)} {svg.figure(self.y)}) scale({self.cell_width} {self.cell_height})"
        return svg.element(
            "g", "\n".join(paths), transform=place, stroke_width=self.thickness, shape_rendering="crispEdges"
        )


def _runs(cells: NDArray[np.bool_]) -> str:
    """A stroke through each row's runs of marked cells, every move relative to the last."""
    rows, ends = np.nonzero(np.diff(cells, axis=1, prepend=False, append=False))
    starts, stops = ends[::2], ends[1::2]
    moves = zip(starts - np.append(0, stops[:-1]), np.diff(rows[::2], prepend=0), stops - starts, strict=True)
    return "M0 .5" + "".join(f"m{right} {down}h{length}" for right, down, length in moves)
