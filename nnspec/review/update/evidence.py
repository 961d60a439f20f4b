"""Deciding whether a source may be taken as the whole model without asking."""

from __future__ import annotations

import math
from collections.abc import Sequence

from nnspec.core.columns import Column
from nnspec.core.network import Network
from nnspec.review.update.columns import Arranged
from nnspec.review.update.readings import endings, kept_endings, maybe_renamed

_FLOAT32_ROUNDING = 1e-6
_SAMPLING_NOISE = 0.2
"""The `_distance` between the scalers of two samples of some fifty rows each."""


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
    scaled = [(ours, theirs) for ours, theirs in pairs if ours.is_scaled]
    return all(_scale_alike(*pair) for pair in scaled) and not _fitted_on_scaled_values(scaled)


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


def _fitted_on_scaled_values(pairs: Sequence[tuple[Column, Column]]) -> bool:
    """Whether the source's scalers are much nearer to changing nothing than to the file's, which they are alike.

    That can happen only where raw values are near 0, with a spread near 1.
    """
    from_file = sum(_distance(ours, theirs) for ours, theirs in pairs)
    from_nothing = sum(_distance(Column(), theirs) for _, theirs in pairs)
    return from_file > max(2 * from_nothing, _SAMPLING_NOISE * len(pairs))


def _distance(ours: Column, theirs: Column) -> float:
    """How far the offset has moved, in scales, plus how much the scale has changed."""
    (offset, scale), (other_offset, other_scale) = _line(ours), _line(theirs)
    return abs((other_offset - offset) / scale) + abs(math.log(abs(other_scale / scale)))
