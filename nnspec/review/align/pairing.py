"""Which items of an old list are which items of a new one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
NONE = -1
T = TypeVar("T", bound=Hashable)


class Pairing:
    """Starts with nothing paired. A matcher fills it in, strongest evidence first."""

    def __init__(self, old_size: int, new_size: int) -> None:
        self.new_of: Indices = np.full(old_size, NONE, np.intp)
        self.old_of: Indices = np.full(new_size, NONE, np.intp)
        self.doubtful: Mask = np.zeros(old_size, np.bool_)
        """The old items whose partner is a guess: good enough to describe a change, not to carry an edit across."""

    @property
    def old(self) -> Indices:
        """The paired old items. `new` lists their partners in the same order."""
        return _where(self.new_of != NONE)

    @property
    def new(self) -> Indices:
        return self.new_of[self.old]

    @property
    def removed(self) -> Indices:
        return _where(self.new_of == NONE)

    @property
    def added(self) -> Indices:
        return _where(self.old_of == NONE)

    @property
    def is_settled(self) -> bool:
        """Whether one of the lists has nothing left to pair."""
        return not (len(self.removed) and len(self.added))

    @property
    def is_complete(self) -> bool:
        return not (len(self.removed) or len(self.added))

    @property
    def is_reordered(self) -> bool:
        return bool((np.diff(self.new) < 0).any())

    def pairs(self) -> list[tuple[int, int]]:
        return list(zip(self.old.tolist(), self.new.tolist(), strict=True))

    def link(self, old: ArrayLike, new: ArrayLike) -> None:
        olds, news = np.asarray(old, np.intp), np.asarray(new, np.intp)
        self.new_of[olds], self.old_of[news] = news, olds

    def unlink(self, old: int) -> None:
        self.old_of[self.new_of[old]] = NONE
        self.new_of[old] = NONE

    def link_by(self, old_keys: Sequence[Hashable], new_keys: Sequence[Hashable]) -> None:
        """Pair the unpaired items that have a key in common, if no other unpaired item has it too."""
        if not self.is_settled:
            olds, news = _sole_holders(self.removed.tolist(), old_keys), _sole_holders(self.added.tolist(), new_keys)
            keys = [key for key in olds if key in news]
            self.link([olds[key] for key in keys], [news[key] for key in keys])

    def link_by_position(self) -> None:
        """In lists of one length, pair the unpaired items that stand in the same place."""
        if len(self.new_of) == len(self.old_of):
            places = np.intersect1d(self.removed, self.added, assume_unique=True)
            self.link(places, places)


def numbered(items: Iterable[T]) -> list[tuple[T, int]]:
    """Each item with how often it has come so far, which tells repeats apart."""
    seen: Counter[T] = Counter()
    result = []
    for item in items:
        seen[item] += 1
        result.append((item, seen[item]))
    return result


def _where(marks: Mask) -> Indices:
    """`np.flatnonzero`, which takes several times as long on the short lists of a deep model."""
    found: Indices = marks.nonzero()[0]
    return found


def _sole_holders(items: Iterable[int], keys: Sequence[Hashable]) -> dict[Hashable, int]:
    holders: dict[Hashable, int] = {}
    for item in items:
        value = keys[item]
        holders[value] = NONE if value in holders else item
    return {value: item for value, item in holders.items() if item != NONE}
