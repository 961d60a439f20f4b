"""Checking a model file from its text to its network: syntax, schema, sizes, then the network's own rules."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from nnspec.core.checks import rules, warnings
from nnspec.core.layer import Layer
from nnspec.core.network import Network
from nnspec.diagnostics import Diagnostic, Fault, KeyPath, NnspecError
from nnspec.document.check.build import to_layer, to_network
from nnspec.document.check.findings import to_diagnostics
from nnspec.document.check.sizes import Sizes
from nnspec.document.check.structure import structure_faults
from nnspec.document.check.suppression import Suppression, opens_entry
from nnspec.document.check.syntax import key_in_json_list, parse_with_repairs
from nnspec.document.check.warnings import constant_neurons, cut_short, lost_digits
from nnspec.document.document import VERSION
from nnspec.document.hints.subjects import subject
from nnspec.document.parse.decoding import prepare
from nnspec.document.parse.positions import Positions, to_diagnostic
from nnspec.document.parse.tree import Placed, Tree


@dataclass
class Checked:
    """A file's tree and network, as far as it has them, and what is wrong with it."""

    tree: Tree | None = None
    network: Network | None = None
    written: list[Layer] = field(default_factory=list)
    """The layers with their numbers as the file has them, before any rounding to float32."""
    diagnostics: list[Diagnostic] = field(default_factory=list)
    spellings: dict[KeyPath, str] = field(default_factory=dict)
    """How the file spells the keys that were put right in the tree's data."""


def check(text: str, file: str | None, warn: bool, fast: bool = True) -> Checked:
    text, is_json = prepare(text)
    parsed = parse_with_repairs(text, lambda tree: len(_faults(Checked(tree), tree, Positions(tree), False)), fast)
    tree, syntax = parsed.tree, parsed.errors
    checked = Checked(tree, diagnostics=[to_diagnostic(placed, found_in, file) for placed, found_in in syntax])
    if tree is not None:
        tree.is_json = is_json
        positions = Positions(tree)
        faults = _faults(checked, tree, positions, warn)
        found = to_diagnostics(faults, tree, positions, checked.spellings, file)
        if syntax:  # A repair is a guess. What it may have caused is not reported.
            repaired = {diagnostic.line for diagnostic in checked.diagnostics}
            found = [d for d in found if d.line not in repaired and not (parsed.guessed and d.code == "missing-key")]
        checked.diagnostics += found
    failed = not is_json and any(diagnostic.severity == "error" for diagnostic in checked.diagnostics)
    if failed and (cause := key_in_json_list(text)) and not any(placed.span < cause.span for placed, _ in syntax):
        checked.diagnostics = [to_diagnostic(cause, text, file)]
    checked.diagnostics.sort(key=lambda d: (d.code == "more-findings", d.line, d.column))
    return checked


def _faults(checked: Checked, tree: Tree, positions: Positions, warn: bool) -> list[Fault | Placed]:
    if refusal := _not_version_1(tree):
        return [refusal]
    suppression = Suppression()
    faults: list[Fault | Placed] = [_with_subject(placed, tree) for placed in tree.faults]
    for placed in tree.faults:
        suppression.note(tree.data, placed.fault)
    structural = structure_faults(tree.data, positions, checked.spellings)
    # A key at the wrong depth is unknown in one mapping and missing from another.
    strays = {fault.path[-1] for fault in structural if fault.code == "unknown-key"}
    faults += [
        fault
        for fault in structural
        if not suppression.holds_back(fault) and not (fault.code == "missing-key" and fault.relies_on[0][-1] in strays)
    ]
    for fault in structural:
        suppression.remove(tree.data, fault)
    sizes, place = Sizes(tree.data, positions, suppression), ("topology",)
    try:
        sizes.check_declared_limits()
        place = ("layers",)
        faults += sizes.faults()
        if not sizes.widths:
            return faults
        checked.written = list(map(to_layer, tree.data["layers"], sizes.widths))
        checked.network = net = to_network(tree.data, checked.written)
    except NnspecError as past:
        return [Fault(past.diagnostics[0].code, place, past.diagnostics[0].message)]
    if not net.inputs:
        suppression.doubt(("inputs",))
    found = [fault for rule in rules.CONTENT_RULES for fault in rule(net)]
    if warn:
        found += [*warnings.warnings(net), *lost_digits(checked.written, net)]
        if not faults and all(fault.severity == "warning" for fault in found):
            found += [*cut_short(tree.data, net), *constant_neurons(net)]
    # The file cannot hold a NaN weight. Those in the network stand for faults that are reported already.
    found = [fault for fault in found if (fault.code, fault.path[0]) != ("not-finite", "layers")]
    for fault in found:
        if not suppression.holds_back(fault):
            faults.append(fault)
            if fault.path[0] == "inputs" and len(fault.path) > 2:  # Examples and properties rely on an input's keys.
                suppression.doubt(fault.path[:3])
    return faults


def _with_subject(placed: Placed, tree: Tree) -> Placed:
    fault = placed.fault
    who = subject(tree.data, fault.path[:-1] if fault.code == "duplicate-key" else fault.path)
    if fault.code == "duplicate-key" and not fault.relies_on and opens_entry(tree.data, fault.path):
        fault = replace(fault, help="remove one, or if a new entry starts here, put '- ' before it")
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
