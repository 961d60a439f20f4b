"""nnspec: feed-forward neural networks as plain text. The public names load on first use, to keep start-up short."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nnspec.conversion import save as save
    from nnspec.core.activations import Activation as Activation
    from nnspec.core.columns import Example as Example
    from nnspec.core.columns import Input as Input
    from nnspec.core.columns import Output as Output
    from nnspec.core.layer import Layer as Layer
    from nnspec.core.network import Network as Network
    from nnspec.core.properties import Property as Property
    from nnspec.core.scoring import score as score
    from nnspec.diagnostics import Diagnostic as Diagnostic
    from nnspec.diagnostics import NnspecError as NnspecError
    from nnspec.document.reader import loads as loads
    from nnspec.document.writer import dumps as dumps
    from nnspec.formats.loading import load as load
    from nnspec.formats.loading import validate as validate
    from nnspec.formats.sklearn import from_sklearn as from_sklearn
    from nnspec.formats.torch import from_torch as from_torch
    from nnspec.formats.torch import to_torch as to_torch
    from nnspec.proofs.properties import prove as prove
    from nnspec.review.diff import diff as diff

_HOMES = {
    "Activation": "core.activations",
    "Diagnostic": "diagnostics",
    "Example": "core.columns",
    "Input": "core.columns",
    "Layer": "core.layer",
    "Network": "core.network",
    "NnspecError": "diagnostics",
    "Output": "core.columns",
    "Property": "core.properties",
    "diff": "review.diff",
    "dumps": "document.writer",
    "from_sklearn": "formats.sklearn",
    "from_torch": "formats.torch",
    "load": "formats.loading",
    "loads": "document.reader",
    "prove": "proofs.properties",
    "save": "conversion",
    "score": "core.scoring",
    "to_torch": "formats.torch",
    "validate": "formats.loading",
}

if not TYPE_CHECKING:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'nnspec' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"nnspec.{_HOMES[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return __all__
