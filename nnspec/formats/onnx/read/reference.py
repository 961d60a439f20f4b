"""Running a file through the onnx package's own evaluator, which shares no arithmetic with our reader."""

from __future__ import annotations

import math
import warnings
from copy import copy
from typing import Any, NamedTuple

import numpy as np
from onnx import AttributeProto, ModelProto, TensorProto, TypeProto, helper, numpy_helper, version_converter

from nnspec.core.columns import Input
from nnspec.core.network import Network
from nnspec.diagnostics import shorten
from nnspec.files import Source
from nnspec.formats.base import NoReference
from nnspec.formats.onnx import metadata
from nnspec.formats.onnx.read.batches import Feed
from nnspec.formats.onnx.read.own_exports import own_export
from nnspec.formats.onnx.read.parsing import Tensor, needed_nodes, opsets, parse, parts, to_array
from nnspec.formats.onnx.read.reader import Reading, follow
from nnspec.formats.onnx.read.results import by_row
from nnspec.formats.onnx.read.values import is_symbolic
from nnspec.program.arrays import Array

_OLDEST_OPSET = 14
"""The evaluator gets Softmax and BatchNormalization wrong before this one."""
_MOST_VALUES = 2**24
_FED_AS: dict[int, type] = {TensorProto.STRING: object, TensorProto.FLOAT: np.float32}


class _Tap(NamedTuple):
    """Where the graph holds the network's outputs, or some of them."""

    tensor: str
    row_axis: int
    positions: Tensor
    """In a row of the tensor."""
    outputs: Tensor


def run_reference(source: Source, net: Network, cells: Array) -> Array:
    model, size = parse(source)
    if own := own_export(model):
        type = TensorProto.FLOAT if own.precision == "float32" else TensorProto.DOUBLE
        feeds: tuple[Feed, ...] = (Feed("input", type, (len(own.inputs),), 0),)
        taps = [_Tap("output", 0, *[np.arange(len(own.outputs))] * 2)]
        rows = max(1, min(len(cells), _MOST_VALUES // sum(own.topology)))
    else:
        reading = follow(model, size)
        model, feeds, taps = reading.model, reading.trace.batch.feeds, _taps(reading)
        rows = _rows_at_once(reading, len(cells))
    names = [tap.tensor for tap in taps]
    by_index = f"{metadata.PREFIX}categories" in metadata.stored(model)
    padded = np.resize(cells, (-(-len(cells) // rows), rows, cells.shape[1]))
    outputs = np.empty((len(padded), rows, len(net.outputs)))
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            evaluator = _evaluator(model, names)
            for block, results in zip(padded, outputs, strict=True):
                tensors = evaluator.run(names, _feeds(feeds, net.inputs, block, by_index))
                for tap, tensor in zip(taps, tensors, strict=True):
                    table = np.moveaxis(np.atleast_1d(tensor), tap.row_axis, 0).reshape(rows, -1)
                    results[:, tap.outputs] = table[:, tap.positions]
    except Exception as fault:  # Its operators raise whatever they like.
        reason = shorten(" ".join(str(fault).split()), 120)
        raise NoReference(f"it cannot run this file ({fault.__class__.__name__}: {reason})") from None
    return outputs.reshape(-1, len(net.outputs))[: len(cells)]


def widen(source: Source) -> Source | None:
    """The same graph in float64. Our own exports get no such second chance: they must hold in their own precision."""
    model, _ = parse(source)
    if model.producer_name == "nnspec":
        return None
    for part in list(parts(model)):
        if isinstance(part, TensorProto) and part.data_type == TensorProto.FLOAT:
            part.CopyFrom(numpy_helper.from_array(to_array(part).astype(np.float64), part.name))
        elif isinstance(part, TypeProto.Tensor) and part.elem_type == TensorProto.FLOAT:
            part.elem_type = TensorProto.DOUBLE
        elif isinstance(part, AttributeProto) and (part.name, part.i) == ("to", TensorProto.FLOAT):
            part.i = TensorProto.DOUBLE
    return Source(model.SerializeToString(), source.name)


def _taps(reading: Reading) -> list[_Tap]:
    """The last tensor to hold each output. That is the graph's own output, unless label nodes follow."""
    wanted = reading.results.value.places
    lacking = np.ones(len(wanted), bool)
    taps, tensors = [], reading.trace.tensors
    for name in [*(output.name for output in reading.model.graph.output), *reversed(tensors)]:
        if is_symbolic(tensors.get(name)) and (found := by_row(tensors[name], reading.trace.batch.rows)):
            places, positions = np.unique(found[1], return_index=True)
            held = np.flatnonzero(lacking & np.isin(wanted, places))
            if held.size:
                taps.append(_Tap(name, found[0], positions[np.searchsorted(places, wanted[held])], held))
                lacking[held] = False
            if not lacking.any():
                return taps
    raise NoReference("the graph keeps its scores inside a subgraph")


def _rows_at_once(reading: Reading, rows: int) -> int:
    """A graph that looks at its own shapes is known to stay within the limits only for the batch that was traced."""
    traced = reading.trace.batch.rows
    fixed = any(node.op_type in ("Shape", "Size", "If") for node in reading.model.graph.node)
    if fixed or traced == 1 or not reading.trace.batch.is_free:
        return traced
    return max(traced, min(rows, _MOST_VALUES * traced // reading.trace.budget.symbols))


def _evaluator(model: ModelProto, outputs: list[str]) -> Any:
    from onnx.reference import ReferenceEvaluator
    from onnx.reference.op_run import OpRun

    erf = np.vectorize(math.erf, [np.float64])

    # The evaluator's own Softplus overflows from 89 on, and its Erf and Gelu round to float32.
    class Softplus(OpRun):
        def _run(self, x: Tensor) -> tuple[Tensor]:
            return (np.logaddexp(x, 0),)

    class Erf(OpRun):
        def _run(self, x: Tensor) -> tuple[Tensor]:
            return (erf(x).astype(x.dtype),)

    class Gelu(OpRun):
        def _run(self, x: Tensor, approximate: str = "none") -> tuple[Tensor]:
            return ((x / 2 * (1 + erf(x / math.sqrt(2)))).astype(x.dtype),)

    class ZipMap(OpRun):  # It has none, and only the scores are wanted.
        op_domain = "ai.onnx.ml"

        def _run(self, x: Tensor, **labels: Any) -> tuple[Tensor]:
            return (x,)

    graph = model.graph
    nodes = list(map(copy, needed_nodes(graph, outputs)))
    del graph.node[:], graph.output[:], graph.value_info[:]
    graph.node.extend(nodes)
    graph.output.extend(map(helper.make_empty_tensor_value_info, outputs))
    if opsets(model).get("", 1) < _OLDEST_OPSET:
        model = version_converter.convert_version(model, 17)
    return ReferenceEvaluator(model, new_ops=[Softplus, Erf, Gelu, ZipMap])


def _feeds(feeds: tuple[Feed, ...], columns: tuple[Input, ...], cells: Array, by_index: bool) -> dict[str, Tensor]:
    tensors, start = {}, 0
    for feed in feeds:
        # Integer inputs get floats too: the graph casts them before any use, and the probes have fractions.
        kind = _FED_AS.get(feed.type, np.float64)
        rows: Tensor = cells[:, start : start + feed.width].astype(kind)
        for index, column in enumerate(columns[start : start + feed.width]):
            if column.categories and not by_index:
                rows[:, index] = [cell if np.isnan(cell) else column.categories[int(cell)] for cell in rows[:, index]]
        tensors[feed.name] = feed.arrange(rows)
        start += feed.width
    return tensors
