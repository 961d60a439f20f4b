"""Finding a model's inputs among a table's columns, and a cell among an input's categories."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal, InvalidOperation

from nnspec.core.columns import Input, Label
from nnspec.diagnostics import closest, count, error, listing, quote

PANDAS_INDEX = ("", "Unnamed: 0", "__index_level_0__")
"""What pandas calls an index that has no name."""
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
    """Looks cells up among labels. An integer label matches `1` and `1.0`, as a number or as text."""

    def __init__(self, labels: Sequence[Label]) -> None:
        self._names = NameIndex([str(label) for label in labels])
        self._integers: dict[object, int] = {label: i for i, label in enumerate(labels) if isinstance(label, int)}

    def position(self, cell: object) -> int | None:
        text = str(cell)
        if len(found := self._names.find(text)) == 1:
            return found[0]
        try:
            return self._integers.get(Decimal(text)) if _DECIMAL.fullmatch(text.strip()) else None
        except InvalidOperation:  # An exponent too large for any number.
            return None


def has_default_names(inputs: Sequence[Input]) -> bool:
    return all(column.name == f"x{number}" for number, column in enumerate(inputs, 1))


def match_columns(inputs: Sequence[Input], header: Sequence[str]) -> list[int]:
    """The position in `header` of each input.

    Only a model with default names falls back on position, and only where nothing in the header speaks against it.
    """
    index = NameIndex(header)
    found = [index.find(column.name) for column in inputs]
    fits = len(header) == len(inputs) and not any(name.strip() in PANDAS_INDEX for name in header)
    if fits and not any(found) and has_default_names(inputs):
        return list(range(len(inputs)))
    missing = [column.name for column, positions in zip(inputs, found, strict=True) if not positions]
    if missing:
        guess = closest(missing[0], set(header) - {column.name for column in inputs})
        raise error(
            "missing-column",
            f"there is no column for the input{'s' * (len(missing) > 1)} {listing(missing)}",
            f"is {quote(guess)} meant to be {quote(missing[0])}?"
            if guess
            else f"the model has {count(len(inputs), 'input')}; the columns are {listing(header) or 'none'}",
        )
    for column, positions in zip(inputs, found, strict=True):
        if len(positions) > 1:
            numbers = listing([position + 1 for position in positions])
            raise error("duplicate-column", f"columns {numbers} all match the input {quote(column.name)}", "rename one")
    return [positions[0] for positions in found]
