"""Reading an ONNX file."""

from __future__ import annotations

from dataclasses import dataclass, replace

from onnx import ModelProto

from nnspec.core.network import Network
from nnspec.diagnostics import NnspecError
from nnspec.files import Source
from nnspec.formats.base import Imported
from nnspec.formats.onnx import metadata
from nnspec.formats.onnx.read.batches import batches
from nnspec.formats.onnx.read.lowering import lower
from nnspec.formats.onnx.read.parsing import parse
from nnspec.formats.onnx.read.results import Results, find_results
from nnspec.formats.onnx.read.tracing import Trace


@dataclass(frozen=True)
class Reading:
    model: ModelProto
    trace: Trace
    results: Results


def read(source: Source) -> Imported:
    reading = follow(source)
    feeds = reading.trace.batch.feeds
    net, notes = lower(reading.results, sum(feed.width for feed in feeds))
    if len(feeds) == len(net.inputs) > 1:  # A tensor for each column, as a data frame is exported.
        net = _with_input_names(net, [feed.name for feed in feeds])
    return Imported(metadata.restore(net, reading.model), reading.results.notes + notes, reading.trace.float32)


def follow(source: Source) -> Reading:
    """Trace the graph with the first kind of batch that suits it, or report the attempt that got furthest."""
    model, size = parse(source)
    failures: list[tuple[int, NnspecError]] = []
    for batch in batches(model.graph):
        # A single row can make the shapes fit, but must not hide that the graph mixes the rows of a free batch.
        if batch.is_free and batch.rows == 1 and _is_unsupported(failures[-1][1]):
            continue
        trace = Trace(model, size, batch)
        try:
            trace.run()
            return Reading(model, trace, find_results(model.graph, trace))
        except NnspecError as caught:
            if trace.progress and caught.diagnostics[0].code == "limit":
                raise
            failures.append((trace.progress, NnspecError(caught.diagnostics)))  # A copy lets go of the trace.
    raise max(failures, key=lambda failure: (failure[0], _is_unsupported(failure[1])))[1]


def _is_unsupported(failure: NnspecError) -> bool:
    """As opposed to damaged, which is also how a graph looks when it is given the wrong kind of batch."""
    return failure.diagnostics[0].code == "unsupported"


def _with_input_names(net: Network, names: list[str]) -> Network:
    return net.replace(inputs=[replace(column, name=name) for column, name in zip(net.inputs, names, strict=True)])
