"""Passing a file's names for layers and hidden neurons on to a retrained network."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import count as count_from

from nnspec.core.layer import INPUTS, INPUTS_NAME, Layer
from nnspec.core.names import default_layer_name, default_neuron_name
from nnspec.core.network import Network
from nnspec.review.align.alignment import Alignment, align
from nnspec.review.align.layers import match_layers
from nnspec.review.align.pairing import NONE, Pairing
from nnspec.review.update.columns import Arranged


def with_names_of(old: Network, net: Network, arranged: Arranged) -> Alignment:
    """The alignment of `old` with the renamed `net`."""
    alignment = align(old, net.replace(layers=_named_in_place(old, net)))
    alignment.new = alignment.new.replace(layers=_named_by_numbers(alignment))
    # The columns are matched already, whatever their new numbers resemble.
    alignment.inputs, alignment.neurons[INPUTS] = arranged.inputs, _slots(old, net, arranged.inputs)
    alignment.neurons[len(old.layers) - 1] = _in_place(len(old.outputs))
    return alignment


def _slots(old: Network, net: Network, inputs: Pairing) -> Pairing:
    pairing = Pairing(old.topology[0], net.topology[0])
    owners = inputs.new_of.tolist()
    pairing.link_by(
        [(owners[i], label) for i, column in enumerate(old.inputs) for label in column.categories or [""]],
        [(j, label) for j, column in enumerate(net.inputs) for label in column.categories or [""]],
    )
    return pairing


def _in_place(size: int) -> Pairing:
    pairing = Pairing(size, size)
    pairing.link_by_position()
    return pairing


def _named_in_place(old: Network, source: Network) -> list[Layer]:
    """The file's names by position, which is all that there is to go by after a retraining."""
    layers, pairing = source.layers, match_layers(old, source)
    for index in range(min(len(old.layers), len(layers)) - 1 if len(pairing.old) == 1 else 0):
        pairing.link(index, index)
    partners = [None if i == NONE else old.layers[i] for i in pairing.old_of.tolist()]
    reserved = "" if source.is_chain else INPUTS_NAME
    wanted = [partner.name if partner and partner.name != reserved else "" for partner in partners]
    names = _filled(wanted, [default_layer_name(index, len(layers)) for index in range(len(layers))])
    renamed = dict(zip((layer.name for layer in layers), names, strict=True))
    named = []
    for layer, partner, name in zip(layers, partners, names, strict=True):
        own = partner.names[: layer.size] if partner else ()
        neurons = layer.names if layer is layers[-1] else _neuron_names([*own, *[""] * (layer.size - len(own))])
        named.append(layer.named(name, neurons, tuple(renamed.get(each, each) for each in layer.sources)))
    return named


def _named_by_numbers(alignment: Alignment) -> list[Layer]:
    """Where the source only reordered or pruned neurons, each takes its name along."""
    layers = list(alignment.new.layers)
    for i, j in alignment.layers.pairs()[:-1]:
        names = alignment.old.layers[i].names
        own = ["" if k == NONE else names[k] for k in alignment.neurons[i].old_of.tolist()]
        layers[j] = layers[j].named(layers[j].name, _neuron_names(own))
    return layers


def _neuron_names(names: Sequence[str]) -> tuple[str, ...]:
    return _filled(names, [default_neuron_name(index) for index in range(len(names))])


def _filled(names: Sequence[str], defaults: Sequence[str]) -> tuple[str, ...]:
    """Give each empty name its default or, if that is taken, the first free one of its kind."""
    taken = set(names)
    spare = (name for n in count_from(1) if (name := f"{defaults[0].rstrip('0123456789')}{n}") not in taken)
    filled = []
    for name, default in zip(names, defaults, strict=True):
        filled.append(name or (next(spare) if default in taken else default))
        taken.add(filled[-1])
    return tuple(filled)
