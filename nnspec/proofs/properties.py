"""From a property, or a VNN-LIB file, to its verdict."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import PurePath
from typing import Literal

import numpy as np

from nnspec.core.columns import Cell, closed, label_text
from nnspec.core.network import Network
from nnspec.core.properties import Property
from nnspec.diagnostics import Fault, error, listing, quote
from nnspec.files import PathLike, display_name
from nnspec.program.operations import Apply
from nnspec.proofs import vnnlib as vnnlib_reader
from nnspec.proofs.branching import Claim
from nnspec.proofs.domain import Domain
from nnspec.proofs.effort import SECOND, Effort, Progress, proving
from nnspec.proofs.extremes import Extremes
from nnspec.proofs.outcomes import Comparison
from nnspec.proofs.parts import comparisons_as_parts, decide
from nnspec.proofs.points import Span
from nnspec.proofs.trends import Trend
from nnspec.proofs.wording import at_most, eval_command, outward, row_text

Verdict = Literal["proven", "refuted", "undecided"]

PROPERTY_WORK = 10 * SECOND
VNNLIB_WORK = 100 * SECOND
_MOST_WEIGHTS = 20_000_000
"""In the comparisons of one class with all that are allowed."""
_SOFTMAX_DOUBT = 1e-10
"""Sums that differ by more cannot come out of a softmax equal or in the other order."""


@dataclass(frozen=True)
class Result:
    name: str
    verdict: Verdict
    inputs: list[list[Cell]] = field(default_factory=list)
    """The raw row that refutes it. For `rising` and `falling` there are two, the lower first."""
    outputs: list[list[float]] = field(default_factory=list)
    """What the model gives for each of those rows."""
    reason: str = ""
    """In one line: what the row shows, or the best bound."""
    help: str | None = None
    """What could decide it."""

    def fault(self, net: Network, index: int | None, *model: str) -> Fault:
        """For one that is not proven, at this position in `properties`. `model` names the model on a command line."""
        path = () if index is None else ("properties", index)
        if self.verdict == "undecided":
            return Fault("property-undecided", path, f"{quote(self.name)} is undecided: {self.reason}", self.help)
        commands = " && ".join(eval_command(net, row, model) for row in self.inputs)
        return Fault("property-refuted", path, f"{quote(self.name)} is false: {self.reason}", f"run: {commands}")


def prove(
    net: Network, vnnlib: PathLike | None = None, timeout: float | None = None, *, progress: Progress | None = None
) -> list[Result]:
    """Prove or refute each of the network's properties, or a VNN-LIB file's instead.

    Each gets a fixed amount of work or, with `timeout`, so many seconds.
    """
    if not isinstance(net, Network):
        raise error("wrong-type", f"this needs a Network, not {quote(net)}", "load a file with nnspec.load")
    Effort.allow(0, timeout)
    with proving():
        if vnnlib is not None:
            cases, name = vnnlib_reader.read(vnnlib, net), PurePath(display_name(vnnlib)).name
            return [_prove_cases(net, name, cases, Effort.allow(VNNLIB_WORK, timeout, progress))]
        results = []
        for index, claim in enumerate(net.properties):
            told = progress and partial(_overall, progress, index, len(net.properties))
            results.append(prove_property(net, claim, Effort.allow(PROPERTY_WORK, timeout, told)))
        return results


def _overall(progress: Progress, done: int, count: int, share: float) -> None:
    progress((done + share) / count)


def prove_property(net: Network, claim: Property, effort: Effort) -> Result:
    prover = _prove_within if claim.within else _prove_class if claim.classes else _prove_trends
    return prover(net, claim, effort)


def _prove_within(net: Network, claim: Property, effort: Effort) -> Result:
    domain, positions = Domain.of(net, claim), {column.name: index for index, column in enumerate(net.outputs)}
    groups = [
        [Comparison(((positions[name], sign),), sign * end, strict=True)]
        for name, ends in claim.within.items()
        for sign, end in zip((-1.0, 1.0), ends, strict=True)
        if end is not None
    ]
    found = decide(comparisons_as_parts(domain, groups), effort.part(0.9))
    result = _result(claim.name, found)
    if result.verdict == "refuted":
        values = dict(zip(positions, result.outputs[0], strict=True))
        name = next(n for n, ends in claim.within.items() if not closed(ends)[0] <= values[n] <= closed(ends)[1])
        low, high = closed(claim.within[name])
        side = f"below {low!r}" if values[name] < low else f"above {high!r}"
        return replace(result, reason=f"{quote(name)} is {values[name]!r}, {side}, {result.reason}")
    if result.verdict == "undecided" and not result.reason:
        return _with_proven_ranges(result, domain, claim, effort.part(1.0, SECOND))
    return result


def _with_proven_ranges(result: Result, domain: Domain, claim: Property, effort: Effort) -> Result:
    graph, places = domain.graph_to()
    extremes = Extremes(domain, graph, places[max(places)], effort)
    extremes.explore(extremes.search.sample(extremes.search.affordable(1000, SECOND / 20)), 20)
    below, above = extremes.prove(effort).reshape(2, -1)
    proven = {column.name: (-below[i], above[i]) for i, column in enumerate(domain.nets[0].outputs)}
    texts = [f"{quote(name)} within [{', '.join(outward(*proven[name]))}]" for name in list(claim.within)[:4]]
    ends = np.array([proven[name] for name in claim.within])
    lows, highs = np.array([closed(limits) for limits in claim.within.values()]).T[..., None]
    is_rounding = np.allclose(ends, np.clip(ends, lows, highs), rtol=1e-9, atol=1e-11)
    help = "the bounds pass the limits only by rounding: leave a margin" if is_rounding else result.help
    return replace(result, reason=f"all that is proven is {', '.join(texts)}", help=help)


def _prove_class(net: Network, claim: Property, effort: Effort) -> Result:
    """A class that is not allowed wins only if it beats all that are. Of equal outputs, the first wins."""
    domain, texts = Domain.of(net, claim, rounding_matters=True), set(map(label_text, claim.classes))
    allowed = [index for index, label in enumerate(net.classes) if label_text(label) in texts]
    others = [index for index, label in enumerate(net.classes) if label_text(label) not in texts]
    sign, last = 1.0 if net.winner == "largest" else -1.0, net.program.operations[-1]
    if len(allowed) * len(net.classes) > _MOST_WEIGHTS:
        return Result(claim.name, "undecided", reason="there are too many classes to compare")

    # A softmax keeps the order of its sums, which are easier to bound. Only its smallest values may underflow and tie.
    is_softmax = isinstance(last, Apply) and last.function.name in ("softmax", "log_softmax")
    by_sums = is_softmax and sign > 0 and net.cutoff is None
    operation, doubt = (last.sources[0], _SOFTMAX_DOUBT) if by_sums else (-1, 0.0)

    def beats_all(rival: int) -> list[Comparison]:
        if net.cutoff is None:
            return [Comparison(((rival, sign), (i, -sign)), 0.0, strict=i < rival, doubt=doubt) for i in allowed]
        if rival == 0:
            return [Comparison(((0, -1.0),), -net.cutoff, strict=False)]
        return [Comparison(((0, 1.0),), net.cutoff, strict=True)]

    found = decide(comparisons_as_parts(domain, list(map(beats_all, others)), operation), effort)
    result = _result(claim.name, found)
    if result.verdict == "refuted":
        winner = net.classes[net.class_indices(np.array(result.outputs[0]))]
        return replace(result, reason=f"the class is {quote(label_text(winner))} {result.reason}")
    if found and result.verdict == "undecided" and not result.reason:
        lead = f"another class may lead by up to {at_most(found.left.max())}{' before the softmax' if by_sums else ''}"
        return replace(result, reason=f"{lead}, {_where_open(found)}")
    return result


def _prove_trends(net: Network, claim: Property, effort: Effort) -> Result:
    direction, trends = (1.0, claim.rising) if claim.rising else (-1.0, claim.falling)
    positions = {column.name: index for index, column in enumerate(net.outputs)}

    def part(column: int, outputs: list[int], effort: Effort) -> Claim:
        name = net.inputs[column].name  # An input that `when` names is never missing.
        domain = Domain.of(net, replace(claim, when={name: (None, None), **claim.when}))
        graph, places = domain.graph_to()
        return Trend(domain, graph, places[max(places)], column, np.array(outputs), direction, effort)

    moved = [[positions[name] for name in trends if column.name in trends[name]] for column in net.inputs]
    found = decide([partial(part, column, outputs) for column, outputs in enumerate(moved) if outputs], effort)
    result = _result(claim.name, found)
    if not isinstance(found, Trend) or (result.verdict == "undecided" and result.reason):
        return result
    name, verb = quote(net.inputs[found.column].name), "fall" if claim.rising else "rise"
    if result.verdict == "undecided":
        output, rate = net.outputs[found.outputs[found.left.argmax()]].name, at_most(found.left.max())
        return replace(
            result, reason=f"{quote(output)} may {verb} by up to {rate} a unit of {name}, {_where_open(found)}"
        )
    before, after = result.outputs
    index = max(found.outputs, key=lambda index: (before[index] - after[index]) * direction)
    change = f"{quote(net.outputs[index].name)} {verb}s from {before[index]!r} to {after[index]!r}"
    cause = f"when {name} is raised to {result.inputs[1][found.column]!r}"
    return replace(result, reason=f"{change} {cause} from the row {row_text(net, result.inputs[0])}")


def _prove_cases(net: Network, name: str, cases: Sequence[vnnlib_reader.Case], effort: Effort) -> Result:
    whole = Domain([net], [Span()] * len(net.inputs))
    graph = whole.graph_to()
    parts = [
        part
        for case in cases
        for part in comparisons_as_parts(whole, case.groups, graph=graph, box=(case.low, case.high))
    ]
    found = decide(parts, effort)
    result = _result(name, found, "bound {} in the file", "narrow the box")
    if result.verdict == "refuted":
        return replace(result, reason=f"its assertions are met {result.reason}")
    if found and result.verdict == "undecided" and not result.reason:
        return replace(
            result, reason=f"its assertions may be met by up to {at_most(found.left.max())}, {_where_open(found)}"
        )
    return result


def _result(name: str, claim: Claim | None, bound: str = "give {} a `range`", narrow: str = "narrow `when`") -> Result:
    """The caller completes the reason. The last two are the advice for an open input, and for too wide a domain."""
    if claim is None:
        return Result(name, "proven")
    domain, net = claim.domain, claim.domain.nets[0]
    if claim.witness is not None:
        rows = list(map(domain.row, claim.witness))
        outputs = [net.evaluator().run(cells).tolist() for cells in domain.cells(claim.witness)]
        return Result(name, "refuted", rows, outputs, f"at {row_text(net, rows[0])}")
    if outside := domain.outside_transforms():
        reason = f"the domain of {listing(outside)} has values that its transform does not take"
        return Result(name, "undecided", reason=reason, help=f"{narrow} to values that it takes")
    if domain.is_open.any():
        help = bound.format(listing(domain.names(domain.is_open)))
    elif claim.is_hopeless and not claim.may_lack_outputs:
        help = "some row comes within rounding of a limit, a jump or a tie: leave a margin"
    else:
        help = f"{narrow}, or allow more time with nnspec prove --timeout"
    if claim.may_lack_outputs:
        reason = "some rows may have no outputs, as a transform or a division cannot take their values"
        return Result(name, "undecided", reason=reason, help=narrow if claim.is_hopeless else help)
    return Result(name, "undecided", help=help)


def _where_open(claim: Claim) -> str:
    if claim.domain.is_open.any() or claim.share_left > 0.999:
        return "as far as the bounds show"
    return f"in the {at_most(100 * claim.share_left, 2)}% of the domain that is not proven"
