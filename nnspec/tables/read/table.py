"""What the reader of a table format provides: a `Table`, made from a stream and a `Request`.

A table finds its header and cuts its rows into batches. It leaves the meaning of the cells to `cells`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Protocol

import polars as pl

from nnspec import limits
from nnspec.core.columns import Input
from nnspec.diagnostics import Diagnostic, NnspecError, count, error, shorten
from nnspec.tables.options import ReadOptions

BATCH_CELLS = 2**19
POLARS_FAILURES = (pl.exceptions.PolarsError, pl.exceptions.PanicException)


@dataclass(frozen=True)
class Request:
    """What is wanted of a table, and a place for what the user should be told about it."""

    inputs: Sequence[Input]
    targets: Sequence[Input]
    options: ReadOptions
    notes: list[str] = field(default_factory=list)

    @property
    def columns(self) -> Sequence[Input]:
        """Those that become cells."""
        return (*self.inputs, *self.targets)

    @property
    def decimal(self) -> str:
        return self.options.decimal or "."

    @property
    def keeps_empty_rows(self) -> bool:
        """Whether a row of empty cells gets a row of results, be they numbers or empty."""
        return self.options.empty_on_error or all(column.missing is not None for column in self.columns)


@dataclass(frozen=True)
class Selection:
    """The positions in a table of the request's `columns`, and of those to keep."""

    columns: Sequence[int]
    kept: Sequence[int]


@dataclass(frozen=True)
class Batch:
    """Consecutive rows of the selected columns."""

    columns: Sequence[pl.Series]
    """Numbers or text. Null is an empty cell."""
    kept: Sequence[pl.Series]
    places: Sequence[int]
    """Each row's line, or its number in a format without lines."""
    last_row: Callable[[], Sequence[str]]
    """Reads the text of the last row, in all of the table's columns."""
    decimal: str = "."
    faults: Mapping[int, Diagnostic] = field(default_factory=dict)
    """The rows that could not be split into the table's columns, by index."""
    empty_rows: int = 0
    """How many rows of empty cells were left out."""
    kept_as_json: bool = False
    """Whether `kept` holds JSON source text, so that a number stays a number where the output has types."""
    as_written: Callable[[], Sequence[pl.Series]] | None = None
    """Reads `columns` again as text, for a message."""


class Table(Protocol):
    header: Sequence[str] | None
    width: int
    line: int | None
    """Where the header or first row stands. None in a format without lines."""

    def batches(self, selection: Selection) -> Iterator[Batch]: ...


def batch_rows(columns: int) -> int:
    return max(16, BATCH_CELLS // columns)


def check_width(columns: int) -> None:
    if columns > limits.TABLE_COLUMNS:
        raise limits.exceeded("the table", limits.TABLE_COLUMNS, "columns")


def no_rows() -> NnspecError:
    return error("no-rows", "there are no rows here, and no header")


def wrong_length(cells: int, width: int, help: str | None = None) -> Diagnostic:
    message = f"this row has {count(cells, 'cell')}, but the table has {count(width, 'column')}"
    return Diagnostic("row-length", message, help)


@contextmanager
def damaged(kind: str, *failures: type[BaseException]) -> Iterator[None]:
    """Turn a library's complaint about a file's content into our error."""
    try:
        yield
    except NnspecError:
        raise
    except failures as failure:
        reason = shorten(str(failure).strip().partition("\n")[0], 120)
        raise error("damaged-file", f"this is not a readable {kind} file: {reason}") from None
