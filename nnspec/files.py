"""Reading whole files within the size limit, decoding them, and writing them atomically."""

from __future__ import annotations

import errno
import os
import re
import stat
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, Any, BinaryIO

from nnspec import limits
from nnspec.diagnostics import error, in_file

PathLike = str | os.PathLike[str]
STANDARD_STREAM = "-"
# Short text fits almost any encoding, so few are offered.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "cp1251")
_TELLING_TEXT = re.compile(rb"[\x80-\xff](?:[\x80-\xff]{2,}|(?<=[\xc2-\xdf])[\x80-\xbf])")
"""What tells those encodings apart: three bytes in a row that are not ASCII, or a two-byte character."""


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
            return Source(read_within_limit(sys.stdin.buffer) if sys.stdin else b"", name)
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
    """chardet's guess, from the parts of the text that can tell it something.

    Given everything, it takes a lone accent among numbers for Cyrillic, and rules UTF-8 out for one stray byte.
    UTF-16 shows in where its NULs stand, so such text stays whole.
    """
    import chardet

    sample = data if b"\0" in data else b" ".join(found[0] for found in islice(_TELLING_TEXT.finditer(data), 1000))
    guess = chardet.detect(sample, max_bytes=len(data) + 1, include_encodings=_ENCODINGS, empty_input_encoding="cp1252")
    return guess["encoding"] or "utf-8"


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
def abandon_on_failure(stream: IO[Any]) -> Iterator[None]:
    """Send all later output nowhere once a standard stream has failed. Python's last flush would fail again."""
    try:
        yield
    except OSError as failure:
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if sys.platform == "win32" and failure.errno == errno.EINVAL:  # How Windows reports a closed pipe.
            raise BrokenPipeError from None
        raise


@contextmanager
def atomic_writer(path: PathLike, expected: bytes | None = None) -> Iterator[BinaryIO]:
    """A stream whose content replaces the file only once the block has ended well. Modes and symlinks survive.

    With `expected`, the file must still hold those bytes at that moment, so that nobody's edit is overwritten.
    """
    if os.fspath(path) == STANDARD_STREAM:
        with access(output_name(path), "write"), abandon_on_failure(sys.stdout):
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
        return
    with access(path, "write"):
        if Path(path).exists() and not Path(path).is_file():  # A device or a pipe must not be replaced.
            with Path(path).open("wb") as stream:
                yield stream
            return
        target = Path(os.path.realpath(path))
        mode = _writable_mode(path) if target.exists() else None
        temporary = target.with_name(f".{target.name[:50]}.{os.urandom(4).hex()}.tmp")
        try:
            with temporary.open("xb") as stream:
                if mode is not None:
                    temporary.chmod(mode)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            with nullcontext() if expected is None else _unchanged(path, expected):
                temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)


def _writable_mode(path: PathLike) -> int:
    """The system would let a rename replace a read-only file, and would let root write to one."""
    mode = stat.S_IMODE(Path(path).stat().st_mode)
    if not mode & 0o222 or not os.access(path, os.W_OK):
        raise error("file-access", "cannot write this file: it is read-only", "make it writable", file=os.fspath(path))
    return mode


@contextmanager
def _unchanged(path: PathLike, expected: bytes) -> Iterator[None]:
    """Check a file's content, and keep other runs of nnspec from replacing it until the block ends."""
    with ExitStack() as stack:
        if sys.platform != "win32":  # Windows cannot replace a file that is open.
            import fcntl

            with suppress(OSError):  # Some network file systems have no locks.
                fcntl.flock(stack.enter_context(Path(path).open("r+b")), fcntl.LOCK_EX)
        if Path(path).read_bytes() != expected:
            message = "the file was changed by something else during this run, so it was left as it is"
            raise error("file-access", message, "run the command again", file=os.fspath(path))
        yield


def write_atomically(path: PathLike, data: bytes, expected: bytes | None = None) -> None:
    """A reader that has closed the pipe, such as `head`, has all that it wants, so that is no failure."""
    with suppress(BrokenPipeError), atomic_writer(path, expected) as stream:
        stream.write(data)


def rewrite(path: PathLike, source: Source, data: bytes) -> None:
    """Replace the text that was read from `path`. Its line ends stay, and an edit made meanwhile is an error."""
    write_atomically(path, with_line_ends_of(source.data, data), expected=source.data)


def with_line_ends_of(old: bytes, new: bytes) -> bytes:
    """`new` with CRLF, if most lines of `old` have it. In UTF-16 a NUL stands between the two."""
    if b"\r" in old and 2 * (old.count(b"\r\n") + old.count(b"\r\0\n")) > old.count(b"\n"):
        return new.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
    return new


def refuse_to_replace(path: PathLike, help: str = "add --force to replace it") -> None:
    if os.fspath(path) != STANDARD_STREAM and Path(path).is_file():
        raise error("file-exists", "this file exists already", help, file=os.fspath(path))
