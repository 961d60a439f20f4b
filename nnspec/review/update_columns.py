"""Fitting a source's inputs, outputs and classes to those of the file that it updates. The file's order stays."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Generic, TypeVar

from nnspec.core.columns import NO_CLIP, Column, Input, Label, Output
from nnspec.core.names import default_output_names
from nnspec.core.network import Network
from nnspec.core.rows.matching import NameIndex, has_default_names
from nnspec.diagnostics import NnspecError, count, error, listing, quote
from nnspec.review.align.alignment import has_default_outputs, slot_starts

C = TypeVar("C", bound=Column)


@dataclass
class Fit(Generic[C]):
    order: list[int]
    """For each of the file's input or output neurons, its position in the source."""
    columns: list[C]
    notes: list[str] = field(default_factory=list)
    classes: tuple[Label, ...] = ()
    cutoff: float | None = None


def fit_inputs(old: Network, source: Network) -> Fit[Input]:
    fit: Fit[Input] = Fit([], [])
    if has_default_names(source.inputs) and not any(column.categories for column in source.inputs):
        if source.topology[0] != old.topology[0]:
            raise _mismatch(
                f"the source has {count(source.topology[0], 'input neuron')}, and this file {old.topology[0]}"
            )
        fit.order = list(range(old.topology[0]))
        starts = slot_starts(old)
        partners = [
            _spread(c, source.inputs[start : start + c.width]) for c, start in zip(old.inputs, starts, strict=False)
        ]
    else:
        nameless = has_default_names(old.inputs) or has_default_names(source.inputs)
        positions = _positions("inputs", _names(old.inputs), _names(source.inputs), nameless)
        starts = slot_starts(source)
        partners = [source.inputs[position] for position in positions]
        for column, partner, position in zip(old.inputs, partners, positions, strict=True):
            fit.order += [starts[position] + k for k in _category_positions(column, partner)]
    if has_default_names(old.inputs) != has_default_names(source.inputs):
        fit.notes.append(f"matched the inputs by position, because {_nameless(has_default_names(old.inputs))}")
    adopt = has_default_names(old.inputs) and not has_default_names(source.inputs)
    for column, scaled, partner in zip(
        old.inputs, _scaled(old.inputs, partners, "input", fit.notes), partners, strict=True
    ):
        clip = column.clip if partner.clip == NO_CLIP else partner.clip
        missing = column.missing if partner.missing is None else partner.missing
        name = partner.name if adopt else column.name
        fit.columns.append(replace(scaled, name=name, clip=clip, missing=missing))
    for key in ("clip", "missing", "categories"):
        unset = getattr(Input(), key)
        kept = [
            c.name for c, p in zip(old.inputs, partners, strict=True) if getattr(c, key) != unset == getattr(p, key)
        ]
        fit.notes += [f"kept `{key}` of {listing(kept)}, which the source lacks"] * bool(kept)
    return fit


def fit_outputs(old: Network, source: Network) -> Fit[Output]:
    if len(source.outputs) != len(old.outputs):
        raise _mismatch(f"the source has {count(len(source.outputs), 'output')}, and this file {len(old.outputs)}")
    fit: Fit[Output] = Fit(_output_positions(old, source), [])
    partners = [source.outputs[position] for position in fit.order]
    fit.columns = _scaled(old.outputs, partners, "output", fit.notes)
    if has_default_outputs(old) and not old.classes:
        fit.columns = [
            replace(column, name=partner.name) for column, partner in zip(fit.columns, partners, strict=True)
        ]
    elif has_default_outputs(source) and not source.classes and len(partners) > 1:
        fit.notes.append(f"matched the outputs by position, because {_nameless(False)}")
    is_one_each = len(source.classes) == len(partners)
    fit.classes = old.classes or (tuple(source.classes[i] for i in fit.order) if is_one_each else source.classes)
    if old.classes and not source.classes:
        fit.notes.append(f"kept the classes {listing(old.classes)}, which the source lacks")
    if source.cutoff != source.default_cutoff:
        fit.cutoff = source.cutoff
    elif old.cutoff != old.default_cutoff and old.layers[-1].activation_of(0) == source.layers[-1].activation_of(0):
        fit.cutoff = old.cutoff  # After another activation, it would mean something else.
        fit.notes.append(f"kept the cutoff {old.cutoff}, which the source lacks")
    elif old.cutoff != old.default_cutoff:
        fit.notes.append(f"dropped the cutoff {old.cutoff}, because the output has another activation now")
    return fit


def _output_positions(old: Network, source: Network) -> list[int]:
    by_class = None
    if old.classes and source.classes:
        by_class = _positions("classes", list(map(str, old.classes)), list(map(str, source.classes)))
        if len(old.outputs) == 1 and by_class != [0, 1]:
            raise _mismatch(
                f"the source's output scores {quote(source.classes[1])}, and this file's {quote(old.classes[1])}"
            )
        by_class = by_class[: len(old.outputs)]
    if by_class is not None and not (_has_own_names(old) and _has_own_names(source)):
        return by_class
    # One may have as the names of its outputs what the other has as classes.
    wanted, given = (
        [_names(net.outputs), default_output_names(len(net.outputs), net.classes)] for net in (old, source)
    )
    blank = default_output_names(len(old.outputs), ())
    pairs = [(a, b) for a in wanted for b in given if blank not in (a, b)]
    if not pairs:
        return list(range(len(blank)))
    agreeing = [] if by_class else [(a, b) for a, b in pairs if set(a) == set(b)]
    by_name = _positions("outputs", *(agreeing or pairs)[0])
    if by_class not in (None, by_name):
        raise _mismatch("the source gives its outputs other classes than this file does")
    return by_name


def _has_own_names(net: Network) -> bool:
    return not has_default_outputs(net) and _names(net.outputs) != default_output_names(len(net.outputs), net.classes)


def _names(columns: Sequence[Column]) -> list[str]:
    return [column.name for column in columns]


def _positions(what: str, wanted: Sequence[str], given: Sequence[str], nameless: bool = False) -> list[int]:
    """Where the source has each of the file's names. If either is `nameless`, position may stand in."""
    index = NameIndex(given)
    found = [index.find(name)[:1] for name in wanted]
    positions = [position for each in found for position in each]
    if sorted(positions) == list(range(len(given))) and len(given) == len(wanted):
        return positions
    if nameless and len(given) == len(wanted) and all(each in ([], [i]) for i, each in enumerate(found)):
        return list(range(len(given)))
    used = set(positions)
    only = {
        "this file": [name for name, each in zip(wanted, found, strict=True) if not each],
        "the source": [name for position, name in enumerate(given) if position not in used],
    }
    raise _mismatch(f"the {what} differ: " + "; ".join(f"only {who} has {listing(n)}" for who, n in only.items() if n))


def _category_positions(column: Input, partner: Input) -> list[int]:
    if not column.categories and not partner.categories:
        return [0]
    wanted, given = (list(map(str, each.categories)) for each in (column, partner))
    return _positions(f"categories of {quote(column.name)}", wanted, given)


def _spread(column: Input, neurons: Sequence[Input]) -> Input:
    """What a source without names says about a column, given the input neurons that it feeds."""
    if column.categories and any(replace(neuron, name="") != Input() for neuron in neurons):
        raise _mismatch(
            f"the source scales, clips or fills the input neurons of the categories of {quote(column.name)}"
        )
    return neurons[0]


def _scaled(columns: Sequence[C], partners: Sequence[C], noun: str, notes: list[str]) -> list[C]:
    """The source's scaling, if it has any. One that scales some columns has said that the others need none."""
    if any(partner.is_scaled for partner in partners):
        pairs = list(zip(columns, partners, strict=True))
        if lost := [column.name for column, partner in pairs if column.is_scaled and not partner.is_scaled]:
            notes.append(f"dropped the scaling of {listing(lost)}, because the source scales only other {noun}s")
        return [replace(column, offset=p.offset, scale=p.scale, points=p.points) for column, p in pairs]
    if kept := [column.name for column in columns if column.is_scaled]:
        notes.append(
            f"kept the scaling of {listing(kept)}, which the source lacks: it must be trained on scaled {noun}s"
        )
    return list(columns)


def _nameless(is_file: bool) -> str:
    return "this file had no names for them; it has the source's now" if is_file else "the source has no names for them"


def _mismatch(message: str) -> NnspecError:
    return error("mismatch", message, "make the two agree, or replace the whole file with --force")
