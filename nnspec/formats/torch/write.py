"""A network as a trainable PyTorch module, which runs the network's program."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from nnspec.core.layer import INPUTS
from nnspec.core.network import Network
from nnspec.diagnostics import count, error
from nnspec.program.functions import FUNCTIONS
from nnspec.program.operations import (
    OPERATORS,
    Apply,
    Arithmetic,
    Clip,
    Concatenate,
    Dense,
    Fill,
    Gather,
    OneHot,
    OneToOne,
)
from nnspec.program.primitives import Math, Points, Value


class NetworkModule(nn.Module):
    """Takes (..., inputs), with a category's position for a label and NaN for a missing value.

    `layers[i].weight` and `.bias` are the weights and thresholds of the network's layer i. All else is constant.
    """

    def __init__(self, net: Network) -> None:
        super().__init__()
        self.network = net
        self.layers = nn.ModuleList(_LayerNumbers(net, index) for index in range(len(net.layers)))

    def forward(self, cells: Tensor) -> Tensor:
        """The result has the type of the cells, so that it can be compared with targets of that type."""
        if not isinstance(cells, Tensor):
            raise error("usage", f"the module takes a tensor, not a {type(cells).__name__}", "use torch.as_tensor")
        if cells.ndim == 0 or cells.shape[-1] != len(self.network.inputs):
            takes = count(len(self.network.inputs), "input")
            raise error("usage", f"the model takes {takes} on the last axis, and got the shape {tuple(cells.shape)}")
        # Columns are scaled in float64, which a large offset needs, except on Apple's GPUs, which lack it.
        wide = cells.to(torch.float32 if cells.device.type == "mps" else torch.float64)
        outputs: Tensor = self.network.program.run(_HANDLERS, self, wide)[-1]
        if not torch.compiler.is_exporting():  # from_torch could not read the check back.
            outputs = torch.where(wide.isinf().any(-1, keepdim=True), torch.nan, outputs)
        return outputs.to(cells.dtype) if cells.is_floating_point() else outputs

    def numbers(self, index: int) -> tuple[Tensor, Tensor]:
        """The weights and thresholds of a layer."""
        layer: Any = self.layers[index]
        return layer.weight, layer.bias

    def to_network(self) -> Network:
        """The network with the weights and thresholds as they are now."""
        layers = []
        for index, layer in enumerate(self.network.layers):
            weights, thresholds = (p.detach().cpu().double().numpy() for p in self.numbers(index))
            layers.append(layer.replace(weights=weights, thresholds=thresholds))
        return self.network.replace(layers=layers)


class _LayerNumbers(nn.Module):
    def __init__(self, net: Network, index: int) -> None:
        super().__init__()
        layer, dtype = net.layers[index], getattr(torch, net.precision)
        trained = not _only_joins(net, index)
        self.weight = nn.Parameter(torch.tensor(layer.weights, dtype=dtype), trained)
        self.bias = nn.Parameter(torch.tensor(layer.thresholds, dtype=dtype), trained or bool(layer.thresholds.any()))
        self._summary = repr(layer)

    def extra_repr(self) -> str:
        return self._summary


def _only_joins(net: Network, index: int) -> bool:
    """Whether a layer's weights are zeros and ones that only add or gather other layers."""
    layer, sources = net.layers[index], net.sources(index)
    if not (np.isin(layer.weights, (0, 1)).all() and layer.weights.any(axis=1).all()):
        return False
    if len(sources) > 1:
        return True
    if layer.thresholds.any() or (layer.weights.sum(axis=1) > 1).any():
        return False
    if sources[0] == INPUTS:
        return bool(net.readers(index))  # A network of one layer has nothing else to train.
    # After a normalisation, ones and zeros are a gain and a bias that have not been trained yet.
    return (
        layer.wiring == "dense" or "epsilon" not in FUNCTIONS[net.layers[sources[0]].activation[-1].function].parameters
    )


class _TorchMath(Math):
    exp, expm1, log, log1p, sqrt = map(staticmethod, (torch.exp, torch.expm1, torch.log, torch.log1p, torch.sqrt))  # type: ignore[assignment]
    tanh, sin, abs, sigmoid = map(staticmethod, (torch.tanh, torch.sin, torch.abs, torch.sigmoid))  # type: ignore[assignment]

    def __init__(self, like: Tensor) -> None:
        self._like = like

    def tensor(self, value: Any) -> Tensor:
        """In the type and on the device of the values."""
        return value if isinstance(value, Tensor) else _like(self._like, value)

    def where(self, condition: Value, then: Value, otherwise: Value) -> Value:
        return torch.where(condition, self.tensor(then), self.tensor(otherwise))

    def normal(self, u: Value) -> Value:
        return 0.5 * torch.erfc(u * -(0.5**0.5))

    def along(self, u: Value, points: Points) -> Value:
        xs, ys = self.tensor(np.transpose(points).copy())
        line = torch.searchsorted(xs[1:-1], u.contiguous(), right=True)
        return ys[line] + (u - xs[line]) / xs.diff()[line] * ys.diff()[line]

    def sum(self, u: Value) -> Value:
        return u.sum(-1, keepdim=True)

    def largest(self, u: Value) -> Value:
        return u.amax(-1, keepdim=True)

    def count(self, u: Value) -> Value:
        return float(u.shape[-1])


class _Formula(torch.autograd.Function):
    """A function with its slope from the table. Autograd gets NaN from a branch that overflows and is not taken."""

    generate_vmap_rule = True

    @staticmethod
    def forward(u: Tensor, op: Apply) -> Any:
        return op.formula(_TorchMath(u), u)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.save_for_backward(inputs[0])
        ctx.op = inputs[1]

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Any:
        (u,), (gradient,), op = ctx.saved_tensors, gradients, ctx.op
        if op.function.layer_wide:
            return op.function.slope(_TorchMath(u), u, gradient, **op.parameters), None
        return gradient * op.function.slope(_TorchMath(u), u, **op.parameters), None


_NATIVE: dict[str, Callable[..., Tensor]] = {
    "relu": torch.relu,
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
    "gelu": functional.gelu,
    "silu": functional.silu,
    "leaky_relu": lambda u, alpha: functional.leaky_relu(u, alpha),
    "elu": functional.elu,
    "softmax": lambda u: u.softmax(-1),
    "log_softmax": lambda u: u.log_softmax(-1),
    "layer_norm": lambda u, epsilon: functional.layer_norm(u, u.shape[-1:], eps=epsilon),
}
"""The common functions, for which PyTorch has a faster kernel."""


def _like(x: Tensor, values: Any) -> Tensor:
    return torch.tensor(values, dtype=torch.float64).to(x)


def _one_hot(module: NetworkModule, op: OneHot, x: Tensor) -> Tensor:
    """A cell that is no position becomes the `unknown` category if it is a whole number, and else NaN."""
    unknown = [np.nan if c.unknown is None else c.position(c.unknown) for c in module.network.inputs]
    sizes = _like(x, op.categories)
    positions = torch.where((x >= 0) & (x < sizes), x, _like(x, unknown))
    x = torch.where(sizes == 0, x, torch.where(x % 1 == 0, positions, np.nan))
    columns, categories = op.origins
    spread = x[..., columns]
    return torch.where((_like(x, categories) < 0) | spread.isnan(), spread, spread == _like(x, categories))


def _dense(module: NetworkModule, op: Dense, x: Tensor) -> Tensor:
    weights, thresholds = module.numbers(int(op.path[1]))
    if module.network.program.in_order:
        return _sum_in_order(module, op, *torch.split(x, 1, -1))
    return functional.linear(x.to(weights.dtype), weights, thresholds)


def _sum_in_order(module: NetworkModule, op: Dense | OneToOne, *terms: Tensor) -> Tensor:
    weights, thresholds = module.numbers(int(op.path[1]))
    return sum(x.to(weights.dtype) * column for x, column in zip(terms, weights.T, strict=True)) + thresholds


def _apply(module: NetworkModule, op: Apply, x: Tensor) -> Any:
    native = _NATIVE.get(op.function.name)
    return native(x, **op.parameters) if native else _Formula.apply(x, op)  # type: ignore[no-untyped-call]


_HANDLERS: dict[type, Callable[..., Tensor]] = {
    Fill: lambda _, op, x: torch.where(x.isnan(), _like(x, op.fills), x),
    Clip: lambda _, op, x: x.clamp(_like(x, op.lows), _like(x, op.highs)),
    Arithmetic: lambda _, op, x: OPERATORS[op.symbol](x, _like(x, op.constants)),
    OneHot: _one_hot,
    Dense: _dense,
    OneToOne: _sum_in_order,
    Apply: _apply,
    Gather: lambda _, op, x: x[..., op.positions],
    Concatenate: lambda _, op, *sources: torch.cat(sources, -1),
}
