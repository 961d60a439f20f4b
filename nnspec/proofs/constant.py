"""Neurons that have one value on a whole domain, such as a relu that never fires."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from nnspec.core.network import Network
from nnspec.core.properties import Property
from nnspec.diagnostics import Fault
from nnspec.proofs.bounds.propagation import Bounds
from nnspec.proofs.branching import plan_for
from nnspec.proofs.domain import Domain
from nnspec.proofs.effort import SECOND, Effort

_WARNING_WORK = 0.03 * SECOND


def constant_neurons(domain: Domain, effort: Effort) -> dict[tuple[int, int], float]:
    """By layer and position, the values of those that bounds on the whole domain show at once."""
    layers = domain.nets[0].program.values
    graph, places = domain.graph_to(layers[-1])
    plan = plan_for(domain, graph)
    bounds = Bounds(plan, domain.variables(domain.low[None], domain.high[None]), plan.nothing_known(1), effort)
    found: dict[tuple[int, int], float] = {}
    for layer, operation in enumerate(layers):
        values = bounds.values[places[operation]][0]
        found |= {(layer, n): float(values.low[n]) + 0.0 for n in np.flatnonzero(values.low == values.high).tolist()}
    return found


def warnings(net: Network) -> Iterator[Fault]:
    """A neuron without weights is constant on purpose."""
    with np.errstate(all="ignore"):
        found = constant_neurons(Domain.of(net, Property("")), Effort(_WARNING_WORK))
    for (index, neuron), value in found.items():
        if (layer := net.layers[index]).weights[neuron].any():
            message = f"{layer.label(neuron)} is {value:g} on every row within the inputs' ranges"
            advice = "check its threshold and the ranges, or remove it"
            yield Fault("constant-neuron", ("layers", index, "neurons", neuron), message, advice, "warning")
