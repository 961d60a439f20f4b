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


def label(topology: Sequence[int]) -> str:
    runs = [(size, len(list(same))) for size, same in groupby(topology)]
    return "-".join(f"{size}x{times}" if times > 2 else "-".join([str(size)] * times) for size, times in runs)


def onnx_model(net: nnspec.Network, dtype: str = "float64", raw: bool = True) -> Any:
    """Gemm and an activation for each layer, as PyTorch exports them. It owes nothing to our exporter."""
    from onnx import helper

    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    nodes, tensors = [], []
    for index, layer in enumerate(net.layers):
        for name, values in ((f"w{index}", layer.weights), (f"b{index}", layer.thresholds)):
            data = values.astype(dtype).tobytes() if raw else values.ravel().tolist()
            tensors.append(helper.make_tensor(name, kind, values.shape, data, raw=raw))
        nodes.append(helper.make_node("Gemm", [f"x{index}", f"w{index}", f"b{index}"], [f"z{index}"], transB=1))
        nodes.append(helper.make_node(layer.activation[0].function.title(), [f"z{index}"], [f"x{index + 1}"]))
    first = helper.make_tensor_value_info("x0", kind, [None, net.topology[0]])
    last = helper.make_tensor_value_info(f"x{len(net.layers)}", kind, [None, net.topology[-1]])
    graph = helper.make_graph(nodes, "network", [first], [last], tensors)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
