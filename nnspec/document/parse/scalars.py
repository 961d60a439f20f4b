"""What an unquoted YAML scalar means. This follows YAML 1.2, where PyYAML's own resolver follows 1.1."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from typing import Any

KEYWORDS: dict[str, bool | None] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
DECIMAL = r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_NUMBER = re.compile(
    rf"(?P<integer>[-+]?(?:0|[1-9][0-9]*))|(?P<padded>[-+]?[0-9]+)|(?P<float>{DECIMAL})"
    r"|(?P<based>0x[0-9a-fA-F]+|0o[0-7]+)|(?P<special>[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN))"
)


@dataclass(frozen=True)
class BadNumber:
    """A number that a model may not hold: YAML's versions disagree on it, or it is not finite. It fits no schema."""

    text: str
    value: float
    """What YAML 1.2 makes of it, which is all that `metadata` needs."""

    def __str__(self) -> str:
        return self.text


def resolve(text: str) -> object:
    match = _NUMBER.fullmatch(text)
    if match is None:
        return KEYWORDS.get(text, text)
    kind = match.lastgroup
    if kind == "special":
        return BadNumber(text, float(text.replace(".", "")))
    if kind == "based":
        return BadNumber(text, int(text, 0) if len(text) < 250 else math.inf)
    value = float(text)
    if math.isinf(value):
        return BadNumber(text, value)
    if kind == "padded":
        return BadNumber(text, int(text) if len(text) < 400 else value)
    return int(text) if kind == "integer" else value


def json_values(value: Any) -> Any:
    """Metadata may spell a number in any way that YAML 1.2 allows."""
    if isinstance(value, dict):
        return {key: json_values(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(json_values, value))
    return value.value if isinstance(value, BadNumber) else value
