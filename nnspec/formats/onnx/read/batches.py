"""How a graph's inputs hold the rows of a batch. A file does not say, so several readings are tried in turn."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from onnx import GraphProto, TensorProto, ValueInfoProto

from nnspec.diagnostics import error, quote
from nnspec.formats.onnx.read.parsing import MOST_AXES, Tensor, needed_nodes, reads
from nnspec.formats.onnx.read.values import FLOATS

_NARROW = (TensorProto.BOOL, TensorProto.INT8, TensorProto.UINT8, TensorProto.INT16, TensorProto.UINT16)
_TYPES = (*FLOATS, *_NARROW, TensorProto.INT32, TensorProto.INT64, TensorProto.STRING)


@dataclass(frozen=True)
class Feed:
    """One input of the graph."""

    name: str
    type: int
    row_shape: tuple[int, ...]
    axis: int | None
    """Where the rows go, if the tensor has an axis for them."""

    @property
    def width(self) -> int:
        return math.prod(self.row_shape)

    def arrange(self, rows: Tensor) -> Tensor:
        """The tensor that holds a matrix of rows."""
        if self.axis is None:
            return rows.reshape(self.row_shape)
        return np.moveaxis(rows.reshape(len(rows), *self.row_shape), 0, self.axis)


@dataclass(frozen=True)
class Batch:
    feeds: tuple[Feed, ...]
    rows: int
    is_free: bool = False
    """Whether the graph declares that it takes any number of rows."""
    may_hide_rows: bool = False
    """Whether a first axis that looks like a batch is taken as part of one row."""


def data_inputs(graph: GraphProto) -> list[ValueInfoProto]:
    stored = {tensor.name for tensor in graph.initializer}  # Old files list their weights among the inputs.
    return [value for value in graph.input if value.name not in stored]


def batches(graph: GraphProto, outputs: list[str]) -> Iterator[Batch]:
    """Two rows come first where the graph may take them, since they show whether it treats rows apart and alike."""
    needed = {*outputs, *(name for node in needed_nodes(graph.node, outputs) for name in reads(node))}
    if not data_inputs(graph):
        raise error("damaged-file", "the graph has no input")
    inputs = [value for value in data_inputs(graph) if value.name in needed] or data_inputs(graph)
    if len({value.name for value in inputs}) < len(inputs):
        raise error("damaged-file", "two inputs of the graph have one name")
    for shapes in _shapes(inputs, graph):
        typed = [(value.name, _type(value), shape) for value, shape in zip(inputs, shapes, strict=True)]
        free = all(0 in shape for shape in shapes)
        fixed = max(map(len, shapes)) > 1 and all(shape and shape[0] == shapes[0][0] > 1 for shape in shapes)
        several = free or fixed
        if several:
            feeds = tuple(_feed(name, type, shape, shape.index(0) if free else 0) for name, type, shape in typed)
            yield Batch(feeds, 2, free)
            if not free and shapes[0][0] != 2:
                yield Batch(feeds, shapes[0][0])
        yield Batch(tuple(_feed(name, type, shape, None) for name, type, shape in typed), 1, free, several and not free)


def _feed(name: str, type: int, shape: list[int], axis: int | None) -> Feed:
    return Feed(name, type, tuple(size or 1 for index, size in enumerate(shape) if index != axis), axis)


def _type(value: ValueInfoProto) -> int:
    type = value.type.tensor_type.elem_type
    if type not in _TYPES:
        name = TensorProto.DataType.Name(type).lower() if type in TensorProto.DataType.values() else "unknown"
        raise error("unsupported", f"the input {quote(value.name)} has the type {name}", "export it in float32")
    return type


def _shapes(inputs: list[ValueInfoProto], graph: GraphProto) -> Iterator[list[list[int]]]:
    """The inputs' shapes, with 0 for a free size. Where even the width is free, the first weights may tell it."""
    shapes = [[max(size.dim_value, 0) for size in value.type.tensor_type.shape.dim] for value in inputs]
    if any(len(shape) > MOST_AXES for shape in shapes):
        raise error("unsupported", f"an input of the graph has more than {MOST_AXES} axes")
    if len(shapes) == 1 and not any(shapes[0]):
        matrices = {tensor.name: tensor.dims for tensor in graph.initializer if len(tensor.dims) == 2}
        first = next((matrices[name] for node in graph.node for name in node.input if name in matrices), ())
        for width in dict.fromkeys(first):
            yield [[*(shapes[0] or [0, 0])[:-1], width]]
    yield shapes
