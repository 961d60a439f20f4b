"""The layers that turn labels and bins into indices, and indices into indicators or rows of numbers."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from nnspec import limits
from nnspec.core.activations import Activation
from nnspec.core.build import Value, other_label
from nnspec.diagnostics import error, quote
from nnspec.formats.keras.calls import Layer, Tensor


def embedding(layer: Layer) -> Tensor:
    if layer.setting("mask_zero"):
        raise layer.step.refusal("has mask_zero, and later layers treat masked values apart")
    (rows,), x = layer.weights(1), layer.x
    limits.check_network(0, len(x.value) * rows.size)
    each = [layer.builder.linear(_of_index(layer, x.value[i], len(rows)), rows.T) for i in range(len(x.value))]
    return replace(x, value=layer.builder.concatenate(each), shape=(*x.shape, rows.shape[1]))


def category_encoding(layer: Layer) -> Tensor:
    size = _checked_size(layer, layer.setting("num_tokens"))
    return Tensor(_of_index(layer, _one_value(layer), size), (size,))


def lookup(layer: Layer) -> Tensor:
    """StringLookup and IntegerLookup. Their indices go to the mask, then to unknown labels, then to the vocabulary."""
    builder, step = layer.builder, layer.step
    if layer.setting("invert") or layer.setting("output_mode") == "tf_idf":
        raise step.refusal("looks up the labels of indices, or weights labels by tf-idf")
    if layer.setting("num_oov_indices") > 1:
        raise step.refusal("spreads unknown labels over several indices by a hash")
    is_text, takes_unknown = step.kind == "StringLookup", layer.setting("num_oov_indices") == 1
    masks = [] if layer.setting("mask_token") is None else [layer.setting("mask_token")]
    indexed_masks = masks if layer.setting("output_mode") == "int" else []
    tokens = _tokens(layer, [*indexed_masks, *[layer.setting("oov_token")] * takes_unknown])

    labels = [*tokens, *masks]
    empty = other_label(labels, "(empty)")  # To nnspec, empty text is a missing cell.
    unknown = other_label(labels) if takes_unknown else None
    missing = empty if "" in labels else unknown if is_text else None
    categories = [empty if label == "" else label for label in labels] + ([unknown] if unknown else [])
    of_masks = [len(tokens)] if indexed_masks else []
    by_index = [*of_masks, *([len(labels)] if unknown else []), *range(len(tokens))]
    columns = builder.fill_missing(layer.x.value, [missing] * len(layer.x.value))
    limits.check_network(0, len(columns) * len(categories))
    return _encoded(layer, [builder.one_hot(columns[i], categories, unknown)[by_index] for i in range(len(columns))])


def discretization(layer: Layer) -> Tensor:
    builder, x = layer.builder, layer.x.value
    if not layer.setting("bin_boundaries"):
        raise layer.step.refusal("has no saved bin_boundaries", "give them to the layer, or save it with Keras 3")
    edges = np.array(layer.setting("bin_boundaries"), np.float64)
    if not (np.diff(edges) >= 0).all():
        raise layer.step.refusal("has bin_boundaries that do not rise")
    if layer.step.dtype != "float64":  # A value has reached an edge if it rounds to that edge in float32.
        rounded = edges.astype(np.float32)
        edges = (rounded.astype(np.float64) + np.nextafter(rounded, np.float32(-np.inf))) / 2
    size = len(edges) + 1
    limits.check_network(0, len(x) * size * size)
    steps = [Activation("step", at=edge, inclusive=True) for edge in edges.tolist()]
    passed = builder.activations(x[np.arange(len(x)).repeat(len(edges))], steps * len(x))
    # A value is in a bin if it has passed the lower edge, and not the upper one.
    weights, bias = np.eye(size, len(edges), -1) - np.eye(size, len(edges)), np.arange(size) == 0
    starts = range(0, len(passed), len(edges))
    return _encoded(layer, [builder.linear(passed[start : start + len(edges)], weights, bias) for start in starts])


def _tokens(layer: Layer, special: list[Any]) -> list[Any]:
    """The vocabulary, without the special tokens that it may start with."""
    tokens = layer.setting("vocabulary")
    if tokens is None:
        tokens = layer.store.vocabulary(layer.step)
    if not isinstance(tokens, list):
        advice = "give the layer its vocabulary as a list, or adapt it and save the model as .keras"
        raise layer.step.refusal("has a vocabulary that is not in the file", advice)
    tokens = list(map(str if layer.step.kind == "StringLookup" else int, tokens))
    tokens = tokens[len(special) :] if tokens[: len(special)] == special else tokens
    size = layer.setting("vocabulary_size")
    if size and size != len(special) + len(tokens):
        raise error("damaged-file", f"the vocabulary of the layer {quote(layer.step.name)} is not {size} tokens long")
    return tokens


def _encoded(layer: Layer, indicators: list[Value]) -> Tensor:
    """What the layer's `output_mode` makes of each value's indicators."""
    builder = layer.builder
    if layer.setting("output_mode") == "int":
        indices = [builder.linear(own, [range(len(own))]) for own in indicators]
        layer.indices.update((int(index.units[0]), own) for index, own in zip(indices, indicators, strict=True))
        return replace(layer.x, value=builder.concatenate(indices))
    _one_value(layer)
    size = layer.setting("max_tokens") if layer.setting("pad_to_max_tokens") else len(indicators[0])
    return Tensor(_padded(layer, indicators[0], _checked_size(layer, size)), (size,))


def _of_index(layer: Layer, index: Value, size: int) -> Value:
    """The indicators of an index below `size`, which comes from a lookup, from bins, or straight from an input."""
    known = layer.indices.get(int(index.units[0]))
    if known is None or not index.scaling.is_plain:
        return layer.builder.one_hot(index, range(size))
    return _padded(layer, known, size)


def _padded(layer: Layer, indicators: Value, size: int) -> Value:
    if len(indicators) > size:
        raise layer.step.refusal(f"has room for {size:,} indices, and gets up to {len(indicators):,}")
    return layer.builder.concatenate([indicators, layer.builder.constant(np.zeros(size - len(indicators)))])


def _one_value(layer: Layer) -> Value:
    if layer.x.shape != (1,) or layer.x.has_free_axis:
        raise layer.step.refusal("encodes something other than one value of a row")
    return layer.x.value


def _checked_size(layer: Layer, size: int) -> int:
    limits.check_network(0, size)
    if size > layer.store.size:
        raise error("damaged-file", f"the file has too few weights for the {size:,} tokens of {quote(layer.step.name)}")
    return size
