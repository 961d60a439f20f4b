"""Stand-ins for `np.tanh` and `np.exp` that are faster on large float64 arrays, where numpy has no AVX-512 to use.

Each u is split into a point k of a fine grid and a small rest r. The function of k comes from a table, that of r from
the start of its series, and an addition theorem joins them. The relative error stays under 1e-14.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

import numpy as np

from nnspec.engine.threads import scratch
from nnspec.program.arrays import Array

_SIZES = range(2**12, 2**19)  # Below, the calls cost more than they save. Above, the scratch space would be a burden.
_STEP = 2.0**-10
# Floats of this size are one step apart. Adding it rounds to the grid, and leaves the point's number in the low bits.
_ROUNDER = 1.5 * 2**52 * _STEP
_TANH_REACH = 20  # From here on, tanh is 1 to the last bit.
_EXP_REACH = 64


def tanh(u: Array, out: Array) -> Array:
    if u is not out or not _suits(u) or not np.vdot(u, u) < (_ROUNDER / 4) ** 2:
        return np.tanh(u, out)
    tanh_k, spare = _look_up(u, np.tanh, _TANH_REACH)
    np.square(u, spare)
    spare *= -1 / 3
    spare += 1.0
    tanh_r = np.multiply(u, spare, u)
    np.multiply(tanh_k, tanh_r, spare)
    spare += 1.0
    return np.divide(np.add(tanh_k, tanh_r, out), spare, out)


def exp(u: Array, out: Array) -> Array:
    if u is not out or not _suits(u) or not -_EXP_REACH <= u.min() <= u.max() <= _EXP_REACH:
        return np.exp(u, out)
    exp_k, exp_r = _look_up(u, np.exp, _EXP_REACH)
    np.multiply(u, 1 / 6, exp_r)
    for coefficient in (0.5, 1.0):
        exp_r += coefficient
        exp_r *= u
    exp_r += 1.0
    return np.multiply(exp_k, exp_r, out)


def _suits(u: Array) -> bool:
    return u.size in _SIZES and u.dtype == np.float64 and _numpy_is_slower()


def _look_up(u: Array, function: Callable[[Array], Array], reach: int) -> tuple[Array, Array]:
    """Turn u into r. Returns the function of k, and a spare array. Past `reach`, the table's end stands in."""
    rounded, values = scratch("look-up", (2, *u.shape), np.float64)
    np.add(u, _ROUNDER, rounded)
    u -= np.subtract(rounded, _ROUNDER, values)
    positions = rounded.view(np.int64)
    positions -= np.float64(_ROUNDER - reach).view(np.int64)
    return _table(function, reach).take(positions, out=values, mode="clip"), rounded


@cache
def _table(function: Callable[[Array], Array], reach: int) -> Array:
    return function(np.arange(-reach, reach + _STEP, _STEP))


@cache
def _numpy_is_slower() -> bool:
    kernels = np.lib.introspect.opt_func_info("^tanh$", "float64").get("tanh", {}).values()
    return not any(name in kernel["current"] for kernel in kernels for name in ("AVX512", "X86_V4"))
