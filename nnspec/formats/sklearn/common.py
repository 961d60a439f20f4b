"""Recognising scikit-learn's objects by class name, without an import, and the state of one conversion."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any

from nnspec.core.build import Builder
from nnspec.core.columns import Label
from nnspec.diagnostics import NnspecError, error


@dataclass
class Conversion:
    builder: Builder = field(default_factory=Builder)
    empty_cells: dict[int, Any] = field(default_factory=dict)
    """For an input column, what its steps take for a missing value, if that is not NaN."""
    made_up_labels: dict[tuple[int, Label], Any] = field(default_factory=dict)
    """For an input column and a category that only nnspec has, a raw value that belongs to it."""
    float32: bool = False


def is_a(thing: object, *kinds: str) -> bool:
    return any(kind.__name__ in kinds and kind.__module__.startswith("sklearn.") for kind in type(thing).__mro__)


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and not math.isnan(value)


def refusal(thing: object, reason: str, help: str | None = None) -> NnspecError:
    return error("unsupported", f"{type(thing).__name__} {reason}", help)


def fitted(thing: Any, attribute: str) -> Any:
    if not hasattr(thing, attribute):
        raise error("usage", f"this {type(thing).__name__} is not fitted", "call its fit method first")
    return getattr(thing, attribute)
