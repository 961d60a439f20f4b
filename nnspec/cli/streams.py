"""Standard output and error, made safe to print to, so that trouble there never changes what a command does."""

from __future__ import annotations

import codecs
import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import Any, TextIO

from nnspec.diagnostics import NnspecError
from nnspec.files import STANDARD_STREAM, abandon_on_failure, access, output_name


class _SafeStream:
    """Ignores the failures in `ignored`, and raises `NnspecError` for others, such as a full disk."""

    def __init__(self, stream: TextIO, ignored: type[OSError]) -> None:
        self._stream, self._ignored = stream, ignored

    def write(self, text: str) -> int:
        self._attempt(self._stream.write, text)
        return len(text)

    def flush(self) -> None:
        self._attempt(self._stream.flush)

    def _attempt(self, action: Callable[..., object], *arguments: str) -> None:
        with access(output_name(STANDARD_STREAM), "write"), suppress(self._ignored), abandon_on_failure(self._stream):
            action(*arguments)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def safe_streams() -> Iterator[None]:
    with ExitStack() as stack:
        stdout = _SafeStream(_prepared(sys.stdout, stack), BrokenPipeError)
        stderr = _SafeStream(_prepared(sys.stderr, stack), OSError)
        with redirect_stdout(stdout), redirect_stderr(stderr):
            try:
                yield
            finally:
                # Only a command that failed leaves output behind, and its own failure is the one to report.
                with suppress(NnspecError):
                    stdout.flush()


def _prepared(stream: TextIO | None, stack: ExitStack) -> TextIO:
    """A stream that takes any text, and writes all of it or raises."""
    if stream is None:  # It was closed before Python started.
        stream = stack.enter_context(Path(os.devnull).open("w"))  # noqa: SIM115
    if not isinstance(stream, io.TextIOWrapper):
        return stream
    # click would bypass a stream that claims to be ASCII, and write UTF-8 to its buffer.
    encoding = "utf-8" if codecs.lookup(stream.encoding).name == "ascii" else stream.encoding
    if isinstance(stream.buffer, io.FileIO):
        # Under PYTHONUNBUFFERED, a write that fills the disk stops part way without an error. A buffer notices.
        stream = stack.enter_context(open(stream.fileno(), "w", buffering=1, closefd=False))  # noqa: SIM115
    stream.reconfigure(encoding=encoding, errors="backslashreplace")
    return stream
