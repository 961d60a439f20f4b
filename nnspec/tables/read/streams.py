"""Opening a table's bytes: a file or a pipe, compressed or not."""

from __future__ import annotations

import os
import re
import signal
import stat
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import IO, Any

from nnspec import limits
from nnspec.diagnostics import error, listing
from nnspec.files import STANDARD_STREAM, PathLike
from nnspec.tables.read.table import damaged

ZIP = b"PK\x03\x04"
_HEAD_BYTES = 512
_PIECE_BYTES = 2**20
# By their first bytes: the name, and the module whose `open` unpacks them.
_COMPRESSIONS = {
    rb"\x1f\x8b": ("gzip", "gzip"),
    rb"BZh[1-9](1AY|\x17rE)": ("bzip2", "bz2"),
    rb"\xfd7zXZ": ("xz", "lzma"),
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": (
        "Zstandard",
        "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd",
    ),
}


class Stream:
    """Bytes to read once, whose start can be looked at first."""

    def __init__(self, read: Callable[[int], bytes], cleanup: ExitStack, size: int | None = None) -> None:
        self._read, self._cleanup, self._size = read, cleanup, size
        self.head = self._unread = read(_HEAD_BYTES)
        self.position = 0
        self.is_drained = False
        self.on_disk: IO[bytes] | None = None
        self.packed: Stream | None = None
        """The compressed bytes that these come from."""
        self.done = 0.0
        """The share of the rows that has been read, for a reader that does not go through `read`."""
        self.guessed_encoding: str | None = None
        """Set while text is decoded, if nothing but its look says how."""

    def read(self, size: int) -> bytes:
        start, self._unread = self._unread[:size], self._unread[size:]
        data = start + self._read(size - len(start))
        self.position += len(data)
        self.is_drained = len(data) < size
        return data

    def share_read(self) -> float | None:
        """How far reading has come, from 0 to 1. None for a pipe that has more to come."""
        if self.packed:
            return self.packed.share_read()
        if self.done or self._size:
            return self.done or self.position / (self._size or 1)
        return 1.0 if self.is_drained else None

    def as_file(self) -> IO[bytes]:
        """The whole content as a file on disk, for formats that are read from their end."""
        if self.on_disk is None:
            self.on_disk = self._cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            while piece := self.read(_PIECE_BYTES):
                self.on_disk.write(piece)
        self.on_disk.seek(0)
        return self.on_disk


@contextmanager
def open_stream(path: PathLike) -> Iterator[Stream]:
    with ExitStack() as cleanup:
        file = sys.stdin.buffer if os.fspath(path) == STANDARD_STREAM else cleanup.enter_context(Path(path).open("rb"))
        start = file.tell() if file.seekable() else None
        stream = _plain(file, cleanup)
        if compression := next((c for head, c in _COMPRESSIONS.items() if re.match(head, stream.head)), None):
            if start is not None:
                # Unpacking alone is far quicker than evaluating, so a bomb is refused before its rows are read.
                trial = _unpacked(stream, cleanup, *compression)
                while trial.read(8 * _PIECE_BYTES) and trial.position > limits.GZIP_RATIO * stream.position:
                    pass
                file.seek(start)
                stream = _plain(file, cleanup)
            stream = _unpacked(stream, cleanup, *compression)
        yield _unzipped(stream, cleanup) if stream.head.startswith(ZIP) else stream


def _plain(file: IO[bytes], cleanup: ExitStack) -> Stream:
    with suppress(OSError):  # A stream in memory has no file number.
        status = os.fstat(file.fileno())
        if stat.S_ISREG(status.st_mode) and status.st_size:
            stream = Stream(file.read, cleanup, status.st_size)
            stream.on_disk = file
            return stream
    if hasattr(signal, "siginterrupt"):
        signal.siginterrupt(signal.SIGINT, True)  # Importing polars has the system resume a read after Ctrl-C.
    return Stream(partial(_read_pipe, file), cleanup)


def _read_pipe(pipe: Any, size: int) -> bytes:
    """`pipe.read`, but back in Python after each piece, where Ctrl-C is noticed."""
    data = bytearray()
    while len(data) < size and (piece := pipe.read1(size - len(data))):
        data += piece
    return bytes(data)


def _unpacked(packed: Stream, cleanup: ExitStack, kind: str, module: str) -> Stream:
    file = import_module(module).open(packed, "rb")
    unpacked = 0

    def read(size: int) -> bytes:
        nonlocal unpacked
        data = _read_archive(kind, file, size)
        unpacked += len(data)
        _check_ratio(unpacked, packed.position)
        return data

    stream = Stream(read, cleanup)
    stream.packed = packed
    return stream


def _unzipped(packed: Stream, cleanup: ExitStack) -> Stream:
    """The one table in a zip archive. A workbook is a zip archive too, and stays as it is."""
    import zipfile

    with damaged("zip", Exception):
        archive = zipfile.ZipFile(packed.as_file())
    if any(name.lower().endswith("workbook.xml") for name in archive.namelist()):
        return packed
    # macOS adds a hidden file beside each real one.
    members = [m for m in archive.infolist() if not m.is_dir() and not Path(m.filename).name.startswith(".")]
    if len(members) != 1:
        held = listing([member.filename for member in members]) or "no file"
        raise error("unsupported", f"this zip archive holds {held}", "nnspec reads one with a single table; unpack it")
    (member,) = members
    # zipfile cannot bound the memory that its other methods take.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) or member.flag_bits & 1:
        raise error("unsupported", "this zip archive is encrypted, or compressed in an unusual way", "unpack it")
    _check_ratio(member.file_size, member.compress_size)  # zipfile reads no further than the declared size.
    with damaged("zip", Exception):
        return Stream(partial(_read_archive, "zip", archive.open(member)), cleanup, member.file_size)


def _read_archive(kind: str, file: IO[bytes], size: int) -> bytes:
    with damaged(kind, Exception):  # Each library has errors of its own.
        return file.read(size)


def _check_ratio(unpacked: int, packed: int) -> None:
    if unpacked > max(limits.FILE_BYTES, limits.GZIP_RATIO * packed):
        sizes = f"{limits.FILE_BYTES:,} bytes and {limits.GZIP_RATIO} times its own size"
        raise error("limit", f"this file unpacks past the limit of {sizes}", "if you trust it, unpack it yourself")
