"""numpy's .npy files, read a block at a time. Nothing is unpickled, and nothing allocated from the declared shape."""

from __future__ import annotations

import io
import warnings
from collections.abc import Iterator, Sequence
from tokenize import TokenError
from typing import Any

import numpy as np
import polars as pl
from numpy.lib import format as npy
from numpy.typing import NDArray

from nnspec import limits
from nnspec.diagnostics import count, error
from nnspec.tables.read.streams import Stream
from nnspec.tables.read.table import Batch, Request, Selection, batch_rows, check_width, damaged

_BATCH_BYTES = 2**23


class NpyTable:
    line: int | None = None

    def __init__(self, stream: Stream, request: Request) -> None:
        self._stream, self._request = stream, request
        self._file = stream.as_file()
        shape, self._by_column, self._dtype = _read_header(self._file)
        self._start = self._file.tell()
        self.header: Sequence[str] | None = self._dtype.names
        kinds = [self._dtype[name] for name in self.header] if self.header else [self._dtype]
        if any(kind.kind not in "fiubUS" or not kind.itemsize for kind in kinds):
            raise error("unsupported", f"this array holds {self._dtype} values", "save numbers or text")
        if len(shape) not in ((1,) if self.header else (1, 2)) or min(shape) < 0:
            raise error("input-size", f"this array has the shape {shape}, which is no table of rows")
        if len(shape) == 1:  # As in the Python API, a flat array is one row, unless rows have only one cell.
            shape = (shape[0], 1) if self.header or len(request.columns) == 1 else (1, shape[0])
        self._rows, self._items = shape
        self.width = len(self.header) if self.header else self._items
        check_width(self.width)
        if self._items * self._dtype.itemsize > limits.TABLE_LINE_BYTES:
            raise limits.exceeded("a row", limits.TABLE_LINE_BYTES, "bytes")
        self._check_size()

    def _check_size(self) -> None:
        declared, held = self._rows * self._items * self._dtype.itemsize, self._file.seek(0, io.SEEK_END) - self._start
        if declared != held:
            sizes = f"{count(self._rows, 'row')} in {count(declared, 'byte')}, but {held:,} follow it"
            raise error("damaged-file", f"the header declares {sizes}")

    def batches(self, selection: Selection) -> Iterator[Batch]:
        step = max(1, min(batch_rows(self.width), _BATCH_BYTES // (self._items * self._dtype.itemsize)))
        for start in range(0, max(1, self._rows), step):
            rows = min(step, self._rows - start)
            columns = self._columns(start, rows)
            pairs = zip(selection.columns, self._request.columns, strict=True)
            cells = [_series(columns[at], exact=bool(column.categories)) for at, column in pairs]
            self._stream.done = (start + rows) / max(1, self._rows)
            kept = [_series(columns[at], exact=True) for at in selection.kept]
            # `list` gives no text for the last row: an array has no row of totals.
            yield Batch(cells, kept, range(start + 1, start + rows + 1), list, self._request.decimal)

    def _columns(self, start: int, rows: int) -> Sequence[NDArray[Any]]:
        if self._by_column and not self.header:
            return [self._read(column * self._rows + start, rows) for column in range(self._items)]
        block = self._read(start * self._items, rows * self._items)
        return [block[name] for name in self.header] if self.header else list(block.reshape(rows, self._items).T)

    def _read(self, first: int, items: int) -> NDArray[Any]:
        self._file.seek(self._start + first * self._dtype.itemsize)
        return np.frombuffer(self._file.read(items * self._dtype.itemsize), self._dtype)


def _read_header(file: Any) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    # numpy would ask the file for as many bytes as the header says that it has, up to 4 GB.
    head = io.BytesIO(file.read(2**20))
    failures = (ValueError, TypeError, SyntaxError, TokenError, OverflowError, RecursionError, MemoryError, IndexError)
    with damaged(".npy", *failures), warnings.catch_warnings(action="ignore"):
        version = npy.read_magic(head)
        if version not in ((1, 0), (2, 0)):
            help = "numpy writes version 3 only for field names beyond Latin-1; rename them, or save as Parquet"
            raise error("unsupported", f"this is version {version[0]}.{version[1]} of the .npy format", help)
        read = npy.read_array_header_1_0 if version == (1, 0) else npy.read_array_header_2_0
        header = read(head, max_header_size=2**17)
    file.seek(head.tell())
    return header


def _series(values: NDArray[Any], exact: bool) -> pl.Series:
    """Text as text. Numbers as floats, or with `exact` in their own type."""
    if values.dtype.kind in "US":
        encoding = "utf-8" if values.dtype.kind == "S" else "utf-32-be" if values.dtype.str[0] == ">" else "utf-32-le"
        raw = np.ascontiguousarray(values).view(f"V{values.dtype.itemsize}").tolist()
        with damaged(".npy", UnicodeError):
            return pl.Series([cell.decode(encoding).rstrip("\0") for cell in raw], dtype=pl.String)
    own_type = exact and values.dtype.itemsize <= 8
    with np.errstate(all="ignore"):
        return pl.Series(values.astype(values.dtype.newbyteorder("=") if own_type else np.float64))
