"""Casts of flows. One that could change a number leaves a step, which is refused unless a later node explains it."""

from __future__ import annotations

from onnx import TensorProto

from nnspec.formats.onnx.read.broadcasting import each
from nnspec.formats.onnx.read.folding import cast_constant, cast_type
from nnspec.formats.onnx.read.lanes import Lane, Step, Unfit, is_flow
from nnspec.formats.onnx.read.nodes import Node, Operator
from nnspec.formats.onnx.read.parsing import Tensor

_INTEGERS = (TensorProto.INT32, TensorProto.INT64)


def as_float(lane: Lane) -> Lane:
    """The same number, no longer subject to integer arithmetic."""
    return lane.back() if lane.last.kind == "integer" else lane


def _cast(node: Node) -> Tensor:
    to = cast_type(node)

    def rule(lane: Lane) -> Lane:
        if to in (TensorProto.FLOAT, TensorProto.DOUBLE):
            return as_float(lane)
        if to in _INTEGERS and (lane.stage.kind == "ArgMax" or lane.last.kind == "integer"):
            return lane
        whole = lane.last.kind == "activation" and lane.last.value.function == "step"
        whole = whole and {lane.last.value["low"], lane.last.value["high"]} <= {0, 1}
        if whole and to == TensorProto.BOOL:
            return lane
        kind = ("integer" if whole else "truncate") if to in _INTEGERS else "cast"
        return lane.then(Step(kind, node=f"{node.label}, to {TensorProto.DataType.Name(to).lower()},"))

    if not is_flow(node.inputs[0]):
        return cast_constant(node)
    if is_flow(node.inputs[-1]) and node.op == "CastLike" and not _is_surely_float(node.inputs[-1].item(0).lane):
        raise Unfit("casts to the type of a comparison, an integer or a label")
    return each(node, rule, node.inputs[0])


def _is_surely_float(lane: Lane) -> bool:
    kind = lane.last.value.function if lane.last.kind == "activation" else lane.last.kind
    return lane.stage.kind != "ArgMax" and kind not in ("step", "is nan", "integer", "truncate", "cast", "text")


OPERATORS: dict[str, Operator] = {"Cast": _cast, "CastLike": _cast}
