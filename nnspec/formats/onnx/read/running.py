"""Feeding a network's rows to some evaluator of its graph, and finding the network's outputs in the results."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto

from nnspec.core.columns import Input
from nnspec.formats.base import NoReference
from nnspec.formats.onnx import metadata
from nnspec.formats.onnx.read.batches import Feed
from nnspec.formats.onnx.read.parsing import Tensor
from nnspec.formats.onnx.read.reader import Reading
from nnspec.formats.onnx.read.results import by_row
from nnspec.formats.onnx.read.values import FLOATS, is_symbolic
from nnspec.program.arrays import Array

MOST_VALUES = 2**24


class Tap(NamedTuple):
    """Where the graph holds the network's outputs, or some of them."""

    tensor: str
    row_axis: int
    positions: Tensor
    """In a row of the tensor."""
    outputs: Tensor


@dataclass(frozen=True)
class Plan:
    feeds: tuple[Feed, ...]
    read: Collection[str]
    """The feeds that the network has columns for."""
    taps: list[Tap]
    rows: int
    """How many to run at once."""
    by_position: bool
    """Whether a category goes in as its position, and not as its label."""

    def run(self, evaluate: Callable[[dict[str, Tensor]], Any], columns: Sequence[Input], cells: Array) -> Array:
        """`evaluate` takes the graph's inputs by name, and gives a tensor for each tap."""
        blocks = np.resize(cells, (-(-len(cells) // self.rows), self.rows, cells.shape[1]))
        outputs = np.empty((len(blocks), self.rows, sum(len(tap.outputs) for tap in self.taps)))
        for block, results in zip(blocks, outputs, strict=True):
            for tap, tensor in zip(self.taps, evaluate(self.inputs(columns, block)), strict=True):
                table = np.moveaxis(np.atleast_1d(tensor), tap.row_axis, 0).reshape(self.rows, -1)
                results[:, tap.outputs] = table[:, tap.positions]
        return outputs.reshape(-1, outputs.shape[2])[: len(cells)]

    def inputs(self, columns: Sequence[Input], cells: Array) -> dict[str, Tensor]:
        tensors, start = {}, 0
        for feed in self.feeds:
            own = columns[start : start + feed.width] if feed.name in self.read else ()
            rows: Tensor = cells[:, start : start + feed.width] if own else np.zeros((len(cells), feed.width))
            rows = rows.astype(_fed_as(feed, own))
            for index, column in enumerate(own):
                if column.categories and not self.by_position:
                    rows[:, index] = _labels(column, cells[:, start + index], feed.type == TensorProto.STRING)
            tensors[feed.name] = feed.arrange(rows)
            start += len(own)
        return tensors


def plan_run(reading: Reading, rows: int) -> Plan:
    """A graph that looks at its own shapes is known to stay within the limits only for the batch that was traced."""
    batch = reading.trace.batch
    fixed = any(node.op_type in ("Shape", "Size", "If") for node in reading.model.graph.node)
    if fixed or batch.rows == 1 or not batch.is_free:
        rows = batch.rows
    else:
        rows = max(batch.rows, min(rows, MOST_VALUES * batch.rows // reading.trace.budget.symbols))
    by_position = f"{metadata.PREFIX}categories" in metadata.stored(reading.model)
    return Plan(batch.feeds, reading.inputs, _taps(reading), rows, by_position)


def _taps(reading: Reading) -> list[Tap]:
    """The last tensor to hold each output. That is the graph's own output, unless label nodes follow."""
    wanted = reading.results.value.places
    lacking = np.ones(len(wanted), bool)
    taps, tensors = [], reading.trace.tensors
    for name in [*(output.name for output in reading.model.graph.output), *reversed(tensors)]:
        if is_symbolic(tensors.get(name)) and (found := by_row(tensors[name], reading.trace.batch.rows)):
            places, positions = np.unique(found[1], return_index=True)
            held = np.flatnonzero(lacking & np.isin(wanted, places))
            if held.size:
                taps.append(Tap(name, found[0], positions[np.searchsorted(places, wanted[held])], held))
                lacking[held] = False
            if not lacking.any():
                return taps
    raise NoReference("no tensor of the graph holds its scores")


def _fed_as(feed: Feed, columns: Sequence[Input]) -> type:
    if feed.type == TensorProto.STRING:
        return object
    if feed.type in FLOATS:
        return np.float64 if feed.type == TensorProto.DOUBLE else np.float32
    # Integers that are no categories get floats, since the probes have fractions and the graph casts them anyway.
    return np.int64 if all(column.categories and column.missing is None for column in columns) else np.float64


def _labels(column: Input, cells: Array, as_text: bool) -> list[Any]:
    """The category that stands for unknown labels goes in as a label that the graph does not know."""
    labels: list[Any] = list(column.categories)
    if not as_text:
        numbers = [float(label) for label in labels if label != column.unknown]
        labels = [max(numbers) + 1 if label == column.unknown else float(label) for label in labels]
    return [("" if as_text else np.nan) if np.isnan(cell) else labels[int(cell)] for cell in cells]
