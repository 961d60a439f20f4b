"""What differs between two networks, in the network's terms and in the order of its file."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np

from nnspec.core.activations import describe
from nnspec.core.keys import KEYS, Effect, Key, same, settings
from nnspec.diagnostics import count, shorten
from nnspec.review.align.alignment import Alignment
from nnspec.review.align.examples import match_examples
from nnspec.review.align.pairing import NONE, Pairing
from nnspec.review.align.properties import in_new_names, match_properties
from nnspec.review.wording import apart, contrasted, number_name, show, stored

Kind = Literal["changed", "added", "removed", "renamed", "reordered", "summary"]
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
    detail: str = ""
    brief: bool = False
    """Whether a few digits of the two numbers will do in a report."""

    def __str__(self) -> str:
        title = self.subject if self.kind in ("changed", "summary") else f"{self.subject} {self.kind}"
        if self.kind in ("changed", "renamed"):
            old, new = apart(self.old, self.new) if self.brief else contrasted([show(self.old), show(self.new)], 200)
            return f"{title}: {old} -> {new}, {self.detail}" if self.detail else f"{title}: {old} -> {new}"
        return f"{title}: {self.detail}" if self.detail else title


def changes(alignment: Alignment) -> Iterator[Change]:
    for key in KEYS["model"]:
        if key.name in _ALIGNED:
            yield from _ALIGNED[key.name](alignment)
        elif key.name != "nnspec":
            yield from _setting(key.name, key, alignment.old, alignment.new)


def _setting(subject: str, key: Key, old: object, new: object) -> Iterator[Change]:
    before, after, effect = key.data(old), key.data(new), key.affects
    if isinstance(key.default, dict):
        yield from _entries(subject, before, after, effect)
    elif not same(before, after):
        if key.name == "categories" and set(map(repr, before)) == set(map(repr, after)):
            effect = "none"  # The weights are compared by label.
        elif key.name in ("missing", "unknown") and after is None:
            effect = "interface"  # Cells that were taken are now refused.
        yield Change("changed", subject, before, after, effect)


def _entries(subject: str, old: Any, new: Any, effect: Effect) -> Iterator[Change]:
    """Mappings, key by key."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        if not same({"": old}, {"": new}):
            yield Change("changed", subject, old, new, effect)
        return
    for key, value in (old | new).items():
        if key in old and key in new:
            yield from _entries(f"{subject}.{key}", old[key], new[key], effect)
        else:
            kind: Kind = "added" if key in new else "removed"
            yield Change(kind, f"{subject}.{key}", old.get(key), new.get(key), effect, shorten(show(value)))


def _capped(subject: str, found: list[Change]) -> list[Change]:
    """A long list, cut short. The count that stands for the rest has their strongest effect."""
    if len(found) <= _MOST_LISTED:
        return found
    effect = min((change.effect for change in found[_LARGEST:]), key=get_args(Effect).index)
    rest = Change("summary", subject, effect=effect, detail=count(len(found) - _LARGEST, "more change"))
    return [*found[:_LARGEST], rest]


def _members(
    group: str, prefix: str, pairing: Pairing, old: Sequence[str], new: Sequence[str], presence: Effect
) -> Iterator[Change]:
    """The items that were reordered, removed, added or renamed. `presence` is what adding one affects."""
    naming: Effect = "interface" if presence == "interface" else "none"
    if pairing.is_reordered:
        order = [old[i] for i in pairing.old_of.tolist() if i != NONE]
        yield Change("reordered", group, [old[i] for i in pairing.old], order, naming, shorten(show(order), 100))
    yield from (Change("removed", f"{prefix}{old[i]}", effect=presence) for i in pairing.removed)
    yield from (Change("added", f"{prefix}{new[j]}", effect=presence) for j in pairing.added)
    renamed = [(old[i], new[j]) for i, j in pairing.pairs() if old[i] != new[j]]
    if len(renamed) > 1 and naming == "none" and all(_NUMBERED.fullmatch(name) for pair in renamed for name in pair):
        steps = [f"{before} -> {after}" for before, after in renamed[:_LARGEST]]
        more = ", ..." if renamed[_LARGEST:] else ""
        yield Change("summary", group, effect=naming, detail=f"renumbered, {', '.join(steps)}{more}")
    else:
        yield from (Change("renamed", f"{prefix}{before}", before, after, naming) for before, after in renamed)


def _precision(alignment: Alignment) -> Iterator[Change]:
    """One line, which stands for all the numbers that it rounds."""
    before, after = alignment.old.precision, alignment.new.precision
    if before == after:
        return
    pairs = map(alignment.numbers, alignment.layers.old.tolist())
    with np.errstate(over="ignore"):
        gaps = np.concatenate([np.abs(new - old)[(old != new) & ~alignment.changed(old, new)] for old, new in pairs])
    detail = f"which moves {count(len(gaps), 'number')} by {gaps.max():.3g} at most" if len(gaps) else ""
    yield Change("changed", "precision", before, after, "function" if detail else "none", detail)


def _topology(alignment: Alignment) -> Iterator[Change]:
    if alignment.old.topology != alignment.new.topology:
        only_moved = all(pairing.is_complete for pairing in (alignment.layers, *alignment.neurons.values()))
        effect: Effect = "none" if only_moved else "function"
        yield Change("changed", "topology", alignment.old.topology, alignment.new.topology, effect)


def _columns(alignment: Alignment, part: Literal["input", "output"]) -> list[Change]:
    pairing, old, new = (getattr(owner, f"{part}s") for owner in (alignment, alignment.old, alignment.new))
    found = list(_members(f"{part}s", f"{part} ", pairing, [c.name for c in old], [c.name for c in new], "interface"))
    for i, j in pairing.pairs():
        for key in settings(part) if old[i] != new[j] else ():
            found += _setting(f"{part} {new[j].name} {key.name}", key, old[i], new[j])
    return _capped(f"{part}s", found)


def _layers(alignment: Alignment) -> Iterator[Change]:
    names = [[layer.name for layer in net.layers] for net in (alignment.old, alignment.new)]
    yield from _members("layers", "layer ", alignment.layers, names[0], names[1], "function")
    retrained = alignment.retrained()
    for index in alignment.layers.old.tolist():
        old, new, pairing = alignment.old.layers[index], alignment.partner(index), alignment.neurons[index]
        yield from _sources(alignment, index)
        for key in settings("layer"):
            yield from _setting(f"{new.name} {key.name}", key, old, new)
        if old.activation != new.activation:
            yield Change("changed", f"{new.name} activation", describe(old.activation), describe(new.activation))
        found: list[Change] = []
        if index != len(alignment.old.layers) - 1:
            found += _members(f"{new.name} neurons", f"{new.name}.", pairing, old.names, new.names, "function")
        for i, j in pairing.pairs() if old.overrides or new.overrides else ():
            before, after = old.activation_of(i), new.activation_of(j)
            if before != after and (i in old.overrides or j in new.overrides):
                found.append(Change("changed", f"{new.label(j)} activation", describe(before), describe(after)))
        yield from _capped(new.name, found)
        yield from _numbers(alignment, index, index in retrained)


def _sources(alignment: Alignment, index: int) -> Iterator[Change]:
    """A source that was only renamed is no change here."""
    old, new, layer = alignment.old, alignment.new, alignment.partner(index)
    before, after = (
        list(map(net.layer_name, net.sources(i))) for net, i in ((old, index), (new, alignment.position(index)))
    )
    if not alignment.is_rewired(index):
        if alignment.sources(index).is_reordered:
            yield Change("reordered", f"{layer.name} sources", before, after, "none", shorten(show(after), 100))
    elif before != after and (layer.sources or old.layers[index].sources):
        yield Change("changed", f"{layer.name} sources", before, after)
    else:
        read = "other neurons" if alignment.sources(index).is_complete or before == after else "another layer"
        yield Change("summary", layer.name, detail=f"reads {read}, so its weights are not compared")


def _numbers(alignment: Alignment, index: int, retrained: bool) -> Iterator[Change]:
    """Each changed weight and threshold of a layer or, if there are many, a summary and the largest."""
    old, new = alignment.numbers(index)
    places = np.flatnonzero(alignment.changed(old, new))
    is_summary = len(places) > (_LARGEST if retrained else _MOST_LISTED)
    if is_summary:
        with np.errstate(over="ignore"):
            gaps = np.abs(new.ravel()[places] - old.ravel()[places])
            sizes = f"by {gaps.mean():.3g} on average and {gaps.max():.3g} at most"
        detail = f"{len(places):,} of {old.size:,} numbers changed, {sizes}; the largest:"
        yield Change("summary", alignment.partner(index).name, detail=f"retrained, {detail}" if retrained else detail)
        large = np.flatnonzero(gaps >= np.partition(gaps, -_LARGEST)[-_LARGEST])
        places = places[large[np.argsort(-gaps[large], kind="stable")[:_LARGEST]]]
    neurons, weights = alignment.neurons[index].new, [*alignment.weights(index).new, alignment.partner(index).inputs]
    for row, column in zip(*np.divmod(places, old.shape[1]), strict=True):
        subject = number_name(alignment.new, alignment.position(index), neurons[row], weights[column])
        values = stored(old[row, column], alignment.old), stored(new[row, column], alignment.new)
        yield Change("changed", subject, *values, brief=is_summary)


def _examples(alignment: Alignment) -> Iterator[Change]:
    old, new = alignment.old.examples, alignment.new.examples
    if old == new and (alignment.old.inputs, alignment.old.outputs) == (alignment.new.inputs, alignment.new.outputs):
        return
    pairing, outputs = match_examples(alignment), alignment.outputs.pairs()

    def differ(before: tuple[float, ...] | None, after: tuple[float, ...] | None) -> bool:
        return any(before[i] != after[j] for i, j in outputs) if before and after else before != after

    recorded = sum(differ(old[i].output, new[j].output) for i, j in pairing.pairs())
    parts = {
        f"{len(pairing.added):,} added": len(pairing.added),
        f"{len(pairing.removed):,} removed": len(pairing.removed),
        f"other outputs expected for {count(recorded, 'example')}": recorded,
        "reordered": pairing.is_reordered,
    }
    if detail := ", ".join(words for words, happened in parts.items() if happened):
        yield Change("summary", "examples", effect="none", detail=detail)


def _properties(alignment: Alignment) -> list[Change]:
    """One that only follows a renamed column or label has not changed."""
    old, new = in_new_names(alignment), alignment.new.properties
    pairing = match_properties(old, new)
    found = list(_members("properties", "property ", pairing, [a.name for a in old], [a.name for a in new], "none"))
    for i, j in pairing.pairs():
        found += _entries(f"property {new[j].name}", old[i].data | {"name": new[j].name}, new[j].data, "none")
    return _capped("properties", found)


_ALIGNED: Mapping[str, Callable[[Alignment], Iterable[Change]]] = {
    "precision": _precision,
    "topology": _topology,
    "inputs": lambda alignment: _columns(alignment, "input"),
    "outputs": lambda alignment: _columns(alignment, "output"),
    "layers": _layers,
    "examples": _examples,
    "properties": _properties,
}
"""The keys that need the alignment. Any other is compared as one value."""
