"""Numbers written as text, with a decimal point or a decimal comma."""

from __future__ import annotations

import re
from collections.abc import Sequence

import polars as pl

from nnspec.diagnostics import error, quote

OTHER_MARK = {".": ",", ",": "."}
_MARK_NAMES = {".": "point", ",": "comma"}
_GROUP_SPACES = " '\u00a0\u202f\u2019"
_NUMBER = re.compile(r"[-+\u2212]?(([0-9]+[.,]?[0-9]*|[.,][0-9]+)([ed][-+]?[0-9]+)?|nan|inf|infinity)", re.IGNORECASE)
_EITHER_WAY = r"^[-+\u2212]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
"""1.234 and 1,234 are each a fraction in some countries and a thousand in others."""


def is_number(cell: str) -> bool:
    """Whether a cell is a number with either mark."""
    return len(cell) < 400 and _NUMBER.fullmatch(cell.strip()) is not None


def plain_numbers(text: pl.Series, decimal: str) -> pl.Series:
    """Floats, with null for whatever is not a number in its usual spelling."""
    if decimal == ",":
        text = text.str.replace_many([".", ","], [",", "."])
    return text.cast(pl.Float64, strict=False)


def parse_numbers(text: pl.Series, decimal: str, thousands: bool) -> pl.Series:
    """The same for padding, typographic minus signs, Fortran's 1.0D+00 and, if allowed, thousands separators."""
    text = text.str.strip_chars().str.replace_all("\u2212", "-", literal=True).str.replace("[dD]", "e")
    if thousands:
        bare = text.str.replace_all(f"[{OTHER_MARK[decimal]}{_GROUP_SPACES}]", "")
        text = bare.zip_with(text.str.contains(_grouped(decimal)), text)
    return plain_numbers(text, decimal)


def advice(cell: str, decimal: str) -> str | None:
    """Why a cell that a person would read as a number is none, and what settles it."""
    cell = cell.strip()[:100]
    if re.match(_grouped(decimal), cell):
        return f"if this has thousands separators, add --decimal {decimal}"
    if is_number(cell) and (other := OTHER_MARK[decimal]) in cell:
        read_with = f"the table is being read with a decimal {_MARK_NAMES[decimal]}"
        return f"{read_with}; if all of it has a decimal {_MARK_NAMES[other]}, add --decimal {other}"
    if re.match(_grouped(OTHER_MARK[decimal]), cell):
        return f"if this has thousands separators, add --decimal {OTHER_MARK[decimal]}"
    if cell.startswith(("{", "[")):
        return "JSON needs an object for each row, as pandas writes with orient='records'"
    if cell.startswith("#"):
        return "if this is a spreadsheet's error, correct its formula or widen its column"
    if re.search("[0-9]", cell):
        return "write digits, with any sign in front, and no unit or brackets"
    return "a missing value is an empty cell, NA, NaN or NULL"


def shown_mark(columns: Sequence[pl.Series]) -> str | None:
    """The decimal mark of most of the cells that can be read in only one way."""
    cells = pl.concat(columns).str.strip_chars()
    cells = cells.filter(~cells.str.contains(_EITHER_WAY))
    points, commas = (
        cells.str.contains(rf"^[-+\u2212]?[0-9{other}]*[{mark}][0-9]+([eEdD][-+]?[0-9]+)?$").sum()
        for mark, other in OTHER_MARK.items()
    )
    return None if not (points or commas) else "." if points >= commas else ","


def refuse_either_way(columns: Sequence[pl.Series], lines: Sequence[int], marks: str) -> None:
    """Refuse a cell such as 1,234 where nothing has shown what its mark means."""
    for column in columns:
        cells = column.str.strip_chars()
        found = (cells.str.contains(_EITHER_WAY) & cells.str.contains(f"[{marks}]")).arg_true()
        if len(found):
            cell = cells[found[0]]
            mark, whole = cell[-4], cell[:-4] + cell[-3:]
            message = f"{quote(cell)} may be a fraction or {whole}, and no other number shows which"
            help = f"add --decimal {mark} for a fraction, or --decimal {OTHER_MARK[mark]} for {whole}"
            raise error("ambiguous-table", message, help, line=lines[found[0]])


def _grouped(decimal: str) -> str:
    return rf"^[-+]?[1-9][0-9]{{0,2}}([{OTHER_MARK[decimal]}{_GROUP_SPACES}][0-9]{{3}})+([{decimal}][0-9]*)?$"
