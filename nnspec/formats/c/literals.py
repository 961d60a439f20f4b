"""Numbers and users' text as C source, in ASCII."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

from nnspec.diagnostics import shorten
from nnspec.formats.text.spelling import spell
from nnspec.program.arrays import Array

_LONGEST_STRING = 4095  # The most that C99 promises, and that -pedantic lets pass.
# Besides quotes and backslashes: trigraphs start with ?, comments start and end with *, and $ marks the prefix.
_UNSAFE = re.compile(r'[^ -~]|["\\?*$]')


def identifier(name: str) -> str:
    """Letters outside ASCII become their code points, so that different names stay different."""
    spelled = "".join(f"u{ord(c):04x}" if c.isalnum() and not c.isascii() else c for c in name.lower())
    word = "_".join(re.findall("[a-z0-9]+", spelled)) or "model"
    return word if word[0].isalpha() else f"model_{word}"


def number(value: float) -> str:
    if math.isfinite(value):
        return repr(float(value))
    return "NAN" if math.isnan(value) else "HUGE_VAL" if value > 0 else "-HUGE_VAL"


def rows(matrix: Array, suffix: str = "") -> str:
    """An initialiser's lines for finite numbers. Each row starts a line, and wraps at eight numbers."""
    words = spell(matrix)
    width, comma = matrix.shape[-1], f"{suffix}, "
    return "\n".join(
        f"    {comma.join(words[start : min(start + 8, row + width)])}{suffix},"
        for row in range(0, len(words), width)
        for start in range(row, row + width, 8)
    )


def array(declaration: str, items: Sequence[str]) -> str:
    return "\n".join([f"{declaration} = {{", *(f"    {item}," for item in items), "};"])


def string(text: object) -> str:
    """An expression for the text's UTF-8 bytes."""
    data = _utf8(str(text))
    if len(data) <= _LONGEST_STRING:
        return _quoted(data)
    return "(const char[]){" + "".join(f"'\\{byte:03o}', " for byte in data) + "0}"


def remark(text: object) -> str:
    """The start of the text, fit to stand inside a comment."""
    return _quoted(_utf8(shorten(str(text))))


def _utf8(text: str) -> bytes:
    """A NUL would end the string early, so it is spelled out, like a lone surrogate."""
    return text.replace("\0", "\\x00").encode("utf-8", "backslashreplace")


def _quoted(data: bytes) -> str:
    return '"' + _UNSAFE.sub(lambda found: f"\\{ord(found[0]):03o}", data.decode("latin-1")) + '"'
