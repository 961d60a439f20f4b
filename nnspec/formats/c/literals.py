"""Numbers and users' text as C source, in ASCII."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nnspec.core.columns import label_text
from nnspec.diagnostics import shorten
from nnspec.formats.text.spelling import spell
from nnspec.program.arrays import to_float32

SIZES = {"double": 8, "float": 4, "int": 4}
"""In bytes."""
_LONGEST_STRING = 4095  # The most that C99 promises, and that -pedantic lets pass.
# Besides quotes and backslashes: trigraphs start with ?, comments start and end with *, and $ marks a placeholder.
_UNSAFE = re.compile(r'[^ -~]|["\\?*$]')


def identifier(name: str) -> str:
    """Letters outside ASCII become their code points, so that different names stay different."""
    spelled = "".join(f"u{ord(c):04x}" if c.isalnum() and not c.isascii() else c for c in name.lower())
    word = "_".join(re.findall("[a-z0-9]+", spelled)) or "model"
    return word if word[0].isalpha() else f"model_{word}"


def number(value: float, type: str) -> str:
    return _numbers(np.array([value], np.float64), type)[0]


def rows(matrix: NDArray[Any], type: str) -> str:
    """An initialiser's lines. Each row starts a line, and wraps at eight numbers."""
    words, width = _numbers(matrix.ravel(), type), matrix.shape[-1]
    return "\n".join(
        f"    {', '.join(words[start : min(start + 8, row + width)])},"
        for row in range(0, len(words), width)
        for start in range(row, row + width, 8)
    )


def _numbers(values: NDArray[Any], type: str) -> list[str]:
    if type == "int":
        return list(map(str, values.tolist()))
    values = to_float32(values) if type == "float" else values
    words = [word + "f" for word in spell(values)] if type == "float" else spell(values)
    infinity, nan = ("INFINITY", "NAN") if type == "float" else ("HUGE_VAL", "(double)NAN")
    for index in np.flatnonzero(~np.isfinite(values)):
        words[index] = nan if np.isnan(values[index]) else infinity if values[index] > 0 else f"-{infinity}"
    return words


def array(declaration: str, items: Sequence[str]) -> str:
    return "\n".join([f"{declaration} = {{", *(f"    {item}," for item in items), "};"])


def string(text: object) -> str:
    """An expression for the text's UTF-8 bytes."""
    data = utf8(label_text(text))
    if len(data) <= _LONGEST_STRING:
        return _quoted(data)
    return "(const char[]){" + "".join(f"'\\{byte:03o}', " for byte in data) + "0}"


def remark(text: object) -> str:
    """The start of the text, fit to stand inside a comment."""
    return _quoted(utf8(shorten(label_text(text))))


def utf8(text: str) -> bytes:
    """A NUL would end the string early, so it is spelled out, like a lone surrogate."""
    return text.replace("\0", "\\x00").encode("utf-8", "backslashreplace")


def _quoted(data: bytes) -> str:
    return '"' + _UNSAFE.sub(lambda found: f"\\{ord(found[0]):03o}", data.decode("latin-1")) + '"'
