"""A module's arguments and results, as the flat lists of tensors that an exported graph has."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

from nnspec.diagnostics import error

_GIVE_AN_INPUT = "give an input that the module takes: a tensor, or a tuple with one for each argument"


class Flat(nn.Module):
    """Calls a module with tensors in place of the example's arrays. Flags and texts among its arguments stay."""

    def __init__(self, module: nn.Module, example: Any) -> None:
        super().__init__()
        self.module = module
        if example is None:
            raise error("usage", "from_torch needs an `example` of the module's input", _GIVE_AN_INPUT)
        several = isinstance(example, tuple | list) and any(map(_is_array, tree_leaves(example)))
        if not several and not isinstance(example, Mapping):
            example = _tensor(module, example)
        self._leaves, self._nesting = tree_flatten(tuple(example) if several else (example,))
        self.example = tuple(_tensor(module, leaf) for leaf in self._leaves if _is_array(leaf))
        if not all(_is_array(leaf) or isinstance(leaf, bool | str | None) for leaf in self._leaves):
            advice = "make it a tensor with an axis for the rows, or wrap the module in one that passes it"
            raise error("usage", "the example holds a single number or an object, beside its tensors", advice)
        if not self.example:
            raise error("usage", "the example holds no tensor with an axis", _GIVE_AN_INPUT)

    def call(self, *tensors: Tensor) -> Any:
        """The module's own result. It gets copies, since it may write to its arguments."""
        given = (tensor.clone() for tensor in tensors)
        leaves = [next(given) if _is_array(leaf) else leaf for leaf in self._leaves]
        return self.module(*tree_unflatten(leaves, self._nesting))

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        return tuple(tensors_in(self.call(*tensors)))


def tensors_in(result: Any) -> list[Tensor]:
    leaves = [leaf for leaf in tree_leaves(result) if leaf is not None]
    for leaf in leaves or [None]:
        if not isinstance(leaf, Tensor):
            advice = "wrap it in a module that returns only the tensors that you need"
            raise error("unsupported", f"the module returns a {type(leaf).__name__}, and not only tensors", advice)
    return leaves


def names_in(result: Any) -> list[str]:
    """The names of a dict or a named tuple, if each stands for one tensor."""
    parts = result._asdict() if hasattr(result, "_asdict") else result if isinstance(result, Mapping) else {}
    named = {str(name): part for name, part in parts.items() if part is not None}
    return list(named) if all(isinstance(part, Tensor) for part in named.values()) else []


def _is_array(leaf: Any) -> bool:
    return bool(getattr(leaf, "shape", ()))


def _tensor(module: nn.Module, numbers: Any) -> Tensor:
    """On the module's device. Floats take the type of its weights."""
    weights = [tensor for tensor in (*module.parameters(), *module.buffers()) if tensor.is_floating_point()]
    try:
        tensor = numbers.detach() if isinstance(numbers, Tensor) else torch.tensor(np.asarray(numbers))
    except (TypeError, ValueError):
        raise error("usage", f"the example is a {type(numbers).__name__}, not numbers", _GIVE_AN_INPUT) from None
    if not weights:
        return tensor
    floats = tensor.is_floating_point() or isinstance(numbers, list | tuple)
    fits = not floats or tensor.dtype in {weight.dtype for weight in weights}
    return tensor.to(weights[0].device, tensor.dtype if fits else weights[0].dtype)
