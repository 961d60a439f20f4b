"""Choosing which of a table's columns feed the inputs, and which are kept."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from nnspec.core.columns import Input
from nnspec.core.rows.matching import PANDAS_INDEX, ColumnMatcher, NameIndex, fold
from nnspec.diagnostics import NnspecError, closest, count, error, listing, quote
from nnspec.tables.read.table import Request, Selection, Table


def select_columns(table: Table, request: Request, matcher: ColumnMatcher) -> Selection:
    inputs, by_position = request.inputs, table.header is None or request.options.by_position
    targets = [_find_target(table, column.name) for column in request.targets]
    # A column is an input as well as a target only where its name says so.
    own = set() if by_position else {fold(column.name) for column in inputs}
    aside = {at for at in targets if not table.header or fold(table.header[at]) not in own}
    rest = [at for at in range(table.width) if at not in aside]
    header = [table.header[at] for at in rest] if table.header else []
    if not by_position:
        positions = _by_name(header, matcher, len(inputs))
    else:
        positions = _by_position(table, header, len(rest), len(inputs))
        positions = matcher.by_position(header, positions) if header else positions
    request.notes.extend(matcher.take_notes())
    names = [column.name for column in inputs] if table.header is None else table.header
    return Selection([*(rest[at] for at in positions), *targets], find_columns(names, request.options.keep, "--keep"))


def find_columns(header: Sequence[str], names: Sequence[str], option: str) -> list[int]:
    index = NameIndex(header if names else ())
    for name in names:
        if not (found := index.find(name)):
            guess = closest(name, header)
            help = f"did you mean {quote(guess)}?" if guess else f"the columns are {listing(header)}"
            raise error("missing-column", f"there is no column {quote(name)} for {option}", help)
        if len(found) > 1:
            numbers = listing([position + 1 for position in found])
            raise error("duplicate-column", f"columns {numbers} all match {option} {quote(name)}", "rename one")
    return [index.find(name)[0] for name in names]


def _find_target(table: Table, name: str) -> int:
    """By its name, or else by its number."""
    numbers = [str(position + 1) for position in range(table.width)]
    if name in numbers and not NameIndex(table.header or ()).find(name):
        return int(name) - 1
    if table.header is None:
        help = f"give --target the column's number, from 1 to {table.width}"
        raise error("missing-column", f"this table has no header, so no column is called {quote(name)}", help)
    return find_columns(table.header, [name], "--target")[0]


def column_label(table: Table, position: int, column: Input) -> str:
    """What a message calls a column."""
    name = table.header[position] if table.header else ""
    if name:
        return quote(name)
    return column.name if column.name == str(position + 1) else f"{position + 1} ({quote(column.name)})"


def _by_position(table: Table, header: Sequence[str], width: int, inputs: int) -> Sequence[int]:
    """`header` and `width` are those of the table without its targets."""
    named = [position for position, name in enumerate(header) if name not in PANDAS_INDEX]
    if len(named) == inputs:
        return named
    # Further right, a column without a name is no index.
    indexes = sum(name in PANDAS_INDEX for position, name in enumerate(header) if name or not position)
    if width == inputs and not indexes:
        return range(inputs)
    help = "pandas' unnamed index column is not counted; to use it, give it a name" if indexes else None
    if table.header is None and table.line is not None:
        help = "with no header, columns go by position; if the file is misread, add --separator, --decimal or --header"
    sizes = f"the network takes {count(inputs, 'input')}, but the table has {count(width - indexes, 'column')}"
    raise error("input-size", sizes if width == table.width else f"{sizes} besides the answers", help)


def _by_name(header: Sequence[str], matcher: ColumnMatcher, inputs: int) -> Sequence[int]:
    try:
        return matcher.match(header)
    except NnspecError as caught:
        fault = caught.diagnostics[0]
        if fault.code == "missing-column" and sum(name not in PANDAS_INDEX for name in header) == inputs:
            fault = replace(fault, help=f"{fault.help} (--by-position takes the columns in their order)")
        raise NnspecError([fault]) from None
