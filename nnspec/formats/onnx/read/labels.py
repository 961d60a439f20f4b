"""Operators that deal in labels: categories on the way in, and classes on the way out."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
from onnx import TensorProto

from nnspec.formats.onnx.read.arithmetic import plus, times
from nnspec.formats.onnx.read.nodes import OUTSIDE, Node, Operator
from nnspec.formats.onnx.read.parsing import Tensor
from nnspec.formats.onnx.read.values import FLOATS, Unfit, Value, equal, is_symbolic, type_of


def _look_up(node: Node, x: Value, labels: tuple[Any, ...], rows: Tensor | None, default: Tensor | None) -> Value:
    """The row for each label, and a default for any other. Without rows, an indicator for each label."""
    node.budget.spend_symbols(len(labels))  # Each becomes an input neuron.
    if rows is not None:
        node.budget.spend(rows)
    if any(label != label for label in labels):
        raise Unfit("takes NaN for a category", "fill in the missing cells before the encoder")
    if x.kind == "winner" and rows is not None and rows.shape[1] == 1:
        table = dict(zip(labels, rows[:, 0].tolist(), strict=True))
        classes = tuple(table[label] for label in x["classes"] or range(x.source.width))
        return x.source.then("winner", width=1, largest=x["largest"], classes=classes)
    if x.kind == "look_up" and x["rows"] is not None:  # An encoder's codes, which a second table turns into numbers.
        node.budget.require([len(labels), len(labels) if rows is None else 1], symbolic=False)
        row_of = dict(zip(labels, np.eye(len(labels)) if rows is None else rows, strict=True))
        node.budget.require([len(x["rows"]), len(row_of[labels[0]])], symbolic=False)
        codes = x["rows"][:, 0].tolist()
        rows = np.vstack([row_of[code] if default is None else row_of.get(code, default) for code in codes])
        other = None if x["default"] is None else row_of.get(x["default"].item(), default)
        default = None if other is None else other.reshape(1, -1)
        x, labels = x.source, x["labels"]
    if x.kind == "whole_or_invalid" and default is None and -1 not in labels:
        x = x.source
    if x.kind == "unknown" and rows is None and labels == tuple(range(len(labels))) and x["end"] == len(labels):
        unknown = labels[labels.index(x["position"])]
        return x.source.then("look_up", width=len(labels), labels=labels, rows=None, default=None, unknown=unknown)
    width = len(labels) if rows is None else rows.shape[1]
    return x.then("look_up", width=width, labels=labels, rows=rows, default=default)


def _each_label(node: Node, x: Tensor, labels: Iterable[Any], rows: Tensor | None, default: Any, type: int) -> Tensor:
    rule = partial(_look_up, node, labels=tuple(labels), rows=rows, default=default)
    return node.each_vector(rule, x[..., None], type=type)


def _gather(node: Node) -> Tensor:
    """Gather or ArrayFeatureExtractor, when the data gives the index: an embedding, or the winner's label."""
    table, indices = np.asarray(node.constant(0)), node.inputs[1]
    if node.attributes.get("axis", -1) % table.ndim:
        raise Unfit("looks up along another axis than the first", "transpose the table")
    rows = table.reshape(len(table), -1)

    def rule(x: Value) -> Value:
        # Where columns share a table, each adds the place at which its own rows start.
        start, place = 0.0, int(x.places[0])
        while (value := node.values.all[place >> 32]).kind == "add":
            position = place % 2**32
            start += np.broadcast_to(value["by"], value.width)[position]
            place = int(np.broadcast_to(value.source.places, value.width)[position])
        first = max(int(start), 0)
        labels = tuple(range(first - int(start), len(rows) - int(start)))
        if start % 1 or not labels:
            raise Unfit("looks up a value that is no code of a category", OUTSIDE)
        return _look_up(node, node.values.pick(np.array([place])), labels, rows[first:], None)

    return node.each_vector(rule, indices[..., None], type=type_of(table)).reshape(indices.shape + table.shape[1:])


def _encode(node: Node) -> Tensor:
    """LabelEncoder and CategoryMapper. Without a default of the file's own, an unknown label is an error."""

    def setting(*starts: str) -> Any:
        return next((node[a.name] for a in node.proto.attribute if a.name.startswith(starts)), None)

    keys, values = setting("keys_", "cats_int64s"), setting("values_", "cats_strings", "classes_strings")
    keys = range(len(values)) if keys is None else keys
    default = setting("default_string") if node.op == "CategoryMapper" else setting("default_")
    if type_of(node.data) == TensorProto.STRING and setting("keys_") is None:  # These two work in both directions.
        keys, values, default = values, keys, setting("default_int64")
    rows = np.array(values, object if isinstance(values[0], str) else None).reshape(len(keys), 1)
    rows = rows.astype(np.float32) if setting("values_floats") else rows
    row = None if default is None or default != default else np.array(default, rows.dtype).reshape(1, 1)
    return _each_label(node, node.data, np.array(keys, object).tolist(), rows, row, type_of(rows))[..., 0]


def _one_hot_encoder(node: Node) -> Tensor:
    labels = node.attributes.get("cats_strings") or node["cats_int64s"]
    zeros = np.zeros((1, len(labels))) if node["zeros"] else None
    return _each_label(node, node.data, labels, None, zeros, TensorProto.FLOAT)


def _one_hot(node: Node) -> Tensor:
    (depth,), values = node.integers(1), node.constant(2)
    node.require([node.data.size, depth])
    hot = _each_label(node, node.data, range(depth), None, None, type_of(values))
    off, on = values.astype(np.float64)
    return np.moveaxis(node.each(lambda x: plus(times(x, on - off), off), hot), -1, node["axis"])


def _equal(node: Node) -> Tensor:
    """A column of labels against some of them. Against all of 0, 1, ... it is a one-hot encoding."""

    def rule(x: Value, labels: Any) -> Value:
        if x.kind == "fraction" and equal(labels, 0):
            return x.source.then("is_whole")
        if isinstance(labels, Value) or x.width > 1 or type_of(column) in FLOATS:
            raise Unfit("tests computed numbers for equality, which no function of nnspec does", OUTSIDE)
        listed = tuple(np.array(labels, object, ndmin=1).tolist())
        complete = len(listed) > 1 and listed == tuple(range(len(listed)))
        return _look_up(node, x, listed, None, None if complete else np.zeros((1, len(listed))))

    column, other = sorted(node.operands(), key=lambda tensor: not is_symbolic(tensor))
    return node.each(rule, column, other, type=TensorProto.BOOL)


OPERATORS: dict[str, Operator] = {
    "ArrayFeatureExtractor": _gather,
    "CategoryMapper": _encode,
    "Equal": _equal,
    "Gather": _gather,
    "LabelEncoder": _encode,
    "OneHot": _one_hot,
    "OneHotEncoder": _one_hot_encoder,
    "ZipMap": lambda node: node.data,
}
