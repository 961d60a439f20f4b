"""Reading an ONNX file."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from onnx import ModelProto

from nnspec.diagnostics import NnspecError
from nnspec.files import Source
from nnspec.formats.base import Imported
from nnspec.formats.onnx.read.batches import batches
from nnspec.formats.onnx.read.building import to_network
from nnspec.formats.onnx.read.inlining import inline
from nnspec.formats.onnx.read.own_exports import own_export, with_metadata
from nnspec.formats.onnx.read.parsing import parse
from nnspec.formats.onnx.read.results import Results, find_results
from nnspec.formats.onnx.read.tracing import Trace


@dataclass(frozen=True)
class Reading:
    model: ModelProto
    trace: Trace
    results: Results


def read(source: Source) -> Imported:
    model, size = parse(source)
    if own := own_export(model):
        return Imported(own, float32=own.precision == "float32")
    reading = follow(model, size)
    with np.errstate(all="ignore"):
        net, notes = to_network(reading.results)
    return Imported(with_metadata(net, model), reading.results.notes + notes, reading.trace.values.float32)


def follow(model: ModelProto, size: int) -> Reading:
    """Trace the graph with the first kind of batch that suits it, or report the attempt that got furthest."""
    model = inline(model)
    outputs = list(dict.fromkeys(output.name for output in model.graph.output))
    failures: list[tuple[int, NnspecError]] = []
    for batch in batches(model.graph):
        # A single row can make the shapes fit, but must not hide that the graph mixes the rows of a free batch.
        if batch.is_free and batch.rows == 1 and _is_unsupported(failures[-1][1]):
            continue
        trace = Trace(model, size, batch)
        try:
            trace.run(outputs)
            with np.errstate(all="ignore"):
                return Reading(model, trace, find_results(trace, outputs))
        except NnspecError as caught:
            if trace.progress and caught.diagnostics[0].code == "limit":
                raise
            failures.append((trace.progress, NnspecError(caught.diagnostics)))  # A copy lets go of the trace.
    raise max(failures, key=lambda failure: (failure[0], _is_unsupported(failure[1])))[1]


def _is_unsupported(failure: NnspecError) -> bool:
    """As opposed to damaged, which is also how a graph looks when it is given the wrong kind of batch."""
    return failure.diagnostics[0].code == "unsupported"
