"""What the Python function in a FunctionTransformer computes.

The function is called on a `Columns` object in place of an array. That object has no numbers to look at, so the
function can do nothing but the operations below, and each of those is recorded.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from nnspec.core.activations import Activation
from nnspec.core.build import Value
from nnspec.core.columns import Transform
from nnspec.diagnostics import NnspecError
from nnspec.formats.sklearn.common import Conversion, refusal
from nnspec.formats.sklearn.encoders import transformed

_TRANSFORMS = {np.log: "log", np.log10: "log10", np.log1p: "log1p", np.sqrt: "sqrt"}
_INVERSES = {np.exp: "log", np.expm1: "log1p", np.square: "sqrt"}
_ACTIVATIONS = {
    np.sin: Activation("sine"),
    np.tanh: Activation("tanh"),
    np.exp: Activation("exp"),
    np.absolute: Activation("leaky_relu", alpha=-1),
}
_ADVICE = "nnspec follows arithmetic with constants, and numpy's logarithms, sqrt, exp, clip, abs, sin, cos and tanh"


def follow(job: Conversion, step: Any, function: Any, arguments: Any, x: Value, on_target: bool = False) -> Value:
    """`on_target` says that the function leads from a regressor's outputs back to the raw target."""
    try:
        result = function(Columns(job, x, on_target), **(arguments or {}))
    except NnspecError:
        raise
    except Exception:  # It is the user's code, and may fail in any way on what is no array.
        result = None
    if not isinstance(result, Columns):
        name = getattr(function, "__name__", type(function).__name__)
        raise refusal(step, f"applies {name}, which only its Python code describes", _ADVICE)
    return result.value


class Columns(NDArrayOperatorsMixin):
    def __init__(self, job: Conversion, value: Value, on_target: bool) -> None:
        self.value = value
        self._job, self._on_target = job, on_target

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        if method != "__call__" or options:
            return NotImplemented
        if len(operands) == 1:
            return self._with(self._applied(ufunc))
        first, second = operands
        if isinstance(first, Columns) and isinstance(second, Columns):
            sign = {"add": 1, "subtract": -1}[ufunc.__name__]
            return self._with(self._job.builder.add([first.value, self._job.builder.affine(second.value, sign)]))
        constant = np.asarray(second if first is self else first, np.float64)
        return self._with(self._combined(ufunc, constant, comes_first=first is self))

    def __array_function__(self, function: Callable[..., Any], types: Any, arguments: Any, options: Any) -> Any:
        if function is np.clip:
            return self.clip(*arguments[1:], **{key.removeprefix("a_"): value for key, value in options.items()})
        return NotImplemented

    def __array__(self, *_: Any, **__: Any) -> Any:
        raise TypeError("there are no numbers")

    def clip(self, min: Any = None, max: Any = None, lower: Any = None, upper: Any = None) -> Columns:
        """`lower` and `upper` are what pandas calls the bounds."""
        low = next(bound for bound in (lower, min, -np.inf) if bound is not None)
        high = next(bound for bound in (upper, max, np.inf) if bound is not None)
        return self._with(self._job.builder.clip(self.value, low, high))

    def astype(self, kind: Any) -> Columns:
        if np.dtype(kind) not in (np.float32, np.float64):
            raise TypeError("other types round")
        self._job.float32 |= np.dtype(kind) == np.float32
        return self

    def copy(self) -> Columns:
        return self

    toarray = to_numpy = copy

    def _with(self, value: Value) -> Columns:
        return Columns(self._job, value, self._on_target)

    def _applied(self, ufunc: Any) -> Value:
        builder, x = self._job.builder, self.value
        if self._on_target and ufunc in _INVERSES:
            return builder.inverse_transform(x, _INVERSES[ufunc])
        if ufunc in _TRANSFORMS:
            return transformed(self._job, x, [Transform(_TRANSFORMS[ufunc])] * len(x))
        match ufunc:
            case np.log2:
                return builder.standardise(self._applied(np.log), scale=math.log(2))
            case np.exp2:
                return self._combined(np.power, np.array(2.0), comes_first=False)
            case np.cos:
                return builder.activation(builder.affine(x, shift=math.pi / 2), "sine")
            case np.negative:
                return builder.affine(x, -1)
        return builder.activation(x, _ACTIVATIONS[ufunc])

    def _combined(self, ufunc: Any, constant: Any, comes_first: bool) -> Value:
        """`comes_first` says whether these columns are the left operand."""
        builder, x = self._job.builder, self.value
        match ufunc:
            case np.add:
                return builder.affine(x, shift=constant)
            case np.subtract:
                return builder.standardise(x, constant) if comes_first else builder.affine(x, -1, constant)
            case np.multiply:
                return builder.affine(x, constant)
            case np.divide if comes_first:
                return builder.standardise(x, scale=constant)
            case np.maximum:
                return builder.clip(x, low=constant)
            case np.minimum:
                return builder.clip(x, high=constant)
            case np.power if comes_first:
                return self._applied({0.5: np.sqrt, 2.0: np.square}[constant.item()])
            case np.power if self._on_target and constant.item() == 10:
                return builder.inverse_transform(x, "log10")
            case np.power:
                return self._with(builder.affine(x, math.log(constant.item())))._applied(np.exp)
        raise TypeError("no neuron does this")
