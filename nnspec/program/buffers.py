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


def assign_buffers(program: Program) -> Buffers:
    """Give each operation the lowest place that holds nothing which is still to be read."""
    starts: list[int] = []
    taken: list[tuple[int, int]] = []
    size = 0
    for op, finished in zip(program.operations, program.last_reads, strict=True):
        start = starts[finished[0]] if finished and isinstance(op, _IN_PLACE) else _lowest_gap(taken, op.width)
        for source in finished:
            taken.remove((starts[source], program.operations[source].width))
        insort(taken, (start, op.width))
        starts.append(start)
        size = max(size, start + op.width)
    return Buffers(tuple(starts), size)


def _lowest_gap(taken: list[tuple[int, int]], width: int) -> int:
    free = 0
    for start, length in taken:
        if start - free >= width:
            break
        free = start + length
    return free
