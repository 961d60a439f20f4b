"""Rebuilding two models with the same columns, and with matched neurons in one order, as the prover needs them.

Each still computes what it did. It gives weights of 0 to an input or a neuron that only the other has.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from nnspec import limits
from nnspec.core.columns import Input
from nnspec.core.layer import INPUTS, Layer
from nnspec.core.network import Network
from nnspec.review.align.alignment import Alignment, input_starts
from nnspec.review.align.pairing import NONE, Indices, Pairing
from nnspec.review.align.reordering import joined, reordered
from nnspec.review.diff.joint import UNLISTED, View


@dataclass(frozen=True)
class LinedUp:
    """Both have the joint inputs, the categories that both answer, and the shared outputs in their old order."""

    old: Network
    new: View
    layers: dict[int, int]
    """The pairs of layers whose neurons and weights now correspond."""


class _Impossible(Exception):
    """A model cannot be rebuilt so without computing something else."""


def line_up(alignment: Alignment, views: tuple[View, View]) -> LinedUp | None:
    answered = _answered_categories(views)
    wired = [layer for layer in alignment.layers.old.tolist() if not alignment.is_rewired(layer)]
    sources = {layer: [alignment.old.sources(layer)[k] for k in alignment.sources(layer).old_of] for layer in wired}
    old_orders, new_orders = _neuron_orders(alignment)
    try:
        old = _rebuilt(views[0], answered, old_orders, alignment.outputs.old, sources)
        new = _rebuilt(views[1], answered, new_orders, alignment.outputs.new, {})
    except _Impossible:
        return None
    ordered = {INPUTS, *old_orders}
    layers = {layer: alignment.position(layer) for layer in wired if ordered >= {layer, *sources[layer]}}
    return LinedUp(old, View(new, views[1].joint, np.arange(len(new.inputs)), answered), layers)


def _answered_categories(views: tuple[View, View]) -> dict[int, Indices]:
    """For each joint input with categories, those that no model refuses."""
    inputs = views[0].joint.inputs
    answered = {
        i: np.array([label != UNLISTED for label in c.categories]) for i, c in enumerate(inputs) if c.categories
    }
    for view in views:
        for index in view.categories:
            answered[view.columns[index]] &= view.own_categories(index) != NONE
    return {place: np.flatnonzero(marks) for place, marks in answered.items()}


def _neuron_orders(alignment: Alignment) -> tuple[dict[int, Indices], dict[int, Indices]]:
    """For each model, by layer: the old neurons in their order, followed by those that were added."""
    old_orders: dict[int, Indices] = {}
    new_orders: dict[int, Indices] = {}
    for layer, position in alignment.layers.pairs():
        pairing = alignment.neurons[layer]
        if pairing.is_complete or (_can_resize(alignment.old, layer) and _can_resize(alignment.new, position)):
            old_orders[layer], new_orders[position] = _padded(pairing)
    return old_orders, new_orders


def _padded(pairing: Pairing) -> tuple[Indices, Indices]:
    old = np.append(np.arange(len(pairing.new_of)), np.full(len(pairing.added), NONE))
    return old, np.append(pairing.new_of, pairing.added)


def _rebuilt(
    view: View, answered: dict[int, Indices], orders: dict[int, Indices], shared: Indices, sources: dict[int, list[int]]
) -> Network:
    """`orders` and `sources` are as `reordered` takes them. Only the outputs in `shared` are kept."""
    net = view.net
    inputs, input_order = _joint_inputs(view, answered)
    if sorted(input_order) != list(range(net.topology[0])) and not _can_resize(net, INPUTS):
        raise _Impossible
    # Joined layers must have one order, so the first of each group decides it.
    together: dict[int, Indices] = {}
    for layer, order in {INPUTS: np.array(input_order), **orders}.items():
        if layer not in together:
            together |= dict.fromkeys(joined(net, layer), order)
    layers = reordered(net, together, sources)
    last = together.get(len(layers) - 1, np.arange(layers[-1].size))
    if not np.array_equal(last, shared):
        if net.parameter_count + len(shared) * len(last) > limits.PARAMETERS // 2:
            raise _Impossible
        layers.append(Layer(np.equal.outer(shared, last).astype(np.float64), None, "identity", "shared outputs"))
    return Network(layers, inputs=inputs, outputs=[net.outputs[k] for k in shared], check=False)


def _joint_inputs(view: View, answered: dict[int, Indices]) -> tuple[list[Input], list[int]]:
    """The joint inputs as a model prepares them, and its own input neuron, or NONE, for each of their neurons."""
    starts, own_index = input_starts(view.net), {place: index for index, place in enumerate(view.columns.tolist())}
    inputs, neurons = [], []
    for place, column in enumerate(view.joint.inputs):
        if (index := own_index.get(place)) is None:
            inputs.append(column)
            neurons += [NONE] * column.width
        elif column.categories:
            inputs.append(_with_categories(view, index, answered[place]))
            neurons += (starts[index] + view.own_categories(index)[answered[place]]).tolist()
        else:
            own = view.net.inputs[index]
            inputs.append(own if own.name == column.name else replace(own, name=column.name))
            neurons.append(starts[index])
    return inputs, neurons


def _with_categories(view: View, index: int, kept: Indices) -> Input:
    """One of a model's inputs with these joint categories, and their labels."""
    own, joint = view.net.inputs[index], view.joint.inputs[view.columns[index]]
    stand_ins = {}
    for key, position in (("missing", own.position(own.missing)), ("unknown", own.position(own.unknown))):
        if position is not None:
            if view.categories[index][position] not in kept:
                raise _Impossible
            stand_ins[key] = joint.categories[view.categories[index][position]]
    if not len(kept):
        raise _Impossible
    return replace(own, name=joint.name, categories=tuple(joint.categories[k] for k in kept), **stand_ins)


def _can_resize(net: Network, layer: int) -> bool:
    """Whether nothing depends on how many neurons a layer has, or the inputs."""
    own = [] if layer == INPUTS else [step for chain in net.layers[layer].activation_groups() for step in chain]
    after = [step for i in net.readers(layer) for chain in net.layers[i].activation_groups() for step in chain]
    counted = any(step.layer_wide for step in own) or any(step.function == "mean" for step in after)
    return not counted and joined(net, layer) == {layer}
