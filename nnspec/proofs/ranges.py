"""What a network can do on a domain: its outputs' ranges, which classes can win, and which neurons never change."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from nnspec.core.columns import OPEN, Label
from nnspec.core.network import Network
from nnspec.core.properties import Property
from nnspec.diagnostics import NnspecError
from nnspec.proofs.constant import constant_neurons
from nnspec.proofs.domain import Domain
from nnspec.proofs.effort import SECOND, Effort, Progress, proving
from nnspec.proofs.extremes import Extremes
from nnspec.proofs.outcomes import Comparison
from nnspec.proofs.parts import comparisons_as_parts, decide
from nnspec.proofs.properties import prove_property
from nnspec.proofs.search import Search

Chance = Literal["wins", "never", "undecided"]
_WORK = 3 * SECOND
_CHANCES: Mapping[str, Chance] = {"refuted": "wins", "proven": "never", "undecided": "undecided"}


@dataclass(frozen=True)
class OutputRange:
    name: str
    proven: tuple[float, float]
    """No row passes these. An end may be infinite."""
    reached: tuple[float, float] | None
    """Some rows give these. None if no row with outputs was found."""


@dataclass(frozen=True)
class Ranges:
    outputs: list[OutputRange]
    classes: list[tuple[Label, Chance]]
    constant: list[tuple[int, int, float]]
    """The layer, position and value of each neuron that is proven never to change."""
    open_inputs: list[str]
    outside_transform: bool
    """Whether some rows have no outputs. The ranges are those of the others."""


def ranges(
    net: Network, when: Mapping[str, Any] | None = None, timeout: float | None = None, progress: Progress | None = None
) -> Ranges:
    """`when` narrows the domain, as in a property."""
    claim, effort = _checked(net, when or {}), Effort.allow(_WORK, timeout, progress)
    with proving():
        domain = Domain.of(net, claim)
        graph, places = domain.graph_to()
        extremes = Extremes(domain, graph, places[max(places)], part := effort.part(0.5))
        extremes.explore(extremes.search.sample(extremes.search.affordable(4000, SECOND / 10)), 40)
        proven, reached = extremes.prove(part).reshape(2, -1).T.tolist(), extremes.reached.reshape(2, -1).T.tolist()
        outputs = [
            OutputRange(column.name, (0.0 - below, above), (0.0 - least, most) if most > -np.inf else None)
            for column, (below, above), (least, most) in zip(net.outputs, proven, reached, strict=True)
        ]
        classes = _chances(net, claim, effort.part(0.6))
        constant = _constant(domain, effort)
        lacks_outputs = extremes.lacks_outputs or bool(domain.outside_transforms())
    return Ranges(outputs, classes, constant, domain.names(domain.is_open), lacks_outputs)


def _checked(net: Network, when: Mapping[str, Any]) -> Property:
    """By the rules for a property's `when`."""
    try:
        claim = Property("--when", when, within={net.outputs[0].name: OPEN})
        return replace(net.replace(properties=[claim], examples=()).properties[0], within={})
    except NnspecError as caught:
        raise NnspecError(
            replace(found, code="usage", path="", message=found.message.replace("the property '--when'", "--when"))
            for found in caught.diagnostics
        ) from None


def _chances(net: Network, claim: Property, effort: Effort) -> list[tuple[Label, Chance]]:
    """A class can win if the claim that the others always do is false."""
    chances: list[tuple[Label, Chance]] = []
    for index, label in enumerate(net.classes):
        others = replace(claim, classes=net.classes[:index] + net.classes[index + 1 :])
        part = effort.part(1 / min(len(net.classes) - index, 3))
        chances.append((label, "undecided" if effort.is_spent else _CHANCES[prove_property(net, others, part).verdict]))
    return chances


def _constant(domain: Domain, effort: Effort) -> list[tuple[int, int, float]]:
    """A neuron that has one value on a sample gets a proof of its own, where the first bounds do not settle it."""
    found, search = constant_neurons(domain, effort.part(0.5)), Search(domain, effort)
    (run,) = search.run(search.sample(min(search.affordable(4000, SECOND / 20), search.block)))
    suspects = [
        (layer, neuron, float(run.values[operation][0, neuron]))
        for layer, operation in enumerate(run.program.values)
        for neuron in np.flatnonzero(np.ptp(run.values[operation], axis=0) == 0).tolist()
        if (layer, neuron) not in found
    ]
    for done, (layer, neuron, value) in enumerate(suspects):
        if effort.is_spent:
            break
        groups = [[Comparison(((neuron, sign),), sign * value, strict=True)] for sign in (-1.0, 1.0)]
        parts = comparisons_as_parts(domain, groups, run.program.values[layer])
        if decide(parts, effort.part(1 / min(len(suspects) - done, 10))) is None:
            found[layer, neuron] = value + 0.0
    return [(*place, value) for place, value in sorted(found.items())]
