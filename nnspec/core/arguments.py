"""Turning what callers pass, numpy's types included, into built-in values.

A conversion raises TypeError or ValueError for anything else, which `checked` turns into an error of ours.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from nnspec import limits
from nnspec.diagnostics import error, quote
from nnspec.program.primitives import Points


def plain_number(value: Any) -> float:
    if isinstance(value, str):
        raise TypeError
    return float(value)


def plain_points(points: Iterable[Iterable[float]]) -> Points:
    return tuple((plain_number(x), plain_number(y)) for x, y in points)


def plain_interval(ends: Iterable[float | None] | None) -> tuple[float | None, float | None]:
    low, high = (None, None) if ends is None else ends
    return optional_number(low), optional_number(high)


def checked(value: Any, subject: str, wanted: str, convert: Callable[[Any], Any]) -> Any:
    """Convert an argument, or say what it should have been."""
    try:
        return convert(value)
    except (TypeError, ValueError, OverflowError):
        raise error("wrong-type", f"{subject} must be {wanted}, not {quote(value)}") from None


def changed(arguments: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """The arguments for `replace`."""
    for key in changes.keys() - arguments.keys():
        raise error("unknown-key", f"there is no {quote(key)} to replace", f"the keys are {', '.join(arguments)}")
    return arguments | changes


def optional_number(value: Any) -> float | None:
    return None if value is None else plain_number(value)


def plain_metadata(value: Any, depth: int = 0) -> Any:
    """A copy of metadata, with built-in numbers in place of numpy's."""
    if depth > limits.NESTING:
        raise limits.exceeded("the metadata", limits.NESTING, "levels of nesting")
    if isinstance(value, dict):
        return {plain_metadata(key): plain_metadata(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list) or (isinstance(value, np.ndarray) and value.ndim):
        return [plain_metadata(item, depth + 1) for item in value]
    if isinstance(value, np.floating):
        return float(str(value))  # The digits that the user saw, not those of the nearest float64.
    return value.item() if isinstance(value, np.integer | np.bool_ | np.str_) else value


def all_floats(values: Iterable[object]) -> bool:
    """A quick way past the checks and conversions that only other values need."""
    return set(map(type, values)) == {float}
