"""A node as its operator sees it, and the account that keeps a graph within the limits."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from onnx import AttributeProto, NodeProto, defs, helper

from nnspec import limits
from nnspec.diagnostics import quote
from nnspec.formats.onnx.read.lanes import Unfit, is_flow
from nnspec.formats.onnx.read.parsing import Tensor, domain_of, to_array

# Dropped from the standard, but some exporters kept writing them. None changes the result.
_OBSOLETE = ("consumed_inputs", "broadcast", "is_test", "spatial")


class Budget:
    def __init__(self, file_bytes: int) -> None:
        # A small file cannot make us work long just by declaring large shapes.
        self._most_cells = min(limits.ONNX_VALUES, limits.ONNX_VALUES // 4 + file_bytes)
        self.cells = self._bytes = self._nodes = self._layers = self._parameters = 0

    def require(self, shape: Iterable[int], *, cells: bool, itemsize: int = 8) -> None:
        """Refuse a tensor before it is made."""
        size = math.prod(map(int, shape))
        if cells and self.cells + size > self._most_cells:
            raise limits.exceeded("the work that the graph's shapes ask for", self._most_cells, "values")
        if not cells:
            limits.check_bytes(self._bytes + size * itemsize, "what the graph's constants expand to")

    def spend(self, tensor: Tensor) -> None:
        cells = is_flow(tensor)
        self.require(tensor.shape, cells=cells, itemsize=tensor.itemsize)
        self.cells += tensor.size * cells
        self._bytes += tensor.nbytes * (not cells)

    def spend_node(self, size: int) -> None:
        self._nodes += size
        if self._nodes > limits.ONNX_NODES:
            raise limits.exceeded("the graph", limits.ONNX_NODES, "nodes, attributes and tensors")

    def spend_layer(self, parameters: int) -> None:
        self._layers += 1
        self._parameters += parameters
        limits.check_network(self._layers, self._parameters)


@dataclass
class Node:
    op: str
    label: str
    opset: int
    inputs: list[Any]
    """Tensors, with None for one that is left out."""
    outputs: int
    attributes: dict[str, Any]
    """With the operator's defaults filled in."""
    budget: Budget

    def __getitem__(self, attribute: str) -> Any:
        if attribute not in self.attributes:
            raise ValueError(f"it has no attribute '{attribute}'")
        return self.attributes[attribute]

    def constant(self, position: int, attribute: str = "") -> Any:
        """An input that must not depend on the data, the attribute that older opsets have in its place, or None."""
        value = self.inputs[position] if position < len(self.inputs) else None
        if is_flow(value):
            raise Unfit(f"takes its input {position + 1} from the data, where a dense chain has a constant")
        return np.asarray(self.attributes[attribute]) if value is None and attribute in self.attributes else value

    def integers(self, position: int, attribute: str = "") -> list[int]:
        value = self.constant(position, attribute)
        if value is not None and value.size > limits.ONNX_NODES:
            raise limits.exceeded(f"input {position + 1} of {self.label}", limits.ONNX_NODES, "numbers")
        return [] if value is None else [int(number) for number in value.ravel().tolist()]

    def require(self, shape: Iterable[int]) -> None:
        self.budget.require(shape, cells=any(map(is_flow, self.inputs)))


Operator = Callable[[Node], Any]
"""Gives the node's output, or a list of its outputs."""


def label(proto: NodeProto) -> str:
    op = f"{proto.domain}.{proto.op_type}" if domain_of(proto) not in ("", "ai.onnx.ml") else proto.op_type
    if proto.name or not proto.output:
        return f"the {quote(op)[1:-1]} node {quote(proto.name)}"
    return f"the {quote(op)[1:-1]} node that gives {quote(proto.output[0])}"


def attributes(op: str, domain: str, opset: int, given: Mapping[str, AttributeProto]) -> dict[str, Any]:
    """The attributes' values, checked against the operator's definition in this opset."""
    types, defaults = _definition(op, domain, opset)
    for name, attribute in given.items():
        if name not in types and name not in _OBSOLETE:
            raise Unfit(f"has the attribute {quote(name)}, which opset {opset} does not define")
        if name in types and attribute.type != int(types[name]):
            raise ValueError(f"its attribute {quote(name)} has the wrong type")
    return defaults | {name: _value(attribute) for name, attribute in given.items()}


@cache
def _definition(op: str, domain: str, opset: int) -> tuple[dict[str, Any], dict[str, Any]]:
    try:
        known = defs.get_schema(op, opset, domain).attributes
    except defs.SchemaError:
        raise Unfit(f"is not an operator of opset {opset}") from None
    defaults = {name: _value(a.default_value) for name, a in known.items() if a.default_value.type}
    return {name: attribute.type for name, attribute in known.items()}, defaults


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
