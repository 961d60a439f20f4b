"""Writing a model file in its canonical form, in YAML or JSON."""

from __future__ import annotations

from nnspec.core.network import Network
from nnspec.diagnostics import error, quote
from nnspec.document.document import Document
from nnspec.document.write.json_text import write_json
from nnspec.document.write.yaml_text import write_yaml


def dumps(net: Network, format: str = "nnspec") -> str:
    """A model's canonical text: YAML, or JSON with `format="json"`."""
    if not isinstance(net, Network):
        raise error("usage", f"dumps takes a Network, not {type(net).__name__}")
    if format not in ("nnspec", "yaml", "json"):
        message = f"dumps writes 'nnspec' or 'json', not {quote(format)}"
        raise error("usage", message, "write other formats with nnspec.save(net, path)")
    return write_document(Document(net), as_json=format == "json")


def write_document(document: Document, as_json: bool = False) -> str:
    """Every line ends in a line feed, and no carriage return is written but as an escape."""
    return write_json(document) if as_json else write_yaml(document)
