"""Values as they are typed on the command line: a row such as `0.5,1` or `age=25,plan=pro`, and ranges."""

from __future__ import annotations

import csv
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from math import isfinite
from typing import Any

from nnspec.core.columns import Cell, Input, Label
from nnspec.core.rows.matching import Categories, NameIndex
from nnspec.diagnostics import NnspecError, closest, count, error, listing, quote


def parse_row(inputs: Sequence[Input], text: str) -> list[Cell]:
    """What is no number stays text, for the network to match with a category or to refuse."""
    cells = _split(text, ",")
    if _has_names(inputs, cells):
        cells = _by_name(inputs, text)
    elif len(cells) == 1 < len(inputs) and text.strip():
        cells = _split(text.replace("\t", " "), " ")
    if len(cells) != len(inputs):
        raise error(
            "input-size",
            f"the network takes {count(len(inputs), 'input')}, but this has {count(len(cells), 'value')}",
            f"give {listing([column.name for column in inputs])}, with commas between values and decimal points",
        )
    return list(map(_cell, inputs, cells))


def _split(text: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([text.strip()], delimiter=separator, skipinitialspace=True)) or [""]
    except csv.Error:
        raise error("bad-value", "this is not one line of values with commas between them") from None


def _has_names(inputs: Sequence[Input], cells: Sequence[str]) -> bool:
    """Whether some cell is NAME=VALUE. A listed label such as `<=50K` is not, nor one that starts with no name."""
    labels = Categories([label for column in inputs for label in column.categories])
    return any(re.match(r"[^=]*[^=<>!]=", cell) and labels.position(cell) is None for cell in cells)


def _by_name(inputs: Sequence[Input], text: str) -> list[str]:
    """An input that is left out is missing."""
    pairs = re.findall(r'(?:"[^"]*"|[^,])+', text)
    if len(pairs) == 1 and all("=" in word for word in text.split()):
        pairs = text.split()
    given = _named_values(inputs, pairs)
    return [given.get(position, "").strip('"') for position in range(len(inputs))]


def _named_values(inputs: Sequence[Input], pairs: Sequence[str]) -> dict[int, str]:
    """The text after each NAME=, by the input's position."""
    names = [column.name for column in inputs]
    index, given = NameIndex(names), {}
    for pair in filter(str.strip, pairs):
        # A name may hold an equals sign too.
        splits = [(pair[: sign.start()].strip(' "'), pair[sign.end() :]) for sign in re.finditer("=", pair)]
        if not splits:
            raise error("bad-value", f"{quote(pair)} has no name", "write every value as NAME=VALUE")
        name, value = next((split for split in splits if index.find(split[0])), splits[0])
        if len(found := index.find(name)) != 1:
            guess = closest(name, names)
            help = f"did you mean {quote(guess)}?" if guess else f"the inputs are {listing(names)}"
            raise error("missing-column", f"the model has no input {quote(name)}", help)
        if found[0] in given:
            raise error("duplicate-column", f"the input {quote(name)} is given twice")
        given[found[0]] = value.strip()
    return given


def _cell(column: Input, text: str) -> Cell:
    if not column.categories and "_" not in text:  # Python alone reads 1_0 as ten.
        with suppress(ValueError):
            return float(text)
    return text


def parse_when(inputs: Sequence[Input], texts: Sequence[str]) -> dict[str, Any]:
    """`NAME=LOW:HIGH`, `NAME=VALUE` or `NAME=LABEL,LABEL` for some inputs, as a property's `when` would say it."""
    when = {}
    try:
        for position, value in _named_values(inputs, texts).items():
            column = inputs[position]
            when[column.name] = _labels(column, value) if column.categories else _interval(column, value)
    except NnspecError as caught:  # Unlike a row, this is no data: the mistake is in the call.
        raise NnspecError(replace(fault, code="usage") for fault in caught.diagnostics) from None
    return when


def _labels(column: Input, text: str) -> list[Label]:
    categories = Categories(column.categories)
    words = [text] if categories.position(text) is not None else _split(text, ",")
    positions = [position for word in words if (position := categories.position(word)) is not None]
    if len(positions) < len(words):
        known = f"the categories of {quote(column.name)} are {listing(column.categories)}"
        raise error("unknown-category", f"{quote(text)} is not a category, nor a list of them", known)
    return [column.categories[position] for position in dict.fromkeys(positions)]


def _interval(column: Input, text: str) -> list[Cell]:
    ends = [_cell(column, end) if end.strip() else None for end in (text.split(":") if ":" in text else [text, text])]
    if not text or len(ends) != 2 or not all(end is None or (isinstance(end, float) and isfinite(end)) for end in ends):
        help = f"write {column.name}=LOW:HIGH, where either end may be left out, or a single number"
        raise error("bad-value", f"{quote(text)} is no range of numbers", help)
    return ends
