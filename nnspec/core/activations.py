"""An activation: a function with its settings. A layer or a neuron has a chain of them, applied in order."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from nnspec.core.arguments import plain_number, plain_points
from nnspec.diagnostics import closest, error, quote
from nnspec.program.functions import FUNCTIONS

_OTHER_NAMES = {
    "linear": "write 'identity' for the plain sum, or 'mean' for the sum divided by the number of weights",
    "logistic": "write 'sigmoid'",
    "logsig": "write 'sigmoid'",
    "tansig": "write 'tanh'",
    "rectifier": "write 'relu'",
    "swish": "write 'silu'",
    "threshold": "write 'step'",
    "heaviside": "write 'step'",
    "none": "write 'identity'",
    "purelin": "write 'identity'",
    "hardlim": "write {function: step, inclusive: true}",
    "hardlims": "write {function: step, low: -1, inclusive: true}",
    "poslin": "write 'relu'",
    "satlin": "write {function: clamp, min: 0}",
    "satlins": "write 'clamp'",
    "radbas": "write 'gaussian'",
}


@dataclass(frozen=True, init=False, repr=False)
class Activation:
    """`Activation("leaky_relu", alpha=0.2)`. Read a parameter as `activation["alpha"]`; defaults are filled in."""

    function: str
    sharpness: float
    parameters: tuple[tuple[str, Any], ...]

    def __init__(self, function: str, **settings: Any) -> None:
        if not isinstance(function, str) or function not in FUNCTIONS:
            raise error("unknown-function", f"there is no function {quote(function)}", function_help(str(function)))
        defaults = _defaults(function)
        for key in settings.keys() - defaults.keys():
            raise error("unknown-key", f"{function} has no parameter {quote(key)}", f"it takes {', '.join(defaults)}")
        try:
            values = _typed(defaults | settings)
        except (TypeError, ValueError, IndexError, OverflowError):
            raise error("invalid-value", f"{function} cannot take the settings {quote(settings)}") from None
        object.__setattr__(self, "function", function)
        object.__setattr__(self, "sharpness", values.pop("sharpness"))
        object.__setattr__(self, "parameters", tuple(values.items()))

    def __getitem__(self, parameter: str) -> Any:
        return dict(self.parameters)[parameter]

    @property
    def layer_wide(self) -> bool:
        return FUNCTIONS[self.function].layer_wide

    def settings(self) -> dict[str, Any]:
        """What the canonical form spells out: all but defaults, and always a sharpness whose default is not 1."""
        defaults = _defaults(self.function)
        if self.function == "piecewise":
            defaults["outside"] = _end_values(self["points"])
        if defaults["sharpness"] != 1.0:
            defaults["sharpness"] = None
        values = {"sharpness": self.sharpness, **dict(self.parameters)}
        return {key: value for key, value in values.items() if value != defaults[key]}

    def __str__(self) -> str:
        settings = ", ".join(f"{key}={json.dumps(value)}" for key, value in self.settings().items())
        return f"{self.function}({settings})" if settings else self.function

    def __repr__(self) -> str:
        return f"<Activation {self}>"


Chain = tuple[Activation, ...]
ChainLike = str | Mapping[str, Any] | Activation | Sequence[str | Mapping[str, Any] | Activation]


def chain(spec: ChainLike) -> Chain:
    """Read an activation as a model file gives it: a name, a mapping, or a list of those."""
    items = spec if isinstance(spec, list | tuple) else [spec]
    if not items:
        raise error("wrong-length", "an activation needs at least one function", "write 'identity' for none")
    return tuple(map(_activation, items))


def describe(activations: Chain) -> str:
    return " then ".join(map(str, activations))


def function_help(name: str) -> str:
    if advice := _OTHER_NAMES.get(name.lower()):
        return advice
    guess = closest(name, FUNCTIONS)
    return f"did you mean '{guess}'?" if guess else f"the functions are {', '.join(FUNCTIONS)}"


def _activation(spec: Any) -> Activation:
    if isinstance(spec, Mapping):
        return Activation(**{"function": "", **spec})
    return _by_name(spec) if type(spec) is str else spec if isinstance(spec, Activation) else Activation(spec)


_by_name = cache(Activation)


def _defaults(function: str) -> dict[str, Any]:
    return {"sharpness": FUNCTIONS[function].sharpness, **FUNCTIONS[function].parameters}


def _typed(values: dict[str, Any]) -> dict[str, Any]:
    if "points" in values:
        points = plain_points(values["points"])
        below, above = map(plain_number, _end_values(points) if values["outside"] is None else values["outside"])
        return {"sharpness": plain_number(values["sharpness"]), "points": points, "outside": (below, above)}
    return {key: _flag(value) if key == "inclusive" else plain_number(value) for key, value in values.items()}


def _flag(value: object) -> bool:
    if not isinstance(value, int | np.bool_ | np.integer) or value not in (0, 1):
        raise TypeError
    return bool(value)


def _end_values(points: Sequence[Sequence[float]]) -> tuple[float, float]:
    return points[0][1], points[-1][1]
