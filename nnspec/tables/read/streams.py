"""Opening a table's bytes: a file or a pipe, gzipped or not."""

from __future__ import annotations

import gzip
import os
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from nnspec import limits
from nnspec.diagnostics import error
from nnspec.files import STANDARD_STREAM, PathLike
from nnspec.tables.read.table import damaged

_HEAD_BYTES = 512
_PIECE_BYTES = 2**20


class Stream:
    """Bytes to read once, whose start can be looked at first."""

    def __init__(self, file: IO[bytes] | _Unpacking) -> None:
        self._file = file
        self.head = self._unread = file.read(_HEAD_BYTES)
        self.cleanup = ExitStack()
        self.position = 0
        self.is_drained = False
        self.done = 0.0
        """The share of the rows that has been read, for a reader that does not go through `read`."""

    def read(self, size: int) -> bytes:
        start, self._unread = self._unread[:size], self._unread[size:]
        data = start + self._file.read(size - len(start))
        self.position += len(data)
        self.is_drained = len(data) < size
        return data

    def share_read(self) -> float | None:
        """How far reading has come, from 0 to 1. None for a pipe."""
        if isinstance(self._file, _Unpacking):
            return self._file.packed.share_read()
        size = self._size()
        return self.done or (self.position / size if size else None)

    def _size(self) -> int | None:
        """None unless this is a file on disk."""
        if isinstance(self._file, _Unpacking) or not self._file.seekable():
            return None
        try:
            return os.fstat(self._file.fileno()).st_size
        except OSError:
            return None

    def as_file(self) -> IO[bytes]:
        """The whole content as a file on disk, for formats that are read from their end."""
        if self._size() and not isinstance(self._file, _Unpacking):
            self._file.seek(0)
            return self._file
        copy = self.cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        while piece := self.read(_PIECE_BYTES):
            copy.write(piece)
        copy.seek(0)
        return copy


class _Unpacking:
    def __init__(self, packed: Stream) -> None:
        self.packed = packed
        source: Any = packed  # gzip needs only `read`.
        self._gzip = gzip.GzipFile(fileobj=source, mode="rb")
        self._unpacked = 0

    @property
    def is_dense(self) -> bool:
        return self._unpacked > limits.GZIP_RATIO * self.packed.position

    def read(self, size: int) -> bytes:
        with damaged("gzip", gzip.BadGzipFile, EOFError, zlib.error):
            data = self._gzip.read(size)
        self._unpacked += len(data)
        if self._unpacked > limits.FILE_BYTES and self.is_dense:
            sizes = f"{limits.FILE_BYTES:,} bytes and {limits.GZIP_RATIO} times its own size"
            advice = "if you trust it, unpack it yourself: gunzip -c FILE | nnspec eval MODEL"
            raise error("limit", f"this file unpacks past the limit of {sizes}", advice)
        return data


@contextmanager
def open_stream(path: PathLike) -> Iterator[Stream]:
    with ExitStack() as stack:
        file = sys.stdin.buffer if os.fspath(path) == STANDARD_STREAM else stack.enter_context(Path(path).open("rb"))
        start = file.tell() if file.seekable() else None
        stream = Stream(file)
        if stream.head.startswith(b"\x1f\x8b"):
            if start is not None:
                # Unpacking alone is far quicker than evaluating, so a bomb is refused before its rows are read.
                trial = _Unpacking(stream)
                while trial.read(8 * _PIECE_BYTES) and trial.is_dense:
                    pass
                file.seek(start)
                stream = Stream(file)
            stream = Stream(_Unpacking(stream))
        with stream.cleanup:
            yield stream
