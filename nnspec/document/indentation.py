"""Slips that leave a line at the wrong depth. Each function yields those that may have stopped the parser."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from nnspec.diagnostics import count
from nnspec.document.parser import Unreadable
from nnspec.document.positions import line_around
from nnspec.document.repair import Slip, lines_up_to, suspect
from nnspec.document.tree import Span

_ODD_INDENT = re.compile(r"^[ -]*[\t\xa0][ \t\xa0]*", re.MULTILINE)
_ENTRY = re.compile(r"( *)- .*(?:\n\1 .*)*")


def odd_indent(text: str, stop: Unreadable) -> Iterator[Slip]:
    """An editor's setting or a paste is one mistake, however many lines it has indented."""
    lines = lines_up_to(text, stop.offset, 2)
    starts = sorted({line_around(text, stop.offset)[0], *(start for start, _ in lines)})
    first = next((match for start in starts if (match := _ODD_INDENT.match(text, start))), None)
    if first is None:
        return
    is_tab, rest = "\t" in first[0], text[first.start() :]
    at = text.index("\t" if is_tab else "\xa0", first.start())
    message = f"YAML does not allow {'tabs' if is_tab else 'no-break spaces'} in indentation"
    others = sum(1 for _ in _ODD_INDENT.finditer(rest)) - 1
    advice = "indent with spaces" + f", here and on {count(others, 'more line')}" * bool(others)
    slip = suspect(message, advice, first.span(), None, at, "tab" if is_tab else "syntax")
    for width in (4, 2, 8, 1):
        yield replace(slip, region=(first.start(), len(text)), repair=_spaced(rest, width))
    for indent in range(0, 14, 2):
        yield replace(slip, repair=" " * indent)


def wrong_depth(text: str, stop: Unreadable) -> Iterator[Slip]:
    """A line, or a whole entry of a list, is out of line."""
    lines = lines_up_to(text, stop.offset, 6)
    nearby = {0, *(max(_depth(text, line) + step, 0) for line in lines for step in (-2, -1, 0, 1, 2))}
    for start, end in lines[:2]:
        depth, entry = _depth(text, (start, end)), _ENTRY.match(text, start, start + 2**20)
        message = f"this line is indented by {count(depth, 'space')}, which does not fit its neighbours"
        for _, indent in sorted((abs(other - depth), other) for other in nearby - {depth})[:8]:
            slip = suspect(message, f"indent it by {indent}", (start, start + depth), " " * indent, start + depth)
            yield slip
            if entry and entry.end() > end:
                moved = "\n".join(" " * indent + line[depth:] for line in entry[0].split("\n"))
                yield replace(slip, region=entry.span(), repair=moved)


def lost_dash(text: str, stop: Unreadable) -> Iterator[Slip]:
    """If it was the first entry's, the parser reads on until the second."""
    for number, (line, above) in enumerate(pairwise(lines_up_to(text, stop.offset, 200))):
        start, depth = line[0], _depth(text, line)
        if text[start + depth].isalpha() and (number < 2 or text.endswith(":", *above)):
            for indent in (depth, depth - 2) if depth else ():
                repair = " " * indent + "- "
                yield suspect(
                    "this entry has no dash", "put '- ' before it", (start, start + depth), repair, start + depth
                )


def lost_key(text: str, stop: Unreadable) -> Iterator[Slip]:
    """The repair cannot add a line, so it writes over the one above."""
    lines = lines_up_to(text, stop.offset, 2)
    if len(lines) == 2 and text.startswith("- ", at := lines[0][0] + _depth(text, lines[0])):
        start, end = lines[1]
        for key, column in (("neurons:", end - len(text[start:end].lstrip(" -"))), ("layers:", start)):
            yield suspect("this list has no key", f"add a line `{key}` above it", (column, end), key, at)


def _spaced(text: str, tab_width: int) -> str:
    return _ODD_INDENT.sub(lambda match: match[0].replace("\xa0", " ").expandtabs(tab_width), text)


def _depth(text: str, line: Span) -> int:
    return line[1] - line[0] - len(text[slice(*line)].lstrip(" "))
