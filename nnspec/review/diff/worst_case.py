"""Handing two models to the prover, which searches for their largest difference and bounds it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from nnspec.core.columns import Cell
from nnspec.program.arrays import Array
from nnspec.review.align.alignment import Alignment
from nnspec.review.diff.joint import UNLISTED, View
from nnspec.review.diff.lining_up import line_up


@dataclass(frozen=True)
class Effort:
    """How long to search and prove. By default that is a fixed amount of work, whatever the machine's load."""

    quick: bool = False
    """Little enough for `git diff`."""
    goal: float | None = None
    """Stop once no output is proven to move more than this, or one is seen to."""
    timeout: float | None = None
    progress: Callable[[float], None] | None = None


@dataclass(frozen=True)
class Search:
    box: dict[str, tuple[float, float]]
    """The values searched, for each numeric input."""
    guessed: tuple[str, ...]
    """The inputs whose values are a guess, for want of a `range`. With any, there is no bound."""
    one_sided: tuple[str, ...]
    """The inputs where only one model takes an empty cell or an unlisted label. With any, there is no bound."""
    outside_transform: bool
    """Whether a row of the box may have no answer."""


@dataclass(frozen=True)
class WorstCase:
    search: Search
    rows: Array
    """Joint cells on which some output differs most."""
    bounds: list[float | None]
    """For each output that both models have, on the rows that both answer."""


def worst_case(alignment: Alignment, views: tuple[View, View], starts: Array, effort: Effort) -> WorstCase | None:
    """Search from the joint cells `starts`. None if the models cannot be given the same columns."""
    if not (pair := line_up(alignment, views)):
        return None
    from nnspec.proofs import differences

    joint = views[0].joint
    starts, accepted = pair.new.own_cells(starts)
    found = differences.differences(pair.old, pair.new.net, pair.layers, starts[accepted], **vars(effort))
    rows: list[list[Cell]] = [
        [UNLISTED if cell is differences.UNLISTED else cell for cell in output.row]
        for output in found.outputs
        if output.row is not None
    ]
    box = {c.name: (float(ends[0]), float(ends[1])) for c, ends in zip(joint.inputs, found.box, strict=True) if ends}
    return WorstCase(
        Search(box, tuple(found.guessed), tuple(found.one_sided), found.outside_transform),
        joint.reader.read(rows) if rows else starts[:0],
        [output.bound for output in found.outputs],
    )
