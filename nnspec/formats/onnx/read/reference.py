"""Running a file through the onnx package's own evaluator, which shares no arithmetic with our reader."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from copy import copy
from functools import partial
from typing import Any

import numpy as np
from onnx import AttributeProto, ModelProto, TensorProto, TypeProto, helper, numpy_helper, version_converter

from nnspec.core.network import Network
from nnspec.diagnostics import shorten
from nnspec.files import Source
from nnspec.formats.base import NoReference
from nnspec.formats.onnx.read.batches import Feed
from nnspec.formats.onnx.read.inlining import inline
from nnspec.formats.onnx.read.own_exports import own_export
from nnspec.formats.onnx.read.parsing import Tensor, needed_nodes, opsets, parse, parts, to_array
from nnspec.formats.onnx.read.reader import Reading, read_graph
from nnspec.formats.onnx.read.running import MOST_VALUES, Plan, Tap, plan_run
from nnspec.formats.onnx.read.values import is_symbolic, type_of
from nnspec.program.arrays import Array

_OLDEST_OPSET = 14
"""The evaluator gets Softmax and BatchNormalization wrong before this one."""
_16_BITS = (TensorProto.FLOAT16, TensorProto.BFLOAT16)


def run_reference(source: Source, net: Network, cells: Array, graph_outputs: Sequence[str] = ()) -> Array:
    model, size = parse(source)
    if own := own_export(model):
        type = TensorProto.FLOAT if own.precision == "float32" else TensorProto.DOUBLE
        taps = [Tap("output", 0, *[np.arange(len(own.outputs))] * 2)]
        rows = max(1, min(len(cells), MOST_VALUES // sum(own.topology)))
        plan = Plan((Feed("input", type, (len(own.inputs),), 0),), {"input"}, taps, rows, by_position=True)
    else:
        reading = read_graph(inline(model), size, graph_outputs)
        plan, model = plan_run(reading, len(cells)), reading.model
        if reading.trace.values.float16:
            _without_16_bits(reading)
    names = [tap.tensor for tap in plan.taps]
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            return plan.run(partial(_evaluator(model, names).run, names), net.inputs, cells)
    except Exception as fault:  # Its operators raise whatever they like.
        reason = shorten(" ".join(str(fault).split()), 120)
        raise NoReference(f"it cannot run this file ({fault.__class__.__name__}: {reason})") from None


def widen(source: Source) -> Source | None:
    """The same graph in float64. Our own exports get no such second chance: they must hold in their own precision."""
    model, _ = parse(source)
    if model.producer_name == "nnspec":
        return None
    _retype(model, (*_16_BITS, TensorProto.FLOAT), TensorProto.DOUBLE)
    return Source(model.SerializeToString(), source.name)


def _without_16_bits(reading: Reading) -> None:
    """Let the graph compute in float32, with its constants rounded as before."""
    for node in reading.model.graph.node:
        tensor = reading.trace.tensors.get(node.output[0]) if len(node.output) == 1 else None
        if tensor is not None and not is_symbolic(tensor) and node.op_type == "Cast" and type_of(tensor) in _16_BITS:
            node.CopyFrom(helper.make_node("Constant", [], list(node.output), value=numpy_helper.from_array(tensor)))
    _retype(reading.model, _16_BITS, TensorProto.FLOAT)


def _retype(model: ModelProto, types: tuple[int, ...], to: int) -> None:
    for part in list(parts(model)):
        if isinstance(part, TensorProto) and part.data_type in types:
            wide = to_array(part).astype(helper.tensor_dtype_to_np_dtype(to))
            part.CopyFrom(numpy_helper.from_array(wide, part.name))
        elif isinstance(part, TypeProto.Tensor) and part.elem_type in types:
            part.elem_type = to
        elif isinstance(part, AttributeProto) and part.name in ("to", "stash_type") and part.i in types:
            part.i = to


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
            cubic = math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)
            return (
                (x / 2 * (1 + (np.tanh(cubic) if approximate == "tanh" else erf(x / math.sqrt(2))))).astype(x.dtype),
            )

    class Where(OpRun):  # Its own cuts every text to the length of the first input's.
        def _run(self, test: Tensor, yes: Tensor, no: Tensor) -> tuple[Tensor]:
            return (np.where(test, yes, no),)

    class ZipMap(OpRun):  # It has none, and only the scores are wanted.
        op_domain = "ai.onnx.ml"

        def _run(self, x: Tensor, **labels: Any) -> tuple[Tensor]:
            return (x,)

    graph = model.graph
    nodes = list(map(copy, needed_nodes(graph.node, outputs)))
    del graph.node[:], graph.output[:], graph.value_info[:]
    graph.node.extend(nodes)
    graph.output.extend(map(helper.make_empty_tensor_value_info, outputs))
    if opsets(model).get("", 1) < _OLDEST_OPSET:
        model = version_converter.convert_version(model, 17)
    return ReferenceEvaluator(model, new_ops=[Softplus, Erf, Gelu, Where, ZipMap])
