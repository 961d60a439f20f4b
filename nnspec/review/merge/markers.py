"""Git's conflict markers around the lines in which two texts differ."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from itertools import groupby


def with_markers(ours: str, theirs: str, size: int = 7) -> str:
    """Keeping the first part of every conflict gives `ours`, and keeping the second gives `theirs`."""
    left, right = ([f"{line}\n" for line in text.removesuffix("\n").split("\n")] for text in (ours, theirs))
    pieces: list[tuple[str, str]] = []
    i = j = 0
    # Texts of one length nearly always have the same lines in the same places.
    anchors = [] if len(left) == len(right) else _anchors(left, right)
    for next_i, next_j in [*anchors, (len(left), len(right))]:
        pieces += _pair_up(left[i:next_i], right[j:next_j])
        i, j = next_i, next_j
    parts = []
    for same, run in groupby(pieces, key=lambda piece: piece[0] == piece[1]):
        first, second = map("".join, zip(*run, strict=True))
        parts.append(first if same else f"{'<' * size} ours\n{first}{'=' * size}\n{second}{'>' * size} theirs\n")
    return "".join(parts)


def _pair_up(left: list[str], right: list[str]) -> list[tuple[str, str]]:
    if len(left) == len(right):
        return list(zip(left, right, strict=True))
    most = min(len(left), len(right))
    head = next((k for k in range(most) if left[k] != right[k]), most)
    tail = next((k for k in range(most - head) if left[-1 - k] != right[-1 - k]), most - head)
    start, end = "".join(left[:head]), "".join(left[len(left) - tail :])
    return [
        (start, start),
        ("".join(left[head : len(left) - tail]), "".join(right[head : len(right) - tail])),
        (end, end),
    ]


def _anchors(left: list[str], right: list[str]) -> list[tuple[int, int]]:
    """The longest rising run of lines that occur once in each text. difflib takes minutes on a large model."""
    in_left, in_right = Counter(left), Counter(right)
    places = {line: j for j, line in enumerate(right) if in_right[line] == in_left[line] == 1}
    ends: list[int] = []
    ranked = []
    for i, line in enumerate(left):
        if (j := places.get(line)) is not None:
            length = bisect_left(ends, j)
            ends[length : length + 1] = [j]
            ranked.append((length, i, j))
    run: list[tuple[int, int]] = []
    for length, i, j in reversed(ranked):
        if length == len(ends) - 1 - len(run):
            run.append((i, j))
    return run[::-1]
