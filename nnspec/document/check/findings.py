"""From faults in a model to findings in its file: which are shown, and where they point."""

from __future__ import annotations

from dataclasses import replace

from nnspec import limits
from nnspec.diagnostics import Diagnostic, Fault, KeyPath, count
from nnspec.document.hints.number_hints import row_advice
from nnspec.document.parse.positions import Positions, to_diagnostic
from nnspec.document.parse.tree import Placed, Tree, value_at


def to_diagnostics(
    faults: list[Fault | Placed], tree: Tree, positions: Positions, spellings: dict[KeyPath, str], file: str | None
) -> list[Diagnostic]:
    """The first findings in full, errors before warnings, and a count of the rest."""

    def rank(fault: Fault | Placed) -> tuple[bool, tuple[int, ...]]:
        if isinstance(fault, Placed):
            return False, fault.span
        return fault.severity == "warning", positions.order(fault.path)

    def place(fault: Fault | Placed) -> Placed:
        return fault if isinstance(fault, Placed) else _place(fault, tree, positions, spellings)

    faults = sorted(faults, key=rank)
    shown: dict[object, Diagnostic] = {}
    for placed in map(place, faults[: limits.DIAGNOSTICS]):
        # A mistake in an anchored value comes up once for each alias.
        same = placed.fault.message if placed.fault.code in ("missing-key", "unused-input") else None
        shown.setdefault((placed.span, placed.fault.code, same), to_diagnostic(placed, tree.text, file))
    found = list(shown.values())
    if rest := faults[limits.DIAGNOSTICS :]:
        first = place(rest[0])
        message = f"{count(len(rest), 'more finding')} not shown"
        counted = Fault("more-findings", (), message, None, first.fault.severity)
        found.append(replace(to_diagnostic(Placed(counted, first.span), tree.text, file), excerpt=None))
    return found


def _place(fault: Fault, tree: Tree, positions: Positions, spellings: dict[KeyPath, str]) -> Placed:
    path = _as_written(fault.path, tree, positions)
    first = _as_written(fault.first, tree, positions) if fault.first else None
    if fault.code == "duplicate-name" and first and not (positions.exists(path) and positions.exists(first)):
        path, first = path if positions.exists(path) else first, None
        fault = replace(fault, help="the other has that name by default; rename this one, or name the other")
    if fault.code in ("example-size", "example-value", "wrong-length"):
        fault = replace(fault, help=row_advice(positions.source(path)) or fault.help)
    span = positions.span(path, at_key=fault.code in ("unknown-key", "conflicting-keys"))
    spelt = tuple(spellings.get(path[: depth + 1], step) for depth, step in enumerate(path))
    return Placed(replace(fault, path=spelt), span, positions.span(first) if first else None)


def _as_written(path: KeyPath, tree: Tree, positions: Positions) -> KeyPath:
    """Rules see only the network. The file may give the same thing in another place."""
    match path:
        case ("layers", layer, "neurons", int(index), "name") if layer == len(tree.data["layers"]) - 1:
            places = (path, ("outputs", index, "name"), ("classes", index))
            return next(filter(positions.exists, places), path)
        case ("inputs", _) if "inputs" not in tree.data:
            return ("topology", 0)
        case ("layers", *_, "activation", "points", _):
            if isinstance(value_at(tree.data, path[:-2]), list):
                return (*path[:-2], 0, *path[-2:])
    return path
