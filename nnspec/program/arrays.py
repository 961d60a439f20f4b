"""The array type used throughout."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nnspec.diagnostics import error

Array = NDArray[np.floating[Any]]


def frozen_array(values: ArrayLike, dimensions: int, what: str) -> Array:
    """The values as float64 over immutable bytes, so that the array cannot even be made writable again."""
    try:
        array = np.asarray(values)
    except ValueError:
        raise error("wrong-length", f"{what} must have rows of equal length") from None
    if array.dtype.kind not in "fiub" or array.ndim != dimensions:
        raise error("wrong-type", f"{what} must be a {'list' if dimensions == 1 else 'matrix'} of numbers")
    owner = getattr(array.base, "base", array.base)
    if type(owner) is bytes and len(owner) == array.nbytes and array.dtype == np.float64 and array.flags.c_contiguous:
        return array
    return np.frombuffer(array.astype(np.float64, copy=False).tobytes()).reshape(array.shape)


def to_float32(values: Array) -> Array:
    """The nearest float32 values. Those past its range become infinite."""
    with np.errstate(over="ignore", under="ignore"):
        return values.astype(np.float32)


def all_finite(values: Array) -> bool:
    return bool(np.isfinite(values).all())
