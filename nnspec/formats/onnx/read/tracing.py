"""Running a graph on symbols in place of numbers."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterable, Mapping, MutableMapping
from itertools import zip_longest
from typing import Any

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, TensorProto

from nnspec.diagnostics import error, quote, shorten
from nnspec.formats.onnx.read import constants, elementwise, labels, layers, layout, nodes
from nnspec.formats.onnx.read.batches import Batch
from nnspec.formats.onnx.read.nodes import CUT_TO_INTEGERS, DENSE_ONLY, OUTSIDE, Budget, Node, Operator, refusal
from nnspec.formats.onnx.read.parsing import MALFORMED, Tensor, domain_of, needed_nodes, opsets, to_array
from nnspec.formats.onnx.read.spellings import SPELLED, apply_spelled, find_spelled
from nnspec.formats.onnx.read.values import FLOATS, TRUNCATED, Unfit, Values, is_symbolic, symbols, type_of

_SYMBOLIC = labels.OPERATORS | elementwise.OPERATORS | layers.OPERATORS
_KNOWN = {"If", *_SYMBOLIC, *layout.OPERATORS, *constants.OPERATORS}
_ON_LABELS = {"Cast", "CastLike", "GatherElements", *labels.OPERATORS}
_ON_INTEGERS = {
    "Add", "And", "Binarizer", "Clip", "Greater", "GreaterOrEqual", "Imputer", "Less", "LessOrEqual",
    "LinearClassifier", "LinearRegressor", "Mul", "Not", "Or", "Scaler", "Sub", "Where",
}  # fmt: skip
"""The operators that treat integers as they do floats."""
_LONG_CONSTANTS = (1 / 6, 1.6732632423543772, 1.0507009873554805)
"""Those of hard sigmoid and selu. Any other attribute was typed with few digits."""
RANDOM = ("Random", "Multinomial", "Bernoulli")
DETERMINISTIC = "export the deterministic form of the model, such as a policy's mean action"
_FAMILIES = (
    (RANDOM, "draws random numbers", DETERMINISTIC),
    (
        ("Quant", "quant", "QLinear", "Integer", "NBits"),
        "is quantised",
        "export the model from before its quantisation",
    ),
    (("LSTM", "GRU", "RNN", "Loop", "Scan"), "is recurrent, and nnspec holds feed-forward networks", DENSE_ONLY),
    (("Conv", "Pool", "Resize"), "is part of a convolutional network", DENSE_ONLY),
    (("Attention",), "is attention, which multiplies values that both depend on the input", DENSE_ONLY),
    (("Tree", "SVM"), "is a tree ensemble or a support vector machine", "nnspec holds neural and linear models only"),
    (("Gather", "Scatter", "TopK", "NonZero"), "picks values by their position, as nnspec cannot", OUTSIDE),
)
"""Words in the names of operators that nnspec lacks, with the cause and the next step."""


class Trace:
    def __init__(self, model: ModelProto, size: int, batch: Batch, unround: bool) -> None:
        self.batch = batch
        self.budget = Budget(size)
        self.values = Values(keeps_zeros=model.producer_name == "nnspec")
        self.tensors: dict[str, Any] = {}
        """Every tensor of the main graph that has been computed, constant or symbolic."""
        self.classes: list[tuple[Any, ...]] = []
        """The labels that ZipMap nodes put on scores."""
        self.progress = 0
        """How many nodes have been reached."""
        self._model = model
        self._unround = unround
        self._opsets = opsets(model) or {"": 1}
        self._nodes, self._spelled = find_spelled(model)

    def run(self, outputs: Iterable[str]) -> None:
        for feed in self.batch.feeds:
            self.budget.require([self.batch.rows, feed.width], symbolic=True)
            self.values.computes_in(feed.type)
            value = self.values.make("input", (), feed.width, name=feed.name)
            self.tensors[feed.name] = feed.arrange(
                symbols(value.places, np.arange(self.batch.rows)[:, None], feed.type)
            )
            self.budget.spend(self.tensors[feed.name])
        self._graph(self._model.graph, list(outputs), self.tensors)

    def _graph(self, graph: GraphProto, outputs: list[str], tensors: MutableMapping[str, Any]) -> list[Any]:
        if graph.sparse_initializer:
            name = graph.sparse_initializer[0].values.name
            raise refusal(f"the tensor {quote(name)}", "is sparse", "export the model with dense weights")
        tensors.update({tensor.name: to_array(tensor) for tensor in graph.initializer})
        if self._unround:
            tensors.update({t.name: _unrounded_scalar(tensors[t.name]) for t in graph.initializer if not t.dims})
        for proto in needed_nodes(self._nodes if tensors is self.tensors else graph.node, outputs):
            self.progress += 1
            self.values.node = label = nodes.label(proto)
            inputs = [_tensor(tensors, name, label) if name else None for name in proto.input]
            try:
                with np.errstate(all="ignore"):
                    results = self._node(proto, inputs, tensors)
            except Unfit as unfit:
                raise refusal(label, str(unfit), unfit.advice) from None
            except (*MALFORMED, AttributeError) as reason:
                raise error("damaged-file", f"{label} is malformed: {shorten(str(reason), 200)}") from None
            for name, result in zip_longest(proto.output, results):
                if name and name in tensors and tensors is self.tensors:
                    raise error("damaged-file", f"{label} gives {quote(name)}, which the graph has already")
                tensors[name or ""] = result
        return [_tensor(tensors, name, "the graph's output") for name in outputs]

    def _node(self, proto: NodeProto, inputs: list[Any], tensors: MutableMapping[str, Any]) -> list[Any]:
        domain = domain_of(proto)
        if domain == SPELLED and proto.output[0] in self._spelled:
            node = Node(proto, 0, inputs, {}, self.values, self.batch, self.budget)
            return [apply_spelled(node, self._spelled[proto.output[0]])]
        if proto.op_type not in _KNOWN or domain not in nodes.DOMAINS:
            raise _unknown(proto)
        if domain not in self._opsets:
            raise ValueError("the file names no opset for it")
        settings = nodes.attributes(proto, self._opsets[domain])
        if self._unround:
            settings |= {name: _unrounded(number) for name, number in settings.items() if isinstance(number, float)}
        node = Node(proto, self._opsets[domain], inputs, settings, self.values, self.batch, self.budget)
        if node.op == "If":
            branch = node["then_branch" if node.constant(0).item() else "else_branch"]
            return self._graph(branch, [output.name for output in branch.output], ChainMap({}, tensors))
        if node.op == "ZipMap":
            self.classes.append(tuple(settings.get("classlabels_strings") or node["classlabels_int64s"]))
        return self._operate(node)

    def _operate(self, node: Node) -> list[Tensor]:
        operator = _operator(node)
        read: list[Tensor] = [tensor for tensor in node.inputs if tensor is not None]
        for tensor in read if any(map(is_symbolic, read)) else ():
            self.values.computes_in(type_of(tensor) if tensor.size else 0)
        results = operator(node)
        made = [np.asarray(result) for result in (results if isinstance(results, list) else [results])]
        if operator is layout.OPERATORS.get(node.op):
            costly = [tensor for tensor in made if not (read and np.may_share_memory(tensor, read[0]))]
        else:  # The work goes by the largest tensor, which may be one that is read.
            costly = [max(list(filter(is_symbolic, made + read)) or made + read, key=np.size)]
        for tensor in costly:
            self.budget.spend(tensor)
        return made


def _operator(node: Node) -> Operator:
    symbolic = list(map(is_symbolic, node.inputs))
    if node.op in layout.OPERATORS and not (node.op in _SYMBOLIC and symbolic[1:] == [True]):
        return layout.OPERATORS[node.op]
    operators = _SYMBOLIC if any(symbolic) else constants.OPERATORS
    if node.op not in operators:
        raise _unknown(node.proto) if any(symbolic) else Unfit("is not worked out on constants", constants.FOLD)
    if node.op not in _ON_LABELS:
        _check_types(node)
    return operators[node.op]


def _check_types(node: Node) -> None:
    for type in {type_of(tensor) for tensor in node.inputs if is_symbolic(tensor)}.difference(FLOATS):
        if type == TRUNCATED:
            if node.op != "Add" or all(map(is_symbolic, node.inputs)):  # A category's code may be shifted.
                raise Unfit(CUT_TO_INTEGERS, OUTSIDE)
        elif node.op != "Where" and (type == TensorProto.STRING or node.op not in _ON_INTEGERS):
            name = TensorProto.DataType.Name(type).lower()
            raise Unfit(f"computes in {name}, without a cast to floating point", "cast that value first")


def _unknown(proto: NodeProto) -> Unfit:
    for words, reason, advice in _FAMILIES:
        if any(word in str(proto.op_type) for word in words):
            return Unfit(reason, advice)
    if domain_of(proto) not in nodes.DOMAINS:
        return Unfit("is not a standard operator", "export the model without custom or runtime-optimised operators")
    return Unfit("computes a function that nnspec does not have", OUTSIDE)


def _unrounded(number: float) -> float:
    return next((exact for exact in _LONG_CONSTANTS if np.float32(exact) == number), float(str(np.float32(number))))


def _unrounded_scalar(scalar: Tensor) -> Tensor:
    """torch's newer exporter passes a Python number through float32. A learnt number has more than four digits."""
    if scalar.dtype != np.float64:
        return scalar
    typed = float(f"{scalar:.4g}")
    return np.array(typed) if np.float32(typed) == scalar else scalar


def _tensor(tensors: Mapping[str, Any], name: str, reader: str) -> Any:
    if name not in tensors:
        raise error("damaged-file", f"{reader} needs {quote(name)}, which nothing before it gives")
    return tensors[name]
