"""The two ways to read a source: as the whole model, or as the bare network inside the file's scaling."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from nnspec.core.activations import Activation, Chain
from nnspec.core.columns import Column, Input
from nnspec.core.keys import settings
from nnspec.core.layer import Layer
from nnspec.core.network import Network
from nnspec.diagnostics import error, listing, quote
from nnspec.review.update.columns import Arranged
from nnspec.review.update.weights import IDENTITY, fold_inputs, fold_outputs, with_identity_layer

Reading = Literal["whole", "bare"]
SCALING = [key.name for key in settings("output")]
"""The keys that lead from a raw value to its neuron. An output has no others."""
_FLOAT32_ROUNDING = 1e-6


def evident_reading(old: Network, arranged: Arranged, states_scaling: bool) -> Reading | None:
    """`whole`, if both readings give one function or if the source clearly brings its own scaling."""
    source = arranged.network
    pairs: list[tuple[Column, Column]] = [(old.inputs[i], source.inputs[j]) for i, j in arranged.inputs.pairs()]
    pairs += zip(old.outputs, source.outputs, strict=True)
    scaled = [(ours, theirs) for ours, theirs in pairs if has_scaling(ours)]
    if not scaled:
        return None if any(_kept_endings(old, source)) or _maybe_renamed(old, arranged) else "whole"
    if endings(old) != endings(source) or any(ours.transform != theirs.transform for ours, theirs in pairs):
        return None
    identical = all(_scale_identically(*pair) for pair in pairs)
    return (
        "whole"
        if identical or (states_scaling and all(_scale_alike(*pair) for pair in scaled if pair[0].is_scaled))
        else None
    )


def has_scaling(column: Column) -> bool:
    return column.is_scaled or column.transform is not None


def raw_value(column: Column, scaled: float) -> float:
    """NaN if no raw value gives this one."""
    value = column.to_raw(np.float64(scaled))
    return float(column.transform.undo(value) if column.transform else value)


def endings(net: Network) -> list[Activation]:
    """The last function of each output neuron."""
    last = net.layers[-1]
    return [last.activation_of(neuron)[-1] for neuron in range(last.size)]


def _whole(old: Network, arranged: Arranged) -> Network:
    return arranged.network


def _bare(old: Network, arranged: Arranged) -> Network:
    source = arranged.network
    for column in (*source.inputs, *source.outputs):
        if column.points or column.transform:
            message = f"the source's scaling of {quote(column.name)} is no straight line, so it cannot go into weights"
            raise error("mismatch", message, "if the source takes raw values, use --source whole")
    if renamed := _maybe_renamed(old, arranged):
        message = f"the source has new inputs and lacks {listing(renamed)}, whose scaling they may need"
        raise error("mismatch", message, "first rename or remove those in this file")
    inputs = [_wrapped(c, partner or Input()) for c, partner in zip(source.inputs, arranged.partners(old), strict=True)]
    offsets, scales = np.repeat([(c.offset, c.scale) for c in source.inputs], [c.width for c in inputs], axis=0).T
    net = fold_outputs(fold_inputs(source, inputs, -offsets / scales, 1 / scales))
    kept = _kept_endings(old, source)
    outputs = [replace(ours, name=theirs.name) for ours, theirs in zip(old.outputs, net.outputs, strict=True)]
    cutoff = None
    if source.cutoff is not None:
        around = Network([Layer([[1.0]], None, kept[0] or IDENTITY)], outputs=outputs)
        cutoff = float(around([source.cutoff])[0])
        if around([source.cutoff + 1])[0] < cutoff:
            raise error("mismatch", "this file's scaling would swap the source's two classes", "use --source whole")
    return net.replace(layers=_ending_in(net.layers, kept), outputs=outputs, cutoff=cutoff)


READINGS: dict[Reading, Callable[[Network, Arranged], Network]] = {"whole": _whole, "bare": _bare}


def _wrapped(column: Input, around: Input) -> Input:
    """A bare source's input with the file's scaling. Its clip, range and missing value become raw values."""
    if column.categories:
        return column

    def raw(value: Any) -> float | None:
        return None if value is None or math.isnan(result := raw_value(around, value)) else result

    step = -1 if around.to_raw(1.0) < around.to_raw(0.0) else 1
    changes: dict[str, Any] = {key: getattr(around, key) for key in SCALING}
    changes |= {key: tuple(map(raw, getattr(column, key)[::step])) for key in ("clip", "range")}
    return replace(column, missing=raw(column.missing), **changes)


def _kept_endings(old: Network, source: Network) -> list[Activation | None]:
    """For each output, the file's last softmax or sigmoid if the source stops before it."""
    return [
        ours
        if ours.function in ("softmax", "log_softmax", "sigmoid")
        and theirs.function not in ("softmax", "sigmoid", ours.function)
        else None
        for ours, theirs in zip(endings(old), endings(source), strict=True)
    ]


def _ending_in(layers: Sequence[Layer], kept: Sequence[Activation | None]) -> Sequence[Layer]:
    if not any(kept):
        return layers
    *hidden, last = with_identity_layer(layers) if layers[-1].overrides else layers

    def extended(ending: Activation | None) -> Chain:
        if ending is None:
            return last.activation
        # A softmax gives the same after a log_softmax as without it.
        needless = [*IDENTITY, Activation("log_softmax")] if ending.function == "softmax" else IDENTITY
        return (*last.activation[:-1], ending) if last.activation[-1] in needless else (*last.activation, ending)

    chains = list(map(extended, kept))
    overrides = {neuron: chain for neuron, chain in enumerate(chains) if chain != chains[0]}
    return [*hidden, last.replace(activation=chains[0], overrides=overrides)]


def _maybe_renamed(old: Network, arranged: Arranged) -> list[str]:
    """The scaled inputs that are gone, if the source also has new ones."""
    gone = [old.inputs[index] for index in arranged.inputs.removed]
    return [column.name for column in gone if has_scaling(column) and len(arranged.inputs.added)]


def _scale_identically(ours: Column, theirs: Column) -> bool:
    a, b = (np.append([column.offset, column.scale], column.points) for column in (ours, theirs))
    return a.shape == b.shape and np.allclose(a, b, rtol=_FLOAT32_ROUNDING, atol=_FLOAT32_ROUNDING * abs(ours.scale))


def _scale_alike(ours: Column, theirs: Column) -> bool:
    """As the scalers of two samples of the same data would."""
    (offset, scale), (other_offset, other_scale) = _line(ours), _line(theirs)
    return theirs.is_scaled and 0.5 <= other_scale / scale <= 2 and abs(other_offset - offset) <= abs(scale)


def _line(column: Column) -> tuple[float, float]:
    """The offset and the scale, or those of the line through the first and the last of the points."""
    if not column.points:
        return column.offset, column.scale
    (x0, y0), (x1, y1) = column.points[0], column.points[-1]
    scale = (x1 - x0) / (y1 - y0 or 1.0)
    return x0 - y0 * scale, scale
