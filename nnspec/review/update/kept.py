"""Adding to a source what only the file has, and saying what was replaced and what was kept."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nnspec.core.activations import describe
from nnspec.core.columns import Cell, Column, Example, Input
from nnspec.core.keys import same, settings
from nnspec.core.network import Network
from nnspec.core.properties import Property
from nnspec.diagnostics import NnspecError, count, error, listing, quote
from nnspec.review.align.pairing import Pairing
from nnspec.review.update.columns import Arranged
from nnspec.review.update.readings import SCALING, Reading, endings, raw_value


@dataclass
class Filled:
    network: Network
    examples: Pairing | None
    """None if they all stay as they are."""
    notes: list[str]


def fill_in(old: Network, arranged: Arranged, new: Network, reading: Reading) -> Filled:
    """`new` is the arranged source as `reading` reads it."""
    notes = [f"replaced the weights, taking the source as {reading}: {_shape(old)} is now {_shape(new)}"]
    partners = arranged.partners(old)
    inputs = _inputs(partners, new.inputs, notes)
    notes += _scaling_notes([*zip(partners, inputs, strict=True), *zip(old.outputs, new.outputs, strict=True)], reading)
    notes += _activation_notes(old, arranged.network, new)
    examples, pairing = _examples(old, arranged, inputs, notes)
    changes = _settings(old, new, notes) | {"layers": new.layers, "inputs": inputs, "outputs": new.outputs}
    try:
        net = old.replace(**changes, examples=examples, properties=_properties(old, arranged))
    except NnspecError as caught:
        raise _explained(caught, new) from None
    return Filled(net, pairing, notes)


def _explained(caught: NnspecError, new: Network) -> NnspecError:
    """Why what the file keeps does not suit the source. A rule's own advice is for a file that is invalid already."""
    first = caught.diagnostics[0]
    if first.code == "cutoff":
        activation = describe(new.layers[-1].activation_of(0))
        advice = f"give this file's output the activation {activation} and a `cutoff` that suits it, then update again"
        return error("cutoff", "the source's output needs another cutoff than this file has", advice)
    return error("mismatch", f"after the update, {first.message}", "change that in this file, then update again")


def _shape(net: Network) -> str:
    return "-".join(map(str, net.topology))


def _settings(old: Network, new: Network, notes: list[str]) -> dict[str, Any]:
    """The model's own settings, each from where the table of keys says."""
    taken = {}
    for key in (key for key in settings("model") if key.update != "target"):
        ours, theirs = key.value(old), key.value(new)
        if key.update == "source" or key.is_set(new):
            taken[key.name] = theirs
            if ours not in (None, ()) and not same(ours, theirs):
                notes.append(f"replaced the {key.name} {_shown(ours)} with {_shown(theirs)}")
        elif key.name == "cutoff" and endings(old) != endings(new):
            taken[key.name] = None
            if key.is_set(old):
                notes.append(f"dropped the cutoff {ours}, because the output has another activation now")
        else:
            taken[key.name] = ours
            if key.is_set(old):
                notes.append(f"kept the {key.name} {_shown(ours)}, which the source lacks")
    return taken


def _shown(value: object) -> str:
    return listing(value) if isinstance(value, tuple) else str(value)


def _inputs(partners: Sequence[Input | None], columns: Sequence[Input], notes: list[str]) -> list[Input]:
    keys = [key for key in settings("input") if key.update == "source if set"]
    inputs, events = [], defaultdict(list)
    for old, column in zip(partners, columns, strict=True):
        for key in keys:
            if old is None or not key.is_set(old) or same(key.value(old), key.value(column)):
                continue
            if key.is_set(column):
                events["replaced", key.name, ""].append(column.name)
            elif why := _why_not_kept(key.name, old, column):
                events["dropped", key.name, f", {why}"].append(column.name)
            else:
                events["kept", key.name, ", which the source lacks"].append(column.name)
                column = replace(column, **{key.name: key.value(old)})
        ends = tuple(None if end is None else float(np.clip(end, *column.bounds)) for end in column.range)
        if ends != column.range:  # Nothing is lost, since values past a clip act as the clip does.
            events["narrowed", "range", " to its clip"].append(column.name)
            column = replace(column, range=(ends[0], ends[1]))
        inputs.append(column)
    notes += [f"{verb} `{key}` of {listing(names)}{why}" for (verb, key, why), names in events.items()]
    return inputs


def _why_not_kept(key: str, old: Input, new: Input) -> str | None:
    if new.categories:
        return "with its category" if new.position(getattr(old, key)) is None else None
    if key == "missing" and _marks_empty_cells(old):
        return "which was a mark for the old neurons to find"
    if key == "clip" and _marks_empty_cells(new) and old.clip[1] is not None:
        return "which would hide the source's mark for an empty cell"
    return None


def _marks_empty_cells(column: Input) -> bool:
    """Where neurons must see that a cell was empty, `from_sklearn` gives it a `missing` far past any real value."""
    return abs(column.missing_cell) > 1e30  # An update may have scaled it.


def _scaling_notes(pairs: Sequence[tuple[Column | None, Column]], reading: Reading) -> list[str]:
    events = defaultdict(list)
    for old, new in pairs:
        if old is None:
            if reading == "bare":
                events["gave no scaling to the new input"].append(new.name)
        elif any(getattr(old, key) != getattr(new, key) for key in SCALING):
            verb = "added" if not old.has_scaling else "replaced" if new.has_scaling else "dropped"
            events[f"{verb} the scaling of"].append(new.name)
        elif old.has_scaling:
            events["kept the scaling of"].append(new.name)
    return [f"{event} {listing(names)}" for event, names in events.items()]


def _activation_notes(old: Network, source: Network, new: Network) -> Iterator[str]:
    before, given, after = (", ".join(dict.fromkeys(map(str, endings(net)))) for net in (old, source, new))
    if endings(old) != endings(new):
        yield f"replaced the last activation {before} with {after}"
    elif given != after:
        yield f"kept the last activation {after}, which the source lacks"


def _properties(old: Network, arranged: Arranged) -> list[Property]:
    """A file without names for its columns has taken the source's."""
    new = arranged.network
    inputs = {old.inputs[i].name: new.inputs[j].name for i, j in arranged.inputs.pairs()}
    outputs = {ours.name: theirs.name for ours, theirs in zip(old.outputs, new.outputs, strict=True)}
    return [claim.renamed(inputs, outputs) for claim in old.properties]


def _examples(
    old: Network, arranged: Arranged, inputs: Sequence[Input], notes: list[str]
) -> tuple[Sequence[Example], Pairing | None]:
    """The file's examples on the new inputs, but for those that the model can no longer take."""
    if arranged.inputs.is_complete and not any(column.categories for column in inputs):
        return old.examples, None
    positions = arranged.inputs.old.tolist()
    added = {column.name: _neutral_cell(column) for column in inputs[len(positions) :]}
    if added and old.examples:
        values = ", ".join(f"{quote(name)} is {'missing' if v is None else quote(v)}" for name, v in added.items())
        notes.append(f"in every example {values}: edit that where it matters")
    labelled = [(i, column) for i, column in enumerate(inputs) if column.categories]
    examples = {}
    for index, example in enumerate(old.examples):
        row = [*(example.input[position] for position in positions), *added.values()]
        for i, column in labelled:
            if row[i] is not None and column.position(row[i]) is None and column.unknown is not None:
                row[i] = column.unknown
        if all(column.position(column.missing if row[i] is None else row[i]) is not None for i, column in labelled):
            examples[index] = Example(tuple(row), example.output)
    pairing = Pairing(len(old.examples), len(examples))
    pairing.link(list(examples), range(len(examples)))
    if dropped := (pairing.removed + 1).tolist():
        notes.append(f"dropped {count(len(dropped), 'example')} whose category is gone: number {listing(dropped)}")
    return list(examples.values()), pairing


def _neutral_cell(column: Input) -> Cell:
    if column.missing is not None:
        return None
    return column.categories[0] if column.categories else float(np.clip(raw_value(column, 0.0), *column.domain))
