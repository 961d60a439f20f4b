"""Why something is not a number that a model may hold, and what its author probably meant."""

from __future__ import annotations

import math
import re

from nnspec.codes import Code
from nnspec.diagnostics import quote, shorten
from nnspec.document.parse.scalars import DECIMAL, BadNumber

_NUMBER = re.compile(DECIMAL)
_DASHES = re.compile("[\u2212\u2010-\u2015\ufe63\uff0d]")
_WRAPPED = re.compile(rf"(?:[\w.]+\(|[\x22'\u2018\u201c])?({DECIMAL})[\x22'\u2019\u201d)fFdD,;.]")
_BETWEEN_NUMBERS = re.compile(r"(?:(?<=[0-9])\.)?[\s;\uff0c]+|(?<=[0-9])(?=-)")
_DECIMAL_COMMA = r"[-+]?[0-9]+,[0-9]+(?:[eE][-+]?[0-9]+)?"
_TWO_NUMBERS = re.compile(r"[\s;\uff0c]|[0-9][-+]|\.[0-9]*+\.")
_LOOK_ALIKES = str.maketrans("OolI", "0011")
_VERSION_1_1 = re.compile(r"[-+]?(?:[0-9][0-9_]*(?:\.[0-9_]*)?|[0-9]+(?::[0-9]+)+(?:\.[0-9]*)?|0[bx][0-9a-fA-F_]+)")


def explain_non_number(value: object) -> tuple[Code, str, str | None]:
    """A code, the end of a sentence such as "the threshold ...", and a likely fix."""
    if isinstance(value, BadNumber):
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


def may_be_several(value: object) -> bool:
    """Whether a cell that is no number may be several run together, so that its row's length is unknown."""
    return isinstance(value, dict | list) or (isinstance(value, str) and bool(_TWO_NUMBERS.search(value)))


def row_advice(source: str) -> str | None:
    """A likely fix for the text of a row, or of a cell, that does not hold the numbers it should."""
    if numbers := without_decimal_commas(source):
        return f"these look like decimal commas; write {as_row(numbers)}"
    cells = [cell.strip() for cell in source.strip("[]").split(",", 1000)[:1000]]
    return next(filter(None, (_likely_fix(cell) for cell in cells if not _NUMBER.fullmatch(cell))), None)


def as_row(numbers: list[str]) -> str:
    return f"[{shorten(', '.join(numbers[:30]))}]"


def _refused(number: BadNumber) -> tuple[Code, str, str | None]:
    text = shorten(number.text)
    if math.isfinite(number.value):
        said = f"is {text}, whose value depends on the YAML reader"
        return "ambiguous-number", said, f"write it in plain decimals, without leading zeros: {number.value}"
    if any(character.isdigit() for character in text):
        return "out-of-range", f"is {text}, which is too large for float64", "check its exponent"
    return "not-finite", f"is {text}, but a model's numbers must be finite", "did the training diverge?"


def _text(text: str) -> tuple[Code, str, str | None]:
    if _NUMBER.fullmatch(text.strip()):
        return "not-a-number", f"is the text {quote(text)}, not a number", "remove the quotes"
    if _VERSION_1_1.fullmatch(text):
        said = f"is {shorten(text)}, which is a number to YAML 1.1 and text to YAML 1.2"
        return "ambiguous-number", said, "write it in plain decimals"
    if text.lower().lstrip("+-") in ("nan", "inf", "infinity"):
        return "not-finite", f"is {text}, but a model's numbers must be finite", "did the training diverge?"
    advice = _likely_fix(text) or "write it in plain decimals, such as -0.5 or 1.0e-7"
    return "not-a-number", f"is {quote(text)}, which is not a number", advice


def _likely_fix(text: str) -> str | None:
    if text in ("...", "\N{HORIZONTAL ELLIPSIS}"):
        return "the row was shortened for printing; print an array's .tolist() to get every number"
    if not re.search("[0-9]", text):
        return None
    if _NUMBER.fullmatch(plain := _DASHES.sub("-", text)):
        return f"it has a Unicode minus or dash; write {shorten(plain)} with a plain hyphen"
    if re.fullmatch(_DECIMAL_COMMA, text):
        return f"this looks like a decimal comma; write {shorten(text.replace(',', '.'))}"
    if wrapped := _WRAPPED.fullmatch(text):
        return f"write only {shorten(wrapped[1])}"
    if _NUMBER.fullmatch(digits := text.translate(_LOOK_ALIKES)):
        return f"a letter stands for a digit; write {shorten(digits)}"
    cells = _BETWEEN_NUMBERS.split(plain.strip("; "))
    if len(cells) > 1 and all(map(_NUMBER.fullmatch, cells)):
        return f"a comma is missing between these numbers; write {as_row(cells)[1:-1]}"
    if re.fullmatch(r"[-+.0-9eE]+", text) and text.count(".") > 1:
        return "it has more than one decimal point; is one a slip, or is a comma missing?"
    return "a comment needs a space before its #" if "#" in text else None
