"""Operators that deal in labels: categories on the way in, and classes on the way out."""

from __future__ import annotations

from typing import Any

import numpy as np
from onnx import TensorProto

from nnspec.formats.onnx.read.nodes import Node, Operator
from nnspec.formats.onnx.read.parsing import Tensor
from nnspec.formats.onnx.read.values import Unfit, Value, type_of


def _gather(node: Node) -> Tensor:
    """Gather or ArrayFeatureExtractor, when the data gives the index: the winner's label."""
    table = np.asarray(node.constant(0))
    if table.ndim != 1:
        raise Unfit("looks up rows of a table, as an embedding does")
    node.budget.spend(table)
    return _labelled(node, node.inputs[1], dict(enumerate(table.tolist())), type_of(table))


def _encode(node: Node) -> Tensor:
    """LabelEncoder and CategoryMapper, from the winner's index."""
    given = {name: value for name, value in node.attributes.items() if isinstance(value, list | np.ndarray)}
    keys = next((value for name, value in given.items() if name.startswith("keys_") or name == "cats_int64s"), None)
    values = next((v for name, v in given.items() if name.startswith("values_") or name.endswith("s_strings")), [])
    table = dict(enumerate(values)) if keys is None else dict(zip(keys, values, strict=True))
    return _labelled(node, node.data, table, TensorProto.STRING if isinstance(values[0], str) else TensorProto.INT64)


def _labelled(node: Node, winners: Tensor, table: dict[Any, Any], type: int) -> Tensor:
    def rule(x: Value) -> Value:
        if x.kind != "winner" or x["classes"]:
            raise Unfit("looks up something other than the winning class")
        return x.source.then("winner", width=1, classes=tuple(table[index] for index in range(x.source.width)))

    return node.each(rule, winners, type=type)


def _one_hot(node: Node) -> Tensor:
    labels = tuple(node.attributes.get("cats_strings") or node["cats_int64s"])

    def rule(x: Value) -> Value:
        return x.then("one_hot", width=len(labels), labels=labels)

    return node.each_vector(rule, node.data[..., None], type=TensorProto.FLOAT)


OPERATORS: dict[str, Operator] = {
    "ArrayFeatureExtractor": _gather,
    "CategoryMapper": _encode,
    "Gather": _gather,
    "LabelEncoder": _encode,
    "OneHotEncoder": _one_hot,
    "ZipMap": lambda node: node.data,
}
