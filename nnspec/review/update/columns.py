"""Putting a source's inputs, categories, outputs and classes in the order of the file that it updates."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from nnspec.core.columns import Cell, Column, Input, Label, label_text
from nnspec.core.names import default_output_names
from nnspec.core.network import Network
from nnspec.core.rows.matching import fold, has_default_names
from nnspec.diagnostics import NnspecError, count, error, listing, quote
from nnspec.review.align.alignment import has_default_outputs, input_starts
from nnspec.review.align.pairing import NONE, Pairing
from nnspec.review.update.weights import fold_inputs, reorder


@dataclass
class Arranged:
    """The source's function, under the file's column names and in its order. What the file lacks comes last."""

    network: Network
    inputs: Pairing
    """From the file's inputs to those of `network`. The outputs pair by position."""
    notes: list[str] = field(default_factory=list)

    def partners(self, old: Network) -> list[Input | None]:
        """For each input of `network`, the file's."""
        return [None if index == NONE else old.inputs[index] for index in self.inputs.old_of.tolist()]


def arrange(old: Network, source: Network) -> Arranged:
    notes: list[str] = []
    source = source.replace(examples=(), properties=())
    file_is_named, source_is_named = (not has_default_names(net.inputs) for net in (old, source))
    if not source_is_named and not any(column.categories for column in source.inputs):
        source = _grouped_like(old, source)
    pairing = _match_inputs(old.inputs, source.inputs, by_position=not (file_is_named and source_is_named))
    if file_is_named != source_is_named:
        lacking = "the source has no names for them" if file_is_named else "this file had no names; it has the source's"
        notes.append(f"matched the inputs by position, because {lacking}")
    notes += _set_changes(("input", "inputs"), "", _names(old.inputs), _names(source.inputs), pairing)

    inputs, slots, starts = [], [], input_starts(source)
    for position in [*pairing.new.tolist(), *pairing.added.tolist()]:
        column, order = source.inputs[position], list(range(source.inputs[position].width))
        if (index := pairing.old_of[position]) != NONE:
            column, order = _in_terms_of(old.inputs[index], column, notes)
            column = replace(column, name=old.inputs[index].name) if file_is_named else column
        inputs.append(column)
        slots += [starts[position] + k for k in order]
    placed = Pairing(len(old.inputs), len(inputs))
    placed.link(pairing.old, range(len(pairing.old)))

    order = _match_outputs(old, source)
    names = _names(old.outputs)
    if has_default_outputs(old) and not old.classes:
        names = [source.outputs[position].name for position in order]
    elif has_default_outputs(source) and not source.classes and len(order) > 1:
        notes.append("matched the outputs by position, because the source has no names for them")
    classes = [source.classes[i] for i in order] if len(source.classes) == len(order) else source.classes
    net = source.replace(
        layers=reorder(source, slots, order, names),
        inputs=inputs,
        outputs=[replace(source.outputs[position], name=name) for position, name in zip(order, names, strict=True)],
        classes=old.classes if old.classes and classes else classes,
    )
    return Arranged(net, placed, notes)


def _grouped_like(old: Network, source: Network) -> Network:
    """A source without names has an input for each category. Its scaling of those goes into its weights."""
    if source.topology[0] != old.topology[0]:
        raise _mismatch(f"the source has {count(source.topology[0], 'input neuron')}, and this file {old.topology[0]}")
    inputs, ends = [], np.tile([0.0, 1.0], (old.topology[0], 1))
    for column, start in zip(old.inputs, input_starts(old), strict=False):
        inputs.append(
            Input(categories=column.categories) if column.categories else replace(source.inputs[start], name="")
        )
        for slot in range(start, start + len(column.categories)):
            neuron = source.inputs[slot]
            clipped = np.clip(ends[slot], *neuron.bounds)
            ends[slot] = neuron.to_scaled(neuron.transform.apply(clipped) if neuron.transform else clipped)
    return fold_inputs(source, inputs, ends[:, 0], ends[:, 1] - ends[:, 0])


def _match_inputs(old: Sequence[Input], source: Sequence[Input], by_position: bool) -> Pairing:
    pairing = _by_name(_names(old), _names(source))
    if by_position and not pairing.is_complete and (pairing.old == pairing.new).all():
        pairing.link_by_position()
    if (by_position and not pairing.is_complete) or not len(pairing.old):
        raise _differing("inputs", _names(old), _names(source), pairing)
    for i, j in pairing.pairs():
        if bool(old[i].categories) != bool(source[j].categories):
            raise _mismatch(f"{quote(old[i].name)} has categories in only one of the source and this file")
    return pairing


def _in_terms_of(old: Input, column: Input, notes: list[str]) -> tuple[Input, list[int]]:
    """A source's input with the file's spelling and order of categories, and where the source has each."""
    if not column.categories:
        return column, [0]
    pairing = _by_name(old.categories, column.categories)
    if not len(pairing.old):
        raise _differing(f"categories of {quote(old.name)}", old.categories, column.categories, pairing)
    notes += _set_changes(
        ("category", "categories"), f" of {quote(old.name)}", old.categories, column.categories, pairing
    )
    spelling: dict[Cell, Label] = {label: label for label in column.categories}
    spelling |= {column.categories[j]: old.categories[i] for i, j in pairing.pairs()}
    order = [*pairing.new.tolist(), *pairing.added.tolist()]
    categories = tuple(spelling[column.categories[position]] for position in order)
    missing, unknown = spelling.get(column.missing), spelling.get(column.unknown)
    return replace(column, categories=categories, missing=missing, unknown=unknown), order


def _match_outputs(old: Network, source: Network) -> list[int]:
    """Where the source has each of the file's outputs."""
    size = len(old.outputs)
    if len(source.outputs) != size:
        raise _mismatch(f"the source has {count(len(source.outputs), 'output')}, and this file {size}")
    by_class = None
    if old.classes and source.classes:
        if (old.winner, source.winner) == ("smallest", "largest"):
            message = "the source's class is that of its largest output, and this file's that of its smallest"
            raise error("mismatch", message, "remove `winner` from this file, or leave out the source's classes")
        by_class = _positions("classes", old.classes, source.classes)
        if size == 1 and by_class != [0, 1]:
            scored = f"{quote(source.classes[1])}, and this file's {quote(old.classes[1])}"
            raise _mismatch(f"the source's output scores {scored}")
        by_class = by_class[:size]
    # One model may have as the names of its outputs what the other has as classes.
    blank = default_output_names(size, ())
    wanted, given = ([_names(net.outputs), default_output_names(size, net.classes)] for net in (old, source))
    if by_class and any(names in (blank, from_classes) for names, from_classes in (wanted, given)):
        return by_class
    candidates = [(a, b) for a in wanted for b in given if blank not in (a, b)]
    if not candidates:
        return list(range(size))
    agreeing = [] if by_class else [(a, b) for a, b in candidates if set(a) == set(b)]
    by_name = _positions("outputs", *(agreeing or candidates)[0])
    if by_class not in (None, by_name):
        raise _mismatch("the source gives its outputs other classes than this file does")
    return by_name


def _names(columns: Sequence[Column]) -> list[str]:
    return [column.name for column in columns]


def _by_name(old: Sequence[object], source: Sequence[object]) -> Pairing:
    pairing = Pairing(len(old), len(source))
    ours, theirs = list(map(label_text, old)), list(map(label_text, source))
    pairing.link_by(ours, theirs)
    pairing.link_by(list(map(fold, ours)), list(map(fold, theirs)))
    return pairing


def _positions(what: str, old: Sequence[object], source: Sequence[object]) -> list[int]:
    pairing = _by_name(old, source)
    if not pairing.is_complete:
        raise _differing(what, old, source, pairing)
    return list(pairing.new.tolist())


def _unpaired(old: Sequence[object], source: Sequence[object], pairing: Pairing) -> tuple[list[object], list[object]]:
    return [old[i] for i in pairing.removed], [source[j] for j in pairing.added]


def _set_changes(
    nouns: tuple[str, str], owner: str, old: Sequence[object], source: Sequence[object], pairing: Pairing
) -> list[str]:
    changes = zip(("removed", "added"), _unpaired(old, source, pairing), strict=True)
    one, several = nouns
    return [
        f"{verb} the {one if len(names) == 1 else several} {listing(names)}{owner}" for verb, names in changes if names
    ]


def _differing(what: str, old: Sequence[object], source: Sequence[object], pairing: Pairing) -> NnspecError:
    only = zip(("this file", "the source"), _unpaired(old, source, pairing), strict=True)
    return _mismatch(f"the {what} differ: " + "; ".join(f"only {who} has {listing(n)}" for who, n in only if n))


def _mismatch(message: str) -> NnspecError:
    return error("mismatch", message, "make the two agree, or replace the whole file with --force")
