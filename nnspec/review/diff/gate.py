"""Verdicts on a change: --max-change, --max-flips and --no-worse."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from nnspec.core.scoring import HIGHER_IS_BETTER
from nnspec.diagnostics import count, error, listing
from nnspec.proofs.wording import at_most
from nnspec.review.diff.behaviour import ROUNDING, Behaviour
from nnspec.review.diff.comparison import Comparison
from nnspec.review.diff.scores import Scores
from nnspec.review.diff.ties import ties_may_differ
from nnspec.review.wording import apart


def violations(
    found: Comparison, max_change: float | None, max_flips: float | None, no_worse: Sequence[str]
) -> list[str]:
    reasons = [] if max_change is None or found.same_interface else ["the inputs, outputs or classes differ"]
    if found.behaviour is None or not found.behaviour.rows:
        return [*reasons, "no row could be compared"]
    if max_change is not None or max_flips is not None:
        reasons += _seen(found.behaviour, max_change, max_flips)
    if max_change is not None and (outside := found.behaviour.outside_ranges):
        any_share = 1.0 if max_flips else None  # A few examples are no sample to take a share of.
        reasons += (f"{reason}, in {outside.sampled_on}" for reason in _seen(outside, max_change, any_share))
    if max_change is not None and not (reasons or found.on_data or found.same_function):
        reasons += _unproven(found, found.behaviour, max_change)
    if no_worse:
        if found.scores is None:
            raise error("usage", "--no-worse needs the right answers", "give --data and --target")
        reasons += _worse(found.scores, no_worse)
    return reasons


def _seen(behaviour: Behaviour, max_change: float | None, max_flips: float | None) -> Iterator[str]:
    worst = max(behaviour.outputs, key=lambda output: output.largest)
    if max_change is not None and not worst.largest <= max_change:
        yield f"{worst.name} moved by {worst.largest:.3g}"
    if behaviour.flipped is None and max_change is None:
        raise error("usage", "--max-flips needs two models with classes")
    if behaviour.flipped and (share := behaviour.flipped / behaviour.rows) > (max_flips or 0):
        flipped = f"{count(behaviour.flipped, 'label')} flipped"
        yield f"{flipped}, a share of {at_most(share)}" if max_flips else flipped
    if behaviour.one_sided:
        yield f"only one model answers {count(behaviour.one_sided, 'row')}"


def _unproven(found: Comparison, behaviour: Behaviour, max_change: float) -> Iterator[str]:
    """No row was seen to move that far. Without data, the same must hold on every row."""
    old, new, search = found.alignment.old, found.alignment.new, behaviour.search
    if (old.cutoff, old.winner) != (new.cutoff, new.winner):
        yield "the rule that picks the class changed; give --data to judge that on your own rows"
    unproven = [output for output in behaviour.outputs if output.bound is None or output.bound > max_change]
    if search and search.guessed:
        yield f"nothing is proven without a `range` for {listing(search.guessed)}; add that, or give --data"
    elif search and search.one_sided:
        yield f"only one model takes an empty cell or an unlisted label for {listing(search.one_sided)}"
    elif search and search.outside_transform:
        yield "a row in the inputs' ranges may have no answer"
    elif ties_may_differ(found.alignment):
        yield "nothing is proven, as a sum before a jump is added up in another order; restore that, or give --data"
    elif unproven:
        bound = f"only {at_most(unproven[0].bound)} is" if unproven[0].bound is not None else "no bound is"
        yield f"{bound} proven for {unproven[0].name}; allow a longer --timeout, narrow a `range`, or give --data"


def _worse(scores: Scores, names: Sequence[str]) -> Iterator[str]:
    known = list(dict.fromkeys(metric.name for metric in scores.metrics))
    if unknown := [name for name in names if name not in known]:
        raise error("usage", f"these models have no {unknown[0]}", f"their metrics are {', '.join(known)}")
    for metric in (metric for metric in scores.metrics if metric.name in names):
        subject = metric.name if metric.output is None else f"{metric.name} of {metric.output}"
        if metric.old is None or metric.new is None:
            yield f"only one model has a {subject}"
            continue
        loss = metric.old - metric.new if HIGHER_IS_BETTER[metric.name] else metric.new - metric.old
        if not loss <= ROUNDING * abs(metric.new) or abs(metric.new) == float("inf"):
            yield f"{subject} went from {' to '.join(apart(metric.old, metric.new))}"
    if scores.lost:
        yield f"the new model does not answer {count(scores.lost, 'row')} that the old one does"
