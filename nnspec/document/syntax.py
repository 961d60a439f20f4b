"""Explaining a YAML syntax error, and mending it in memory, so that the same run can find the file's other mistakes."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from nnspec.diagnostics import Fault, NnspecError
from nnspec.document.parser import Unreadable, parse
from nnspec.document.positions import line_around
from nnspec.document.tree import Placed, Span, Tree

_REPAIR_BUDGET = 2**23  # Characters that attempts at mending may parse in all.
_MOST_REPAIRS = 10
_OLD_LINE_BREAKS = "\x85\u2028\u2029"
_TAB_LINES = re.compile(r"(?:[ -]*\t.*(?:\n|\Z))+")
_NEXT_KEY = re.compile(r"(?: +#.*)?(?:\n *(?:#.*)?)*\n *(?:- |[a-z_]+:)")
_LOOSE_KEY = re.compile(r"[ -]*[a-z_]+(:(?=[^ \n])| *= *| +(?=[-0-9\[]))")
_COLON_IN_TEXT = re.compile(r"[ -]*\w+: ([^\"'\[{\n].*:(?: .*)?)$", re.MULTILINE)


@dataclass(frozen=True)
class Explained:
    placed: Placed
    region: Span = (0, 0)
    repairs: list[str] = field(default_factory=list)
    """Texts to try in place of the region. Each keeps the number of lines."""


def parse_with_repairs(
    text: str, count_faults: Callable[[Tree], int], fast: bool
) -> tuple[Tree | None, list[tuple[Placed, str]]]:
    """The tree, if the text parses or can be mended, and each syntax error with the text in which it was found."""
    if not text.isascii() and (found := [at for mark in _OLD_LINE_BREAKS if (at := text.find(mark)) >= 0]):
        message = f"YAML 1.1 takes the character {text[min(found)]!a} for a line break, and YAML 1.2 does not"
        fault = Fault("encoding", (), message, "remove it, or write it as an escape in double quotes")
        return None, [(Placed(fault, (min(found), min(found) + 1)), text)]
    errors: list[tuple[Placed, str]] = []
    budget = _REPAIR_BUDGET
    result = _attempt(text, fast)
    while isinstance(result, Unreadable):
        explained = _explain(text, result)
        errors.append((explained.placed, text))
        budget -= len(text) * len(explained.repairs)
        if budget < 0 or len(errors) > _MOST_REPAIRS:
            return None, errors
        start, end = explained.region
        beyond = text.count("\n", 0, max(end - 1, result.offset)) + 1
        best = None
        for repair in explained.repairs:
            mended = text[:start] + repair + text[end:]
            outcome = _attempt(mended, fast)
            reach = mended.count("\n", 0, outcome.offset) if isinstance(outcome, Unreadable) else len(text)
            score = (reach, 0 if isinstance(outcome, Unreadable) else -count_faults(parse(mended, fast)))
            if reach >= beyond and (best is None or score > best[0]):
                best = (score, mended, outcome)
        if best is None:
            return None, errors
        _, text, result = best
    return result, errors


def _attempt(text: str, fast: bool) -> Tree | Unreadable:
    try:
        return parse(text, fast)
    except Unreadable as stop:
        return stop
    except NnspecError as refusal:
        [reason] = refusal.diagnostics
        return Unreadable(Fault(reason.code, (), reason.message), 0)


def _explain(text: str, stop: Unreadable) -> Explained:
    plain = Placed(stop.fault, (stop.offset, stop.offset + 1))
    if stop.fault.code != "syntax":
        return Explained(plain)
    for cause in (_conflict_marker, _tab, _open_bracket, _open_quote, _loose_key, _colon_in_text):
        if explained := cause(text, stop):
            return explained
    start, end = line_around(text, stop.offset)
    advice = "check this line's indentation against its neighbours, and its commas, quotes and brackets"
    fault = replace(stop.fault, message=f"this is not valid YAML: {stop.fault.message}", help=advice)
    return Explained(replace(plain, fault=fault), (start, end), _reindented(text[start:end], (-1, 1, -2, 2, -3, 3)))


def _conflict_marker(text: str, stop: Unreadable) -> Explained | None:
    start = 0 if text.startswith("<<<<<<<") else text.find("\n<<<<<<<") + 1
    if not text.startswith("<<<<<<<", start):
        return None
    fault = Fault("syntax", (), "a merge conflict is unresolved", "keep one side's lines, and remove the markers")
    return Explained(Placed(fault, (start, start + 7)))


def _tab(text: str, stop: Unreadable) -> Explained | None:
    start, _ = line_around(text, stop.offset)
    if not (match := _TAB_LINES.match(text, start)):
        return None
    tab = text.index("\t", start)
    fault = Fault("tab", (), "YAML does not allow tabs in indentation", "indent with spaces")
    repairs = [match[0].expandtabs(width) for width in (4, 2, 8, 1)]
    if "\n" not in match[0].rstrip("\n"):
        repairs += _reindented(match[0].lstrip(), tuple(range(2, 14, 2)))
    return Explained(Placed(fault, (tab, tab + 1)), match.span(), repairs)


def _open_bracket(text: str, stop: Unreadable) -> Explained | None:
    for opening, closing in ("[]", "{}"):
        start = text.rfind(opening, 0, stop.context + 1)
        if start < 0 or "#" in text[line_around(text, start)[0] : start] or closing in text[start : stop.offset]:
            continue
        following = _NEXT_KEY.search(text, start, line_around(text, stop.offset)[1])
        if following or not text[stop.offset :].strip():
            end = following.start() if following else len(text.rstrip())
            advice = f"add the missing {closing}" if following else f"add the missing {closing}; is the file cut short?"
            fault = Fault("syntax", (), f"this {opening} is never closed", advice)
            return Explained(Placed(fault, (start, start + 1)), (end, end), [closing] if following else [])
    return None


def _open_quote(text: str, stop: Unreadable) -> Explained | None:
    mark = text[stop.context : stop.context + 1]
    if mark not in ("'", '"') or "end of stream" not in stop.fault.message:
        return None
    _, end = line_around(text, stop.context)
    fault = Fault("syntax", (), "this quotation mark is never closed", f"add the missing {mark}")
    return Explained(Placed(fault, (stop.context, stop.context + 1)), (end, end), [mark])


def _loose_key(text: str, stop: Unreadable) -> Explained | None:
    """`threshold:0.5`, `threshold = 0.5` and `threshold 0.5` are plain text to YAML, which trips a line later."""
    start, _ = line_around(text, stop.offset)
    for line in (line_around(text, stop.context)[0], start, line_around(text, max(start - 1, 0))[0]):
        if match := _LOOSE_KEY.match(text, line):
            fault = Fault("syntax", (), "a key needs a colon and a space before its value", "write `key: value`")
            return Explained(Placed(fault, match.span(1)), match.span(1), [": "])
    return None


def _colon_in_text(text: str, stop: Unreadable) -> Explained | None:
    match = _COLON_IN_TEXT.match(text, line_around(text, stop.offset)[0])
    if not match or stop.offset < match.start(1):
        return None
    fault = Fault("syntax", (), "a colon in unquoted text starts a mapping", "put the text in quotes")
    return Explained(Placed(fault, match.span(1)), match.span(1), ["text"])


def _reindented(line: str, changes: tuple[int, ...]) -> list[str]:
    content = line.lstrip(" ")
    indent = len(line) - len(content)
    return [" " * (indent + change) + content for change in changes if indent + change >= 0]
