"""Applying a rule to every element of some flows and constants."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from nnspec.formats.onnx.read.lanes import Cell, Lane, Unfit, is_flow
from nnspec.formats.onnx.read.nodes import Node
from nnspec.formats.onnx.read.parsing import Tensor


def each(node: Node, rule: Callable[..., Lane], *tensors: Any) -> Tensor:
    """Apply a rule to every element. It gets lanes from flows and numbers from constants."""
    shape = np.broadcast_shapes(*map(np.shape, tensors))
    node.require(shape)
    rows: list[list[int]] = []
    arguments: list[list[Any]] = []
    for tensor in tensors:
        spread = np.broadcast_to(tensor, shape).ravel()
        if is_flow(tensor):
            rows.append([cell.row for cell in spread])
            arguments.append([cell.lane for cell in spread])
        elif node.op != "Where" and np.isnan(spread).any():  # There it leaves a missing value missing.
            raise ValueError("a constant is NaN")
        else:
            arguments.append(spread.astype(np.float64).tolist())
    if any(other != rows[0] for other in rows[1:]):
        raise Unfit("mixes the rows of a batch")
    half = len(rows[0]) // 2
    twice = all(values[:half] == values[half:] for values in arguments)  # The usual case: two rows, treated alike.
    lanes = list(map(rule, *(values[:half] for values in arguments))) * 2 if twice else map(rule, *arguments)
    return np.fromiter(map(Cell, rows[0], lanes), object).reshape(shape)
