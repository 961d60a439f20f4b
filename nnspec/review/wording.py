"""How reports and conflicts spell a model's values."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from nnspec.core.columns import Transform
from nnspec.core.network import Network
from nnspec.diagnostics import printable, shorten


def show(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(show, value))}]"
    if isinstance(value, Transform):
        return show(value.data)
    return value if isinstance(value, str) and value.strip() else json.dumps(value, ensure_ascii=False)


def contrasted(texts: Sequence[str], length: int = 60) -> list[str]:
    """Versions of one value, cut short so that the place where the last two differ stays in view."""
    same = next((i for i, (a, b) in enumerate(zip(*texts[-2:], strict=False)) if a != b), min(map(len, texts[-2:])))
    start = same - length // 4
    if start < length // 4 or max(map(len, texts)) <= length:
        return [shorten(text, length) for text in texts]
    return [shorten(f"...{text[start:]}" if text[:start] == texts[-1][:start] else text, length) for text in texts]


def stored(number: float, net: Network) -> float:
    """A weight or threshold with the digits that its file shows."""
    return float(str(np.float32(number)) if net.precision == "float32" else number)


def number_name(net: Network, layer: int, neuron: int, weight: int) -> str:
    """`hidden1.n2 weight from age`. The position after the last weight is the threshold's."""
    what = (
        "threshold" if weight == net.layers[layer].inputs else f"weight from {net.source_names(layer, neuron)[weight]}"
    )
    return f"{net.layers[layer].label(neuron)} {what}"


def apart(old: float, new: float) -> tuple[str, str]:
    """Two numbers, with four digits or as many as it takes to tell them apart."""
    digits = 4 if old == new else next((n for n in range(4, 17) if f"{old:.{n}g}" != f"{new:.{n}g}"), 17)
    return f"{old:.{digits}g}", f"{new:.{digits}g}"


def code_span(text: str) -> str:
    """Markdown gives no meaning to anything in a code span: no HTML, link or mention."""
    ticks = "`" * (_longest_ticks(text) + 1)
    pad = " " if "`" in text or text != text.strip() else ""
    return f"{ticks}{pad}{printable(text)}{pad}{ticks}"


def code_block(lines: Sequence[str]) -> str:
    fence = "`" * max(3, _longest_ticks("\n".join(lines)) + 1)
    return "\n".join([f"{fence}text", *map(printable, lines), fence])


def _longest_ticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
