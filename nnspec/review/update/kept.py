"""Adding to a source what only the file has, and saying what was replaced and what was kept."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from nnspec.core.activations import describe
from nnspec.core.columns import Cell, Column, Example, Input
from nnspec.core.network import Network
from nnspec.diagnostics import NnspecError, count, error, listing, quote
from nnspec.review.align.pairing import Pairing
from nnspec.review.update.columns import Arranged
from nnspec.review.update.readings import SCALING, Reading, endings

_KEPT_IF_LACKING = ("clip", "missing")


@dataclass
class Filled:
    network: Network
    examples: Pairing
    notes: list[str]


def fill_in(old: Network, arranged: Arranged, new: Network, reading: Reading) -> Filled:
    """`new` is the arranged source as `reading` reads it."""
    notes = [f"replaced the weights, taking the source as {reading}: {_shape(old)} is now {_shape(new)}"]
    partners = arranged.partners(old)
    inputs = _inputs(partners, new.inputs, notes)
    notes += _scaling_notes([*zip(partners, inputs, strict=True), *zip(old.outputs, new.outputs, strict=True)], reading)
    notes += _activation_notes(old, arranged.network, new)
    if old.classes and not new.classes:
        notes.append(f"kept the classes {listing(old.classes)}, which the source lacks")
    if new.precision != old.precision:
        notes.append(f"replaced the precision {old.precision} with {new.precision}")
    if differing := [
        key for key in ("description", "metadata") if getattr(new, key) not in (None, {}, getattr(old, key))
    ]:
        notes.append(f"kept this file's {' and '.join(differing)}, not the source's")
    examples, pairing = _examples(old, arranged, inputs, notes)
    try:
        net = old.replace(
            layers=new.layers,
            inputs=inputs,
            outputs=new.outputs,
            classes=new.classes or old.classes,
            cutoff=_cutoff(old, new, notes),
            precision=new.precision,
            examples=examples,
        )
    except NnspecError as caught:
        if caught.diagnostics[0].code != "cutoff":
            raise
        # The usual advice, to add a cutoff, leads nowhere: it would be dropped with the old activation.
        activation = describe(new.layers[-1].activation_of(0))
        advice = f"give this file's output the activation {activation} and a `cutoff` that suits it, then update again"
        raise error("cutoff", "the source's output needs another cutoff than this file has", advice) from None
    return Filled(net, pairing, notes)


def _shape(net: Network) -> str:
    return "-".join(map(str, net.topology))


def _inputs(partners: Sequence[Input | None], columns: Sequence[Input], notes: list[str]) -> list[Input]:
    inputs, blank = [], Input()
    events = defaultdict(list)
    for old, column in zip(partners, columns, strict=True):
        for key in _KEPT_IF_LACKING:
            ours, theirs, unset = getattr(old or blank, key), getattr(column, key), getattr(blank, key)
            if ours in (unset, theirs):
                continue
            if theirs != unset:
                events["replaced", key, ""].append(column.name)
            elif column.categories and ours not in column.categories:
                events["dropped", key, ", with its category"].append(column.name)
            else:
                events["kept", key, ", which the source lacks"].append(column.name)
                column = replace(column, **{key: ours})
        inputs.append(column)
    notes += [f"{verb} `{key}` of {listing(names)}{why}" for (verb, key, why), names in events.items()]
    return inputs


def _scaling_notes(pairs: Sequence[tuple[Column | None, Column]], reading: Reading) -> list[str]:
    events = defaultdict(list)
    for old, new in pairs:
        if old is None:
            if reading == "bare":
                events["gave no scaling to the new input"].append(new.name)
        elif any(getattr(old, key) != getattr(new, key) for key in SCALING):
            verb = "added" if not old.is_scaled else "replaced" if new.is_scaled else "dropped"
            events[f"{verb} the scaling of"].append(new.name)
        elif old.is_scaled:
            events["kept the scaling of"].append(new.name)
    return [f"{event} {listing(names)}" for event, names in events.items()]


def _activation_notes(old: Network, source: Network, new: Network) -> Iterator[str]:
    before, given, after = (", ".join(dict.fromkeys(map(str, endings(net)))) for net in (old, source, new))
    if endings(old) != endings(new):
        yield f"replaced the last activation {before} with {after}"
    elif given != after:
        yield f"kept the last activation {after}, which the source lacks"


def _cutoff(old: Network, new: Network, notes: list[str]) -> float | None:
    if new.cutoff != new.default_cutoff:
        if old.cutoff not in (None, new.cutoff):
            notes.append(f"replaced the cutoff {old.cutoff} with {new.cutoff}")
        return new.cutoff
    fits = endings(old) == endings(new)  # After another activation, the number would mean something else.
    if old.cutoff != old.default_cutoff:
        why = "which the source lacks" if fits else "because the output has another activation now"
        notes.append(f"{'kept' if fits else 'dropped'} the cutoff {old.cutoff}, {why}")
    return old.cutoff if fits else None


def _examples(
    old: Network, arranged: Arranged, inputs: Sequence[Input], notes: list[str]
) -> tuple[list[Example], Pairing]:
    """The file's examples on the new inputs, but for those that the model can no longer take."""
    positions = arranged.inputs.old.tolist()
    added = {column.name: _neutral_cell(column) for column in inputs[len(positions) :]}
    if added and old.examples:
        values = ", ".join(f"{quote(name)} is {'missing' if v is None else quote(v)}" for name, v in added.items())
        notes.append(f"in every example {values}: edit that where it matters")
    labels = [(i, set(column.categories)) for i, column in enumerate(inputs) if column.categories]
    examples = {}
    for index, example in enumerate(old.examples):
        row = (*(example.input[position] for position in positions), *added.values())
        if all(inputs[i].missing is not None if row[i] is None else row[i] in known for i, known in labels):
            examples[index] = Example(row, example.output)
    pairing = Pairing(len(old.examples), len(examples))
    pairing.link(list(examples), range(len(examples)))
    if dropped := (pairing.removed + 1).tolist():
        notes.append(f"dropped {count(len(dropped), 'example')} whose category is gone: number {listing(dropped)}")
    return list(examples.values()), pairing


def _neutral_cell(column: Input) -> Cell:
    if column.missing is not None:
        return None
    return column.categories[0] if column.categories else float(np.clip(column.to_raw(np.array(0.0)), *column.bounds))
