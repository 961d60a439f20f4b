"""tanh for large float64 arrays, about three times as fast as numpy's where that has no AVX-512 to use.

Each u is split into a point k of a fine grid and a small rest r. Then tanh(k) comes from a table, tanh(r) from two
terms of its series, and the addition theorem joins them. The relative error stays under 1e-14, also around 0.
"""

from __future__ import annotations

import threading
from functools import cache

import numpy as np

from nnspec.core.arrays import Array

_SMALLEST_ARRAY = 2048  # Below this, the cost of the calls outweighs the gain.
_STEP = 2.0**-10
_POINTS = 20 * 2**10  # On each side of 0. At 20, tanh is 1 to the last bit.
# Floats of this size are one step apart. So adding it rounds to the grid, and leaves the point's number in the low bits.
_ROUNDER = 1.5 * 2**52 * _STEP
_BITS_OF_FIRST_POINT = int(np.float64(_ROUNDER).view(np.int64)) - _POINTS
_CHUNK = 2**15
_scratch = threading.local()


def suits(u: Array) -> bool:
    return u.size >= _SMALLEST_ARRAY and u.dtype == np.float64 and u.flags.c_contiguous and _numpy_is_slower()


def apply(u: Array) -> None:
    flat = u.reshape(-1)
    chunks = -(-len(flat) // _CHUNK)
    size = -(-len(flat) // chunks)
    for start in range(0, len(flat), size):
        _chunk(flat[start : start + size])


@cache
def _numpy_is_slower() -> bool:
    kernels = np.lib.introspect.opt_func_info("^tanh$", "float64").get("tanh", {}).values()
    return not any(name in kernel["current"] for kernel in kernels for name in ("AVX512", "X86_V4"))


def _chunk(u: Array) -> None:
    if not hasattr(_scratch, "arrays"):
        _scratch.arrays = np.empty((2, _CHUNK))
    a, b = _scratch.arrays[:, : len(u)]
    u.clip(-20.0, 20.0, u)
    np.add(u, _ROUNDER, a)
    np.subtract(u, np.subtract(a, _ROUNDER, b), u)  # r
    position = a.view(np.int64)
    position -= _BITS_OF_FIRST_POINT
    np.square(u, b)
    b *= -1 / 3
    b += 1.0
    u *= b  # tanh(r)
    _table().take(position, out=b, mode="clip")  # tanh(k). A NaN has no valid position, but stays NaN through r.
    np.multiply(u, b, a)
    a += 1.0
    u += b
    u /= a


@cache
def _table() -> Array:
    return np.asarray(np.tanh(np.arange(-_POINTS, _POINTS + 1) * _STEP))
