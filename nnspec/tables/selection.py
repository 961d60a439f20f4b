"""Choosing which of a table's columns feed the inputs, and which are kept."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from nnspec.core.columns import Input
from nnspec.core.matching import NameIndex, match_columns
from nnspec.diagnostics import NnspecError, closest, count, error, listing, quote
from nnspec.tables.base import ReadOptions, Selection, Table

_PANDAS_INDEX = ("", "Unnamed: 0", "__index_level_0__")


def select_columns(table: Table, inputs: Sequence[Input], options: ReadOptions) -> Selection:
    if table.header is None or options.by_position:
        positions = _by_position(table, len(inputs))
    else:
        positions = _by_name(table.header, inputs)
    names = [column.name for column in inputs] if table.header is None else table.header
    return Selection(positions, find_kept(names, options.keep))


def find_kept(names: Sequence[str], keep: Sequence[str]) -> list[int]:
    index = NameIndex(names if keep else ())
    for name in keep:
        if not (found := index.find(name)):
            help = f"did you mean {quote(guess)}?" if (guess := closest(name, names)) else None
            raise error("missing-column", f"there is no column {quote(name)} to keep", help or _columns(names))
        if len(found) > 1:
            numbers = listing([position + 1 for position in found])
            raise error("duplicate-column", f"columns {numbers} all match --keep {quote(name)}", "rename one")
    return [index.find(name)[0] for name in keep]


def column_labels(table: Table, inputs: Sequence[Input], selection: Selection) -> list[str]:
    """What a message calls each input's column."""
    header = table.header
    return [
        quote(header[position]) if header and header[position] else f"{position + 1} ({quote(column.name)})"
        for position, column in zip(selection.inputs, inputs, strict=True)
    ]


def _by_position(table: Table, inputs: int) -> Sequence[int]:
    if table.width == inputs:
        return range(inputs)
    if table.header and len(named := [i for i, n in enumerate(table.header) if n not in _PANDAS_INDEX]) == inputs:
        return named
    help = None
    if table.header is None and table.line is not None:
        help = "with no header, columns go by position; if the file is misread, add --separator, --decimal or --header"
    sizes = f"the network takes {count(inputs, 'input')}, but the table has {count(table.width, 'column')}"
    raise error("input-size", sizes, help)


def _by_name(header: Sequence[str], inputs: Sequence[Input]) -> Sequence[int]:
    try:
        return match_columns(inputs, header)
    except NnspecError as caught:
        fault = caught.diagnostics[0]
        if fault.code == "missing-column" and sum(name not in _PANDAS_INDEX for name in header) == len(inputs):
            fault = replace(fault, help=f"{fault.help} (--by-position takes the columns in their order)")
        raise NnspecError([fault]) from None


def _columns(names: Sequence[str]) -> str:
    return f"the columns are {listing(names)}"
