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

from nnspec.files import STANDARD_STREAM, abandon_on_failure, access, output_name


class _SafeStream:
    """Ignores the failures in `ignored`, and raises `NnspecError` for others, such as a full disk."""

    def __init__(self, stream: TextIO, ignored: type[OSError]) -> None:
        self._stream, self._ignored = stream, ignored
        if isinstance(stream, io.TextIOWrapper):
            # click would bypass a stream that claims to be ASCII, and write UTF-8 to its buffer.
            encoding = "utf-8" if codecs.lookup(stream.encoding).name == "ascii" else stream.encoding
            stream.reconfigure(encoding=encoding, errors="backslashreplace")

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
        # Python has None for a stream that was closed before it started.
        stdout, stderr = (s or stack.enter_context(Path(os.devnull).open("w")) for s in (sys.stdout, sys.stderr))
        stack.enter_context(redirect_stdout(_SafeStream(stdout, BrokenPipeError)))
        stack.enter_context(redirect_stderr(_SafeStream(stderr, OSError)))
        yield
