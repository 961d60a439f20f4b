"""Choosing which of a table's columns feed the inputs, and which are kept."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from nnspec.core.columns import Input
from nnspec.core.rows.matching import PANDAS_INDEX, ColumnMatcher, NameIndex
from nnspec.diagnostics import NnspecError, closest, count, error, listing, quote
from nnspec.tables.read.table import Request, Selection, Table


def select_columns(table: Table, request: Request, matcher: ColumnMatcher) -> Selection:
    inputs, header = request.inputs, table.header
    if header is None:
        positions = _by_position(table, len(inputs))
    elif request.options.by_position:
        positions = matcher.by_position(header, _by_position(table, len(inputs)))
    else:
        positions = _by_name(header, matcher, len(inputs))
    request.notes.extend(matcher.take_notes())
    names = [column.name for column in inputs] if header is None else header
    return Selection(positions, find_kept(names, request.options.keep))


def find_kept(names: Sequence[str], keep: Sequence[str]) -> list[int]:
    index = NameIndex(names if keep else ())
    for name in keep:
        if not (found := index.find(name)):
            guess = closest(name, names)
            help = f"did you mean {quote(guess)}?" if guess else f"the columns are {listing(names)}"
            raise error("missing-column", f"there is no column {quote(name)} to keep", help)
        if len(found) > 1:
            numbers = listing([position + 1 for position in found])
            raise error("duplicate-column", f"columns {numbers} all match --keep {quote(name)}", "rename one")
    return [index.find(name)[0] for name in keep]


def column_label(table: Table, position: int, column: Input) -> str:
    """What a message calls a column."""
    name = table.header[position] if table.header else ""
    return quote(name) if name else f"{position + 1} ({quote(column.name)})"


def _by_position(table: Table, inputs: int) -> Sequence[int]:
    header = table.header or ()
    named = [position for position, name in enumerate(header) if name not in PANDAS_INDEX]
    if len(named) == inputs:
        return named
    # Further right, a column without a name is no index.
    indexes = sum(name in PANDAS_INDEX for position, name in enumerate(header) if name or not position)
    if table.width == inputs and not indexes:
        return range(inputs)
    help = "pandas' unnamed index column is not counted; to use it, give it a name" if indexes else None
    if table.header is None and table.line is not None:
        help = "with no header, columns go by position; if the file is misread, add --separator, --decimal or --header"
    sizes = f"the network takes {count(inputs, 'input')}, but the table has {count(table.width - indexes, 'column')}"
    raise error("input-size", sizes, help)


def _by_name(header: Sequence[str], matcher: ColumnMatcher, inputs: int) -> Sequence[int]:
    try:
        return matcher.match(header)
    except NnspecError as caught:
        fault = caught.diagnostics[0]
        if fault.code == "missing-column" and sum(name not in PANDAS_INDEX for name in header) == inputs:
            fault = replace(fault, help=f"{fault.help} (--by-position takes the columns in their order)")
        raise NnspecError([fault]) from None
