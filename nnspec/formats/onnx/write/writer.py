"""Writing a network as a graph from one batch x inputs tensor to one batch x outputs tensor."""

from __future__ import annotations

from onnx import ModelProto, helper

from nnspec.core.network import Network
from nnspec.diagnostics import listing
from nnspec.formats.base import Exported
from nnspec.formats.onnx import metadata
from nnspec.formats.onnx.write.operations import NetworkGraph

CARRIES = {
    "model.name", "model.description", "model.metadata", "model.precision", "model.classes", "model.cutoff",
    "model.winner", "model.properties", "layer.name", "layer.sources", "layer.wiring", "neuron.name",
    "input.name", "input.missing", "input.range", "input.clip", "input.transform", "input.offset", "input.scale",
    "input.points", "input.categories", "input.unknown",
    "output.name", "output.transform", "output.offset", "output.scale", "output.points",
}  # fmt: skip

_OPSETS = {"": 17, "ai.onnx.ml": 1}
_IR_VERSION = 8


def write(net: Network, name: str) -> Exported:
    notes = []
    if labelled := [column.name for column in net.inputs if column.categories]:
        notes.append(f"pass {listing(labelled)} as the category's position, counted from 0")
    if net.precision == "float64":
        notes.append("the graph is in float64, which OpenCV 5 miscomputes; for that runtime, try --precision float32")
    data = to_model(net).SerializeToString(deterministic=True)
    return Exported(data, notes=tuple(notes), float32=net.precision == "float32")


def to_model(net: Network) -> ModelProto:
    """The same network always gives the same model. It computes in the network's precision."""
    g = NetworkGraph(net)
    sizes = {"input": len(net.inputs), "output": len(net.outputs)}
    inputs, outputs = ([helper.make_tensor_value_info(key, g.type, ["batch", size])] for key, size in sizes.items())
    domains = {node.domain for node in g.nodes}
    opsets = [helper.make_opsetid(domain, version) for domain, version in _OPSETS.items() if domain in domains]
    graph = helper.make_graph(g.nodes, net.name or "network", inputs, outputs, g.constants)
    model = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="nnspec")
    helper.set_model_props(model, metadata.describe(net))
    return model
