"""Reading an ONNX file."""

from __future__ import annotations

from dataclasses import dataclass, replace

from onnx import ModelProto

from nnspec.core.network import Network
from nnspec.diagnostics import NnspecError
from nnspec.files import Source
from nnspec.formats.base import Imported
from nnspec.formats.onnx import metadata
from nnspec.formats.onnx.batches import batches
from nnspec.formats.onnx.lowering import lower
from nnspec.formats.onnx.parsing import parse
from nnspec.formats.onnx.results import Results, find_results
from nnspec.formats.onnx.tracing import Failure, Trace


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
    failures: list[Failure] = []
    for batch in batches(model.graph):
        # Fewer rows can make the shapes fit, but must not hide that the graph mixes the rows of a free batch.
        if failures and batch.is_free and batch.rows == 1 and failures[-1].error.diagnostics[0].code == "unsupported":
            continue
        trace = Trace(model, size, batch)
        try:
            trace.run()
            values = [trace.values[output.name] for output in model.graph.output]
            if not (failed := [value for value in values if isinstance(value, Failure)]):
                return Reading(model, trace, find_results(model.graph, trace))
            failures.append(min(failed, key=lambda failure: failure.progress))
        except NnspecError as caught:
            if trace.progress:
                raise
            failures.append(Failure(NnspecError(caught.diagnostics), 0))
    raise max(failures, key=lambda failure: failure.progress).error


def _with_input_names(net: Network, names: list[str]) -> Network:
    return net.replace(inputs=[replace(column, name=name) for column, name in zip(net.inputs, names, strict=True)])
