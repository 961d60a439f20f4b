"""Merging properties, each key by key."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from nnspec.core.properties import Property
from nnspec.review.align.alignment import Alignment
from nnspec.review.align.pairing import Pairing
from nnspec.review.align.properties import in_new_names, match_properties
from nnspec.review.merge.decisions import ABSENT, BASE, NO_OBJECTIONS, SIDES, VERSIONS, Decisions, first, oldest
from nnspec.review.merge.ids import Ids


def merge_properties(to_merged: Sequence[Alignment], decisions: Decisions) -> tuple[list[Property], list[Pairing]]:
    """The merged properties, and where each version's went. `to_merged` leads from each version to the result."""
    lists = [in_new_names(alignment) for alignment in to_merged]
    ours, theirs = (match_properties(lists[BASE], lists[side]) for side in SIDES)
    ids = Ids(ours, theirs, lambda side, position: lists[side][position].name)
    versions = ids.gather(lists)
    edited = np.array([[own[version] != own[BASE] for own in versions] for version in VERSIONS])
    kept = ids.survivors(decisions, lambda item: f"the property {oldest(versions[item]).name}", edited, NO_OBJECTIONS)
    order, merged = ids.order(kept), []
    for own in (versions[item] for item in order):
        claim = first(own)
        if all(own[side] is not ABSENT for side in SIDES):
            data = [version if version is ABSENT else version.data for version in own]
            claim = Property.from_data(decisions.pick_nested(f"property {oldest(own).name}", data))
        merged.append(claim)
    return merged, [ids.pairing(version, order) for version in VERSIONS]
