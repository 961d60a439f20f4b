"""Pairing the neurons of two versions of one layer, and judging how sure each pair is."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from nnspec.review.align.pairing import NONE, Indices, Pairing
from nnspec.review.align.similarity import Neurons, favourites, shared, unmoved


def match_hidden(old: Neurons, new: Neurons) -> Pairing:
    """Match hidden neurons by their numbers. Tools renumber names freely, so those only decide what is left."""

    def match(before: Neurons, after: Neurons) -> Pairing:
        pairing = Pairing(len(before), len(after))
        _link_identical(pairing, before, after)
        identical = pairing.new_of != NONE
        if before.incoming.shape[1] > 1 and not pairing.is_settled:  # A threshold alone is too little.
            pairing.link_by(before.incoming_digests, after.incoming_digests)
        _link_similar(pairing, before, after)
        all_new = before is old and not len(pairing.old)
        pairing.link_by(before.names, after.names)
        if all_new:
            pairing.link_by_position()
        _doubt_weak_pairs(pairing, before, after, np.flatnonzero(~identical & (pairing.new_of != NONE)))
        _doubt_moves(pairing, before, after)
        _doubt_coincidences(pairing, before, after)
        return pairing

    return _among_changed(old, new, match)


def match_named(old: Neurons, new: Neurons, nameless: bool, *labels: Sequence[str]) -> Pairing:
    """Match inputs, categories or outputs by name, since callers rely on that. Numbers only reveal a renaming.

    `labels` are the old and new classes, if each output has one. Against a `nameless` version, position counts.
    """

    def match(before: Neurons, after: Neurons) -> Pairing:
        pairing = Pairing(len(before), len(after))
        if labels and nameless:
            pairing.link_by(*labels)
        pairing.link_by(before.names, after.names)
        if labels:
            pairing.link_by(*labels)
        if nameless:
            pairing.link_by_position()
        _link_identical(pairing, before, after)
        _link_similar(pairing, before, after)
        # With another name and other numbers, it may as well be a replacement as a renaming.
        unknown = pairing.new_of == NONE
        pairing.link_by_position()
        guessed = np.flatnonzero(unknown & (pairing.new_of != NONE))
        pairing.doubtful[guessed] = shared(before, after, guessed, pairing.new_of[guessed]) == 0
        olds = [i for i, j in pairing.pairs() if before.digests[i] != after.digests[j]]
        _doubt_weak_pairs(pairing, before, after, np.array(olds, np.intp))
        return pairing

    return match(old, new) if labels else _among_changed(old, new, match)


def _among_changed(old: Neurons, new: Neurons, match: Callable[[Neurons, Neurons], Pairing]) -> Pairing:
    """Most changes touch few neurons, and only those need matching."""
    same = unmoved(old, new)
    if not same.any():
        return match(old, new)
    pairing, rest = Pairing(len(old), len(new)), np.flatnonzero(~same)
    pairing.link(np.flatnonzero(same), np.flatnonzero(same))
    if len(rest):
        inner = match(old.subset(rest), new.subset(rest))
        pairing.link(rest[inner.old], rest[inner.new])
        pairing.doubtful[rest] = inner.doubtful
    return pairing


def _link_identical(pairing: Pairing, old: Neurons, new: Neurons) -> None:
    """Pair neurons whose numbers are all the same. Twins go by name, then by place, then as they come."""
    if pairing.is_settled or set(old.digests).isdisjoint(new.digests):
        return
    pairing.link_by(list(zip(old.digests, old.names, strict=True)), list(zip(new.digests, new.names, strict=True)))
    pairing.link_by(old.digests, new.digests)
    pairing.link_by(list(enumerate(old.digests)), list(enumerate(new.digests)))
    waiting: dict[int, list[int]] = {}
    for j in reversed(pairing.added.tolist()):
        waiting.setdefault(new.digests[j], []).append(j)
    for i in pairing.removed.tolist():
        if twins := waiting.get(old.digests[i]):
            pairing.link(i, twins.pop())
            pairing.doubtful[i] = True


def _link_similar(pairing: Pairing, old: Neurons, new: Neurons) -> None:
    """Pair edited neurons that are each other's clear favourite."""
    if pairing.is_settled:
        return
    forward, backward = favourites(old, new, pairing.removed, pairing.added)
    olds = np.flatnonzero(forward.best != NONE)
    olds = olds[backward.best[forward.best[olds]] == olds]
    news = forward.best[olds]
    votes = forward.votes[olds]
    rival = np.maximum(forward.runner_up_votes[olds], backward.runner_up_votes[news])
    mostly_same = 2 * shared(old, new, olds, news) > np.maximum(old.counts(olds), new.counts(news))
    clear = (mostly_same & (votes > rival)) | (votes >= 3 * np.maximum(rival, 1))
    pairing.link(olds[clear], news[clear])


def _doubt_weak_pairs(pairing: Pairing, old: Neurons, new: Neurons, olds: Indices) -> None:
    """Doubt a pair with no number in common, and one of which a member is more like another changed neuron."""
    if not len(olds):
        return
    news = pairing.new_of[olds]
    own = shared(old, new, olds, news)
    doubt = (own == 0) & (np.minimum(old.counts(olds), new.counts(news)) > 1)
    if not doubt.all():
        forward, backward = favourites(old, new, np.append(olds, pairing.removed), np.append(news, pairing.added))
        doubt |= (forward.best[olds] != NONE) & (shared(old, new, olds, forward.best[olds]) > own)
        doubt |= (backward.best[news] != NONE) & (shared(old, new, backward.best[news], news) > own)
    pairing.doubtful[olds[doubt]] = True


def _doubt_moves(pairing: Pairing, old: Neurons, new: Neurons) -> None:
    """Doubt that neurons changed names, if a few edits under their old names would explain the layer about as well.

    Networks written by hand repeat their numbers: thresholds 1, 2 that became 2, 3 were probably not reordered.
    """
    by_name = Pairing(len(old), len(new))
    by_name.link_by(old.names, new.names)
    olds = by_name.old[by_name.new != pairing.new_of[by_name.old]]
    olds = np.union1d(olds, pairing.old_of[by_name.new_of[olds]])
    olds = olds[olds != NONE]
    if all(old.digests[i] == new.digests[j] for i, j in pairing.pairs()):
        return
    (kept, edits), (kept_by_name, edits_by_name) = (_tally(old, new, olds, p.new_of[olds]) for p in (pairing, by_name))
    if edits and edits_by_name <= 2 * edits and 2 * kept_by_name >= kept:
        pairing.doubtful[olds] = True


def _doubt_coincidences(pairing: Pairing, old: Neurons, new: Neurons) -> None:
    """Where a few values make up a layer, a new neuron can resemble an old one by chance.

    So if much of such a layer changed, only a neuron that kept its name is known for certain.
    """
    partners = pairing.new_of.tolist()
    olds = np.array([i for i, j in enumerate(partners) if j == NONE or old.names[i] != new.names[j]], np.intp)
    if not len(olds) or not (old.is_repetitive or new.is_repetitive):
        return
    kept, edits = _tally(old, new, pairing.old, pairing.new)
    replaced = 0 if pairing.is_settled else int(old.counts(pairing.removed).sum())
    if 3 * (edits + replaced) > kept:
        pairing.doubtful[olds] = True


def _tally(old: Neurons, new: Neurons, olds: Indices, news: Indices) -> tuple[int, int]:
    """How many numbers these pairs keep, and how many they change."""
    olds, news = olds[news != NONE], news[news != NONE]
    kept = int(shared(old, new, olds, news).sum())
    return kept, int(np.maximum(old.counts(olds), new.counts(news)).sum()) - kept
