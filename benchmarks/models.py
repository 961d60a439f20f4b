"""Seeded networks, and the same networks as a peer's user would have them."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import Any

import numpy as np

import nnspec


def network(topology: Sequence[int], activation: str = "tanh", seed: int = 0) -> nnspec.Network:
    """Full-length random weights. The activation is on every layer."""
    rng = np.random.default_rng(seed)
    matrices = [rng.normal(size=(before + 1, size)) / before**0.5 for before, size in pairwise(topology)]
    return nnspec.Network.from_matrices(matrices, [activation] * len(matrices))


def residual_network(inputs: int, width: int, blocks: int, outputs: int) -> nnspec.Network:
    """Each block adds two relu layers' result to what it read."""
    stem, *inner, head = network([inputs, *[width] * (2 * blocks + 1), outputs], "relu").layers
    layers = [stem.replace(name="sum0")]
    for block in range(blocks):
        layers += [inner[2 * block].replace(name=f"up{block}"), inner[2 * block + 1].replace(name=f"down{block}")]
        sources = [f"sum{block}", f"down{block}"]
        layers.append(
            nnspec.Layer(np.ones((width, 2)), None, "identity", f"sum{block + 1}", sources=sources, wiring="one_to_one")
        )
    return nnspec.Network([*layers, head.replace(activation="identity")])


def tabular_network(numbers: int, categorical: int, labels: int) -> nnspec.Network:
    """A classifier on standardised numbers, and on columns whose categories are 0, 1 and so on."""
    inputs = [nnspec.Input(offset=0.1 * i, scale=1.5 + i) for i in range(numbers)]
    inputs += [nnspec.Input(categories=tuple(range(labels)))] * categorical
    *hidden, last = network([numbers + categorical * labels, 64, 32, 3], "relu").layers
    return nnspec.Network([*hidden, last.replace(activation="softmax")], inputs=inputs)


def label(topology: Sequence[int]) -> str:
    runs = [(size, len(list(same))) for size, same in groupby(topology)]
    return "-".join(f"{size}x{times}" if times > 2 else "-".join([str(size)] * times) for size, times in runs)


def onnx_model(net: nnspec.Network, dtype: str = "float64", raw: bool = True) -> Any:
    """The graph that PyTorch would export for one of the networks above. It owes nothing to our exporter."""
    from onnx import TensorProto, helper

    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    nodes, tensors = [], []

    def node(operator: str, *inputs: Any, **attributes: Any) -> str:
        names = [value if isinstance(value, str) else constant(np.asarray(value)) for value in inputs]
        nodes.append(helper.make_node(operator, names, [f"x{len(nodes) + 1}"], **attributes))
        return f"x{len(nodes)}"

    def constant(values: np.ndarray) -> str:
        values = values.astype(dtype) if values.dtype.kind == "f" else values
        element, data = (
            helper.np_dtype_to_tensor_dtype(values.dtype),
            values.tobytes() if raw else values.ravel().tolist(),
        )
        tensors.append(helper.make_tensor(f"c{len(tensors)}", element, values.shape, data, raw=raw))
        return tensors[-1].name

    x = "x0"
    if numeric := [column for column in net.inputs if column.is_scaled]:
        x = node("Slice", x, [0], [len(numeric)], [1])
        x = node("Div", node("Sub", x, [c.offset for c in numeric]), [c.scale for c in numeric])
        labels = node("Unsqueeze", node("Slice", "x0", [len(numeric)], [len(net.inputs)], [1]), [2])
        hot = node("Equal", labels, np.arange(float(net.inputs[-1].width)))
        x = node("Concat", x, node("Flatten", node("Cast", hot, to=kind)), axis=1)
    values = {}
    for layer in net.layers:
        function = layer.activation[0].function
        if layer.sources:
            x = node("Add", *(values[source] for source in layer.sources))
        else:
            x = node("Gemm", x, layer.weights, layer.thresholds, transB=1)
        if function == "gelu" and dtype == "float64":  # onnxruntime has it only in float32, which favours it.
            x = node("Cast", node("Gelu", node("Cast", x, to=TensorProto.FLOAT)), to=kind)
        elif function != "identity":
            x = node(function.title(), x)
        values[layer.name] = x
    first = helper.make_tensor_value_info("x0", kind, [None, len(net.inputs)])
    last = helper.make_tensor_value_info(x, kind, [None, net.topology[-1]])
    graph = helper.make_graph(nodes, "network", [first], [last], tensors)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)
