"""Reading an ONNX file."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from onnx import ModelProto

from nnspec.core.network import Network
from nnspec.diagnostics import NnspecError, listing, quote
from nnspec.files import Source
from nnspec.formats.base import Imported
from nnspec.formats.onnx.read.batches import batches, data_inputs
from nnspec.formats.onnx.read.building import needed, to_network
from nnspec.formats.onnx.read.inlining import inline
from nnspec.formats.onnx.read.own_exports import own_export, with_metadata
from nnspec.formats.onnx.read.parsing import parse
from nnspec.formats.onnx.read.results import Results, choose_outputs, find_results
from nnspec.formats.onnx.read.tracing import Trace

_MOST_TRIED = 8


@dataclass(frozen=True)
class Reading:
    """A graph that was traced, and its network."""

    model: ModelProto
    trace: Trace
    results: Results
    network: Network
    inputs: list[str]
    """The graph's inputs that the network reads."""
    omissions: tuple[str, ...]
    """Notes on the inputs and outputs that were left out."""
    notes: tuple[str, ...]


def read(source: Source, graph_outputs: Sequence[str] = ()) -> Imported:
    model, size = parse(source)
    choose_outputs(model.graph, graph_outputs)
    if own := own_export(model):
        return Imported(own, float32=own.precision == "float32")
    model = inline(model)
    try:
        reading = read_graph(model, size, graph_outputs)
    except NnspecError as failure:
        names = graph_outputs or [output.name for output in model.graph.output]
        tried = names[:_MOST_TRIED] if len(names) > 1 and _is_unsupported(failure) else []
        if readable := [name for name in tried if _is_readable(model, size, name)]:
            advice = f"choose outputs with `convert --graph-output NAME`; alone, nnspec can read {listing(readable)}"
            raise NnspecError([replace(failure.diagnostics[0], help=advice)]) from None
        raise
    net = with_metadata(reading.network, model)
    return Imported(net, reading.omissions + reading.notes, reading.trace.values.float32)


@np.errstate(all="ignore")
def read_graph(model: ModelProto, size: int, graph_outputs: Sequence[str] = (), unround: bool = False) -> Reading:
    """For a model whose functions have been inlined.

    Attributes are float32 even in a float64 graph. With `unround`, they count as the numbers that they were made from.
    """
    trace, results = _trace(model, size, graph_outputs, unround)
    net, inputs, notes = to_network(results)
    omissions = [f"left out the output {quote(name)}: {why}" for name, why in results.left_out.items()]
    if unread := [value.name for value in data_inputs(model.graph) if value.name not in inputs]:
        omissions.append(f"left out the input {listing(unread)}, which no output that was taken reads")
    notes += tuple(trace.values.notes[value] for value in needed(results.value) if value in trace.values.notes)
    if trace.values.float16:
        notes += ("the graph rounds its values to 16 bits and nnspec does not, so the last digits will differ",)
    return Reading(model, trace, results, net, inputs, tuple(omissions), notes)


def _trace(model: ModelProto, size: int, wanted: Sequence[str], unround: bool) -> tuple[Trace, Results]:
    """Trace the graph with the first kind of batch that suits it, or report the attempt that got furthest."""
    outputs, left_out = choose_outputs(model.graph, wanted)
    failures: list[tuple[int, NnspecError]] = []
    for batch in batches(model.graph, outputs):
        # A single row can make the shapes fit, but must not hide that the graph mixes the rows of a free batch.
        if batch.is_free and batch.rows == 1 and _is_unsupported(failures[-1][1]):
            continue
        trace = Trace(model, size, batch, unround)
        try:
            trace.run(outputs)
            return trace, find_results(trace, outputs, left_out, chosen=bool(wanted))
        except NnspecError as caught:
            if trace.progress and caught.diagnostics[0].code == "limit":
                raise
            failures.append((trace.progress, NnspecError(caught.diagnostics)))  # A copy lets go of the trace.
    raise max(failures, key=lambda failure: (failure[0], _is_unsupported(failure[1])))[1]


def _is_readable(model: ModelProto, size: int, output: str) -> bool:
    try:
        read_graph(model, size, [output])
    except NnspecError:
        return False
    return True


def _is_unsupported(failure: NnspecError) -> bool:
    """As opposed to damaged, which is also how a graph looks when it is given the wrong kind of batch."""
    return failure.diagnostics[0].code == "unsupported"
