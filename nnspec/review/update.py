"""Taking a retrained model into an existing document, which keeps what only it knows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import count as count_from

from nnspec.core.activations import describe
from nnspec.core.examples import failures
from nnspec.core.layer import Layer
from nnspec.core.names import default_layer_name, default_neuron_name
from nnspec.core.network import Network
from nnspec.diagnostics import NnspecError, count, error
from nnspec.document.document import Document
from nnspec.review.align.alignment import Alignment, align
from nnspec.review.align.comments import Mover
from nnspec.review.align.layers import match_layers
from nnspec.review.align.pairing import NONE, Pairing
from nnspec.review.update_columns import fit_inputs, fit_outputs


def updated(document: Document, source: Network) -> tuple[Document, list[str]]:
    """The document with the source's numbers, activations and scaling, and notes on what it kept."""
    old = document.network
    inputs, outputs = fit_inputs(old, source), fit_outputs(old, source)
    layers = list(source.layers)
    layers[0] = layers[0].replace(weights=layers[0].weights[:, inputs.order])
    layers[-1] = _reordered(layers[-1], outputs.order, [column.name for column in outputs.columns])
    try:
        net = old.replace(
            layers=_named_in_place(old, source, layers),
            inputs=inputs.columns,
            outputs=outputs.columns,
            classes=outputs.classes,
            cutoff=outputs.cutoff,
            precision=source.precision,
        )
    except NnspecError as caught:
        if caught.diagnostics[0].code != "cutoff":
            raise
        # The usual advice, to add a cutoff, leads nowhere: it would be dropped with the old activation.
        activation = describe(layers[-1].activation_of(0))
        advice = f"give this file's output the activation {activation} and a `cutoff` that suits it, then update again"
        raise error("cutoff", "the source's output needs another cutoff than this file has", advice) from None
    alignment = align(old, net)
    net = net.replace(layers=_named_by_numbers(alignment))
    # The columns are in the file's order already, whatever their new numbers resemble.
    alignment.inputs, alignment.slots = _in_place(len(old.inputs)), _in_place(old.topology[0])
    alignment.neurons[len(old.layers) - 1] = _in_place(len(old.outputs))
    notes = [*inputs.notes, *outputs.notes]
    if missed := len({failure.example for failure in failures(net)}):
        notes.append(
            f"the new numbers fail {missed:,} of {count(len(net.examples), 'example')}: "
            "review the diff, then run `nnspec test --record`"
        )
    return replace(document, network=net, comments=Mover(alignment).comments(document.comments)), notes


def _reordered(layer: Layer, order: Sequence[int], names: Sequence[str]) -> Layer:
    overrides = {index: layer.overrides[i] for index, i in enumerate(order) if i in layer.overrides}
    rows = list(order)
    return layer.replace(
        weights=layer.weights[rows], thresholds=layer.thresholds[rows], names=names, overrides=overrides
    )


def _in_place(size: int) -> Pairing:
    pairing = Pairing(size, size)
    pairing.link_by_position()
    return pairing


def _named_in_place(old: Network, source: Network, layers: Sequence[Layer]) -> list[Layer]:
    """The file's names by position, which is all that there is to go by after a retraining."""
    pairing = match_layers(old, source)
    for index in range(min(len(old.layers), len(layers)) - 1 if len(pairing.old) == 1 else 0):
        pairing.link(index, index)
    partners = [None if i == NONE else old.layers[i] for i in pairing.old_of.tolist()]
    defaults = [default_layer_name(index, len(layers)) for index in range(len(layers))]
    names = _filled([partner.name if partner else "" for partner in partners], defaults)
    named = []
    for layer, partner, name in zip(layers[:-1], partners, names, strict=False):
        own = partner.names[: layer.size] if partner else ()
        named.append(layer.named(name, _neuron_names([*own, *[""] * (layer.size - len(own))])))
    return [*named, layers[-1].named(names[-1], layers[-1].names)]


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
