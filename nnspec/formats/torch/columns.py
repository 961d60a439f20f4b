"""What `from_torch` is told besides the module: a scaler, and the names and settings of the columns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from nnspec.core.arguments import checked
from nnspec.core.columns import Column, Input, Label, Output, plain_labels
from nnspec.core.keys import Part, settings
from nnspec.core.network import Network
from nnspec.diagnostics import NnspecError, count, error, quote
from nnspec.formats.naming import with_names
from nnspec.formats.onnx.read.building import replay, stores_float32
from nnspec.formats.onnx.read.reader import Reading
from nnspec.formats.sklearn.common import estimator_rows, feature_names, is_a, recorded, refusal
from nnspec.formats.sklearn.transformers import transform
from nnspec.formats.verify import compare_outputs
from nnspec.program.arrays import Array

C = TypeVar("C", bound=Column)
_STAGES = {"missing": 0, "clip": 1, "transform": 2, "offset": 3, "scale": 3, "points": 3}
"""The order in which a column's keys act on a raw value."""


def behind_scaler(reading: Reading, net: Network, scaler: Any) -> Network:
    """The network of a module that takes what a scikit-learn transformer gives."""
    if not is_a(scaler, "BaseEstimator") or not hasattr(scaler, "transform"):
        raise refusal(scaler, "is not a transformer of scikit-learn", "pass the fitted scaler or its pipeline")
    job, x = recorded(scaler, transform)
    feeds = [feed for feed in reading.trace.batch.feeds if feed.name in reading.inputs]
    if len(x) != len(net.inputs):
        raise error("usage", f"the scaler gives {count(len(x), 'value')}, and the module takes {len(net.inputs):,}")
    ends = np.cumsum([feed.width for feed in feeds]).tolist()
    tensors = {feed.name: x[end - feed.width : end] for feed, end in zip(feeds, ends, strict=True)}
    outputs = reading.results.value
    given = reading.results.settings | {"output_names": [column.name for column in net.outputs]}
    with np.errstate(all="ignore"):
        whole, _ = job.builder.build(replay(job.builder, outputs, tensors), float32=stores_float32(outputs), **given)

    def in_two_steps(cells: Array) -> Array:
        try:
            scaled = scaler.transform(estimator_rows(job, whole, feature_names(scaler), cells))
        except (TypeError, ValueError) as cause:
            raise error("verification", f"the scaler failed on nnspec's probes: {quote(str(cause))}") from cause
        return net.evaluator().run(np.array(scaled.toarray() if hasattr(scaled, "toarray") else scaled, np.float64))

    compare_outputs(whole, in_two_steps, "compared with the scaler and the module", True)
    return whole


def described(net: Network, inputs: Any, outputs: Any, classes: Any) -> Network:
    for what, given in {"inputs": inputs, "outputs": outputs, "classes": classes}.items():
        if isinstance(given, set | frozenset | Mapping):
            raise error("usage", f"`{what}` is a {type(given).__name__}", "give a list, in the module's order")
    given_inputs, given_outputs = _columns(Input, inputs, "inputs"), _columns(Output, outputs, "outputs")
    labels: tuple[Label, ...] = (
        () if classes is None else checked(classes, "`classes`", "a list of labels", plain_labels)
    )
    if len(given_inputs) < len(net.inputs) == sum(column.width for column in given_inputs):
        net = net.replace(inputs=_gathered(net.inputs, given_inputs))
    try:
        net = with_names(net, _names(given_inputs, net.inputs), _names(given_outputs, net.outputs), labels)
    except NnspecError as caught:
        if caught.diagnostics[0].code != "cutoff":
            raise
        advice = (
            "if it is a logit, pass nn.Sequential(module, nn.Sigmoid()); else use net.replace(classes=..., cutoff=...)"
        )
        raise error("cutoff", caught.diagnostics[0].message, advice) from None
    return net.replace(
        inputs=[_joined("input", *pair) for pair in zip(net.inputs, given_inputs, strict=False)] or net.inputs,
        outputs=[_joined("output", *pair) for pair in zip(net.outputs, given_outputs, strict=False)] or net.outputs,
    )


def _columns(kind: type[C], given: Any, what: str) -> list[C]:
    def convert(items: Any) -> list[C]:
        items = [None] if isinstance(items, str) else list(items)
        if not all(isinstance(item, str | kind) for item in items):
            raise TypeError
        return [item if isinstance(item, kind) else kind(item) for item in items]

    return [] if given is None else checked(given, f"`{what}`", f"a list of names or of {kind.__name__}s", convert)


def _names(given: Sequence[Column], own: Sequence[Column]) -> list[str]:
    return [column.name or (own[i].name if i < len(own) else "") for i, column in enumerate(given)]


def _gathered(own: Sequence[Input], given: Sequence[Input]) -> list[Input]:
    """Where the module takes a column's categories one-hot, its several inputs become that one column."""
    columns, start = [], 0
    for number, column in enumerate(given, 1):
        parts = own[start : start + column.width]
        if column.categories and any(part != Input(part.name) for part in parts):
            message = f"the module scales the indicators of {quote(column.name)} itself"
            raise error("unsupported", message, "pass a fitted encoder as `scaler` instead")
        whole = Input(categories=column.categories) if column.categories else parts[0]
        columns.append(replace(whole, name=column.name or f"x{number}"))
        start += column.width
    return columns


def _joined(part: Part, own: C, given: C) -> C:
    """A column that does what was given, and then what the module does itself."""
    changes = {key.name: key.value(given) for key in settings(part) if key.is_set(given)}
    present = [key.name for key in settings(part) if key.is_set(own) and key.name in _STAGES]
    for key in changes.keys() & _STAGES.keys():
        if clash := next((other for other in present if _STAGES[other] <= _STAGES[key]), None):
            message = f"{quote(own.name)} is given `{key}`, but gets `{clash}` from the module or the scaler already"
            raise error("usage", message, "leave it out, or make it a step of the module or of the scaler")
    if isinstance(own, Input) and "categories" in changes:  # They name the rows of an embedding.
        if len(own.categories) != len(changes["categories"]):
            has = count(len(own.categories), "category", "categories")
            raise error(
                "usage", f"{quote(own.name)} has {has} in the module, and is given {len(changes['categories'])}"
            )
        for key in ("missing", "unknown"):
            if (position := own.position(getattr(own, key))) is not None:
                changes.setdefault(key, changes["categories"][position])
    if changes.keys() & {"offset", "scale", "points", "transform"}:
        changes["scaling_is_inferred"] = False
    return replace(own, **changes)
