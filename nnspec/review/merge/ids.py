"""One id for each item of a list that exists in three versions."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from nnspec.review.align.pairing import NONE, Indices, Mask, Pairing
from nnspec.review.merge.decisions import (
    ABSENT,
    BASE,
    NO_OBJECTIONS,
    OURS,
    SIDE_NAMES,
    SIDES,
    THEIRS,
    VERSIONS,
    Decisions,
    Objections,
    interleave,
    is_reordered,
    other,
)


class Ids:
    """The base's items have the first ids, then come those that ours added, then those that only theirs added.

    `keys` take a side and a position. Items that both sides added are one if they have a key in common.
    """

    def __init__(self, ours: Pairing, theirs: Pairing, *keys: Callable[[int, int], Hashable]) -> None:
        ours_added, theirs_added = ours.added, theirs.added
        twins = Pairing(len(ours_added), len(theirs_added))
        for key in keys:
            twins.link_by([key(OURS, i) for i in ours_added.tolist()], [key(THEIRS, j) for j in theirs_added.tolist()])
        inherited, shared = len(ours.new_of), len(ours.new_of) + len(ours_added)
        self.positions: Indices = np.full((3, shared + len(twins.added)), NONE, np.intp)
        """Where each id stands in each version."""
        self.positions[:, :inherited] = range(inherited), ours.new_of, theirs.new_of
        self.positions[OURS, inherited:shared] = ours_added
        self.positions[THEIRS, inherited + twins.old] = theirs_added[twins.new]
        self.positions[THEIRS, shared:] = theirs_added[twins.added]
        self.present: Mask = self.positions != NONE
        self.doubtful: Mask = np.zeros_like(self.present)
        self.doubtful[1:, :inherited] = ours.doubtful, theirs.doubtful
        self.ids: list[list[int]] = [
            np.argsort(row)[np.count_nonzero(row == NONE) :].tolist() for row in self.positions
        ]
        """The ids in each version's order."""

    def __len__(self) -> int:
        return int(self.positions.shape[1])

    def gather(self, lists: Sequence[Sequence[Any]]) -> list[tuple[Any, ...]]:
        """For each id, its entries in three lists that are in the versions' orders."""
        columns = ([ABSENT if i == NONE else lists[v][i] for i in self.positions[v].tolist()] for v in VERSIONS)
        return list(zip(*columns, strict=True))

    def survivors(
        self,
        decisions: Decisions,
        label: Callable[[int], str],
        edited: Mask,
        objections: Objections,
        among: Mask | bool = True,
    ) -> Mask:
        """The ids that stay. Removing what the other side edited is a conflict, as is any objection of that side."""
        kept: Mask = self.present[OURS] | self.present[THEIRS]
        # If both sides lack an item of the base, a side that is hard to match may still have it, as one that looks new.
        if_added = (
            NO_OBJECTIONS
            if kept.all()
            else [
                objections[v] or ("it may be one that the base has" if self.doubtful[v].any() else "") for v in VERSIONS
            ]
        )
        for item in np.flatnonzero((self.present[OURS] != self.present[THEIRS]) & among).tolist():
            holder = OURS if self.present[OURS, item] else THEIRS
            if self.present[BASE, item]:
                touched = edited[holder, item] or self.doubtful[holder, item]
                actor, verb = other(holder), "removed"
                objection = f"{SIDE_NAMES[holder]} changed it" if touched else objections[holder]
            else:
                actor, verb, objection = holder, "added", objections[other(holder)] or if_added[holder]
            if objection:
                decisions.conflict(f"{SIDE_NAMES[actor]} {verb} {label(item)}, and {objection}")
            kept[item] = holder == (decisions.winner if objection else actor)
        return kept

    def order(self, kept: Mask, decisions: Decisions | None = None, subject: str = "") -> list[int]:
        """The kept ids in merged order. Pass `decisions` if callers rely on it, so that two new orders conflict."""
        leader = None
        if decisions and all(is_reordered(self.ids[a], self.ids[b]) for a, b in ((0, 1), (0, 2), SIDES)):
            decisions.conflict(f"both sides reordered the {subject}, in different ways")
            leader = decisions.winner
        keeps = kept.tolist()
        return [item for item in interleave(self.ids, leader) if keeps[item]]

    def pairing(self, version: int, order: Sequence[int]) -> Pairing:
        """From a version's list to the merged one."""
        pairing = Pairing(len(self.ids[version]), len(order))
        positions = self.positions[version, list(order)]
        pairing.link(positions[positions != NONE], np.flatnonzero(positions != NONE))
        pairing.doubtful = self.doubtful[:, self.ids[version]].max(axis=0, initial=False)
        return pairing
