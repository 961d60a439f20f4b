"""Running a graph on cells in place of numbers."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import numpy as np
from onnx import AttributeProto, FunctionProto, GraphProto, ModelProto, NodeProto, TensorProto

from nnspec import limits
from nnspec.diagnostics import NnspecError, error, quote, shorten
from nnspec.formats.onnx.read import casts, elementwise, folding, labels, layers, layout, nodes
from nnspec.formats.onnx.read.batches import Batch
from nnspec.formats.onnx.read.lanes import Cell, Lane, Stage, Step, Unfit, is_flow
from nnspec.formats.onnx.read.nodes import Budget, Node, Operator
from nnspec.formats.onnx.read.parsing import MALFORMED, Tensor, domain_of, needed_nodes, opsets, to_array
from nnspec.formats.onnx.write.gelu import FLOAT64_GELU

_ON_FLOWS = labels.OPERATORS | casts.OPERATORS | elementwise.OPERATORS | layers.OPERATORS
_KNOWN = {"If", *_ON_FLOWS, *layout.OPERATORS, *folding.OPERATORS}
_MARKS: dict[int, str] = {TensorProto.INT32: "integer", TensorProto.INT64: "integer", TensorProto.STRING: "text"}


@dataclass(frozen=True)
class _Scope:
    values: MutableMapping[str, Any]
    opsets: Mapping[str, int]
    arguments: Mapping[str, AttributeProto]
    """The attributes of the function that is running."""
    depth: int


def refusal(node: str, reason: object) -> NnspecError:
    return error("unsupported", f"{node} {reason}", "nnspec holds one chain of dense layers with their activations")


class Trace:
    """`values` holds every tensor of the main graph: a constant, a flow or `Zipped`."""

    def __init__(self, model: ModelProto, size: int, batch: Batch) -> None:
        self.batch = batch
        self.budget = Budget(size)
        self.float32 = any(feed.type == TensorProto.FLOAT for feed in batch.feeds)
        """Whether any of the arithmetic is in float32."""
        self.progress = 0
        """How many nodes have been reached."""
        self.values: dict[str, Any] = {}
        self._model = model
        self._functions = {(f.domain, f.name, f.overload): f for f in model.functions}

    def run(self) -> None:
        stage, start = Stage("input", "the input", self.float32), 0
        self.budget.require([self.batch.rows, sum(feed.width for feed in self.batch.feeds)], cells=True)
        for feed in self.batch.feeds:
            mark = _MARKS.get(feed.type)
            steps = (Step(mark, node=f"the {mark} input {quote(feed.name)}"),) if mark else ()
            lanes = [Lane(stage, start + position, steps) for position in range(feed.width)]
            cells = np.array([[Cell(row, lane) for lane in lanes] for row in range(self.batch.rows)], object)
            self.budget.spend(cells)
            self.values[feed.name] = feed.arrange(cells)
            start += feed.width
        self._graph(self._model.graph, _Scope(self.values, opsets(self._model) or {"": 1}, {}, 0))

    def _graph(self, graph: GraphProto, scope: _Scope) -> list[Any]:
        if graph.sparse_initializer:
            raise error("unsupported", f"the tensor {quote(graph.sparse_initializer[0].values.name)} is sparse")
        for tensor in graph.initializer:
            scope.values[tensor.name] = to_array(tensor)
            if scope.depth:  # A function may run any number of times.
                self.budget.spend_node(1)
                self.budget.spend(scope.values[tensor.name])
        outputs = [output.name for output in graph.output]
        self.budget.spend_node(len(graph.node) * bool(scope.depth))
        return self._nodes(needed_nodes(graph, outputs), outputs, scope)

    def _nodes(self, protos: Iterable[NodeProto], outputs: Iterable[str], scope: _Scope) -> list[Any]:
        if scope.depth > limits.NESTING:
            raise limits.exceeded("the graph", limits.NESTING, "levels of functions and subgraphs")
        for proto in protos:
            self.progress += 1
            # In a function, which may run any number of times, the size of the attributes counts too.
            self.budget.spend_node(1 + (proto.ByteSize() // 64 if scope.depth else len(proto.input) // 4))
            label = nodes.label(proto)
            inputs = [_value(scope, name, label) if name else None for name in proto.input]
            with _blaming(label):
                results = self._node(proto, label, inputs, scope)
            for name, result in zip_longest(proto.output, results):
                if name and name in scope.values and not scope.depth:
                    raise error("damaged-file", f"{label} gives {quote(name)}, which the graph has already")
                scope.values[name or ""] = result
        return [_value(scope, name, "the graph's output") for name in outputs]

    def _node(self, proto: NodeProto, label: str, inputs: list[Any], scope: _Scope) -> list[Any]:
        if len({a.name for a in proto.attribute}) < len(proto.attribute):
            raise ValueError("it has an attribute twice")
        given = {a.name: a for a in proto.attribute if not a.ref_attr_name}
        given |= {
            a.name: scope.arguments[a.ref_attr_name] for a in proto.attribute if a.ref_attr_name in scope.arguments
        }
        if function := self._functions.get((proto.domain, proto.op_type, proto.overload)):
            if function == FLOAT64_GELU:  # By its whole body, not by its name.
                return self._operate(Node("Gelu", label, 20, inputs, 1, {"approximate": "none"}, self.budget))
            return self._call(function, inputs, given, scope)
        domain = domain_of(proto)
        if proto.op_type not in _KNOWN or domain not in ("", "ai.onnx.ml"):
            raise Unfit("is not supported")
        if domain not in scope.opsets:
            raise ValueError("the file names no opset for it")
        opset = scope.opsets[domain]
        settings = nodes.attributes(proto.op_type, domain, opset, given)
        node = Node(proto.op_type, label, opset, inputs, sum(map(bool, proto.output)), settings, self.budget)
        if node.op == "If":
            branch = node["then_branch" if node.constant(0).item() else "else_branch"]
            return self._graph(
                branch, _Scope(ChainMap({}, scope.values), scope.opsets, scope.arguments, scope.depth + 1)
            )
        if node.op == "Cast" and is_flow(inputs[0]) and folding.cast_type(node) == TensorProto.FLOAT:
            self.float32 = True
        return self._operate(node)

    def _operate(self, node: Node) -> list[Any]:
        operator = _operator(node)
        results = operator(node)
        results = results if isinstance(results, list) else [results]
        results = [value if isinstance(value, labels.Zipped) else np.asarray(value) for value in results]
        made: list[Tensor] = [value for value in results if isinstance(value, np.ndarray)]
        read: list[Tensor] = [value for value in node.inputs if isinstance(value, np.ndarray)]
        if operator is layout.OPERATORS.get(node.op):
            made = [value for value in made if not (read and np.may_share_memory(value, read[0]))]
        elif made:  # The work goes by the largest tensor, which may be one that is read.
            made = [max((value for value in made + read if is_flow(value) == is_flow(made[0])), key=np.size)]
        for value in made:
            self.budget.spend(value)
        self.float32 |= any(value.dtype == np.float32 for value in read) and any(map(is_flow, made))
        return results

    def _call(self, function: FunctionProto, inputs: list[Any], given: dict[str, Any], scope: _Scope) -> list[Any]:
        self.budget.spend_node(len(function.input) + len(function.output) + len(function.attribute_proto))
        values = dict.fromkeys(function.input) | dict(zip(function.input, inputs, strict=False))
        arguments = {default.name: default for default in function.attribute_proto} | given
        inner = _Scope(values, {**scope.opsets, **opsets(function)}, arguments, scope.depth + 1)
        return self._nodes(function.node, function.output, inner)


@contextmanager
def _blaming(label: str) -> Iterator[None]:
    try:
        with np.errstate(all="ignore"):
            yield
    except Unfit as reason:
        raise refusal(label, reason) from None
    except (*MALFORMED, AttributeError) as reason:
        raise error("damaged-file", f"{label} is malformed: {shorten(str(reason), 200)}") from None


def _operator(node: Node) -> Operator:
    if node.op != "Identity" and any(isinstance(value, labels.Zipped) for value in node.inputs):
        raise Unfit("reads the result of a ZipMap")
    flows = list(map(is_flow, node.inputs))
    if node.op in layout.OPERATORS and not (node.op in labels.OPERATORS and flows[1:] == [True]):
        return layout.OPERATORS[node.op]
    operators = _ON_FLOWS if any(flows) else folding.OPERATORS
    if node.op not in operators:
        raise Unfit(f"is supported only on {'constants' if any(flows) else 'the data, not on constants'}")
    return operators[node.op]


def _value(scope: _Scope, name: str, reader: str) -> Any:
    if name not in scope.values:
        raise error("damaged-file", f"{reader} needs {quote(name)}, which nothing before it gives")
    return scope.values[name]
