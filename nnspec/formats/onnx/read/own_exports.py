"""Files that nnspec wrote, which say more about their model than the graph alone."""

from __future__ import annotations

import json

from onnx import ModelProto

from nnspec.core.network import Network
from nnspec.diagnostics import NnspecError, error
from nnspec.formats.onnx import metadata
from nnspec.formats.onnx.read.parsing import MALFORMED, to_array
from nnspec.formats.onnx.write.writer import to_model

_FAULTS = (NnspecError, *MALFORMED, AttributeError, RecursionError)


def own_export(model: ModelProto) -> Network | None:
    """The network that the metadata outlines, if the writer makes this very graph of it.

    So the reader need not know how the writer spells each function, and yet an outline is never taken on trust.
    """
    if not (net := outlined(model)):
        return None
    again = to_model(net)
    same = all(getattr(again, part) == getattr(model, part) for part in ("graph", "functions", "opset_import"))
    return net if same and metadata.stored(again) == metadata.stored(model) else None


def outlined(model: ModelProto) -> Network | None:
    """What the metadata claims that the model is."""
    try:
        outline = json.loads(metadata.stored(model)[f"{metadata.PREFIX}outline"])
        return metadata.from_outline(outline, {tensor.name: to_array(tensor) for tensor in model.graph.initializer})
    except _FAULTS:
        return None


def with_metadata(net: Network, model: ModelProto) -> Network:
    """For an export that was edited, or made by another version, and so was read like any other graph."""
    texts = {key.removeprefix(metadata.PREFIX): text for key, text in metadata.stored(model).items()}
    try:
        return metadata.restore(net, {key: json.loads(text) for key, text in texts.items()}) if texts else net
    except _FAULTS as fault:
        reason = fault.diagnostics[0].message if isinstance(fault, NnspecError) else str(fault)
        advice = f"if the graph was edited, remove its metadata's '{metadata.PREFIX}' entries, but for the outline"
        raise error("damaged-file", f"the file's metadata does not fit its graph: {reason}", advice) from None
