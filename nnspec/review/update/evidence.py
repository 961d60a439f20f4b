"""Deciding whether a source may be taken as the whole model without asking."""

from __future__ import annotations

import math

import numpy as np

from nnspec.core.columns import Column
from nnspec.core.network import Network
from nnspec.core.probes import random_cells
from nnspec.diagnostics import NnspecError
from nnspec.review.update.columns import Arranged
from nnspec.review.update.readings import READINGS, endings, kept_endings, maybe_renamed

_FLOAT32_ROUNDING = 1e-6
_ROWS = 200


def is_evidently_whole(old: Network, arranged: Arranged) -> bool:
    """Whether both readings give one function, or the source clearly brings its own version of the file's scaling."""
    source = arranged.network
    pairs: list[tuple[Column, Column]] = [(old.inputs[i], source.inputs[j]) for i, j in arranged.inputs.pairs()]
    pairs += zip(old.outputs, source.outputs, strict=True)
    if not any(ours.has_scaling for ours, _ in pairs):
        return not any(kept_endings(old, source)) and not maybe_renamed(old, arranged)
    if endings(old) != endings(source) or any(ours.transform != theirs.transform for ours, theirs in pairs):
        return False
    if all(_scale_identically(*pair) for pair in pairs):
        return True
    if any(theirs.scaling_is_inferred for ours, theirs in pairs if ours.has_scaling):
        return False
    alike = all(_scale_alike(ours, theirs) for ours, theirs in pairs if ours.is_scaled)
    return alike and not _behaves_as_bare(old, arranged)


def _scale_identically(ours: Column, theirs: Column) -> bool:
    a, b = ([c.offset, c.scale, *(number for point in c.points for number in point)] for c in (ours, theirs))
    slack = _FLOAT32_ROUNDING * abs(ours.scale)
    return len(a) == len(b) and all(
        math.isclose(x, y, rel_tol=_FLOAT32_ROUNDING, abs_tol=slack) for x, y in zip(a, b, strict=True)
    )


def _scale_alike(ours: Column, theirs: Column) -> bool:
    """As the scalers of two samples of the same data would."""
    (offset, scale), (other_offset, other_scale) = _line(ours), _line(theirs)
    return theirs.is_scaled and 0.5 <= other_scale / scale <= 2 and abs(other_offset - offset) <= abs(scale)


def _line(column: Column) -> tuple[float, float]:
    """The offset and the scale, or those of the line through the first and the last of the points."""
    if not column.points:
        return column.offset, column.scale
    (x0, y0), (x1, y1) = column.points[0], column.points[-1]
    scale = (x1 - x0) / (y1 - y0 or 1.0)
    return x0 - y0 * scale, scale


@np.errstate(all="ignore")
def _behaves_as_bare(old: Network, arranged: Arranged) -> bool:
    """Whether the bare reading follows the file's model much better than the whole one, or a constant, does.

    Where raw values are near 0 with a spread near 1, a scaler that was fitted on scaled values looks like the file's.
    """
    whole = arranged.network
    if not arranged.inputs.is_complete or [c.width for c in old.inputs] != [c.width for c in whole.inputs]:
        return False
    try:
        bare = READINGS["bare"](old, arranged)
    except NnspecError:
        return False
    cells = random_cells(old, _ROWS)
    want, as_whole, as_bare = (net.evaluator().run(cells) for net in (old, whole, bare))
    whole_error, bare_error, spread = (np.abs(got - want).mean() for got in (as_whole, as_bare, want.mean(axis=0)))
    return bool(2 * bare_error < min(whole_error, spread))
