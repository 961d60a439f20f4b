"""A text file as blocks of whole lines in UTF-8, with line numbers as an editor counts them."""

from __future__ import annotations

import codecs
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice

import numpy as np

from nnspec import limits
from nnspec.diagnostics import NnspecError, error
from nnspec.files import detect_encoding
from nnspec.tables.read.streams import Stream

BLOCK_BYTES = 2**22
LINE = re.compile(rb"[^\r\n]*+(?:\r\n?|\n)")


class Lines:
    """A window that slides over the text. Readers look at `block`, and `advance` past what they have used."""

    def __init__(
        self, stream: Stream, encoding: str | None, rewrite: Callable[[Iterator[bytes]], Iterator[bytes]] = iter
    ) -> None:
        """`rewrite` may change the decoded text, piece by piece, before it is cut into lines."""
        # glibc reuses freed memory only up to the size of the largest block that it has seen freed. This one costs
        # nothing, as it is never touched, and saves a sixth of the time on a large table.
        bytes(30_000_000)
        self.block = b""
        """Whole lines, the last one ended. Empty at the end of the text."""
        self.line = 1
        """The number of the block's first line."""
        self.is_last = False
        self._unended = b""
        self._stream = stream
        self._pieces = rewrite(self._decoded(stream, encoding))
        self.advance(0, 0)
        self.block = self.block.removeprefix(codecs.BOM_UTF8)
        while self.block.isspace():
            self.advance(len(self.block), count_lines(self.block))

    def advance(self, size: int, lines: int) -> None:
        """Drop `size` bytes, which hold `lines` lines, and read on. The rest, the start of a row, stays in front."""
        self.line += lines
        self.block = self.block[size:]
        if not size and len(self.block) > limits.TABLE_LINE_BYTES:
            raise self._too_long(self.line, "is a closing quote missing?")
        if size and len(self.block) > BLOCK_BYTES // 2:
            return
        # A row that outgrew a whole block is parsed again only once more: with as much text as any row may take.
        wanted = limits.TABLE_LINE_BYTES if self.block and not size else 0
        for piece in self._pieces:
            # A carriage return at the very end may be half of a CRLF.
            end = piece.rfind(b"\n") + 1 or piece.rfind(b"\r", 0, -1) + 1
            first = min((at for at in (piece.find(b"\n"), piece.find(b"\r", 0, 2**16)) if at >= 0), default=len(piece))
            if len(self._unended) + first > limits.TABLE_LINE_BYTES:
                raise self._too_long(self.line + count_lines(self.block), None)
            if end:
                self.block = b"".join((self.block, self._unended, memoryview(piece)[:end]))
                self._unended = b""
            self._unended += piece[end:]
            if end and len(self.block) > wanted and not self._stream.is_drained:
                return
        if self._unended:
            self.block += self._unended + b"\n"
        self._unended, self.is_last = b"", True

    def skip(self, lines: int) -> None:
        if lines:
            self.advance(sum(len(match[0]) for match in islice(LINE.finditer(self.block), lines)), lines)

    def _decoded(self, stream: Stream, encoding: str | None) -> Iterator[bytes]:
        decoder = None
        pieces = iter(partial(stream.read, BLOCK_BYTES), b"")
        try:
            for piece in pieces:
                if encoding is None:
                    if piece.isascii() and b"\0" not in piece:  # The same in any encoding that may be guessed.
                        yield piece
                        continue
                    piece += next(pieces, b"")  # The first such character may be cut off at the end.
                    encoding = detect_encoding(piece)
                    stream.guessed_encoding = None if encoding.lower().startswith("utf") else encoding
                decoder = decoder or codecs.getincrementaldecoder(encoding)()
                yield decoder.decode(piece).encode()
            if decoder:
                decoder.decode(b"", final=True)
        except UnicodeError as failure:
            before = self.block + self._unended
            if isinstance(failure, UnicodeDecodeError):
                before += failure.object[: failure.start].decode(str(encoding), "replace").encode()
            help = "name the table's encoding with --encoding, or save it as UTF-8"
            line = self.line + count_lines(before)
            raise error("encoding", f"this line is not text in {encoding}", help, line=line) from None

    def _too_long(self, line: int, help: str | None) -> NnspecError:
        return error("limit", f"this row is past the limit of {limits.TABLE_LINE_BYTES:,} bytes", help, line=line)


def occurrences(data: bytes, character: str) -> int:
    """`bytes.count`, several times quicker."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(character)))


def count_lines(data: bytes) -> int:
    lone_returns = data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else 0
    return occurrences(data, "\n") + lone_returns
