"""Results as Parquet or .npy. Both wait in a nameless file until the last row is known, so that pipes work too."""

from __future__ import annotations

import io
import shutil
from collections.abc import Iterator
from typing import IO, Any

import polars as pl
from numpy.lib import format as npy
from polars.io.plugins import register_io_source

from nnspec.diagnostics import error, quote
from nnspec.tables.read.table import POLARS_FAILURES, batch_rows
from nnspec.tables.write.results import Result
from nnspec.tables.write.text import Encoded, named, plain_frame


class NpyWriter:
    def __init__(self, stream: IO[bytes], spool: IO[bytes]) -> None:
        self._stream, self._spool = stream, spool
        self._columns = 1

    def encode(self, result: Result, is_first: bool) -> Encoded:
        frame = result.frame
        return Encoded(frame.to_numpy().astype("<f8", copy=False).tobytes(), schema=frame.schema)

    def write(self, block: Encoded) -> None:
        self._spool.write(block.data)
        self._columns = len(block.schema)

    def finish(self) -> None:
        shape = (self._spool.tell() // (8 * self._columns), self._columns)
        npy.write_array_header_1_0(self._stream, {"descr": "<f8", "fortran_order": False, "shape": shape})
        self._spool.seek(0)
        shutil.copyfileobj(self._spool, self._stream, 2**20)


class ParquetWriter:
    def __init__(self, stream: IO[bytes], spool: IO[bytes]) -> None:
        self._stream, self._spool = stream, spool
        self._schema = pl.Schema()
        self._sizes: list[int] = []

    def encode(self, result: Result, is_first: bool) -> Encoded:
        frame = named(plain_frame(result), result.names)
        return Encoded(frame.write_ipc(None).getvalue(), schema=frame.schema)

    def write(self, block: Encoded) -> None:
        for name, kind in block.schema.items():
            if self._schema.get(name, pl.Null) == pl.Null:  # Where a part has no value in a column, that has no type.
                self._schema[name] = kind
            elif kind not in (self._schema[name], pl.Null):
                kinds = f"{self._schema[name]} in one input and {kind} in another"
                raise error("mismatch", f"the kept column {quote(name)} is {kinds}", "write to a folder, or as csv")
        self._sizes.append(self._spool.write(block.data))

    def finish(self) -> None:
        def blocks(*_: Any) -> Iterator[pl.DataFrame]:
            for size in self._sizes:
                frame = pl.read_ipc(io.BytesIO(self._spool.read(size)))
                yield frame if frame.schema == self._schema else frame.cast(self._schema)

        self._spool.seek(0)
        sink: Any = _Sink(self._stream)
        try:
            source = register_io_source(blocks, schema=self._schema)
            source.sink_parquet(sink, row_group_size=max(2**12, min(2**17, batch_rows(len(self._schema)))))
        except (*POLARS_FAILURES, OSError):
            if sink.failure:
                raise sink.failure from None
            raise


class _Sink(io.RawIOBase):
    """Keeps the system's own error, such as a full disk or a closed pipe, which polars would wrap in one of its own."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self.failure: OSError | None = None

    def write(self, data: Any) -> int:
        try:
            return self._stream.write(data)
        except OSError as failure:
            self.failure = failure
            raise
