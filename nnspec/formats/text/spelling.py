"""Writing numbers, each in the shortest spelling that reads back bit for bit."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import orjson

from nnspec.diagnostics import error
from nnspec.program.arrays import Array

Rows = Array | Sequence[Sequence[float]]


def spell(values: Array) -> list[str]:
    """A word for each of these numbers, row after row, in their own precision. It is `null` unless finite."""
    return _as_json(np.ravel(values))[1:-1].split(",")


def spell_rows(rows: Rows, separator: str, end: str = "") -> str:
    """A line for each row, with whole numbers written as such."""
    if not len(rows):
        return ""
    if not np.isfinite(rows).all():
        raise error("unsupported", "a weight, with sharpness or scaling folded into it, is too large for float64")
    text = _as_json(np.asarray(rows, np.float64))[2:-2].replace("],[", ",\n") + ",\n"
    return text.replace(".0,", ",").replace(",\n", end + "\n").replace(",", separator)


def _as_json(values: Array) -> str:
    text = orjson.dumps(np.ascontiguousarray(values), option=orjson.OPT_SERIALIZE_NUMPY).decode()
    return text.replace("e+", "e")  # orjson's versions differ in that plus.
