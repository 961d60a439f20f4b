"""Three-way choices between values, and the record of those that conflict."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from nnspec import limits
from nnspec.core.keys import Key, same
from nnspec.diagnostics import NnspecError
from nnspec.review import git
from nnspec.review.wording import contrasted, show

BASE, OURS, THEIRS = VERSIONS = range(3)
SIDES = (OURS, THEIRS)
SIDE_NAMES = ("the base", "ours", "theirs")
ABSENT: Any = object()
"""Stands for the value in a version that lacks what it belongs to, and so has no say."""
_NO_KEY = "(not there)"

Objections = Sequence[str]
"""For each version, why it cannot take an edit from the other side, or an empty text."""
NO_OBJECTIONS = ("", "", "")

T = TypeVar("T", bound=Hashable)


class Unmergeable(Exception):
    """A conflict about the structure, which leaves no one model whose values could be merged."""


def other(side: int) -> int:
    return OURS + THEIRS - side


class Decisions:
    """Settles each conflict for `winner`, and keeps a note of it."""

    def __init__(self, winner: int) -> None:
        self.winner = winner
        self.conflicts: list[str] = []
        """The first few. `count` has them all."""
        self.count = 0

    def conflict(self, message: str) -> None:
        self.count += 1
        if len(self.conflicts) < limits.DIAGNOSTICS:
            self.conflicts.append(message)

    def pick(
        self,
        subject: str,
        values: Sequence[Any],
        objections: Objections = NO_OBJECTIONS,
        spell: Callable[[Any], str] = show,
    ) -> Any:
        """The value of the side that changed it."""
        base, ours, theirs = values
        if ours is ABSENT or theirs is ABSENT:
            return theirs if ours is ABSENT else ours
        if same(ours, theirs):
            return ours
        editor = THEIRS if same(ours, base) else OURS if same(theirs, base) else None
        if editor and not objections[other(editor)]:
            return values[editor]
        spelt = {SIDE_NAMES[version]: spell(value) for version, value in enumerate(values) if value is not ABSENT}
        shown = (f"{text} in {side}" for side, text in zip(spelt, contrasted(list(spelt.values())), strict=True))
        self.conflict(f"{subject} is {', '.join(shown)}" + (f", and {objections[other(editor)]}" if editor else ""))
        return values[self.winner]

    def setting(self, prefix: str, key: Key, owners: Sequence[Any], objections: Objections) -> Any:
        """`pick` for a key of three versions of a model, column or layer."""
        return self.pick(prefix + key.name, [a if a is ABSENT else key.given(a) for a in owners], objections)

    def pick_nested(self, subject: str, values: Sequence[Any]) -> Any:
        """Like `pick`, but key by key in mappings, and line by line in text."""
        base, ours, theirs = values
        if all(isinstance(value, str) and "\n" in value for value in values) and base not in (ours, theirs):
            with suppress(NnspecError):  # Where git cannot merge it, the text conflicts as a whole.
                text, clean = git.merge_lines(base.encode(), ours.encode(), theirs.encode())
                if clean:
                    return text.decode()
        if not (isinstance(ours, dict) and isinstance(theirs, dict)):
            # By spelling, since Python takes 1, 1.0 and true for one value.
            spellings = [_NO_KEY if value is ABSENT else repr(value) for value in values]
            return values[spellings.index(self.pick(subject, spellings))]
        mappings = base if isinstance(base, dict) else {}, ours, theirs
        keys = interleave([list(mapping) for mapping in mappings])
        merged = {key: self.pick_nested(f"{subject}.{key}", [m.get(key, ABSENT) for m in mappings]) for key in keys}
        return {key: value for key, value in merged.items() if value is not ABSENT}


def is_reordered(first: Sequence[T], second: Sequence[T]) -> bool:
    common = set(first) & set(second)
    return [item for item in first if item in common] != [item for item in second if item in common]


def interleave(lists: Sequence[Sequence[T]], leader: int | None = None) -> list[T]:
    """The items of both sides, in the order of the side that changed it. One that it lacks keeps its next neighbour."""
    if leader is None:
        leader = THEIRS if is_reordered(lists[BASE], lists[THEIRS]) and not is_reordered(*lists[:2]) else OURS
    known = set(lists[leader])
    before: dict[T, list[T]] = {}
    waiting: list[T] = []
    for item in lists[other(leader)]:
        if item not in known:
            waiting.append(item)
        elif waiting:
            before[item], waiting = waiting, []
    return [each for item in lists[leader] for each in (*before.get(item, ()), item)] + waiting


def merge_lists(lists: Sequence[Sequence[T]]) -> list[T]:
    """Lists of distinct items: what either side added comes in, and what either removed goes."""
    gone = set(lists[BASE]) - (set(lists[OURS]) & set(lists[THEIRS]))
    return [item for item in interleave(lists) if item not in gone]


def first(values: Sequence[Any]) -> Any:
    """What ours has, else theirs, else the base."""
    return next(values[version] for version in (OURS, THEIRS, BASE) if values[version] is not ABSENT)


def oldest(values: Sequence[Any]) -> Any:
    """What the base has, else ours, else theirs."""
    return next(value for value in values if value is not ABSENT)


def each(values: Sequence[Any], attribute: str) -> list[Any]:
    return [value if value is ABSENT else getattr(value, attribute) for value in values]
