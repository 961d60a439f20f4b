"""How many numbers the neurons of two versions of a layer have in common."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from nnspec.program.arrays import Array
from nnspec.review.align.pairing import NONE, Indices, Mask

_MOST_HOLDERS = 8
"""A number that more neurons than this have in one place identifies none, and comparing them all is quadratic."""
_SAMPLE = 10_000
_ENOUGH_TOKENS, _ENOUGH_TOKENS_EACH = 50_000, 64
_SPREAD = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Neurons:
    """One version's neurons, a row each. The columns of `incoming` mean the same in both versions."""

    names: Sequence[str]
    incoming: Array
    outgoing: Array
    outgoing_lines_up: bool
    """Whether that holds for `outgoing` too. Until the layers that read them are matched, its order means nothing."""

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def tokens(self) -> NDArray[np.uint64]:
        """Each number hashed with its place. Zeros stay 0: lacking the same connection makes no two neurons alike."""
        outgoing, places = self.outgoing, np.arange(self.outgoing.shape[1])
        if not self.outgoing_lines_up and outgoing.size:
            # Number each repeat of a value, so that equal weights pair off one to one.
            outgoing = np.sort(outgoing, axis=1)
            starts = np.ones(outgoing.shape, np.bool_)
            starts[:, 1:] = outgoing[:, 1:] != outgoing[:, :-1]
            places = places - np.maximum.accumulate(starts * places, axis=1)
        width = self.incoming.shape[1]
        return np.hstack([_hashed(self.incoming, np.arange(width)), _hashed(outgoing, places + width)])

    @cached_property
    def digests(self) -> list[int]:
        """A hash of each neuron's numbers. It only proposes pairs: what changed is always read off the numbers."""
        return _digests(self.tokens)

    @cached_property
    def incoming_digests(self) -> list[int]:
        return _digests(self.tokens[:, : self.incoming.shape[1]])

    @property
    def is_repetitive(self) -> bool:
        """Whether the same values keep coming back, as in a network that was written by hand or quantised."""
        values = np.append(self.incoming.flat[:_SAMPLE], self.outgoing.flat[:_SAMPLE])
        return 2 * len(np.unique(values[values != 0])) <= int(np.count_nonzero(values))

    def subset(self, neurons: Indices) -> Neurons:
        names = [self.names[index] for index in neurons.tolist()]
        return Neurons(names, self.incoming[neurons], self.outgoing[neurons], self.outgoing_lines_up)

    def counts(self, neurons: Indices) -> Indices:
        """How many numbers other than zero each of these has."""
        return np.asarray(np.count_nonzero(self.tokens[neurons], axis=1))


def unmoved(old: Neurons, new: Neurons) -> Mask:
    """Which old neurons stand in the same place, with the same name and numbers, in a layer of the same shape."""
    if old.outgoing.shape != new.outgoing.shape:
        return np.zeros(len(old), np.bool_)
    same = (old.incoming == new.incoming).all(axis=1) & (old.outgoing == new.outgoing).all(axis=1)
    return np.asarray(same & np.array([a == b for a, b in zip(old.names, new.names, strict=True)]))


def shared(old: Neurons, new: Neurons, olds: Indices, news: Indices) -> Indices:
    """How many numbers each of `olds` shares with the one of `news` beside it."""
    if old.outgoing_lines_up:
        left, right = old.tokens[olds], new.tokens[news]
    else:
        both = np.sort(np.hstack([old.tokens[olds], new.tokens[news]]), axis=1)
        left, right = both[:, :-1], both[:, 1:]
    return np.asarray(((left == right) & (left != 0)).sum(axis=1))


@dataclass(frozen=True)
class Favourites:
    """For each neuron of one version, the one of the other that shares most rare numbers with it, or NONE."""

    best: Indices
    votes: Indices
    runner_up_votes: Indices


def favourites(old: Neurons, new: Neurons, olds: Indices, news: Indices) -> tuple[Favourites, Favourites]:
    """The favourites of `olds` among `news`, and the reverse."""
    left, right = _sharing_pairs(old.tokens[olds], new.tokens[news])
    pairs, votes = np.unique(olds[left] * len(new) + news[right], return_counts=True)
    left, right = np.divmod(pairs, len(new))
    return _ranked(len(old), left, right, votes), _ranked(len(new), right, left, votes)


def _hashed(values: Array, places: Indices) -> NDArray[np.uint64]:
    tokens = np.ascontiguousarray(values).view(np.uint64) + places.astype(np.uint64) * _SPREAD
    tokens[values == 0] = 0
    return tokens


def _digests(tokens: NDArray[np.uint64]) -> list[int]:
    # Two flipped signs would cancel in the sum, so the high bits are mixed into the low ones first.
    factors = np.random.default_rng(0).integers(2**64, size=tokens.shape[1], dtype=np.uint64) | np.uint64(1)
    digests: list[int] = ((tokens ^ (tokens >> np.uint64(32))) @ factors).tolist()
    return digests


def _sharing_pairs(left: NDArray[np.uint64], right: NDArray[np.uint64]) -> tuple[Indices, Indices]:
    """A row of `left` and a row of `right`, once for each rare token that both hold."""
    # Where many wide neurons changed, one token in `step` tells them apart as well. Both sides keep the same ones.
    step = max(1, int(np.count_nonzero(left)) // max(_ENOUGH_TOKENS, _ENOUGH_TOKENS_EACH * len(left)))

    def sample(tokens: NDArray[np.uint64]) -> tuple[Indices, NDArray[np.uint64]]:
        places = np.flatnonzero((tokens != 0) & (tokens * _SPREAD <= np.uint64((2**64 - 1) // step)))
        places = places[tokens.ravel()[places].argsort()]
        return places // max(1, tokens.shape[1]), tokens.ravel()[places]

    (left_rows, wanted), (right_rows, held) = sample(left), sample(right)
    starts = np.searchsorted(held, wanted)
    holders = np.searchsorted(held, wanted, side="right") - starts
    holders[holders > _MOST_HOLDERS] = 0
    found = np.repeat(starts - (np.cumsum(holders) - holders), holders) + np.arange(holders.sum())
    return np.repeat(left_rows, holders), right_rows[found]


def _ranked(size: int, voters: Indices, candidates: Indices, votes: Indices) -> Favourites:
    order = np.lexsort((-votes, voters))
    voters, candidates, votes = voters[order], candidates[order], votes[order]
    first = np.diff(voters, prepend=NONE) != 0
    result = Favourites(np.full(size, NONE, np.intp), np.zeros(size, np.intp), np.zeros(size, np.intp))
    result.best[voters[first]], result.votes[voters[first]] = candidates[first], votes[first]
    np.maximum.at(result.runner_up_votes, voters[~first], votes[~first])
    return result
