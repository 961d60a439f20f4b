"""How diffs and conflicts spell a model's values."""

from __future__ import annotations

import json
from typing import Any

import numpy as np

from nnspec.core.network import Network


def show(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(show, value))}]"
    return value if isinstance(value, str) and value.strip() else json.dumps(value, ensure_ascii=False)


def stored(number: float, net: Network) -> float:
    """A weight or threshold with the digits that its file shows."""
    return float(str(np.float32(number)) if net.precision == "float32" else number)
