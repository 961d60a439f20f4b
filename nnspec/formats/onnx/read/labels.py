"""Operators that deal in labels: categories on the way in, and classes on the way out."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from nnspec.core.columns import Input, Label
from nnspec.formats.onnx.read.broadcasting import each
from nnspec.formats.onnx.read.lanes import Lane, Step, Unfit
from nnspec.formats.onnx.read.nodes import Node, Operator
from nnspec.formats.onnx.read.parsing import Tensor


@dataclass(frozen=True)
class Zipped:
    """What ZipMap gives: scores with their classes."""

    scores: Tensor
    classes: tuple[Label, ...]


@dataclass(eq=False)
class Encoding:
    """The categories of a OneHotEncoder, which all its lanes share."""

    labels: tuple[Label, ...]
    _columns: dict[float | None, Input] = field(default_factory=dict)

    def column(self, missing: float | None) -> Input:
        if missing not in self._columns:
            self._columns[missing] = Input(missing=missing, categories=self.labels)
        return self._columns[missing]


def _look_up(node: Node) -> Tensor:
    """Gather or ArrayFeatureExtractor, when the data gives the index: the winner's label."""
    table = np.asarray(node.constant(0))
    if table.ndim != 1:
        raise Unfit("looks up rows of a table, as an embedding does")
    node.budget.spend(table)
    return _labelled(node, node.inputs[1], dict(enumerate(table.tolist())))


def _encode(node: Node) -> Tensor:
    """LabelEncoder and CategoryMapper, from the winner's index."""
    given = {name: value for name, value in node.attributes.items() if isinstance(value, list | np.ndarray)}
    keys = next((value for name, value in given.items() if name.startswith("keys_") or name == "cats_int64s"), None)
    values = next((v for name, v in given.items() if name.startswith("values_") or name.endswith("s_strings")), [])
    table = dict(enumerate(values)) if keys is None else dict(zip(keys, values, strict=True))
    return _labelled(node, node.inputs[0], table)


def _labelled(node: Node, winners: Tensor, table: dict[Any, Any]) -> Tensor:
    @cache
    def rule(lane: Lane) -> Lane:
        if lane.stage.kind != "ArgMax" or lane.steps:
            raise Unfit("looks up something other than the winning class")
        return lane.then(Step("classes", tuple(table[index] for index in range(len(lane.stage.before))), node.label))

    return each(node, rule, winners)


def _zip_map(node: Node) -> Zipped:
    return Zipped(node.inputs[0], tuple(node.attributes.get("classlabels_strings") or node["classlabels_int64s"]))


def _one_hot(node: Node) -> Tensor:
    encoding = Encoding(tuple(node.attributes.get("cats_strings") or node["cats_int64s"]))

    def rule(lane: Lane, position: float) -> Lane:
        while lane.last.kind in ("integer", "truncate", "text"):
            lane = lane.back()
        return lane.then(Step("category", (encoding, int(position)), node.label))

    return each(node, rule, np.asarray(node.inputs[0])[..., None], np.arange(len(encoding.labels)))


OPERATORS: dict[str, Operator] = {
    "ArrayFeatureExtractor": _look_up,
    "CategoryMapper": _encode,
    "Gather": _look_up,
    "LabelEncoder": _encode,
    "OneHotEncoder": _one_hot,
    "ZipMap": _zip_map,
}
