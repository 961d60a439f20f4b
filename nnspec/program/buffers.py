"""Where each operation's values lie in one array of scratch space, for back ends that manage memory themselves."""

from __future__ import annotations

from bisect import insort
from dataclasses import dataclass

from nnspec.program.operations import Apply, Arithmetic, Clip, Fill, OneToOne, Program

_IN_PLACE = (Apply, Arithmetic, Clip, Fill, OneToOne)
"""These write value i only after they have read value i of each source, and never read it again."""


@dataclass(frozen=True)
class Buffers:
    starts: tuple[int, ...]
    """For each operation, the cells included. One that works in place starts where a source of it does."""
    size: int


def assign_buffers(program: Program, multiple: int = 1) -> Buffers:
    """Give each operation the lowest place that holds nothing which is still to be read, in whole multiples."""
    widths = [-(-op.width // multiple) * multiple for op in program.operations]
    starts: list[int] = []
    taken: list[tuple[int, int]] = []
    size = 0
    for op, width, finished in zip(program.operations, widths, program.last_reads, strict=True):
        start = starts[finished[0]] if finished and isinstance(op, _IN_PLACE) else _lowest_gap(taken, width)
        for source in finished:
            taken.remove((starts[source], widths[source]))
        insort(taken, (start, width))
        starts.append(start)
        size = max(size, start + width)
    return Buffers(tuple(starts), size)


def _lowest_gap(taken: list[tuple[int, int]], width: int) -> int:
    free = 0
    for start, length in taken:
        if start - free >= width:
            break
        free = start + length
    return free
