"""Working out, from the top of a text table, its separator, its header and where its data starts."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from nnspec import limits
from nnspec.core.rows.matching import fold
from nnspec.diagnostics import error
from nnspec.tables.options import ReadOptions
from nnspec.tables.read.header import SAMPLE_ROWS, Judge, Row, find_start, note_titles
from nnspec.tables.read.lines import LINE
from nnspec.tables.read.table import check_width, no_rows

if TYPE_CHECKING:
    from _csv import Reader

WHITESPACE = " "
_SEPARATORS = (",", ";", "\t", "|", WHITESPACE)
_SAMPLE_BYTES = 2**17
_SAMPLE_LINES = 20 * SAMPLE_ROWS
"""With comments and blank lines."""


@dataclass(frozen=True)
class Layout:
    separator: str
    header: Sequence[str] | None
    width: int
    line: int
    """Of the header, or of the first row."""
    data_line: int
    spaced: bool
    """Whether a space follows each separator, and so is no part of the next cell."""
    trailing: bool
    """Whether each row ends with one more separator than `width` needs."""
    comments: bool
    """Whether `# text` among the rows is a comment. Elsewhere it may be a cell."""
    quotes: bool | None
    """None unless the user has said whether quotes enclose cells. They do, where that is beyond doubt."""

    def split(self, lines: Iterable[str], strict: bool = False) -> Reader:
        return _split_rows(lines, self.separator, self.spaced, strict, self.quotes)


def _split_rows(
    lines: Iterable[str], separator: str, spaced: bool = False, strict: bool = False, quotes: bool | None = None
) -> Reader:
    """The csv module's reader. Unlike polars, it shows how many cells a row has, and which lines it took."""
    csv.field_size_limit(max(csv.field_size_limit(), 2 * limits.TABLE_LINE_BYTES))
    if separator == WHITESPACE:
        lines = (line.replace("\t", " ").strip(" \r\n") + "\n" for line in lines)
    return csv.reader(
        lines,
        delimiter=separator,
        skipinitialspace=spaced or separator == WHITESPACE,
        strict=strict,
        quoting=csv.QUOTE_NONE if quotes is False else csv.QUOTE_MINIMAL,
    )


def find_layout(block: bytes, first_line: int, judge: Judge, options: ReadOptions, notes: list[str]) -> Layout:
    lines = _sample(block)
    candidates = [options.separator] if options.separator else sorted(_SEPARATORS, key=lambda s: s == options.decimal)
    separator, rows = _choose_separator(lines, first_line, candidates, judge, options)
    written = dict(enumerate(lines, first_line))
    plain = [row for row in rows if not judge.is_comment(row)]
    named = None
    if options.header is not False and not any(judge.names_all(row.cells) for row in plain):
        comments, data = _comments_above_data(rows, judge)
        named = _header_in_comments([Row(row.line, [written[row.line]]) for row in comments], data, separator, judge)
    if named:
        note_titles(sum(row.line < named.line for row in plain), named, notes)
    first, is_header = (named, True) if named else find_start(plain, judge, options.header, notes)
    below = [row for row in plain if row.line > first.line]
    if is_header and separator in ("\t", WHITESPACE) and _has_row_numbers(first, below, written):
        notes.append("took the first column, which has no name, for the row numbers that R writes")
        first = Row(first.line, ["", *first.cells])
    width = len(first.cells)
    check_width(width)
    # A quoted name may hold line breaks.
    header_lines = 1 + sum(len(re.findall(r"\r\n?|\n", cell)) for cell in first.cells) if is_header else 0
    trailing = not is_header and width == judge.width + 1 and not any(r.cells[-1].strip() for r in (first, *below))
    return Layout(
        separator,
        first.cells if is_header else None,
        width - trailing,
        first.line,
        first.line + header_lines,
        spaced=_is_spaced(written[first.line], separator),
        trailing=trailing,
        comments=separator == WHITESPACE or not is_header or named is not None,
        quotes=options.quotes,
    )


def _sample(block: bytes) -> list[str]:
    """The first lines: enough to hold the comments, titles and header, and some rows."""
    lines: list[str] = []
    rows = size = 0
    for match in LINE.finditer(block):
        lines.append(match[0].decode())
        if len(lines) > _SAMPLE_LINES:
            if not rows:
                raise limits.exceeded("the text above the table", _SAMPLE_LINES, "lines")
            break
        if match[0].strip()[:1] not in b"#":
            rows, size = rows + 1, size + len(match[0])
            if rows >= SAMPLE_ROWS or (rows >= 10 and size > _SAMPLE_BYTES) or (rows >= 2 and size > 2**20):
                break
    if not lines:
        raise no_rows()
    return lines


def _choose_separator(
    lines: Sequence[str], first_line: int, candidates: Sequence[str], judge: Judge, options: ReadOptions
) -> tuple[str, list[Row]]:
    """The separator that splits a line into the inputs' names, or else the one that leaves the most values."""
    splits = {}
    for separator in candidates:
        rows = splits[separator] = _rows(lines, first_line, separator, options.quotes)
        if options.header is not False and any(judge.names_all(r.cells) and not judge.is_comment(r) for r in rows):
            return separator, rows

    def share_of_values(separator: str) -> float:
        rows = [row for row in splits[separator] if not judge.is_comment(row)][-20:]
        return sum(sum(map(judge.is_value, row.filled)) / max(1, len(row.filled)) for row in rows)

    best = max(candidates, key=share_of_values)
    return best, splits[best]


def _rows(lines: Sequence[str], first_line: int, separator: str, quotes: bool | None) -> list[Row]:
    rows, line = [], first_line
    reader = _split_rows(lines, separator, spaced=True, quotes=quotes)
    for cells in reader:
        if any(map(str.strip, cells)):
            rows.append(Row(line, cells[: limits.TABLE_COLUMNS + 1]))
        line = first_line + reader.line_num
    return rows


def _is_spaced(line: str, separator: str) -> bool:
    return separator != WHITESPACE and 0 < line.count(separator) == line.count(separator + " ")


def _has_row_numbers(header: Row, below: Sequence[Row], written: Mapping[int, str]) -> bool:
    """Whether this is what R's `write.table` writes: quoted names, and "1", "2", … in a column that has none."""
    rows = below[:20]
    return (
        written[header.line].startswith('"')
        and any(row.cells[-1].strip() for row in rows)
        and all(len(row.cells) == len(header.cells) + 1 for row in rows)
        and all(written[row.line].startswith(f'"{number}"') for number, row in enumerate(rows, 1))
    )


def _comments_above_data(rows: Sequence[Row], judge: Judge) -> tuple[list[Row], Row | None]:
    """The comments with nothing that could be a header between them and the first row of data, and that row."""
    data = next((row for row in rows if not judge.is_comment(row) and judge.may_be_data(row)), None)
    comments: list[Row] = []
    for row in rows[: rows.index(data) if data else None]:
        if judge.is_comment(row):
            comments.append(row)
        elif data is None or len(row.cells) == len(data.cells):
            comments.clear()
    return comments, data


def _header_in_comments(comments: Sequence[Row], data: Row | None, separator: str, judge: Judge) -> Row | None:
    """The header that `numpy.savetxt` writes: a comment, whose separator need not be the data's."""
    names = set(judge.names)
    for comment in reversed(comments):
        text = comment.cells[0].strip()
        bare = text.lstrip("#").lstrip()
        readings = [next(_split_rows([bare], each, spaced=True)) for each in (separator, *_SEPARATORS)]
        readings.insert(1, next(_split_rows([text], separator, spaced=True)))  # A column may be called "#".
        fitting = [cells for cells in readings if data is None or len(cells) == len(data.cells)]
        whole = [cells for cells in fitting if judge.names_all(cells)]
        if whole or (whole := [c for c in fitting if data and judge.named(c) and comment is comments[-1]]):
            return Row(comment.line, whole[0])
        words = [word for word in map(fold, re.findall(r"[^\s,;:|()\[\]'\"=]+", bare)) if word in names]
        if judge.names_all(words) and list(dict.fromkeys(words)) != judge.names:
            message = "this comment names the inputs in another order than the model's, but is no plain header"
            help = "leave only the columns' names in it, or add --no-header to go by position"
            raise error("ambiguous-table", message, help, line=comment.line)
    return None
