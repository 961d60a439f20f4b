"""A claim in parts that must all hold, and how the effort is shared among them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from nnspec.program.arrays import Array
from nnspec.proofs.bounds.graph import Graph
from nnspec.proofs.branching import Claim, settle_all
from nnspec.proofs.domain import Domain
from nnspec.proofs.effort import Effort
from nnspec.proofs.outcomes import Comparison, Forbidden, Outcomes

Part = Callable[[Effort], Claim]
"""Sets up a part, once its turn comes."""
Group = Sequence[Comparison]

_MOST_COMPARISONS = 48
"""In one part, unless a single group has more."""


def comparisons_as_parts(
    domain: Domain,
    groups: Sequence[Group],
    operation: int = -1,
    graph: tuple[Graph, dict[int, int]] | None = None,
    box: tuple[Array, Array] | None = None,
) -> list[Part]:
    """The claim that an operation's values never meet all the comparisons of any group."""
    steps, places = graph or domain.graph_to(operation)
    operation = max(places)

    def part(some: list[Group], effort: Effort) -> Claim:
        forbidden = Forbidden.of(some, operation, steps.widths[places[operation]])
        return Outcomes(domain.within(*box) if box else domain, steps, places[operation], forbidden, effort)

    # Even a claim that forbids nothing says that every row has outputs.
    return [partial(part, some) for some in _batches(groups or [[Comparison((), 1.0, False)]])]


def _batches(groups: Sequence[Group]) -> Iterator[list[Group]]:
    size = max(1, _MOST_COMPARISONS // max(1, *map(len, groups)))
    return (list(groups[start : start + size]) for start in range(0, len(groups), size))


def decide(parts: Sequence[Part], effort: Effort) -> Claim | None:
    """None if all parts are proven. Else one that is refuted, if there is any, or one that is undecided.

    Each gets a short try first, so that a hard part cannot hide an easy refutation.
    """
    hard: list[tuple[Part, Claim | None]] = [(parts[0], None)] if len(parts) == 1 else []
    for index, part in enumerate(parts if len(parts) > 1 else ()):
        if effort.is_spent and index:
            return hard[0][1] if hard else _untried(part, effort)
        claim = _attempt(part, effort.part(0.25 / (len(parts) - index)))
        if claim.witness is not None:
            return claim
        if not claim.is_proven:
            hard.append((part, None if hard else claim))
    for part, _ in hard:
        if not (claim := _attempt(part, effort)).is_proven:
            return claim
    return None


def _attempt(part: Part, effort: Effort) -> Claim:
    effort = effort.part(1.0)
    claim = part(effort)
    # Splitting seldom closes an open domain, and cannot mend one that leaves a transform.
    if claim.domain.is_open.any():
        effort.work /= 10
    claim.is_hopeless = bool(claim.domain.outside_transforms())
    settle_all(claim, effort)
    return claim


def _untried(part: Part, effort: Effort) -> Claim:
    claim = part(effort)
    claim.give_up(claim.boxes(claim.domain.low[None], claim.domain.high[None]))
    return claim
