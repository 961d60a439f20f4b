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
    if renamed := maybe_renamed(old, arranged):
        message = f"the source has new inputs and lacks {listing(renamed)}, whose scaling they may need"
        raise error("mismatch", message, "first rename or remove those in this file")
    inputs = [_wrapped(c, partner or Input()) for c, partner in zip(source.inputs, arranged.partners(old), strict=True)]
    offsets, scales = np.repeat([(c.offset, c.scale) for c in source.inputs], [c.width for c in inputs], axis=0).T
    net = fold_outputs(fold_inputs(source, inputs, -offsets / scales, 1 / scales))
    kept = kept_endings(old, source)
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

    if column.missing is not None and not math.isfinite(raw_value(around, column.missing_cell)):
        message = f"no raw value gives the source's `missing` of {quote(column.name)} under this file's transform"
        raise error("mismatch", message, "if the source takes raw values, use --source whole")
    step = -1 if around.to_raw(1.0) < around.to_raw(0.0) else 1
    changes: dict[str, Any] = {key: getattr(around, key) for key in SCALING}
    changes |= {key: tuple(map(raw, getattr(column, key)[::step])) for key in ("clip", "range")}
    return replace(column, missing=raw(column.missing), **changes)


def kept_endings(old: Network, source: Network) -> list[Activation | None]:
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


def maybe_renamed(old: Network, arranged: Arranged) -> list[str]:
    """The scaled inputs that are gone, if the source also has new ones."""
    gone = [old.inputs[index] for index in arranged.inputs.removed]
    return [column.name for column in gone if column.has_scaling and len(arranged.inputs.added)]
