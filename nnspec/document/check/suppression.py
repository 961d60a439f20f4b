"""Keeping track of what is faulty in a file, so that the rest can be checked and no mistake is reported twice."""

from __future__ import annotations

import math
from typing import Any

from nnspec.core.checks.values import any_name
from nnspec.diagnostics import Fault, KeyPath
from nnspec.document.hints.key_hints import WIRING_WORDS
from nnspec.document.hints.number_hints import may_be_several
from nnspec.document.parse.tree import function_key, is_neurons, is_weights, value_at


class Suppression:
    def __init__(self) -> None:
        self._broken: set[KeyPath] = set()
        self._unsure: set[KeyPath] = set()

    def doubt(self, path: KeyPath) -> None:
        """Hold back the findings that rely on this place, such as on how many entries it has."""
        self._unsure.add(path)

    def is_doubted(self, path: KeyPath) -> bool:
        return path in self._unsure or self._is_broken(path)

    def holds_back(self, fault: Fault) -> bool:
        return self._is_broken(fault.path) or any(map(self.is_doubted, fault.relies_on))

    def note(self, data: Any, fault: Fault) -> None:
        """Allow for a fault of the YAML itself, which leaves the data incomplete or other than it was meant."""
        if fault.code == "tag" and fault.path:
            self.remove(data, fault)
        elif fault.code == "merge-key" and fault.path:
            self._broken.add(fault.path)
        elif fault.code == "duplicate-key" and opens_entry(data, fault.path):
            self.doubt(fault.path[:-2])
        for path in fault.relies_on:
            self.doubt(path)

    def remove(self, data: Any, fault: Fault) -> None:
        """Take the faulty value out of `data`. What is left has the right types, though keys may be missing."""
        path = fault.relies_on[0] if fault.code == "missing-key" else fault.path
        if is_weights(path[:-1]) and not may_be_several(value_at(data, path)):
            self._broken.add(path)  # One bad number leaves the row's length, and its other numbers, to be checked.
            _replace_entry(data, path, math.nan)
            return
        path = _removable(path)
        if not path:
            return
        self._broken.add(path)
        if path[:1] == ("inputs",) and (len(path) < 3 or path[2] in ("categories", "missing")):
            self.doubt(("inputs",))
        if len(path) == 2 or path[2:] == ("name",):
            self.doubt(any_name(str(path[0])))
        if fault.code == "unknown-key" and path[0] == "layers" and len(path) == 3 and path[2] in WIRING_WORDS:
            self.doubt((*path[:2], "sources"))
        if path[0] == "properties":  # An unknown key may have been meant as the claim.
            self.doubt(path[:2] if fault.code == "unknown-key" else path[:3])
        parent = value_at(data, path[:-1])
        if isinstance(parent, dict):
            parent.pop(path[-1], None)
        else:
            _replace_entry(data, path, {})

    def _is_broken(self, path: KeyPath) -> bool:
        return bool(self._broken) and any(path[:length] in self._broken for length in range(len(path) + 1))


def opens_entry(data: Any, path: KeyPath) -> bool:
    """Whether this is the first key of a list's entry. Where it is repeated, the next entry may have lost its dash."""
    entry = value_at(data, path[:-1])
    return len(path) > 1 and isinstance(path[-2], int) and isinstance(entry, dict) and next(iter(entry), "") == path[-1]


def _replace_entry(data: Any, path: KeyPath, value: object) -> None:
    """The entry may not be there, if the fault lies under a repeated key, whose value is dropped."""
    entries, index = value_at(data, path[:-1]), path[-1]
    if isinstance(entries, list) and isinstance(index, int) and index < len(entries):
        entries[index] = value


def _removable(path: KeyPath) -> KeyPath:
    """The smallest part around a fault that a model can be built without: a key, or an entry that is a mapping."""
    if key := function_key(path):
        return path[: path.index(key) + 1]
    while path and isinstance(path[-1], int) and not lists_mappings(path[:-1]):
        path = path[:-1]
    return path


def lists_mappings(path: KeyPath) -> bool:
    return path in (("inputs",), ("outputs",), ("layers",), ("examples",), ("properties",)) or is_neurons(path)
