"""Git's conflict markers around the lines in which two texts differ."""

from __future__ import annotations

from itertools import groupby

from nnspec.review.line_diff import opcodes


def with_markers(ours: str, theirs: str, size: int = 7) -> str:
    """Keeping the first part of every conflict gives `ours`, and keeping the second gives `theirs`."""
    left, right = ([f"{line}\n" for line in text.removesuffix("\n").split("\n")] for text in (ours, theirs))
    if len(left) == len(right):  # Then nearly always each line is in the same place, and the diff can be spared.
        pieces = list(zip(left, right, strict=True))
    else:
        pieces = [("".join(left[i:i_end]), "".join(right[j:j_end])) for _, i, i_end, j, j_end in opcodes(left, right)]
    parts = []
    for same, run in groupby(pieces, key=lambda piece: piece[0] == piece[1]):
        first, second = map("".join, zip(*run, strict=True))
        parts.append(first if same else f"{'<' * size} ours\n{first}{'=' * size}\n{second}{'>' * size} theirs\n")
    return "".join(parts)
