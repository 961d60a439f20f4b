"""What differs between two networks, in the network's terms."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from nnspec.core.activations import describe
from nnspec.core.columns import Column, Input
from nnspec.core.network import Network
from nnspec.diagnostics import count, shorten
from nnspec.review.align.alignment import Alignment
from nnspec.review.align.examples import match_examples
from nnspec.review.align.pairing import Pairing
from nnspec.review.wording import contrasted, show, stored

Kind = Literal["changed", "added", "removed", "renamed", "reordered", "summary"]
Effect = Literal["interface", "function", "none"]
_MOST_LISTED = 20
_LARGEST = 5
_NUMBERED = re.compile("n[0-9]+")


@dataclass(frozen=True)
class Change:
    kind: Kind
    subject: str
    old: Any = None
    new: Any = None
    effect: Effect = "function"
    """What it can alter: how the model is called, what it computes, or neither."""
    detail: str = ""

    def __str__(self) -> str:
        if self.kind in ("changed", "renamed"):
            old, new = contrasted([show(self.old), show(self.new)], 200)
            return f"{self.subject}{' renamed' * (self.kind == 'renamed')}: {old} -> {new}"
        verb = "" if self.kind == "summary" else f" {self.kind}"
        return f"{self.subject}{verb}{': ' * bool(self.detail)}{self.detail}"


def changes(alignment: Alignment) -> Iterator[Change]:
    old, new = alignment.old, alignment.new
    for key in ("name", "description", "precision", "tolerance"):
        yield from _changed(key, getattr(old, key), getattr(new, key), "none")
    yield from _metadata("metadata", old.metadata, new.metadata)
    yield from _changed("topology", old.topology, new.topology)
    yield from _capped("inputs", list(_inputs(alignment)))
    yield from _layers(alignment)
    yield from _capped("outputs", list(_outputs(alignment)))
    yield from _changed("classes", old.classes, new.classes, "interface")
    yield from _changed("cutoff", old.cutoff, new.cutoff)
    yield from _examples(alignment)


def _changed(subject: str, old: Any, new: Any, effect: Effect = "function") -> Iterator[Change]:
    if old != new:
        yield Change("changed", subject, old, new, effect)


def _capped(subject: str, found: list[Change]) -> list[Change]:
    """A long list, cut short. The count that stands for the rest has their strongest effect."""
    if len(found) <= _MOST_LISTED:
        return found
    effect = min((change.effect for change in found[_LARGEST:]), key=("interface", "function", "none").index)
    rest = Change("summary", subject, effect=effect, detail=count(len(found) - _LARGEST, "more change"))
    return [*found[:_LARGEST], rest]


def _metadata(subject: str, old: Any, new: Any) -> Iterator[Change]:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        if json.dumps(old, sort_keys=True) != json.dumps(new, sort_keys=True):  # Python takes 1 and true for one value.
            yield Change("changed", subject, old, new, "none")
        return
    for key in old | new:
        if key in old and key in new:
            yield from _metadata(f"{subject}.{key}", old[key], new[key])
        else:
            kind: Kind = "added" if key in new else "removed"
            yield Change(kind, f"{subject}.{key}", old.get(key), new.get(key), "none", shorten(show((old | new)[key])))


def _members(
    group: str, prefix: str, pairing: Pairing, old: Sequence[Any], new: Sequence[Any], is_interface: bool
) -> Iterator[Change]:
    """The items that were reordered, removed, added or renamed."""
    presence: Effect = "interface" if is_interface else "function"
    naming: Effect = "interface" if is_interface else "none"
    if pairing.is_reordered:
        order = [old[i] for i in pairing.old_of.tolist() if i >= 0]
        yield Change("reordered", group, [old[i] for i in pairing.old], order, naming, shorten(show(order), 100))
    yield from (Change("removed", f"{prefix}{old[i]}", effect=presence) for i in pairing.removed)
    yield from (Change("added", f"{prefix}{new[j]}", effect=presence) for j in pairing.added)
    renamed = [(old[i], new[j]) for i, j in pairing.pairs() if old[i] != new[j]]
    if len(renamed) > 1 and not is_interface and all(_NUMBERED.fullmatch(name) for pair in renamed for name in pair):
        steps = ", ".join(f"{before} -> {after}" for before, after in renamed[:_LARGEST])
        yield Change("summary", group, effect=naming, detail=f"renumbered, {steps}{', ...' * bool(renamed[_LARGEST:])}")
    else:
        yield from (Change("renamed", f"{prefix}{before}", before, after, naming) for before, after in renamed)


def _scaling(subject: str, old: Column, new: Column) -> Iterator[Change]:
    for key in ("offset", "scale", "points"):
        yield from _changed(f"{subject} {key}", getattr(old, key), getattr(new, key))


def _inputs(alignment: Alignment) -> Iterator[Change]:
    old, new = alignment.old.inputs, alignment.new.inputs
    yield from _members("inputs", "input ", alignment.inputs, [c.name for c in old], [c.name for c in new], True)
    for i, j in alignment.inputs.pairs():
        if old[i] != new[j]:
            yield from _input(f"input {new[j].name}", old[i], new[j])


def _input(subject: str, old: Input, new: Input) -> Iterator[Change]:
    same_labels = set(old.categories) == set(new.categories)
    yield from _changed(f"{subject} categories", old.categories, new.categories, "none" if same_labels else "interface")
    now_required = new.missing is None
    yield from _changed(f"{subject} missing", old.missing, new.missing, "interface" if now_required else "function")
    yield from _changed(f"{subject} clip", old.clip, new.clip)
    yield from _scaling(subject, old, new)


def _outputs(alignment: Alignment) -> Iterator[Change]:
    old, new = alignment.old.outputs, alignment.new.outputs
    yield from _members("outputs", "output ", alignment.outputs, [c.name for c in old], [c.name for c in new], True)
    for i, j in alignment.outputs.pairs():
        yield from _scaling(f"output {new[j].name}", old[i], new[j])


def _layers(alignment: Alignment) -> Iterator[Change]:
    names = [[layer.name for layer in net.layers] for net in (alignment.old, alignment.new)]
    yield from _members("layers", "layer ", alignment.layers, names[0], names[1], False)
    retrained = alignment.retrained()
    for index, pairing in sorted(alignment.neurons.items()):
        old, new = alignment.old.layers[index], alignment.partner(index)
        yield from _changed(f"{new.name} activation", describe(old.activation), describe(new.activation))
        if alignment.is_rewired(index):
            yield Change("summary", new.name, detail="reads another layer, so its weights are not compared")
        found: list[Change] = []
        if pairing is not alignment.outputs:
            found += _members(f"{new.name} neurons", f"{new.name}.", pairing, old.names, new.names, False)
        for i, j in pairing.pairs() if old.overrides or new.overrides else ():
            if i in old.overrides or j in new.overrides:
                activations = describe(old.activation_of(i)), describe(new.activation_of(j))
                found += _changed(f"{new.label(j)} activation", *activations)
        yield from _capped(new.name, found)
        yield from _numbers(alignment, index, index in retrained)


def _numbers(alignment: Alignment, index: int, retrained: bool) -> Iterator[Change]:
    """Each changed weight and threshold of a layer or, if there are many, a summary and the largest."""
    old, new = alignment.numbers(index)
    places = np.flatnonzero(old != new)
    if not len(places):
        return
    layer = alignment.partner(index)
    if len(places) > (_LARGEST if retrained else _MOST_LISTED):
        with np.errstate(over="ignore"):
            gaps = np.abs(new.ravel()[places] - old.ravel()[places])
            sizes = f"by {gaps.mean():.3g} on average and {gaps.max():.3g} at most"
        detail = f"{'retrained, ' * retrained}{len(places):,} of {old.size:,} numbers changed, {sizes}; the largest:"
        yield Change("summary", layer.name, detail=detail)
        large = np.flatnonzero(gaps >= np.partition(gaps, -_LARGEST)[-_LARGEST])
        places = places[large[np.argsort(-gaps[large], kind="stable")[:_LARGEST]]]
    neurons, sources = alignment.neurons[index].new, alignment.sources(index).new
    names = alignment.new.source_names(int(alignment.layers.new_of[index]))
    for row, column in zip(*np.divmod(places, old.shape[1]), strict=True):
        what = f"weight from {names[sources[column]]}" if column < len(sources) else "threshold"
        change = Change("changed", f"{layer.label(neurons[row])} {what}", old[row, column], new[row, column])
        yield _as_stored(change, alignment.old, alignment.new)


def _as_stored(change: Change, old: Network, new: Network) -> Change:
    """Numbers as the files spell them, unless two precisions would spell different numbers alike."""
    values = stored(change.old, old), stored(change.new, new)
    before, after = values if values[0] != values[1] else (float(change.old), float(change.new))
    return replace(change, old=before, new=after)


def _examples(alignment: Alignment) -> Iterator[Change]:
    old, new = alignment.old.examples, alignment.new.examples
    pairing, outputs = match_examples(alignment), alignment.outputs.pairs()

    def differ(before: tuple[float, ...] | None, after: tuple[float, ...] | None) -> bool:
        return any(before[i] != after[j] for i, j in outputs) if before and after else before != after

    recorded = sum(differ(old[i].output, new[j].output) for i, j in pairing.pairs())
    parts = [f"{len(pairing.added):,} added"] * bool(len(pairing.added))
    parts += [f"{len(pairing.removed):,} removed"] * bool(len(pairing.removed))
    parts += [f"other outputs expected for {count(recorded, 'example')}"] * bool(recorded)
    parts += ["reordered"] * pairing.is_reordered
    if parts:
        yield Change("summary", "examples", effect="none", detail=", ".join(parts))
