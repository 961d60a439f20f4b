"""A unified diff of two texts, in time that grows with their length."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from difflib import Match, SequenceMatcher

_WINDOW = 300


class _WindowedMatcher(SequenceMatcher[str]):
    """Matches a window of lines at a time. On a whole model with a change in every neuron, difflib takes minutes."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__()
        self._old, self._new = old, new

    def get_matching_blocks(self) -> list[Match]:
        old, new = self._old, self._new
        blocks: list[Match] = []
        i = j = 0
        while i < len(old) and j < len(new):
            *found, _ = SequenceMatcher(None, old[i : i + _WINDOW], new[j : j + _WINDOW]).get_matching_blocks()
            for a, b, size in found:
                if blocks and (blocks[-1].a + blocks[-1].size, blocks[-1].b + blocks[-1].size) == (i + a, j + b):
                    blocks[-1] = blocks[-1]._replace(size=blocks[-1].size + size)
                else:
                    blocks.append(Match(i + a, j + b, size))
            a, b, size = found[-1] if found else (_WINDOW, _WINDOW, 0)
            i, j = i + a + size, j + b + size
        return [*blocks, Match(len(old), len(new), 0)]


def opcodes(old: list[str], new: list[str]) -> Sequence[tuple[str, int, int, int, int]]:
    """As `SequenceMatcher.get_opcodes` gives them."""
    return _WindowedMatcher(old, new).get_opcodes()


def hunks(old: str, new: str) -> Iterator[str]:
    """The lines of the diff below its header, without their ends."""
    before, after = (re.findall(r".*\n|.+", text) for text in (old, new))
    for group in _WindowedMatcher(before, after).get_grouped_opcodes():
        (_, old_start, _, new_start, _), (_, _, old_end, _, new_end) = group[0], group[-1]
        yield f"@@ -{old_start + 1},{old_end - old_start} +{new_start + 1},{new_end - new_start} @@"
        for kind, i1, i2, j1, j2 in group:
            yield from _marked(" " if kind == "equal" else "-", before[i1:i2])
            if kind != "equal":
                yield from _marked("+", after[j1:j2])


def _marked(mark: str, lines: list[str]) -> Iterator[str]:
    for line in lines:
        yield mark + line.removesuffix("\n")
        if not line.endswith("\n"):
            yield "\\ No newline at end of file"
