"""Giving an imported model the names that its file lacks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from nnspec.core.columns import Column, Label, label_text
from nnspec.core.names import default_output_names
from nnspec.core.network import Network
from nnspec.diagnostics import NnspecError, count, error, listing, quote

C = TypeVar("C", bound=Column)


def with_names(net: Network, inputs: Sequence[str], outputs: Sequence[str], classes: Sequence[Label]) -> Network:
    """Names go by position, and an empty list leaves those as they are."""
    if net.classes and classes:
        _check("class", list(map(label_text, net.classes)), list(map(label_text, classes)))
    if classes and not outputs and list(net.layers[-1].names) == default_output_names(len(net.outputs), net.classes):
        outputs = default_output_names(len(net.outputs), classes)
    columns, ends = _renamed("input", net.inputs, inputs), _renamed("output", net.outputs, outputs)
    *hidden, last = net.layers
    labels = dict(zip(map(label_text, net.classes), classes, strict=False))
    properties = [
        replace(claim, classes=tuple(labels.get(label_text(label), label) for label in claim.classes)).renamed(
            {old.name: new.name for old, new in zip(net.inputs, columns, strict=True)},
            {old.name: new.name for old, new in zip(net.outputs, ends, strict=True)},
        )
        for claim in net.properties
    ]
    try:
        return net.replace(
            layers=[*hidden, last.named(last.name, tuple(column.name for column in ends))],
            inputs=columns,
            outputs=ends,
            classes=classes or net.classes,
            properties=properties,
        )
    except NnspecError as caught:
        if caught.diagnostics[0].code != "cutoff":
            raise
        message = "the model's one output is no probability, so its classes need a cutoff"
        raise error("cutoff", message, "convert without --classes, then add `classes` and `cutoff`") from None


def _renamed(noun: str, columns: Sequence[C], names: Sequence[str]) -> Sequence[C]:
    if not names:
        return columns
    _check(noun, [column.name for column in columns], names)
    return [replace(column, name=name) for column, name in zip(columns, names, strict=True)]


def _check(noun: str, own: Sequence[str], given: Sequence[str]) -> None:
    if len(own) != len(given):
        has = count(len(own), noun, "classes" if noun == "class" else None)
        raise error("usage", f"{count(len(given), 'name')} given for {has}", f"it has {listing(own)}")
    places = {name: place for place, name in enumerate(own)}
    for place, name in enumerate(given):
        if places.get(name, place) != place:
            message = f"the model has the {noun} {quote(name)} already, in another place"
            raise error("usage", message, f"names go by position, and the model's order is {listing(own)}")
