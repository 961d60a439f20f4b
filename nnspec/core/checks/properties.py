"""The rules for properties. Whether one holds is for the prover to say."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Mapping

from nnspec.core.columns import Input, closed, label_text
from nnspec.core.definition import Definition
from nnspec.core.properties import CLAIMS, Property
from nnspec.diagnostics import Fault, KeyPath, closest, listing, quote

_INPUTS: tuple[KeyPath, ...] = (("inputs",),)


def faults(net: Definition) -> Iterator[Fault]:
    inputs = {column.name: column for column in net.inputs} if net.properties else {}
    for index, claim in enumerate(net.properties):
        path = ("properties", index)
        if not claim.name:
            yield Fault("missing-key", path, f"property {index + 1} needs a name", relies_on=((*path, "name"),))
        yield from _one_claim(claim, path)
        yield from _when(claim, path, inputs)
        yield from _outputs(net, claim, path, inputs)
        yield from _classes(net, claim, path)


def _one_claim(claim: Property, path: KeyPath) -> Iterator[Fault]:
    made = [key for key in CLAIMS if key in claim.data]
    if not made:
        places = tuple((*path, key) for key in CLAIMS)
        advice = "add `within`, `class`, `rising` or `falling`"
        yield Fault("missing-key", path, f"{_subject(claim)} claims nothing", advice, relies_on=places)
    elif len(made) > 1:
        message = f"{_subject(claim)} has both `{made[0]}` and `{made[1]}`"
        yield Fault("conflicting-keys", (*path, made[1]), message, "give each claim a property of its own")


def _when(claim: Property, path: KeyPath, inputs: Mapping[str, Input]) -> Iterator[Fault]:
    for name, values in claim.when.items():
        here, column = (*path, "when", name), inputs.get(name)
        if column is None:
            yield _unknown(claim, here, name, "input", inputs, _INPUTS)
        elif column.categories:
            if not values:
                yield Fault("empty-domain", here, f"{_subject(claim)} allows no category of {quote(name)}")
            for label in (label for label in values if column.position(label) is None):
                known = list(map(label_text, column.categories))
                yield _unknown(claim, here, label_text(label), f"category of {quote(name)}", known, _INPUTS)
        elif len(values) != 2 or not all(end is None or (type(end) is float and math.isfinite(end)) for end in values):
            message = f"in {_subject(claim)}, the input {quote(name)} takes one number or [low, high]"
            yield Fault("invalid-value", here, message, "use null for an open end", relies_on=_INPUTS)
        elif (ends := claim.interval(column))[0] > ends[1]:
            message = f"{_subject(claim)} covers no row: {quote(name)} would run from {ends[0]} down to {ends[1]}"
            advice = "an open end is taken from the input's range or clip: give both" if None in values else "swap them"
            yield Fault("empty-domain", here, message, advice, relies_on=_INPUTS)


def _outputs(net: Definition, claim: Property, path: KeyPath, inputs: Mapping[str, Input]) -> Iterator[Fault]:
    outputs = set(net.layers[-1].names)
    basis = (("outputs",), ("classes",), ("layers", len(net.layers) - 1, "neurons"))
    for key in ("within", "rising", "falling"):
        for name in (name for name in getattr(claim, key) if name not in outputs):
            yield _unknown(claim, (*path, key, name), name, "output", net.layers[-1].names, basis)
    for name, ends in claim.within.items():
        low, high = closed(ends)
        if not all(end is None or math.isfinite(end) for end in ends):
            yield Fault("not-finite", (*path, "within", name), "a limit must be finite", "use null for an open end")
        elif low > high:
            message = f"{_subject(claim)} holds {quote(name)} from {low} down to {high}"
            yield Fault("invalid-value", (*path, "within", name), message, "swap them")
    for key in ("rising", "falling"):
        for output, names in getattr(claim, key).items():
            yield from _varied(claim, (*path, key, output), names, inputs)


def _varied(claim: Property, path: KeyPath, names: Collection[str], inputs: Mapping[str, Input]) -> Iterator[Fault]:
    if not names:
        yield Fault("wrong-length", path, f"{_subject(claim)} names no input for {quote(path[-1])}")
    for name in names:
        if name not in inputs:
            yield _unknown(claim, path, name, "input", inputs, _INPUTS)
        elif inputs[name].categories:
            yield Fault("invalid-value", path, f"{_subject(claim)} raises {quote(name)}, but categories have no order")


def _classes(net: Definition, claim: Property, path: KeyPath) -> Iterator[Fault]:
    here, basis = (*path, "class"), (("classes",),)
    if claim.classes and not net.classes:
        message = f"{_subject(claim)} names a class, but the model has none"
        yield Fault("unknown-name", here, message, "add `classes`, or use `within`", relies_on=basis)
    elif claim.classes:
        known = dict.fromkeys(map(label_text, net.classes))
        for text in (text for text in map(label_text, claim.classes) if text not in known):
            yield _unknown(claim, here, text, "class", known, basis)


def _unknown(
    claim: Property, path: KeyPath, name: str, noun: str, known: Collection[str], basis: tuple[KeyPath, ...]
) -> Fault:
    guess = closest(name, known)
    advice = f"did you mean {quote(guess)}?" if guess else f"the model has {listing(list(known))}"
    message = f"{_subject(claim)} names {quote(name)}, which is no {noun}"
    return Fault("unknown-name", path, message, advice, relies_on=basis)


def _subject(claim: Property) -> str:
    return f"the property {quote(claim.name)}"
