"""PyTorch modules, in both directions. torch is imported only when one of these functions is called."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any, cast

from nnspec.core.columns import Input, Label, Output
from nnspec.core.network import Network
from nnspec.diagnostics import error, import_extra
from nnspec.formats.base import with_inferred_scaling


def from_torch(
    module: Any,
    example: Any = None,
    inputs: Sequence[Input | str] | None = None,
    outputs: Sequence[Output | str] | None = None,
    classes: Sequence[Label] | None = None,
    scaler: Any = None,
) -> Network:
    """The network that a module computes in evaluation mode. It has been compared with the module, which is unchanged.

    `example` is an input that the module takes, or a tuple with one for each argument. A module from `to_torch` needs
    none. `scaler` is a fitted scikit-learn transformer that comes before the module.
    """
    read, columns = (import_extra(f"nnspec.formats.torch.{name}", "torch") for name in ("read", "columns"))
    if isinstance(module, read.NetworkModule):
        if scaler is not None:
            raise error("usage", "a module from to_torch takes raw values and scales them itself", "give no scaler")
        net: Network = read.read_own(module)
    else:
        reading, net = read.read_module(module, example, classifies=classes is not None)
        net = with_inferred_scaling(net) if scaler is None else columns.behind_scaler(reading, net, scaler)
        is_frame = all(isinstance(name, str) for name in getattr(example, "columns", [None]))
        if is_frame and inputs is None and scaler is None:
            inputs = example.columns
        for omission in reading.omissions:
            warnings.warn(f"from_torch {omission}", stacklevel=2)
    return cast(Network, columns.described(net, inputs, outputs, classes))


def to_torch(net: Network) -> Any:
    """A trainable module from raw inputs to raw outputs. `from_torch` turns it back into a network."""
    if not isinstance(net, Network):
        raise error("usage", f"to_torch takes a Network, not a {type(net).__name__}", "get one from nnspec.load")
    return import_extra("nnspec.formats.torch.write", "torch").NetworkModule(net)
