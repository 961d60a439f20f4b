"""A possible cause of a syntax error, with the edit that would undo it."""

from __future__ import annotations

from dataclasses import dataclass

from nnspec.codes import Code
from nnspec.diagnostics import Fault
from nnspec.document.positions import line_around
from nnspec.document.tree import Placed, Span


@dataclass(frozen=True)
class Slip:
    placed: Placed
    region: Span
    repair: str | None
    """The text to try in place of the region. It keeps the number of lines."""
    is_guess: bool = False
    """A guess is reported only if its repair works."""

    def undone(self, text: str) -> str:
        return f"{text[: self.region[0]]}{self.repair}{text[self.region[1] :]}"


def suspect(
    message: str, advice: str, region: Span, repair: str | None, at: int | None = None, code: Code = "syntax"
) -> Slip:
    return Slip(Placed(Fault(code, (), message, advice), region if at is None else (at, at + 1)), region, repair)


def lines_up_to(text: str, offset: int, most: int) -> list[Span]:
    """The line at the offset and those above it, nearest first, without blank lines and comments."""
    lines: list[Span] = []
    for _ in range(most + 50):
        start, end = line_around(text, offset)
        if text[start:end].lstrip()[:1] not in ("", "#"):
            lines.append((start, end))
        if start == 0 or len(lines) == most:
            break
        offset = start - 1
    return lines
