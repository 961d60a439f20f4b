"""The warnings that the core cannot give: those about how a file is written, and one that needs the prover."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from nnspec.core.columns import OPEN
from nnspec.core.layer import Layer
from nnspec.core.network import Network
from nnspec.diagnostics import Fault, KeyPath, count
from nnspec.document.parse.tree import NeuronRun, entries_and_runs
from nnspec.document.write.spelling import shortest_float32


def lost_digits(as_written: Sequence[Layer], net: Network) -> Iterator[Fault]:
    """A warning for the first number that float32 holds neither as written nor exactly."""
    if net.precision != "float32":
        return
    first: tuple[KeyPath, str] | None = None
    total = 0
    for index, (written, stored) in enumerate(zip(as_written, net.layers, strict=True)):
        values = np.column_stack([written.weights, written.thresholds])
        rounded = np.column_stack([stored.weights, stored.thresholds])
        spelt = shortest_float32(np.nan_to_num(rounded, posinf=0.0, neginf=0.0))
        lost = np.isfinite(rounded) & (values != rounded) & (values != spelt)
        total += int(lost.sum())
        if first is None and total:
            neuron, position = divmod(int(lost.argmax()), stored.inputs + 1)
            key: KeyPath = ("threshold",) if position == stored.inputs else ("weights", position)
            said = f"{values[neuron, position]} in {stored.label(neuron)} is read as {spelt[neuron, position]}"
            first = (("layers", index, "neurons", neuron, *key), said)
    if first:
        message = f"float32 cannot hold all the digits of {count(total, 'number')}: {first[1]}"
        advice = "remove `precision` to keep the digits, or drop them with `nnspec fmt --round`"
        yield Fault("float32-digits", first[0], message, advice, "warning")


def cut_short(data: dict[str, Any], net: Network) -> Iterator[Fault]:
    """A file that is cut off before its last threshold is still valid, since a threshold has a default."""
    compared = data["layers"][-1:] if net.layers[-1].size > 1 else data["layers"]
    if _has_thresholds(compared[-1])[-1]:
        return
    before = [stated for layer in compared for stated in _has_thresholds(layer)][:-1]
    if before and all(before):
        last = net.layers[-1]
        path = ("layers", len(net.layers) - 1, "neurons", last.size - 1)
        message = f"{last.label(last.size - 1)} has no `threshold`, though the neurons before it have"
        advice = "is the file cut short? If not, write `threshold: 0.0`"
        yield Fault("missing-threshold", path, message, advice, "warning")


def _has_thresholds(layer: dict[str, Any]) -> list[bool]:
    stated: list[bool] = []
    for _, entry in entries_and_runs(layer["neurons"]):
        stated += entry.has_threshold if isinstance(entry, NeuronRun) else ["threshold" in entry]
    return stated


def constant_neurons(net: Network) -> Iterator[Fault]:
    if any(column.range != OPEN for column in net.inputs):  # Only then is the prover worth importing.
        from nnspec.proofs.constant import warnings

        yield from warnings(net)
