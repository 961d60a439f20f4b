"""Files that nnspec wrote, which say more about their model than the graph alone."""

from __future__ import annotations

import json

from onnx import ModelProto

from nnspec.core.network import Network
from nnspec.diagnostics import NnspecError, error
from nnspec.formats.onnx import metadata
from nnspec.formats.onnx.read.parsing import MALFORMED, to_array
from nnspec.formats.onnx.write.writer import write

_FAULTS = (NnspecError, *MALFORMED, AttributeError, RecursionError)


def own_export(model: ModelProto) -> Network | None:
    """The network that the metadata outlines, if the writer makes this very graph of it.

    So the reader need not know how the writer spells each function, and yet an outline is never taken on trust.
    """
    entries = metadata.stored(model)
    try:
        outline = json.loads(entries[f"{metadata.PREFIX}outline"])
        net = metadata.from_outline(outline, {tensor.name: to_array(tensor) for tensor in model.graph.initializer})
        again = ModelProto.FromString(write(net, "").data)
    except _FAULTS:
        return None
    same = all(getattr(again, part) == getattr(model, part) for part in ("graph", "functions", "opset_import"))
    return net if same and metadata.stored(again) == entries else None


def with_metadata(net: Network, model: ModelProto) -> Network:
    """For an export that was edited, or made by another version, and so was read like any other graph."""
    texts = {key.removeprefix(metadata.PREFIX): text for key, text in metadata.stored(model).items()}
    try:
        return metadata.restore(net, {key: json.loads(text) for key, text in texts.items()}) if texts else net
    except _FAULTS as fault:
        reason = fault.diagnostics[0].message if isinstance(fault, NnspecError) else str(fault)
        advice = f"if the graph was edited, remove the entries that start with '{metadata.PREFIX}' from its metadata"
        raise error("damaged-file", f"the file's metadata does not fit its graph: {reason}", advice) from None
