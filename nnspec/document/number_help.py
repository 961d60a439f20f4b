"""Why something is not a number that a model may hold, and what its author probably meant."""

from __future__ import annotations

import math
import re

from nnspec.codes import Code
from nnspec.diagnostics import quote, shorten
from nnspec.document.scalars import DECIMAL, Refused

_NUMBER = re.compile(DECIMAL)
_DASHES = re.compile("[\u2212\u2010-\u2015\ufe63\uff0d]")
_DECIMAL_COMMA = r"[-+]?[0-9]+,[0-9]+(?:[eE][-+]?[0-9]+)?"
_VERSION_1_1 = re.compile(r"[-+]?(?:[0-9][0-9_]*(?:\.[0-9_]*)?|[0-9]+(?::[0-9]+)+(?:\.[0-9]*)?|0[bx][0-9a-fA-F_]+)")


def explain_non_number(value: object) -> tuple[Code, str, str | None]:
    """A code, the end of a sentence such as "the threshold ...", and a likely fix."""
    if isinstance(value, Refused):
        return _refused(value)
    if isinstance(value, str):
        return _text(value)
    if value is None:
        return "not-a-number", "is empty, but must be a number", None
    if isinstance(value, bool):
        return "not-a-number", f"is {str(value).lower()}, which is not a number", f"write {int(value)}"
    return "wrong-type", f"must be a number, not a {'mapping' if isinstance(value, dict) else 'list'}", None


def without_decimal_commas(row: str) -> list[str] | None:
    """The numbers in a row's text, if it has decimal commas: commas between digits, and other breaks besides."""
    cells = re.split(r"\s*;\s*|,\s+|\s+", row.strip("[] \n"))
    commas = [bool(re.fullmatch(_DECIMAL_COMMA, cell)) for cell in cells]
    if any(commas) and all(comma or _NUMBER.fullmatch(cell) for cell, comma in zip(cells, commas, strict=True)):
        return [cell.replace(",", ".") for cell in cells]
    return None


def as_row(numbers: list[str]) -> str:
    return f"[{shorten(', '.join(numbers[:30]))}]"


def _refused(number: Refused) -> tuple[Code, str, str | None]:
    text = shorten(number.text)
    if math.isfinite(number.value):
        said = f"is {text}, whose value depends on the YAML reader"
        return "ambiguous-number", said, f"write it in plain decimals, without leading zeros: {number.value}"
    if any(character.isdigit() for character in text):
        return "out-of-range", f"is {text}, which is too large for float64", "check its exponent"
    return "not-finite", f"is {text}, but a model's numbers must be finite", "did the training diverge?"


def _text(text: str) -> tuple[Code, str, str | None]:
    said = f"is {quote(text)}, which is not a number"
    if _NUMBER.fullmatch(text.strip()):
        return "not-a-number", f"is the text {quote(text)}, not a number", "remove the quotes"
    if _VERSION_1_1.fullmatch(text):
        said = f"is {shorten(text)}, which is a number to YAML 1.1 and text to YAML 1.2"
        return "ambiguous-number", said, "write it in plain decimals"
    if text.lower().lstrip("+-") in ("nan", "inf", "infinity"):
        return "not-finite", f"is {text}, but a model's numbers must be finite", "did the training diverge?"
    if _NUMBER.fullmatch(plain := _DASHES.sub("-", text)):
        return "not-a-number", said, f"it has a Unicode minus or dash; write {shorten(plain)} with a plain hyphen"
    if re.fullmatch(_DECIMAL_COMMA, text):
        return "not-a-number", said, f"this looks like a decimal comma; write {shorten(text.replace(',', '.'))}"
    cells = re.split(r"[\s;]+", plain.strip("; "))
    if len(cells) > 1 and all(map(_NUMBER.fullmatch, cells)):
        return "not-a-number", said, f"a comma is missing between these numbers; write {as_row(cells)[1:-1]}"
    return "not-a-number", said, None
