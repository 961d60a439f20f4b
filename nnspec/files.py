"""Reading whole files within the size limit, decoding them, and writing them atomically."""

from __future__ import annotations

import io
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from nnspec import limits
from nnspec.diagnostics import error, in_file

PathLike = str | os.PathLike[str]
STANDARD_STREAM = "-"


@dataclass(frozen=True)
class Source:
    """A file's content, its name for messages, and the one folder from which it may pull in other files."""

    data: bytes
    name: str
    folder: Path | None = None

    def text(self) -> str:
        """The content of a text format that states no encoding, with every line end as a line feed."""
        return unix_lines(self.data.decode(detect_encoding(self.data), "replace").removeprefix("\ufeff"))


def read_source(path: PathLike) -> Source:
    name = display_name(path)
    with in_file(name), access(path, "read"):
        if os.fspath(path) == STANDARD_STREAM:
            return Source(read_within_limit(sys.stdin.buffer), name)
        with Path(path).open("rb") as stream:
            size = os.fstat(stream.fileno()).st_size
            limits.check_bytes(size)
            return Source(stream.read() if size else read_within_limit(stream), name, Path(path).parent)


def read_within_limit(stream: BinaryIO, what: str = "the file") -> bytes:
    """Read a stream of unknown length, such as a pipe or a member of an archive."""
    chunks, size = [], 0
    while chunk := stream.read(2**20):
        size += len(chunk)
        limits.check_bytes(size, what)
        chunks.append(chunk)
    return b"".join(chunks)


def display_name(path: PathLike) -> str:
    return "<stdin>" if os.fspath(path) == STANDARD_STREAM else os.fspath(path)


def output_name(path: PathLike) -> str:
    return "<stdout>" if os.fspath(path) == STANDARD_STREAM else os.fspath(path)


def detect_encoding(data: bytes) -> str:
    from charset_normalizer import from_bytes

    # Short text scores well in almost any encoding, so the choice is narrowed: only UTF-16 has NULs, and what is valid
    # UTF-8 is never Windows-1252 by chance.
    offered = ["utf_16", "utf_16_le", "utf_16_be", "utf_8"] if b"\0" in data else ["utf_8", "cp1252"]
    matches = from_bytes(data, cp_isolation=offered, threshold=1.0)
    best = min(matches, key=lambda match: match.encoding == "cp1252", default=None)
    if best is None:
        raise error("encoding", "this is not text in UTF-8, UTF-16 or Windows-1252", "save the file as UTF-8")
    return best.encoding


def unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


@contextmanager
def access(path: PathLike, verb: str) -> Iterator[None]:
    """Turn the system's refusal into an error that names the file."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as refusal:
        reason = refusal.strerror or str(refusal)
        raise error("file-access", f"cannot {verb} this file: {reason}", file=os.fspath(path)) from None


@contextmanager
def atomic_writer(path: PathLike) -> Iterator[BinaryIO]:
    """A stream whose content replaces the file only once the block has ended well. Modes and symlinks survive."""
    if os.fspath(path) == STANDARD_STREAM:
        with access(output_name(path), "write"):
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
        return
    with access(path, "write"):
        if Path(path).exists() and not Path(path).is_file():  # A device or a pipe must not be replaced.
            with Path(path).open("wb") as stream:
                yield stream
            return
        target = Path(os.path.realpath(path))
        temporary = target.with_name(f".{target.name[:50]}.{os.urandom(4).hex()}.tmp")
        try:
            with io.BufferedWriter(_EagerFile(temporary, "xb")) as stream:
                if target.exists():
                    temporary.chmod(stat.S_IMODE(target.stat().st_mode))
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)


class _EagerFile(io.FileIO):
    """Has the system start storing each large write at once, so that the closing fsync has little to wait for."""

    def write(self, data: Any) -> int:
        size = super().write(data)
        if size > 2**16 and hasattr(os, "posix_fadvise"):
            os.posix_fadvise(self.fileno(), self.tell() - size, size, os.POSIX_FADV_DONTNEED)
        return size


def write_atomically(path: PathLike, data: bytes) -> None:
    with atomic_writer(path) as stream:
        stream.write(data)


def refuse_to_replace(path: PathLike, help: str = "add --force to replace it") -> None:
    if os.fspath(path) != STANDARD_STREAM and Path(path).is_file():
        raise error("file-exists", "this file exists already", help, file=os.fspath(path))
