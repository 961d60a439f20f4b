"""The tables and helper functions of a C file, each written once and before its first use."""

from __future__ import annotations

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nnspec.formats.c.literals import SIZES, rows

_DOUBLE_PRELUDE = """\
/* If this line fails, as on AVR, export the model again with `--precision float32`. */
typedef char $p_needs_64_bit_doubles[sizeof(double) >= 8 ? 1 : -1];"""

_FLOAT_PRELUDE = """\
#if defined(__FLASH) && !defined(__STRICT_ANSI__)
#define $P_FLASH __flash /* AVR would copy the tables to RAM otherwise. */
#else
#define $P_FLASH
#endif"""

_PRELUDE = """\
#include <math.h>

#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
#error "compile this file without -ffast-math, which removes its checks for missing and infinite values"
#endif
"""

_ROUNDED_PRODUCT = """\
/* A function of this model jumps, so the compiler must not fuse a product with the addition after it. */
static $t @($t a, $t b)
{
    volatile $t product = a * b;
    return product;
}"""


class Source:
    def __init__(self, real: str, in_order: bool) -> None:
        self.real, self.in_order = real, in_order
        self.parts = [_PRELUDE + (_FLOAT_PRELUDE if real == "float" else _DOUBLE_PRELUDE)]
        self.table_bytes = 0
        self._names: dict[str, str] = {}
        self._stems: Counter[str] = Counter()

    def define(self, stem: str, text: str) -> str:
        """Add a definition that has `@` for its name, unless the same one is there already. Returns the name."""
        if text not in self._names:
            self._stems[stem] += 1
            self._names[text] = f"$p_{stem}" if self._stems[stem] == 1 else f"$p_{stem}_{self._stems[stem]}"
            self.parts.append(text.replace("@", self._names[text]))
        return self._names[text]

    def table(self, stem: str, values: NDArray[Any], type: str = "", comment: str = "") -> str:
        """Add an array, with a row of `values` starting each line. Returns its name."""
        type = type or self.real
        text = f"/* {comment} */\n" if comment else ""
        text += f"static $c {type} @[] = {{\n{rows(np.atleast_2d(values), type)}\n}};"
        if text not in self._names:
            self.table_bytes += values.size * SIZES[type]
        return self.define(stem, text)

    def product(self, a: str, b: str) -> str:
        return f"{self.define('product', _ROUNDED_PRODUCT)}({a}, {b})" if self.in_order else f"{a} * {b}"
