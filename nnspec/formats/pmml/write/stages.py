"""Our activations, in terms of PMML's."""

from __future__ import annotations

import math
import sys
from dataclasses import dataclass, replace
from itertools import pairwise

from nnspec.core.activations import Activation
from nnspec.core.columns import Output, Transform
from nnspec.core.layer import Layer
from nnspec.diagnostics import NnspecError, error
from nnspec.formats.pmml.conventions import ACTIVATIONS
from nnspec.program.primitives import Points

NORMALISATIONS = ("softmax", "simplemax")
_PMML_NAMES = {ours: theirs for theirs, ours in ACTIVATIONS.items()} | {name: name for name in NORMALISATIONS}


@dataclass(frozen=True)
class Stage:
    """u becomes `constant` plus the sum of factor * function(gain * u + shift), for each such triple in `terms`."""

    function: str
    terms: tuple[tuple[float, float, float], ...] = ((1.0, 1.0, 0.0),)
    constant: float = 0.0
    at: float = 0.0
    """Where a threshold function steps."""


WAITING = {"identity": Stage("identity"), "rectifier": Stage("rectifier", ((1.0, 1.0, 0.0), (-1.0, -1.0, 0.0)))}
"""The stages that take a value unchanged through a layer with their function."""
_INVERSES = {
    "log": Stage("exponential"),
    "log10": Stage("exponential", ((1.0, math.log(10), 0.0),)),
    "log1p": Stage("exponential", constant=-1.0),
}


def refusal(what: str) -> NnspecError:
    return error("unsupported", f"PMML cannot express {what}", "the C export holds any model")


def stages_of(activation: Activation, layer: Layer) -> list[Stage]:
    gain = activation.sharpness
    match activation.function:
        case name if name in _PMML_NAMES:
            return [Stage(_PMML_NAMES[name], ((1.0, gain, 0.0),))]
        case "mean":
            return [Stage("identity", ((1.0, gain / layer.inputs, 0.0),))]
        case "bipolar_sigmoid":
            return [Stage("tanh", ((1.0, gain / 2, 0.0),))]
        case "leaky_relu":
            return [Stage("rectifier", ((1.0, gain, 0.0), (-activation["alpha"], -gain, 0.0)))]
        case "step":
            low, high, at = activation["low"], activation["high"], activation["at"]
            if activation["inclusive"]:  # u >= at is the opposite of -u > -at.
                return [Stage("threshold", ((low - high, -gain, 0.0),), high, -at)]
            return [Stage("threshold", ((high - low, gain, 0.0),), low, at)]
        case "clamp":
            return _clamp(gain, activation["min"], activation["max"])
        case "piecewise":
            points = activation["points"]
            if activation["outside"] != (points[0][1], points[-1][1]):
                raise refusal(f"the piecewise function of {layer.name}, which jumps at its ends")
            return [*_clamp(gain, -sys.float_info.max, points[-1][0]), _bends(points)]
    raise refusal(f"{activation.function}, which {layer.name} uses")


def transform_after_layers(column: Output) -> Transform | None:
    """The column's transform, if no neuron can undo it."""
    return column.transform if column.transform and column.transform.function not in _INVERSES else None


def unscaling(column: Output) -> list[Stage]:
    """From a neuron's value to the raw output, but for a transform that no neuron can undo."""
    stages = [Stage("identity", ((1.0, column.scale, column.offset),))]
    if column.points:
        bends = _bends(column.inverse_points)
        slope, _, shift = bends.terms[0]
        stages = [replace(bends, terms=(*bends.terms, (-slope, -1.0, -shift)))]
    if column.transform and column.transform.function in _INVERSES:
        stages.append(_INVERSES[column.transform.function])
    return stages


def _bends(points: Points) -> Stage:
    """Straight lines through the points: flat before the first, and continued past the last."""
    slopes = [0.0, *((y1 - y0) / (x1 - x0) for (x0, y0), (x1, y1) in pairwise(points))]
    terms = tuple((new - old, 1.0, -x) for (old, new), (x, _) in zip(pairwise(slopes), points, strict=False))
    return Stage("rectifier", terms, points[0][1])


def _clamp(gain: float, low: float, high: float) -> list[Stage]:
    """One side at a time: the difference of two rectifiers would lose its digits for a large u."""
    stages = [Stage("identity", ((1.0, gain, 0.0),))]
    if low > -sys.float_info.max:
        stages.append(Stage("rectifier", ((1.0, 1.0, -low),), low))
    if high < sys.float_info.max:
        stages.append(Stage("rectifier", ((-1.0, -1.0, high),), high))
    return stages
