"""Repairing a YAML syntax error in memory, so that the same run can find the file's other mistakes.

A parser often gives up some way past the mistake. So each possible repair is tried in turn, and the one that leaves the
fewest faults is reported.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import takewhile

import orjson

from nnspec.diagnostics import Fault, NnspecError
from nnspec.document.hints.syntax_hints import Repair, lines_up_to, possible_repairs, unexplained
from nnspec.document.parse.parser import Unreadable, parse
from nnspec.document.parse.tree import Placed, Tree

_REPAIR_BUDGET = 2**23  # Characters that attempts at mending may parse in all.
_MOST_REPAIRS = 10
_OLD_LINE_BREAKS = "\x85\u2028\u2029"


@dataclass
class Parsed:
    tree: Tree | None = None
    """If the text parses, or could be repaired."""
    errors: list[tuple[Placed, str]] = field(default_factory=list)
    """Each with the text in which it was found."""
    guessed: bool = False
    """Whether a repair may have put keys where they were not meant to be."""


def parse_with_repairs(text: str, count_faults: Callable[[Tree], int], fast: bool) -> Parsed:
    if not text.isascii() and (found := [at for mark in _OLD_LINE_BREAKS if (at := text.find(mark)) >= 0]):
        message = f"YAML 1.1 takes the character {text[min(found)]!a} for a line break, and YAML 1.2 does not"
        fault = Fault("encoding", (), message, "remove it, or write it as an escape in double quotes")
        return Parsed(None, [(Placed(fault, (min(found), min(found) + 1)), text)])
    if at := text.find("\n\ufeff") + 1:  # libyaml would skip it, but count it as indentation.
        fault = Fault("encoding", (), "this line starts with a byte order mark", "remove that invisible character")
        return Parsed(None, [(Placed(fault, (at, at + 1)), text)])
    parsed, repairer = Parsed(), _Repairer(count_faults, fast)
    while isinstance(result := _attempt(text, fast), Unreadable):
        repair = repairer.best(text, result) if len(parsed.errors) < _MOST_REPAIRS else None
        if repair is None:
            evident = next((propose.placed for propose in possible_repairs(text, result) if not propose.is_guess), None)
            parsed.errors.append((evident or unexplained(text, result), text))
            return parsed
        parsed.errors.append((repair.placed, text))
        parsed.guessed |= repair.is_guess
        text = repair.applied_to(text)
    parsed.tree = result
    return parsed


def key_in_json_list(text: str) -> Placed | None:
    """JSON that has lost a { or a ] may still be YAML, but of another shape, in which all that follows looks wrong."""
    if re.match(r'\s*\{\s*"', text):
        try:
            orjson.loads(text)
        except orjson.JSONDecodeError as problem:
            if key := re.compile(r'[\[,]\s*("\w+"):\Z').search(text, max(problem.pos - 200, 0), problem.pos + 1):
                fault = Fault("syntax", (), "this key stands in a list", "is a { or a ] missing before it?")
                return Placed(fault, key.span(1))
    return None


class _Repairer:
    def __init__(self, count_faults: Callable[[Tree], int], fast: bool) -> None:
        self._count_faults, self._fast = count_faults, fast
        self._budget = _REPAIR_BUDGET

    def best(self, text: str, stop: Unreadable) -> Repair | None:
        """The repair that lets the parser read furthest, then the most evident, then the cleanest."""
        best, record = None, (0, False, 0)
        for repair in takewhile(lambda _: self._budget >= len(text), possible_repairs(text, stop)):
            if repair.replacement is None:
                continue
            repaired = repair.applied_to(text)
            outcome = self._attempt(repaired)
            reach = len(text)
            if isinstance(outcome, Unreadable):
                reach = repaired.count("\n", 0, outcome.offset)
                # A wrong guess tends to move the error down by a line.
                if reach <= text.count("\n", 0, stop.offset) + repair.is_guess:
                    continue
                # Judge it by what stands before the next mistake, which may be a line above the next error.
                cut = lines_up_to(repaired, outcome.offset, 2)[-1:] or [(0, 0)]
                outcome = self._attempt(repaired[: cut[0][0]])
            faults = len(text) if isinstance(outcome, Unreadable) else self._count_faults(outcome)
            score = (reach, not repair.is_guess, -faults)
            if score > record:
                best, record = repair, score
            if (reach, faults) == (len(text), 0):
                return best
        # With the budget spent, a better guess may be among those not tried.
        return None if best and best.is_guess and self._budget < len(text) else best

    def _attempt(self, text: str) -> Tree | Unreadable:
        self._budget -= len(text)
        return _attempt(text, self._fast)


def _attempt(text: str, fast: bool) -> Tree | Unreadable:
    try:
        return parse(text, fast)
    except Unreadable as stop:
        return stop
    except NnspecError as refusal:
        [reason] = refusal.diagnostics
        return Unreadable(Fault(reason.code, (), reason.message), 0)
