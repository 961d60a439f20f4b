"""Checking a model file from its text to its network: syntax, schema, sizes, then the network's own rules."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from nnspec import limits
from nnspec.core import lints, rules
from nnspec.core.layer import Layer
from nnspec.core.network import Network
from nnspec.diagnostics import Diagnostic, Fault, KeyPath, NnspecError, count
from nnspec.document.damage import Damage
from nnspec.document.data import VERSION, to_layer, to_network
from nnspec.document.decoding import prepare
from nnspec.document.positions import Positions, to_diagnostic
from nnspec.document.sizes import Sizes
from nnspec.document.spelling import shortest_float32
from nnspec.document.structure import structure_faults
from nnspec.document.subjects import subject
from nnspec.document.syntax import parse_with_repairs
from nnspec.document.tree import Placed, Tree


@dataclass
class Checked:
    """A file's tree and network, as far as it has them, and what is wrong with it."""

    tree: Tree | None = None
    network: Network | None = None
    written: list[Layer] = field(default_factory=list)
    """The layers with their numbers as the file has them, before any rounding to float32."""
    diagnostics: list[Diagnostic] = field(default_factory=list)


def check(text: str, file: str | None, warn: bool, fast: bool = True) -> Checked:
    text, is_json = prepare(text)
    tree, syntax = parse_with_repairs(
        text, lambda tree: len(_faults(Checked(tree), tree, Positions(tree), False)), fast
    )
    checked = Checked(tree, diagnostics=[to_diagnostic(placed, found_in, file) for placed, found_in in syntax])
    if tree is not None:
        tree.is_json = is_json
        positions = Positions(tree)
        found = _diagnostics(_faults(checked, tree, positions, warn), tree, positions, file)
        if syntax:  # A repair is a guess. What it may have caused is not reported.
            mended = {diagnostic.line for diagnostic in checked.diagnostics}
            found = [d for d in found if d.line not in mended and d.code != "missing-key"]
        checked.diagnostics += found
    checked.diagnostics.sort(key=lambda d: (d.code == "more-findings", d.line, d.column))
    return checked


def lost_digits(checked: Checked) -> Iterator[Fault]:
    """A warning for the first number that float32 holds neither as written nor exactly."""
    if checked.network is None or checked.network.precision != "float32":
        return
    first: tuple[KeyPath, str] | None = None
    total = 0
    for index, (written, stored) in enumerate(zip(checked.written, checked.network.layers, strict=True)):
        values = np.column_stack([written.weights, written.thresholds])
        rounded = np.column_stack([stored.weights, stored.thresholds])
        spelt = shortest_float32(np.nan_to_num(rounded, posinf=0.0, neginf=0.0))
        lost = np.isfinite(rounded) & (values != rounded) & (values != spelt)
        total += int(lost.sum())
        if first is None and total:
            neuron, position = divmod(int(lost.argmax()), stored.inputs + 1)
            key: KeyPath = ("threshold",) if position == stored.inputs else ("weights", position)
            said = f"{values[neuron, position]} in {stored.label(neuron)} is read as {spelt[neuron, position]}"
            first = (("layers", index, "neurons", neuron, *key), said)
    if first:
        message = f"float32 cannot hold all the digits of {count(total, 'number')}: {first[1]}"
        advice = "remove `precision` to keep the digits, or drop them with `nnspec fmt --round`"
        yield Fault("float32-digits", first[0], message, advice, "warning")


def _faults(checked: Checked, tree: Tree, positions: Positions, warn: bool) -> list[Fault | Placed]:
    if refusal := _not_version_1(tree):
        return [refusal]
    damage = Damage()
    faults: list[Fault | Placed] = [_with_subject(placed, tree) for placed in tree.faults]
    for placed in tree.faults:
        damage.note(tree.data, placed.fault)
    structural = structure_faults(tree.data, positions)
    faults += [fault for fault in structural if not damage.holds_back(fault)]
    for fault in structural:
        damage.cut_out(tree.data, fault)
    place = ("topology",)
    try:
        declared = [int(size) for size in tree.data.get("topology", ())]
        limits.check_network(len(declared) - 1, sum((before + 1) * size for before, size in pairwise(declared)))
        place = ("layers",)
        sizes = Sizes(tree.data, positions, damage)
    except NnspecError as past:
        return [Fault("limit", place, past.diagnostics[0].message)]
    faults += sizes.faults()
    if sizes.widths:
        checked.written = list(map(to_layer, tree.data["layers"], sizes.widths))
        checked.network = net = to_network(tree.data, checked.written)
        if not net.inputs:
            damage.doubt(("inputs",))
        found = [fault for rule in rules.CONTENT_RULES for fault in rule(net)]
        found += [*lints.warnings(net), *lost_digits(checked)] if warn else []
        # The file cannot hold a NaN weight. Those in the network stand for faults that are reported already.
        faults += [f for f in found if not damage.holds_back(f) and (f.code, f.path[0]) != ("not-finite", "layers")]
    return faults


def _with_subject(placed: Placed, tree: Tree) -> Placed:
    fault = placed.fault
    who = subject(tree.data, fault.path[:-1] if fault.code == "duplicate-key" else fault.path)
    return replace(placed, fault=replace(fault, message=f"{who} {fault.message}"))


def _not_version_1(tree: Tree) -> Fault | None:
    """A file of another kind or version would otherwise draw a fault for everything in it."""
    if not isinstance(tree.data, dict) or not tree.data.keys() & {"nnspec", "topology", "layers"}:
        what = "empty" if tree.data is None else "not an nnspec model"
        advice = "a model has `nnspec: 1`, `topology` and `layers`; `nnspec init 2-3-1` writes one"
        return Fault("missing-key" if isinstance(tree.data, dict) else "wrong-type", (), f"the file is {what}", advice)
    version = tree.data.get("nnspec")
    if isinstance(version, int | float) and version > VERSION:
        message = f"the file has format version {version}, but this nnspec reads version {VERSION}"
        return Fault("version", ("nnspec",), message, "upgrade nnspec")
    return None


def _diagnostics(faults: list[Fault | Placed], tree: Tree, positions: Positions, file: str | None) -> list[Diagnostic]:
    """The first findings in full, errors before warnings, and a count of the rest."""

    def rank(fault: Fault | Placed) -> tuple[bool, tuple[int, ...]]:
        if isinstance(fault, Placed):
            return False, fault.span
        return fault.severity == "warning", positions.order(fault.path)

    faults = sorted(faults, key=rank)
    shown: dict[object, Diagnostic] = {}
    for fault in faults[: limits.DIAGNOSTICS]:
        placed = fault if isinstance(fault, Placed) else _place(fault, tree, positions)
        # A mistake in an anchored value comes up once for each alias.
        same = placed.fault.message if placed.fault.code in ("missing-key", "unused-input") else None
        shown.setdefault((placed.span, placed.fault.code, same), to_diagnostic(placed, tree.text, file))
    found = list(shown.values())
    if rest := faults[limits.DIAGNOSTICS :]:
        first = rest[0] if isinstance(rest[0], Placed) else _place(rest[0], tree, positions)
        counted = Fault(
            "more-findings", (), f"{count(len(rest), 'more finding')} not shown", None, first.fault.severity
        )
        found.append(replace(to_diagnostic(Placed(counted, first.span), tree.text, file), excerpt=None))
    return found


def _place(fault: Fault, tree: Tree, positions: Positions) -> Placed:
    fault = replace(fault, path=_as_written(fault.path, tree, positions))
    span = positions.span(fault.path, at_key=fault.code in ("unknown-key", "conflicting-keys"))
    return Placed(fault, span, positions.span(_as_written(fault.first, tree, positions)) if fault.first else None)


def _as_written(path: KeyPath, tree: Tree, positions: Positions) -> KeyPath:
    """Rules find fault with an output's name at its neuron, though the file may give it elsewhere."""
    match path:
        case ("layers", layer, "neurons", int(index), "name") if layer == len(tree.data["layers"]) - 1:
            places = (path, ("outputs", index, "name"), ("classes", index))
            return next(filter(positions.exists, places), path)
        case ("inputs", _) if "inputs" not in tree.data:
            return ("topology", 0)
    return path
