"""Pairing the neurons of two versions of one layer, and judging how sure each pair is."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from nnspec.review.likeness import Neurons, favourites, shared
from nnspec.review.pairing import NONE, Indices, Pairing


def match_hidden(old: Neurons, new: Neurons) -> Pairing:
    """A hidden neuron is its numbers. Its name, which tools renumber freely, only decides what they leave open."""
    pairing = Pairing(len(old), len(new))
    _link_identical(pairing, old, new)
    identical = pairing.new_of != NONE
    if old.incoming.shape[1] > 1:  # A threshold alone is too little.
        pairing.link_by(old.incoming_numbers, new.incoming_numbers)
    _link_similar(pairing, old, new)
    by_numbers = pairing.new_of != NONE
    pairing.link_by(old.names.__getitem__, new.names.__getitem__)
    if not by_numbers.any():
        pairing.link_by_position()
    _doubt_weak_pairs(pairing, old, new, np.flatnonzero(~identical & (pairing.new_of != NONE)))
    _doubt_moves(pairing, old, new)
    return pairing


def match_named(old: Neurons, new: Neurons, nameless: bool, *labels: Sequence[str]) -> Pairing:
    """An input, a category or an output is its name, which callers rely on. Numbers only reveal a renaming.

    `labels` are the old and new classes, if each output has one. Against a `nameless` version, position counts.
    """
    pairing = Pairing(len(old), len(new))
    if labels and nameless:
        pairing.link_by(labels[0].__getitem__, labels[1].__getitem__)
    pairing.link_by(old.names.__getitem__, new.names.__getitem__)
    if labels:
        pairing.link_by(labels[0].__getitem__, labels[1].__getitem__)
    if nameless:
        pairing.link_by_position()
    _link_identical(pairing, old, new)
    _link_similar(pairing, old, new)
    pairing.link_by_position()
    olds, news = pairing.old, pairing.new
    differ = shared(old, new, olds, news) < np.maximum(old.counts(olds), new.counts(news))
    _doubt_weak_pairs(pairing, old, new, olds[differ])
    return pairing


def _link_identical(pairing: Pairing, old: Neurons, new: Neurons) -> None:
    """Pair neurons whose numbers are all the same. Twins go by name, then by place, then as they come."""
    pairing.link_by(lambda i: (old.all_numbers(i), old.names[i]), lambda j: (new.all_numbers(j), new.names[j]))
    pairing.link_by(old.all_numbers, new.all_numbers)
    pairing.link_by(lambda i: (old.all_numbers(i), i), lambda j: (new.all_numbers(j), j))
    if pairing.is_settled:
        return
    waiting: dict[bytes, list[int]] = {}
    for j in reversed(pairing.added.tolist()):
        waiting.setdefault(new.all_numbers(j), []).append(j)
    for i in pairing.removed.tolist():
        if twins := waiting.get(old.all_numbers(i)):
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
    by_name.link_by(old.names.__getitem__, new.names.__getitem__)
    olds = by_name.old[by_name.new != pairing.new_of[by_name.old]]
    olds = np.union1d(olds, pairing.old_of[by_name.new_of[olds]])
    olds = olds[olds != NONE]
    (kept, edits), (kept_by_name, edits_by_name) = (_tally(old, new, olds, p.new_of[olds]) for p in (pairing, by_name))
    if edits and edits_by_name <= 2 * edits and 2 * kept_by_name >= kept:
        pairing.doubtful[olds] = True


def _tally(old: Neurons, new: Neurons, olds: Indices, news: Indices) -> tuple[int, int]:
    """How many numbers these pairs keep, and how many they change."""
    olds, news = olds[news != NONE], news[news != NONE]
    kept = int(shared(old, new, olds, news).sum())
    return kept, int(np.maximum(old.counts(olds), new.counts(news)).sum()) - kept
