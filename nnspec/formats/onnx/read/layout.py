"""Operators that only move values about. They serve constant and symbolic tensors alike."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from nnspec.formats.onnx.read.nodes import ONE_ROW, OUTSIDE, UNLIKE_ROWS, Node, Operator
from nnspec.formats.onnx.read.parsing import Tensor
from nnspec.formats.onnx.read.values import Unfit, equal, is_symbolic, symbols, type_of

EVALUATION_MODE = "export it again for inference; in PyTorch, call model.eval() first"


def as_matrix(x: Tensor, axis: int) -> Tensor:
    if not -x.ndim <= axis <= x.ndim:
        raise ValueError(f"a tensor of shape {list(x.shape)} has no axis {axis}")
    return x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))


def _reshape(node: Node) -> Tensor:
    x, sizes = node.data, node.integers(1, "shape")
    keep = not node.attributes.get("allowzero")
    return x.reshape([x.shape[axis] if size == 0 and keep else size for axis, size in enumerate(sizes)])


def _dropout(node: Node) -> Tensor:
    if np.any(node.constant(2)) and np.any(node.constant(1) != 0):
        raise Unfit("drops values at random, because the model was exported in training mode", EVALUATION_MODE)
    return node.data


def _gather(node: Node) -> Tensor:
    x, indices = node.data, node.constant(1)
    axis = normalize_axis_index(node.attributes.get("axis", -1), x.ndim)
    if node.op == "ArrayFeatureExtractor":
        x, axis, indices = np.atleast_2d(x), max(axis, 1), np.ravel(indices)
    node.require([*x.shape[:axis], np.size(indices), *x.shape[axis + 1 :]])
    return np.asarray(np.take(x, indices, axis), x.dtype)


def _gather_elements(node: Node) -> Tensor:
    return np.asarray(node.data[_elements(node, node.constant(1))])


def _elements(node: Node, indices: Tensor) -> tuple[Tensor, ...]:
    """numpy's index for GatherElements and ScatterElements."""
    grid: list[Tensor] = list(np.indices(indices.shape, sparse=True))
    grid[node["axis"]] = indices
    node.require([indices.size, *node.data.shape[indices.ndim :]])
    return tuple(grid)


def _slice(node: Node) -> Tensor:
    x, starts, ends = node.data, node.integers(1, "starts"), node.integers(2, "ends")
    axes, strides = node.integers(3, "axes") or range(len(starts)), node.integers(4) or [1] * len(starts)
    cuts: list[Any] = [slice(None)] * x.ndim
    for axis, start, end, stride in zip(axes, starts, ends, strides, strict=True):
        cuts[axis] = slice(max(start, -x.shape[axis]), end, stride)
    return x[(*cuts, ...)]


def _split(node: Node) -> list[Tensor]:
    x, axis = node.data, node.attributes.get("axis", 0)
    sizes = node.integers(1, "split") or [-(-x.shape[axis] // node.outputs)] * node.outputs
    if len(sizes) != node.outputs:
        raise ValueError("it needs one size for each output")
    return np.split(x, np.cumsum(sizes[:-1], dtype=int), axis)


def as_symbolic(node: Node, tensor: Tensor, beside: Tensor) -> Tensor:
    """A tensor that can be joined with a symbolic one. A constant takes its rows from there."""
    if is_symbolic(tensor):
        return tensor
    return node.each(lambda _, numbers: node.values.make("constant", (), numbers=numbers), beside, tensor)


def _concat(node: Node) -> Tensor:
    parts, axis = [np.asarray(part) for part in node.inputs], node.attributes.get("axis", 1)
    node.require([sum(part.size for part in parts)])
    if node.op == "FeatureVectorizer":
        parts = [as_matrix(part, 1) for part in parts]
        if [part.shape[1] for part in parts] != node["inputdimensions"]:
            raise Unfit("pads or cuts its inputs", OUTSIDE)
    parts = [part for part in parts if part.size] or parts
    if symbolic := list(filter(is_symbolic, parts)):
        parts = [as_symbolic(node, part, symbolic[0].take([0], axis)) for part in parts]
    return np.concatenate(parts, axis)


def _scatter(node: Node) -> Tensor:
    """Scattering to fixed positions, as exporters write an assignment to some columns."""
    x, indices, new = node.data, node.constant(1), np.asarray(node.inputs[2])
    if node.attributes.get("reduction", "none") != "none":
        raise Unfit("accumulates values by position", "write it as a sum of slices")
    where = tuple(np.moveaxis(indices, -1, 0)) if node.op == "ScatterND" else _elements(node, indices)
    node.require([*np.broadcast_shapes(*map(np.shape, where)), *x.shape[len(where) :]])
    if is_symbolic(new) and not is_symbolic(x):
        # Such as a tensor of zeros. The rows are where the new values put them.
        node.require([x.size, x.ndim])
        along: Any = np.indices(x.shape)
        rows = next((index for index in along if equal(index[where], new["row"])), None)
        if rows is None:
            raise Unfit(UNLIKE_ROWS, ONE_ROW)
        x = as_symbolic(node, x, symbols(np.array(new["place"].flat[0]), rows, type_of(new)))
    x = x.copy()
    x[where] = as_symbolic(node, new, x[where]) if is_symbolic(x) else new
    return x


def _pad(node: Node) -> Tensor:
    x, sizes, number = node.data, node.integers(1, "pads"), node.constant(2, "value")
    axes = node.integers(3) or range(x.ndim)
    if node["mode"] != "constant" or min(sizes) < 0:
        raise Unfit("pads with something other than a constant", OUTSIDE)
    for axis, before, after in zip(axes, sizes[: len(axes)], sizes[len(axes) :], strict=True):
        node.require([x.size // x.shape[axis], before + x.shape[axis] + after])
        edge = x.take([0], axis)
        filler = np.full(edge.shape, 0.0 if number is None else number.item())
        if before or after:
            filler = as_symbolic(node, filler, edge) if is_symbolic(x) else filler.astype(x.dtype)
            x = np.concatenate([filler.repeat(before, axis), x, filler.repeat(after, axis)], axis)
    return x


def _expand(node: Node) -> Tensor:
    shape = np.broadcast_shapes(node.data.shape, tuple(node.integers(1)))
    node.require(shape)
    return np.broadcast_to(node.data, shape).copy()


def _tile(node: Node) -> Tensor:
    repeats = node.integers(1)
    node.require([node.data.size, *(max(times, 1) for times in repeats)])
    return np.tile(node.data, repeats)


OPERATORS: dict[str, Operator] = {
    "ArrayFeatureExtractor": _gather,
    "Concat": _concat,
    "Dropout": _dropout,
    "Expand": _expand,
    "FeatureVectorizer": _concat,
    "Flatten": lambda node: as_matrix(node.data, node["axis"]),
    "Gather": _gather,
    "GatherElements": _gather_elements,
    "Identity": lambda node: node.inputs[0],
    "Pad": _pad,
    "Reshape": _reshape,
    "ScatterElements": _scatter,
    "ScatterND": _scatter,
    "Shape": lambda node: np.array(
        node.data.shape[node.attributes.get("start") : node.attributes.get("end")], np.int64
    ),
    "Size": lambda node: np.array(node.data.size, np.int64),
    "Slice": _slice,
    "Split": _split,
    "Squeeze": lambda node: np.squeeze(node.data, tuple(node.integers(1, "axes")) or None),
    "Tile": _tile,
    "Transpose": lambda node: np.transpose(node.data, node.attributes.get("perm")),
    "Unsqueeze": lambda node: np.expand_dims(node.data, node.integers(1, "axes")),
}
