"""Finding the functions that nnspec's own writer spelled out, in an export that was edited afterwards.

The writer is asked how it spells each function, so no formula is stated here a second time.
"""

from __future__ import annotations

import hashlib
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from onnx import FunctionProto, ModelProto, NodeProto, TensorProto, helper

from nnspec import limits
from nnspec.core.activations import Activation
from nnspec.core.columns import Transform
from nnspec.formats.onnx.read.nodes import Node
from nnspec.formats.onnx.read.own_exports import outlined
from nnspec.formats.onnx.read.parsing import Tensor
from nnspec.formats.onnx.read.values import FLOATS, Value, is_symbolic, type_of
from nnspec.formats.onnx.write import graph, operations
from nnspec.program.functions import CURVE, FUNCTIONS, INVERSES, TRANSFORMS
from nnspec.program.operations import Apply

SPELLED = "nnspec"
"""The domain of a node that stands for a whole function."""
_GELU_DIGEST = "dbd4c7ec6defd828f8b4d2c0712f31118c9b40cc497c362fe0102b1f7296127f"


def is_stored_gelu(function: FunctionProto) -> bool:
    """Whether this is, byte for byte, the local function that holds a float64 gelu in the exports of nnspec 0.1."""
    return hashlib.sha256(function.SerializeToString(deterministic=True)).hexdigest() == _GELU_DIGEST


def find_spelled(model: ModelProto) -> tuple[list[NodeProto], dict[str, list[Apply]]]:
    """The graph's nodes, with one of the domain `SPELLED` at the end of each function, and by those nodes' outputs what
    they compute. A layer-wide function is listed for each width that it is spelled alike for.
    """
    nodes = list(model.graph.node)
    has_gelu = any(map(is_stored_gelu, model.functions))
    calls = [node for node in nodes if has_gelu and (node.domain, node.op_type) == (SPELLED, "Gelu")]
    found = {name: [Apply((), 0, (), FUNCTIONS["gelu"], {})] for node in calls for name in node.output}
    if model.producer_name != "nnspec":
        return nodes, found
    known: dict[str, dict[Any, list[Apply]]] = {}
    for op, precision in _candidates(model):
        g = graph.Graph(precision)
        operations.spell(g, op, graph.Tensor(g, "x"))
        if len(g.nodes) > 2:  # The reader knows the shorter ones from other producers.
            known.setdefault(_letters(g.nodes), {}).setdefault(_shape(g.nodes, _contents(g.constants))[0], []).append(
                op
            )
    letters, constants = _letters(nodes), _contents(model.graph.initializer)
    for spelling in sorted(known, key=len):  # A longer one that ends at the same node replaces the shorter.
        for match in re.finditer(f"(?={re.escape(spelling)})", letters):
            run = model.graph.node[match.start() : match.start() + len(spelling)]
            shape, inputs = _shape(run, constants)
            if shape in known[spelling]:
                last = run[-1]
                nodes[match.start() + len(run) - 1] = helper.make_node(
                    last.op_type, inputs, last.output, last.name, domain=SPELLED
                )
                found[last.output[0]] = known[spelling][shape]
    return nodes, found


def apply_spelled(node: Node, ops: list[Apply]) -> Tensor:
    x, op = node.data, ops[0]

    def rule(x: Value) -> Value:
        if op.function is INVERSES["log1p"]:  # It is also a part of elu.
            return x.then("exp").then("add", by=-1.0)
        if op.function is CURVE:
            return x.then("points", points=op.parameters["points"])
        for kind, table in (("transform", TRANSFORMS), ("inverse_transform", INVERSES)):
            for name in (name for name, function in table.items() if function is op.function):
                return x.then(kind, transform=Transform(name, op.parameters.get("power")))
        return x.then("activation", activation=Activation(op.function.name, sharpness=1.0, **op.parameters))

    fits = not op.function.layer_wide or any(x.shape[1:] == (each.width,) for each in ops)
    if not (fits and is_symbolic(x) and type_of(x) in FLOATS):
        raise ValueError("its input is not that of a layer")
    node.budget.spend(x)
    return node.each_vector(rule, x) if op.function.layer_wide else node.each(rule, x)


def _candidates(model: ModelProto) -> Iterator[tuple[Apply, str]]:
    """Each function with its defaults, and with the settings that the file's outline gives it."""
    net = outlined(model)
    ops = [op for op in net.program.operations if isinstance(op, Apply)] if net else []
    widths = list({tensor.dims[0] for tensor in model.graph.initializer if len(tensor.dims) == 2})[: limits.LAYERS]
    for function in (*FUNCTIONS.values(), *TRANSFORMS.values(), *INVERSES.values()):
        if None not in function.parameters.values() and function.name != "mean":
            ops += [
                Apply((), width, (), function, function.parameters)
                for width in (widths if function.layer_wide else [0])
            ]
    doubles = any(tensor.data_type == TensorProto.DOUBLE for tensor in model.graph.initializer)
    return ((op, "float64" if doubles else "float32") for op in ops)


def _letters(nodes: Sequence[NodeProto]) -> str:
    """A character for each node's operator, so that runs can be searched for as text."""
    return "".join(chr(zlib.crc32(str(node.op_type).encode()) % 0xD000) for node in nodes)


def _contents(tensors: Sequence[TensorProto]) -> dict[str, Any]:
    return {t.name: (t.data_type, tuple(t.dims), t.raw_data) for t in tensors if t.HasField("raw_data")}


def _shape(run: Sequence[NodeProto], constants: Mapping[str, Any]) -> tuple[Any, list[str]]:
    """All that decides what some nodes compute, without their names; and the tensors that they read from outside."""
    places: dict[str, Any] = {}
    outside: dict[str, int] = {}
    steps = []
    for position, node in enumerate(run):
        read = [
            places.get(name) or constants.get(name) or outside.setdefault(name, len(outside)) for name in node.input
        ]
        settings = [attribute.SerializeToString() for attribute in node.attribute]
        steps.append((node.domain, node.op_type, len(node.output), *read, *settings))
        places |= dict.fromkeys(node.output, ("node", position))
    return tuple(steps), list(outside)
