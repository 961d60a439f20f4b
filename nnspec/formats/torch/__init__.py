"""PyTorch modules, in both directions. torch is imported only when one of these functions is called."""

from __future__ import annotations

from typing import Any

from nnspec.core.network import Network
from nnspec.diagnostics import error, import_extra


def to_torch(net: Network) -> Any:
    """A trainable module from raw inputs to raw outputs. `from_torch` turns it back into a network."""
    if not isinstance(net, Network):
        raise error("usage", f"to_torch takes a Network, not a {type(net).__name__}", "get one from nnspec.load")
    return import_extra("nnspec.formats.torch.write", "torch").NetworkModule(net)
