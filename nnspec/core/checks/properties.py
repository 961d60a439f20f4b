"""The rules for properties. Whether one holds is for the prover to say."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence

from nnspec import limits
from nnspec.core.checks.values import any_name, label_advice
from nnspec.core.columns import Cell, Interval, Label, closed, label_text
from nnspec.core.definition import Definition
from nnspec.core.properties import CLAIMS, Property
from nnspec.diagnostics import Fault, KeyPath, closest, listing, quote


def faults(net: Definition) -> Iterator[Fault]:
    if net.properties:
        rules = _Rules(net)
        for index, claim in enumerate(net.properties):
            yield from rules.faults(claim, index)


class _Rules:
    def __init__(self, net: Definition) -> None:
        self._net = net
        self._positions = {column.name: index for index, column in enumerate(net.inputs)}
        self._input_names = list(self._positions)
        self._outputs = set(net.layers[-1].names)
        self._classes = set(map(label_text, net.classes))
        self._guesses_left = limits.DIAGNOSTICS  # Each takes a pass over all names, and no more would be shown.

    def faults(self, claim: Property, index: int) -> Iterator[Fault]:
        path = ("properties", index)
        if not claim.name:
            yield Fault("missing-key", path, f"property {index + 1} needs a name", relies_on=((*path, "name"),))
        subject = f"the property {quote(claim.name)}"
        yield from _one_claim(claim, path, subject)
        for name in claim.when:
            yield from self._when(claim, name, (*path, "when", name), subject)
        for name, ends in claim.within.items():
            yield from self._output(name, (*path, "within", name), subject)
            yield from _limits(ends, (*path, "within", name), subject)
        for key, trends in (("rising", claim.rising), ("falling", claim.falling)):
            for output, names in trends.items():
                yield from self._trend(output, names, (*path, key, output), subject)
        yield from self._winners(claim.classes, (*path, "class"), subject)

    def _when(self, claim: Property, name: str, path: KeyPath, subject: str) -> Iterator[Fault]:
        if name not in self._positions:
            yield self._unknown_input(name, path, subject)
            return
        values, column = claim.when[name], self._net.inputs[self._positions[name]]
        keys = (("inputs", self._positions[name], key) for key in ("categories", "range", "clip"))
        basis = (("inputs",), *keys)
        if column.categories:
            if not values:
                advice = "list those that it covers, or leave the input out to cover all"
                yield Fault("empty-domain", path, f"{subject} allows no category of {quote(name)}", advice)
            for label in values:
                if column.position(label) is None:
                    yield self._unknown(label, f"category of {quote(name)}", column.categories, path, subject, basis)
        elif len(values) != 2 or not all(end is None or (type(end) is float and math.isfinite(end)) for end in values):
            message = f"in {subject}, the input {quote(name)} takes one number or [low, high]"
            advice = "write plain numbers, and null for an open end, such as [2.0, null]"
            yield Fault("invalid-value", path, message, advice, relies_on=basis)
        else:
            low, high = claim.interval(column)
            if low > high:
                message = f"{subject} covers no row: {quote(name)} would run from {low} down to {high}"
                from_input = "an open end is taken from the input's range or clip: give both"
                yield Fault(
                    "empty-domain", path, message, from_input if None in values else "swap them", relies_on=basis
                )

    def _output(self, name: str, path: KeyPath, subject: str) -> Iterator[Fault]:
        if name not in self._outputs:
            last = len(self._net.layers) - 1
            basis = (("outputs",), any_name("outputs"), ("classes",), ("layers", last, "neurons"))
            yield self._unknown(name, "output", self._net.layers[last].names, path, subject, basis)

    def _trend(self, output: str, names: Collection[str], path: KeyPath, subject: str) -> Iterator[Fault]:
        if output not in self._outputs and output in self._positions and self._outputs.issuperset(names):
            advice = f"the output comes first: `{path[2]}: {{OUTPUT: [INPUT]}}`"
            yield Fault("unknown-name", path, f"{subject} names {quote(output)}, which is no output", advice)
            return
        yield from self._output(output, path, subject)
        if not names:
            yield Fault("wrong-length", path, f"{subject} names no input for {quote(output)}")
        for name in names:
            if name not in self._positions:
                yield self._unknown_input(name, path, subject)
            elif self._net.inputs[self._positions[name]].categories:
                message = f"{subject} raises {quote(name)}, but categories have no order"
                yield Fault("invalid-value", path, message, "name a numeric input; `when` can fix a category")

    def _winners(self, labels: Sequence[Label], path: KeyPath, subject: str) -> Iterator[Fault]:
        basis = (("classes",),)
        if labels and not self._classes:
            message = f"{subject} names a class, but the model has none"
            yield Fault("unknown-name", path, message, "add `classes`, or use `within`", relies_on=basis)
            return
        for label in labels:
            if label_text(label) not in self._classes:
                yield self._unknown(label, "class", self._net.classes, path, subject, basis)

    def _unknown_input(self, name: str, path: KeyPath, subject: str) -> Fault:
        return self._unknown(name, "input", self._input_names, path, subject, (("inputs",), any_name("inputs")))

    def _unknown(
        self, name: Cell, noun: str, known: Sequence[Label], path: KeyPath, subject: str, basis: tuple[KeyPath, ...]
    ) -> Fault:
        self._guesses_left -= 1
        advice = (_guess(name, known) if self._guesses_left >= 0 else None) or f"the model has {listing(known)}"
        message = f"{subject} names {'null' if name is None else quote(name)}, which is no {noun}"
        return Fault("unknown-name", path, message, advice, relies_on=basis)


def _guess(name: Cell, known: Sequence[Label]) -> str | None:
    if name is None:
        return "an input that `when` names is never missing; name the category that `missing` gives"
    if advice := label_advice(name, known):
        return advice
    by_text = {label_text(label): label for label in known}
    if all(part.strip() in by_text for part in label_text(name).split(",")):
        return "several go in square brackets"
    guess = closest(label_text(name), by_text)
    return guess and f"did you mean {quote(by_text[guess])}?"


def _one_claim(claim: Property, path: KeyPath, subject: str) -> Iterator[Fault]:
    data = claim.data
    made = [key for key in CLAIMS if key in data]
    if not made:
        basis = (path, *((*path, key) for key in CLAIMS))
        advice = "add `within`, `class`, `rising` or `falling`"
        yield Fault("missing-key", path, f"{subject} claims nothing", advice, relies_on=basis)
    elif len(made) > 1:
        message = f"{subject} has both `{made[0]}` and `{made[1]}`"
        advice = "give each claim a property of its own, which starts with `- name:`"
        yield Fault("conflicting-keys", (*path, made[1]), message, advice, relies_on=(("properties",),))


def _limits(ends: Interval, path: KeyPath, subject: str) -> Iterator[Fault]:
    low, high = closed(ends)
    if not all(end is None or math.isfinite(end) for end in ends):
        yield Fault("not-finite", path, "a limit must be finite", "use null for an open end")
    elif low > high:
        yield Fault("invalid-value", path, f"{subject} holds {quote(path[-1])} from {low} down to {high}", "swap them")
