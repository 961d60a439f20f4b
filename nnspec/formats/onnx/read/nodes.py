"""A node as its operator sees it, and the account that keeps a graph within the limits."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from onnx import AttributeProto, NodeProto, defs, helper

from nnspec import limits
from nnspec.diagnostics import NnspecError, error, quote
from nnspec.formats.onnx.read.batches import Batch
from nnspec.formats.onnx.read.parsing import Tensor, domain_of, to_array
from nnspec.formats.onnx.read.values import Numbers, Unfit, Value, Values, equal, is_symbolic, symbols, type_of

# Dropped from the standard, but some exporters kept writing them. None changes the result.
OBSOLETE = ("consumed_inputs", "broadcast", "is_test", "spatial")
DOMAINS = ("", "ai.onnx.ml")
CUT_TO_INTEGERS = "reads numbers that were cut to integers, and nnspec has no such rounding"
OUTSIDE = "export the network without that step, and compute it in your own code"
DENSE_ONLY = "nnspec holds dense networks: export only the dense part of the model"
UNLIKE_ROWS = "does not treat the rows of a batch apart and alike"
ONE_ROW = "export the model with a free batch size, or with a batch of one row"
NEWER = "if the file is sound, upgrade the onnx package or export it with opset 17"


class Budget:
    def __init__(self, file_bytes: int) -> None:
        # A small file cannot make us work long just by declaring large shapes.
        self._most_symbols = min(limits.ONNX_VALUES, limits.ONNX_VALUES // 4 + file_bytes)
        self.symbols = self._bytes = self._steps = self._layers = self._parameters = 0

    def require(self, shape: Iterable[int], *, symbolic: bool, itemsize: int = 8) -> None:
        """Refuse a tensor before it is made."""
        size = math.prod(map(int, shape))
        if not symbolic:
            limits.check_bytes(self._bytes + size * itemsize, "what the graph's constants expand to")
        elif self.symbols + size > self._most_symbols:
            raise limits.exceeded("the work that the graph's shapes ask for", self._most_symbols, "values")

    def spend(self, tensor: Tensor) -> None:
        if is_symbolic(tensor):
            self.spend_symbols(tensor.size)
        else:
            self.require(tensor.shape, symbolic=False, itemsize=tensor.itemsize)
            self._bytes += tensor.nbytes

    def spend_symbols(self, number: int) -> None:
        self.require([number], symbolic=True)
        self.symbols += number

    def spend_pieces(self, pieces: int) -> None:
        """For a node that is worked through piece by piece. A further piece costs about as much as 20 small nodes."""
        self._steps += 20 * (pieces - 1)
        if self._steps > limits.ONNX_NODES:
            raise limits.exceeded("the graph", limits.ONNX_NODES, "nodes, attributes and tensors")

    def spend_layer(self, parameters: int) -> None:
        self._layers += 1
        self._parameters += parameters
        limits.check_network(self._layers, self._parameters)


@dataclass
class Node:
    proto: NodeProto
    opset: int
    inputs: list[Any]
    """Tensors, with None for one that is left out."""
    attributes: dict[str, Any]
    """With the operator's defaults filled in."""
    values: Values
    batch: Batch
    budget: Budget

    @property
    def op(self) -> str:
        return str(self.proto.op_type)

    @property
    def data(self) -> Tensor:
        return np.asarray(self.inputs[0])

    @property
    def outputs(self) -> int:
        return sum(map(bool, self.proto.output))

    def __getitem__(self, attribute: str) -> Any:
        if attribute not in self.attributes:
            raise ValueError(f"it has no attribute '{attribute}'")
        return self.attributes[attribute]

    def constant(self, position: int, attribute: str = "") -> Any:
        """An input that must not depend on the data, the attribute that older opsets have in its place, or None."""
        value = self.inputs[position] if position < len(self.inputs) else None
        if is_symbolic(value):
            raise Unfit(f"takes its input {position + 1} from the data, where nnspec needs a constant", OUTSIDE)
        return np.asarray(self.attributes[attribute]) if value is None and attribute in self.attributes else value

    def integers(self, position: int, attribute: str = "") -> list[int]:
        value = self.constant(position, attribute)
        if value is not None and value.size > limits.ONNX_NODES:
            raise limits.exceeded(f"input {position + 1} of {label(self.proto)}", limits.ONNX_NODES, "numbers")
        return [] if value is None else [int(number) for number in value.ravel().tolist()]

    def require(self, shape: Iterable[int]) -> None:
        self.budget.require(shape, symbolic=any(map(is_symbolic, self.inputs)))

    def operands(self) -> list[Tensor]:
        """The inputs of an elementwise node, ready for numpy's broadcasting."""
        tensors = [np.asarray(tensor) for tensor in self.inputs]
        if any(tensor is None for tensor in self.inputs):
            raise ValueError("an input is missing")
        if self.opset < 7 and len(tensors) == 2 and tensors[1].size > 1:  # The second could then start at any axis.
            first, second = tensors
            axis = 1 if self.op == "PRelu" and second.ndim == 1 < first.ndim else self.attributes.get("axis")
            if axis is not None:
                tensors[1] = second.reshape(second.shape + (1,) * (len(first.shape[axis:]) - second.ndim))
        shape = np.broadcast_shapes(*{tensor.shape for tensor in tensors})
        self.require([*shape, max(1, len(tensors) // 3)])  # Sum and Max take any number of inputs.
        return tensors

    def each(self, rule: Callable[..., Any], *tensors: Any, type: int | None = None) -> Tensor:
        """Apply an elementwise rule, once for all rows. It takes and gives a `Value`, or `Numbers` for a constant."""
        shape = np.broadcast_shapes(*map(np.shape, tensors))
        self.require(shape)
        flat = [np.broadcast_to(tensor, shape).ravel() for tensor in tensors]
        symbolic = list(filter(is_symbolic, flat))
        rows, type = symbolic[0]["row"], type or min(map(type_of, symbolic))
        order = _by_row(np.column_stack([tensor["row"] for tensor in symbolic]))
        result = rule(*(self._operand(tensor[order]) for tensor in flat))
        if not isinstance(result, Value):
            numbers = np.empty(len(rows), helper.tensor_dtype_to_np_dtype(type))
            numbers[order] = result
            return numbers.reshape(shape)
        places = np.empty(len(rows), np.int64)
        places[order] = result.places
        return symbols(places, rows, type).reshape(shape)

    def each_vector(self, rule: Callable[..., Value], x: Tensor, *others: Any, type: int | None = None) -> Tensor:
        """Apply a rule to the vectors along the last axis. Any `others` hold one more argument for each vector."""
        vectors = x.reshape(-1, x.shape[-1])
        order = _by_row(vectors["row"])
        if order.shape[1] > 1 and self.batch.may_hide_rows:
            raise Unfit(UNLIKE_ROWS, ONE_ROW)
        self.budget.spend_pieces(order.shape[1])
        arguments = [_alike(np.broadcast_to(other, x.shape[:-1]).ravel()[order]) for other in others]
        results = []
        for places, *rest in zip(_alike(vectors["place"][order]), *arguments, strict=True):
            results.append(rule(self.values.pick(places), *rest))
            self.require([len(vectors), results[-1].width])
        places = np.empty((len(vectors), results[0].width), np.int64)
        places[order] = [result.places for result in results]
        return symbols(places, vectors["row"][:, :1], type or type_of(x)).reshape(*x.shape[:-1], -1)

    def _operand(self, rows: Tensor) -> Value | Numbers:
        """What each row holds. If that is the same at every position, it is given once."""
        if is_symbolic(rows):
            places = _alike(rows["place"])
            return self.values.pick(places[:1] if equal(places, places[0]) else places)
        if rows.dtype.kind in "OU":
            if self.op not in ("Equal", "Where"):
                raise ValueError("a constant is text")
            return rows[0, 0] if equal(rows, rows[0, 0]) else tuple(_alike(rows))
        numbers = rows.astype(np.float64)
        if self.op != "Where" and np.isnan(numbers).any():  # There it leaves a missing value missing.
            raise ValueError("a constant is NaN")
        bits = _alike(numbers.view(np.int64))
        return numbers[0, 0] if equal(bits, bits[0]) else numbers[0]


def _by_row(rows: Tensor) -> Tensor:
    """Given the rows that each item reads, a matrix of the items' positions with a line for each row of the batch."""
    if not equal(rows, rows[:, :1]):
        raise Unfit("mixes the rows of a batch", "a model must treat each row alone: check the node's axis")
    counts = np.unique_counts(rows[:, 0]).counts
    return np.argsort(rows[:, 0], kind="stable").reshape(-1, _alike(counts))


def _alike(rows: Tensor) -> Any:
    if not equal(rows, rows[0]):
        raise Unfit(UNLIKE_ROWS, ONE_ROW)
    return rows[0]


Operator = Callable[[Node], Any]
"""Gives the node's output, or a list of its outputs."""


def label(proto: NodeProto) -> str:
    op = f"{proto.domain}.{proto.op_type}" if domain_of(proto) not in DOMAINS else proto.op_type
    if proto.name or not proto.output:
        return f"the {quote(op)[1:-1]} node {quote(proto.name)}"
    return f"the {quote(op)[1:-1]} node that gives {quote(proto.output[0])}"


def refusal(node: str, reason: str, advice: str | None = None) -> NnspecError:
    return error("unsupported", f"{node} {reason}", advice)


def attributes(proto: NodeProto, opset: int) -> dict[str, Any]:
    """The attributes' values, checked against the operator's definition in this opset."""
    types, defaults, most_inputs = _definition(proto.op_type, domain_of(proto), opset)
    if len(proto.input) > most_inputs:
        raise ValueError(f"it has {len(proto.input)} inputs")
    given = {attribute.name: attribute for attribute in proto.attribute}
    if len(given) < len(proto.attribute):
        raise ValueError("it has an attribute twice")
    for name, attribute in given.items():
        if name not in types and name not in OBSOLETE:
            raise Unfit(f"has the attribute {quote(name)}, which opset {opset} does not define", NEWER)
        if name in types and attribute.type != int(types[name]):
            raise ValueError(f"its attribute {quote(name)} has the wrong type")
    return defaults | {name: _value(attribute) for name, attribute in given.items()}


@cache
def _definition(op: str, domain: str, opset: int) -> tuple[dict[str, Any], dict[str, Any], int]:
    try:
        schema = defs.get_schema(op, opset, domain)
    except defs.SchemaError:
        raise Unfit(f"is not an operator of opset {opset}", NEWER) from None
    known = schema.attributes
    defaults = {name: _value(a.default_value) for name, a in known.items() if a.default_value.type}
    return {name: attribute.type for name, attribute in known.items()}, defaults, schema.max_input


def _value(attribute: AttributeProto) -> Any:
    if len(attribute.floats) + len(attribute.ints) + len(attribute.strings) > limits.ONNX_NODES:
        raise limits.exceeded(f"the attribute {quote(attribute.name)}", limits.ONNX_NODES, "values")
    if attribute.type == AttributeProto.TENSOR:
        return to_array(attribute.t)
    if attribute.type == AttributeProto.STRING:
        return attribute.s.decode()
    if attribute.type == AttributeProto.STRINGS:
        return [text.decode() for text in attribute.strings]
    return helper.get_attribute_value(attribute)
