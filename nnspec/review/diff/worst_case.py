"""Handing two models to the prover, which searches for their largest difference and bounds it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from nnspec.core.columns import Cell
from nnspec.core.layer import INPUTS
from nnspec.core.network import Network
from nnspec.program.arrays import Array
from nnspec.review.align.alignment import Alignment
from nnspec.review.align.pairing import NONE, Indices
from nnspec.review.align.reordering import joined, reordered
from nnspec.review.diff.samples import UNLISTED, View


@dataclass(frozen=True)
class Effort:
    """How long to search and prove. By default that is a fixed amount of work, whatever the machine's load."""

    quick: bool = False
    """Little enough for `git diff`."""
    goal: float | None = None
    """Stop once no output is proven to move more than this, or one is seen to."""
    timeout: float | None = None
    progress: Callable[[float], None] | None = None


@dataclass(frozen=True)
class Search:
    box: dict[str, tuple[float, float]]
    """The values searched, for each numeric input."""
    guessed: tuple[str, ...]
    """The inputs whose values are a guess, for want of a `range`. With any, there is no bound."""
    one_sided: tuple[str, ...]
    """The inputs where only one model takes an empty cell or an unlisted label. With any, there is no bound."""
    outside_transform: bool
    """Whether a row of the box may have no answer."""


@dataclass(frozen=True)
class WorstCase:
    search: Search
    rows: Array
    """Joint cells on which some output differs most."""
    bounds: list[float | None]
    """For each output of the new model."""


def worst_case(alignment: Alignment, views: tuple[View, View], starts: Array, effort: Effort) -> WorstCase | None:
    """Search from the joint cells `starts`. None unless both models have the same inputs, categories and outputs."""
    if not (lined_up := _line_up(alignment, views[0])):
        return None
    from nnspec.proofs import differences

    joint = views[0].joint
    starts, accepted = views[1].own_cells(starts)
    found = differences.differences(*lined_up, starts[accepted], **vars(effort))
    rows: list[list[Cell]] = [
        [UNLISTED if cell is differences.UNLISTED else cell for cell in output.row]
        for output in found.outputs
        if output.row is not None
    ]
    names = {own.name: column.name for own, column in zip(alignment.new.inputs, joint.inputs, strict=True)}
    box = {name: (float(ends[0]), float(ends[1])) for name, ends in zip(names.values(), found.box, strict=True) if ends}
    guessed, one_sided = (tuple(names[name] for name in own) for own in (found.guessed, found.one_sided))
    return WorstCase(
        Search(box, guessed, one_sided, found.outside_transform),
        joint.reader.read(rows) if rows else starts[:0],
        [output.bound for output in found.outputs],
    )


def _line_up(alignment: Alignment, view: View) -> tuple[Network, Network, dict[int, int]] | None:
    """The same two functions with their columns in one order, and the pairs of layers whose neurons are too."""
    old, new, last = alignment.old, alignment.new, len(alignment.old.layers) - 1
    if not all(pairing.is_complete for pairing in (alignment.inputs, alignment.neurons[INPUTS], alignment.outputs)):
        return None
    old_orders: dict[int, Indices] = {}
    new_orders: dict[int, Indices] = {}
    for layer in (INPUTS, last, *alignment.layers.old.tolist()):
        pairing = alignment.neurons[layer]
        if layer in old_orders:
            continue
        if pairing.is_complete:
            old_orders |= dict.fromkeys(joined(old, layer), pairing.old_of)
        elif _can_pad(old, layer) and _can_pad(new, alignment.position(layer)):
            old_orders[layer] = np.append(pairing.old_of, pairing.removed)
            new_orders[alignment.position(layer)] = np.append(
                range(len(pairing.old_of)), [NONE] * len(pairing.removed)
            ).astype(np.intp)
    if not np.array_equal(old_orders[last], alignment.outputs.old_of):
        return None
    wired = [layer for layer in alignment.layers.old.tolist() if not alignment.is_rewired(layer)]
    sources = {layer: [old.sources(layer)[k] for k in alignment.sources(layer).old_of] for layer in wired}
    in_order = {
        layer
        for layer, pairing in alignment.neurons.items()
        if layer in old_orders and np.array_equal(old_orders[layer], np.append(pairing.old_of, pairing.removed))
    }
    pairs = {layer: alignment.position(layer) for layer in wired if in_order >= {layer, *sources[layer]}}
    inputs = []
    for i, partner in zip(alignment.inputs.old_of.tolist(), new.inputs, strict=True):
        column = old.inputs[i]
        if column.categories:
            labels = {
                label: partner.categories[k] for label, k in zip(column.categories, view.categories[i], strict=True)
            }
            stand_ins = {key: labels.get(getattr(column, key)) for key in ("missing", "unknown")}
            column = replace(column, categories=partner.categories, **stand_ins)
        inputs.append(replace(column, name=partner.name))
    outputs = [old.outputs[i] for i in alignment.outputs.old_of]
    return (
        Network(reordered(old, old_orders, sources), inputs=inputs, outputs=outputs, check=False),
        Network(reordered(new, new_orders), inputs=new.inputs, outputs=new.outputs, check=False) if new_orders else new,
        pairs,
    )


def _can_pad(net: Network, layer: int) -> bool:
    """Whether a neuron with weights of 0 changes nothing here. It stands in for one that only the other model has."""
    own = [step for chain in net.layers[layer].activation_groups() for step in chain]
    after = [step for i in net.readers(layer) for chain in net.layers[i].activation_groups() for step in chain]
    counted = any(step.layer_wide for step in own) or any(step.function == "mean" for step in after)
    return not counted and joined(net, layer) == {layer}
