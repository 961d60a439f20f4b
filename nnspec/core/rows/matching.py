"""Finding a model's inputs among a table's columns, and a cell among an input's categories."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal, InvalidOperation

from nnspec.core.columns import Input, Label, label_text
from nnspec.diagnostics import closest, count, error, listing, quote

PANDAS_INDEX = ("", "Unnamed: 0", "__index_level_0__")
"""What pandas calls an index that has no name."""
BOOLEANS = {"true": 1, "false": 0}
_PAIRS_SHOWN = 12
_DECIMAL = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")


def fold(name: str) -> str:
    """A name without the differences that are forgiven: letter case, outer spaces, and how an accent is stored."""
    return unicodedata.normalize("NFC", name.strip().casefold())


class NameIndex:
    """Looks names up exactly, and failing that with case and outer spaces forgiven."""

    def __init__(self, names: Sequence[str]) -> None:
        self._exact: dict[str, list[int]] = {}
        self._folded: dict[str, list[int]] = {}
        for position, name in enumerate(names):
            self._exact.setdefault(name, []).append(position)
            self._folded.setdefault(fold(name), []).append(position)

    def find(self, name: str) -> list[int]:
        return self._exact.get(name) or self._folded.get(fold(name), [])


class Categories:
    """Looks cells up among labels. The label 1 and the label true each match `1`, `1.0` and `TRUE`."""

    def __init__(self, labels: Sequence[Label]) -> None:
        self._names = NameIndex(list(map(label_text, labels)))
        self._integers: dict[object, int] = {label: i for i, label in enumerate(labels) if isinstance(label, int)}

    def position(self, cell: object) -> int | None:
        text = str(cell)
        if len(found := self._names.find(text)) == 1:
            return found[0]
        if isinstance(cell, float) and cell.is_integer():  # pandas makes floats of a column of integers with a gap.
            return self.position(int(cell))
        if fold(text) in BOOLEANS:
            return self._integers.get(BOOLEANS[fold(text)])
        try:
            return self._integers.get(Decimal(text)) if _DECIMAL.fullmatch(text.strip()) else None
        except InvalidOperation:  # An exponent too large for any number.
            return None


def has_default_names(inputs: Sequence[Input]) -> bool:
    return all(column.name == f"x{number}" for number, column in enumerate(inputs, 1))


class ColumnMatcher:
    """Finds a model's inputs in one header after another.

    The first header that is taken by position fixes the order for the later ones, so that equal rows get equal results.
    """

    def __init__(self, inputs: Sequence[Input]) -> None:
        self._names = [column.name for column in inputs]
        self._may_go_by_position = has_default_names(inputs)
        self._first: list[str] | None = None
        self._notes: list[str] = []

    @property
    def is_fixed(self) -> bool:
        return self._first is not None

    def match(self, header: Sequence[str]) -> list[int]:
        """The position of each input. Only default names go by position, and only if nothing speaks against it."""
        index = NameIndex(header)
        if not self._may_go_by_position or any(map(index.find, self._names)):
            return _find_all(self._names, header, index, "input")
        fits = len(header) == len(self._names) and not any(name.strip() in PANDAS_INDEX for name in header)
        if fits and self._first in (None, list(header)):
            return self.by_position(header, range(len(header)))
        if self._first is None:
            return _find_all(self._names, header, index, "input")
        return self._noted(header, _find_all(self._first, header, index, "first header's name"))

    def by_position(self, header: Sequence[str], positions: Sequence[int]) -> list[int]:
        """These positions, unless they hold the first header's names in another order."""
        names = [header[position] for position in positions]
        self._first = self._first or names
        index = NameIndex(names)
        found = [index.find(name) for name in self._first]
        if sorted(found) == [[position] for position in range(len(names))]:
            positions = [positions[position] for (position,) in found]
        return self._noted(header, list(positions))

    def take_notes(self) -> list[str]:
        """Which named columns went to which inputs by position, since this was last asked."""
        notes, self._notes = self._notes, []
        return notes

    def _noted(self, header: Sequence[str], positions: list[int]) -> list[int]:
        names = [header[position] for position in positions]
        if not self._notes and names != self._names:
            pairs = [f"{quote(given)} as {quote(name)}" for given, name in zip(names, self._names, strict=True)]
            rest = f", and {len(pairs) - _PAIRS_SHOWN:,} more" if len(pairs) > _PAIRS_SHOWN else ""
            by = "by position" if positions == sorted(positions) else "in the order of the first header"
            self._notes.append(f"took the columns {by}: {', '.join(pairs[:_PAIRS_SHOWN])}{rest}")
        return positions


def _find_all(names: Sequence[str], header: Sequence[str], index: NameIndex, kind: str) -> list[int]:
    found = [index.find(name) for name in names]
    if missing := [name for name, positions in zip(names, found, strict=True) if not positions]:
        guess = closest(missing[0], set(header) - set(names))
        raise error(
            "missing-column",
            f"there is no column for the {kind if len(missing) == 1 else kind + 's'} {listing(missing)}",
            f"is {quote(guess)} meant to be {quote(missing[0])}?"
            if guess
            else f"the model has {count(len(names), 'input')}; the columns are {listing(header) or 'none'}",
        )
    for name, positions in zip(names, found, strict=True):
        if len(positions) > 1:
            numbers = listing([position + 1 for position in positions])
            raise error("duplicate-column", f"columns {numbers} all match the {kind} {quote(name)}", "rename one")
    return [positions[0] for positions in found]
