"""Results as CSV, TSV, JSON Lines or the puzzle's answer."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import IO

import numpy as np
import orjson
import polars as pl

from nnspec.diagnostics import error, printable, quote
from nnspec.program.arrays import Array, all_finite
from nnspec.tables.write.results import Result

_FORMULA = r"^[\t\r]|^\s*[=+\-@\uff1d\uff0b\uff0d\uff20]"
_HARMLESS = r"^ *[-+](([0-9][0-9.,]*|[.,][0-9]+)([eE][-+]?[0-9]+)?)? *$"
"""A signed number, or a lone sign."""
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


@dataclass(frozen=True)
class Encoded:
    """A block of results, ready to be written."""

    data: bytes
    guarded: int = 0
    """How many cells got an apostrophe."""
    schema: pl.Schema = field(default_factory=pl.Schema)
    """Of a binary format."""


class TextWriter:
    """`encode` may run on any thread. `write` gets the blocks in their order, and `finish` follows the last."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._on_terminal = stream.isatty()

    def encode(self, result: Result, is_first: bool) -> Encoded:
        raise NotImplementedError

    def write(self, block: Encoded) -> None:
        self._stream.write(_harmless(block.data) if self._on_terminal else block.data)

    def finish(self) -> None:
        pass


class CsvWriter(TextWriter):
    def __init__(self, stream: IO[bytes], separator: str, verbatim: bool) -> None:
        super().__init__(stream)
        self._separator, self._verbatim = separator, verbatim

    def encode(self, result: Result, is_first: bool) -> Encoded:
        header, guarded = b"", 0
        if is_first:
            names, guarded = self._guard(pl.Series(result.names))
            header = names.to_frame().transpose().write_csv(include_header=False, separator=self._separator).encode()
        if result.is_only_numbers and all_finite(result.numbers):
            return Encoded(header + _spell_numbers(result.numbers, self._separator), guarded)
        frame = plain_frame(result)
        for index, kind in enumerate(frame.dtypes):
            if kind.is_nested() or kind in (pl.Binary, pl.Duration):
                message = f"the column {quote(result.names[index])} holds {kind.base_type()} values, which CSV cannot"
                raise error("usage", message, "write parquet instead")
            if kind in (pl.String, pl.Categorical, pl.Enum):
                text, changed = self._guard(frame.to_series(index).cast(pl.String))
                frame.replace_column(index, text.set(text == "", None))  # Polars would put quotes around nothing.
                guarded += changed
        data = io.BytesIO()
        # Alone in its row, an empty cell would be a blank line, which readers skip.
        empty = '""' if frame.width == 1 else ""
        frame.write_csv(data, include_header=False, separator=self._separator, null_value=empty)
        return Encoded(header + data.getvalue(), guarded)

    def _guard(self, text: pl.Series) -> tuple[pl.Series, int]:
        """Put an apostrophe before text that a spreadsheet would run."""
        if self._verbatim or not (risky := text.str.contains(_FORMULA)).any():
            return text, 0
        risky = (risky & ~text.str.contains(_HARMLESS)).fill_null(False)
        return ("'" + text).zip_with(risky, text).alias(text.name), int(risky.sum())


class JsonLinesWriter(TextWriter):
    def encode(self, result: Result, is_first: bool) -> Encoded:
        frame, spliced = result.frame, result.json_columns
        if any("Binary" in str(kind) for kind in frame.dtypes):
            raise error("usage", "a kept column holds bytes, which JSON cannot", "write parquet instead")
        data = io.BytesIO()
        if spliced:
            parts: list[pl.Expr] = [pl.lit("{")]
            for index, name in enumerate(result.names[:spliced]):
                parts += [pl.lit(json.dumps(name, ensure_ascii=False) + ":"), pl.nth(index), pl.lit(",")]
            rest = named(frame[:, spliced:], result.names[spliced:]).to_struct().struct.json_encode().str.slice(1)
            frame.select(pl.concat_str(*parts, pl.lit(rest))).write_csv(data, include_header=False, quote_style="never")
        else:
            named(frame, result.names).write_ndjson(data)
        return Encoded(data.getvalue())


class PuzzleWriter(TextWriter):
    """Every output of every row on one line, in plain decimals."""

    _started = False

    def encode(self, result: Result, is_first: bool) -> Encoded:
        frame = result.frame
        text = frame.write_csv(
            include_header=False, separator=" ", line_terminator=" ", float_scientific=False, null_value="nan"
        )
        return Encoded(text[:-1].encode())

    def write(self, block: Encoded) -> None:
        if block.data:
            self._stream.write(b" " + block.data if self._started else block.data)
            self._started = True

    def finish(self) -> None:
        self._stream.write(b"\n")


def _spell_numbers(numbers: Array, separator: str) -> bytes:
    """Rows of finite numbers. orjson spells them as polars does, in two thirds of the time."""
    if not len(numbers):
        return b""
    text = np.frombuffer(orjson.dumps(numbers.ravel(), option=orjson.OPT_SERIALIZE_NUMPY), np.uint8)[1:].copy()
    commas, columns = np.flatnonzero(text == ord(",")), numbers.shape[1]
    if separator != ",":
        text[commas] = ord(separator)
    text[commas[columns - 1 :: columns]] = text[-1] = ord("\n")
    return text.tobytes()


def plain_frame(result: Result) -> pl.DataFrame:
    """The result, with JSON source text as the text that it stands for."""
    frame = result.frame.clone()
    for index in range(result.json_columns):
        source = frame.to_series(index)
        is_text = source.str.starts_with('"')
        text = source.set(~is_text, None).str.json_decode(pl.String)
        frame.replace_column(index, text.zip_with(is_text | (source == "null"), source))
    return frame


def named(frame: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    return pl.DataFrame(dict(zip(names, frame.get_columns(), strict=True)))


def _harmless(data: bytes) -> bytes:
    """Spell out the control characters, with which a kept cell could drive the terminal."""
    return _CONTROL.sub(lambda match: printable(match[0]), data.decode()).encode()
