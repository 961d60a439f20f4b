"""JSON Lines, with an object or an array on each line, and one JSON array of those, which is first cut into lines.

Polars reads a block of flat objects whose keys are all known. It passes over a repeated or misspelt key without a
word and knows no line numbers, so any other block is read line by line.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from nnspec import limits
from nnspec.core.rows.matching import NameIndex
from nnspec.diagnostics import Diagnostic, NnspecError, error, quote
from nnspec.tables.read.header import SAMPLE_ROWS
from nnspec.tables.read.lines import LINE, Lines, count_lines, occurrences
from nnspec.tables.read.streams import Stream
from nnspec.tables.read.table import POLARS_FAILURES, Batch, Request, Selection, check_width, no_rows, wrong_length

_BOM = rb"(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff)?[\s\0]*"
JSON_START = _BOM + rb"""(?:\{[\s\0]*["}']|\[[\s\0]*(?:[-0-9"{\[\]nN]|true|false))"""
_ARRAY_START = _BOM + rb"\[[\s\0]*[{\[\]]"
_NULL = re.compile(rb'": ?null')
_MOST_VALUES = 10 * limits.TABLE_COLUMNS
_ROW_A_LINE = "JSON Lines has a line for each row, with one whole object on it"


class _Number(str):
    """A number as it is written."""


class _Object(tuple[tuple[str, Any], ...]):
    """An object's pairs, repeated keys included."""


_decode = json.JSONDecoder(
    parse_float=_Number, parse_int=_Number, parse_constant=_Number, object_pairs_hook=_Object
).decode


class JsonTable:
    def __init__(self, stream: Stream, request: Request) -> None:
        self._columns, self._decimal, options = request.columns, request.decimal, request.options
        is_array = re.match(_ARRAY_START, stream.head)
        self._text = text = Lines(stream, options.encoding, _array_as_lines if is_array else iter)
        self.line = None if is_array else text.line
        lines = (match[0] for match in LINE.finditer(text.block) if not match[0].isspace())
        sample = [_parse(line) for line in islice(lines, SAMPLE_ROWS)]
        if not sample:
            raise no_rows()
        rows = [row for row in sample if not isinstance(row, Diagnostic)]
        if isinstance(sample[0], Diagnostic) and not (rows and options.empty_on_error):
            raise NnspecError([replace(sample[0], line=self.line)])
        self.header: Sequence[str] | None = None
        if isinstance(rows[0], _Object):
            # A row may leave a key out.
            self.header = list(dict.fromkeys(key for row in rows if isinstance(row, _Object) for key, _ in row))
        self.width = len(rows[0] if self.header is None else self.header)
        check_width(self.width)
        # Polars cannot read true or "NA" as a number, so a column that has shown one is read as text.
        pairs = (pair for row in rows if isinstance(row, _Object) for pair in row)
        self._has_words = {key for key, value in pairs if type(value) in (bool, str) and self._decimal == "."}

    def batches(self, selection: Selection) -> Iterator[Batch]:
        text = self._text
        while text.block:
            lines = count_lines(text.block)
            yield self._regular(selection, lines) or self._line_by_line(selection)
            text.advance(len(text.block), lines)

    def _regular(self, selection: Selection, lines: int) -> Batch | None:
        data, header = self._text.block, self.header
        if header is None or occurrences(data, "{") != lines:
            return None
        schema: dict[str, Any] = dict.fromkeys(header, pl.String)
        numeric = {header[at] for at, c in zip(selection.columns, self._columns, strict=True) if not c.categories}
        schema |= dict.fromkeys(numeric - self._has_words, pl.Float64)
        try:
            frame = pl.read_ndjson(data, schema=schema)
        except POLARS_FAILURES:
            return None
        # No key is unknown or repeated if each one gave a value, or if all rows have all keys and spell out each null.
        keys, cells, nulls = _keys(data), lines * len(header), sum(column.null_count() for column in frame)
        is_accounted_for = keys == cells - nulls or (keys == cells and nulls == len(_NULL.findall(data)))
        if frame.height != lines or not is_accounted_for:
            return None
        kept = [_source_text(data, header[at]) for at in selection.kept]
        if any(len(column) != lines or column.null_count() for column in kept):
            return None
        places = range(self._text.line, self._text.line + lines)
        columns = [frame.to_series(at) for at in selection.columns]
        return Batch(columns, kept, places, self._last_row, self._decimal, kept_as_json=True)

    def _last_row(self) -> Sequence[str]:
        row = _parse(self._text.block.rstrip().splitlines()[-1])
        values = [value for _, value in row] if isinstance(row, _Object) else row
        return [value for value in values if isinstance(value, str)]

    def _line_by_line(self, selection: Selection) -> Batch:
        wanted = [*selection.columns, *selection.kept]
        rows: list[list[Any]] = []
        places, faults = [], {}
        found: dict[tuple[str, ...], list[int | None] | Diagnostic] = {}
        for number, line in enumerate(self._text.block.splitlines(), self._text.line):
            if line.strip():
                row = self._cells(_parse(line), wanted, found)
                if isinstance(row, Diagnostic):
                    faults[len(rows)], row = row, [None] * len(wanted)
                rows.append(row)
                places.append(number)
        split = len(selection.columns)
        inputs = [pl.Series([self._input(row[i]) for row in rows], dtype=pl.String) for i in range(split)]
        kept = [pl.Series([_encode(row[i]) for row in rows], dtype=pl.String) for i in range(split, len(wanted))]
        return Batch(inputs, kept, places, self._last_row, self._decimal, faults, kept_as_json=True)

    def _cells(
        self, row: Any, wanted: Sequence[int], found: dict[tuple[str, ...], list[int | None] | Diagnostic]
    ) -> list[Any] | Diagnostic:
        if isinstance(row, Diagnostic):
            return row
        if isinstance(row, _Object) != (self.header is not None):
            return Diagnostic("bad-value", "objects and arrays are mixed: this line is unlike the first")
        if self.header is None:
            return [row[at] for at in wanted] if len(row) == self.width else wrong_length(len(row), self.width)
        keys = tuple(key for key, _ in row)
        if keys not in found:
            found[keys] = _find_keys(keys, [self.header[at] for at in wanted])
        positions = found[keys]
        if isinstance(positions, Diagnostic):
            return positions
        return [None if position is None else row[position][1] for position in positions]

    def _input(self, value: Any) -> str | None:
        if type(value) is _Number:
            return value.replace(".", self._decimal)  # JSON's own numbers have a point whatever its strings have.
        return value if value is None or type(value) is str else _encode(value)


def _array_as_lines(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """Put each item of one array on a line of its own, so that an array of any size streams."""
    depth = quotes = brackets = 0
    backslash = b""
    for piece in pieces:
        piece = backslash + piece
        unescaped = piece.replace(b"\\\\", b"__").replace(b'\\"', b"__")
        backslash = b"\\" if unescaped.endswith(b"\\") else b""  # What it escapes is in the next piece.
        characters = np.frombuffer(unescaped, np.uint8)
        at = np.flatnonzero(np.isin(characters, list(b'",[]{}'), kind="table"))
        marks = characters[at]
        outside = (quotes + np.cumsum(marks == ord('"'))) % 2 == 0
        opens, closes = (outside & np.isin(marks, list(pair)) for pair in (b"[{", b"]}"))
        depths = depth + np.cumsum(opens) - np.cumsum(closes)
        outermost = at[(opens & (depths == 1)) | (closes & (depths == 0))]
        text = np.frombuffer(piece.translate(bytes.maketrans(b"\r\n", b"  ")), np.uint8).copy()
        text[at[outside & (marks == ord(",")) & (depths == 1)]] = ord("\n")
        text[outermost] = ord(" ")
        depth += int(opens.sum() - closes.sum())
        quotes += occurrences(unescaped, '"')
        brackets += len(outermost)
        if brackets > 2:
            raise error("damaged-file", "more JSON follows the array of rows", "keep one array in each file")
        yield text[: len(text) - len(backslash)].tobytes()
    if brackets < 2:
        raise error("damaged-file", "this JSON array never closes", "is the file cut short, or a quote missing?")


def _parse(line: bytes) -> Any:
    """A line's object or array, or why it has none."""
    if len(line) > _MOST_VALUES and line.count(b",") > _MOST_VALUES:  # Each takes far more memory than its text.
        return Diagnostic("limit", f"this line is past the limit of {_MOST_VALUES:,} values", _ROW_A_LINE)
    try:
        row = _decode(line.decode())
        if b"\\u" in line or line.count(b"[") + line.count(b"{") > limits.NESTING:
            _encode(row).encode()
    except json.JSONDecodeError as failure:
        message = f"this line is not JSON ({failure.msg.lower()}, at character {failure.pos + 1})"
        return Diagnostic("bad-value", message, _ROW_A_LINE)
    except (RecursionError, UnicodeError):
        return Diagnostic("bad-value", "this line is nested too deeply, or escapes half a character")
    if isinstance(row, list) and any(isinstance(cell, _Object | list) for cell in row):
        return Diagnostic("bad-value", "this row is an array that holds arrays or objects, not cells")
    return row if isinstance(row, _Object | list) else Diagnostic("bad-value", "this line is no JSON object or array")


def _find_keys(keys: Sequence[str], names: Sequence[str]) -> list[int | None] | Diagnostic:
    index = NameIndex(keys)
    found = [index.find(name) for name in names]
    for name, positions in zip(names, found, strict=True):
        if len(positions) > 1:
            return Diagnostic("duplicate-column", f"this line has the key {quote(name)} more than once")
    return [positions[0] if positions else None for positions in found]


def _encode(value: Any, depth: int = 0) -> str:
    """JSON source text again."""
    if depth > limits.NESTING:
        raise RecursionError
    if isinstance(value, _Number):
        return "null" if value[-1] in "Ny" else str(value)  # NaN and Infinity are Python's additions to JSON.
    if isinstance(value, _Object):
        return "{" + ",".join(f"{_encode(key)}:{_encode(item, depth + 1)}" for key, item in value) + "}"
    if isinstance(value, list):
        return "[" + ",".join(_encode(item, depth + 1) for item in value) + "]"
    return json.dumps(value, ensure_ascii=False)


def _keys(data: bytes) -> int:
    """How many colons follow a quote or a space: the number of keys, or more."""
    characters = np.frombuffer(data, np.uint8)
    before = characters[np.flatnonzero(characters == ord(":")) - 1]
    return int(np.count_nonzero(before <= ord('"')))


def _source_text(data: bytes, key: str) -> pl.Series:
    """The value of a key on each line of flat objects, as it is written. Null where it is no plain value."""
    name = pl.escape_regex(json.dumps(key, ensure_ascii=False))
    lines = pl.Series([data.decode().removesuffix("\n")]).str.split("\n").explode()
    return lines.str.extract(rf'[{{,]\s*{name}\s*:\s*("(?:[^"\\]|\\.)*"|[-+.\w]+)')
