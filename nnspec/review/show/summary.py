"""A network in words and tables, for a terminal."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from nnspec.core.columns import Column, Input, closed, label_text
from nnspec.core.keys import Key, settings
from nnspec.core.layer import INPUTS
from nnspec.core.network import Network
from nnspec.diagnostics import count, listing, printable, quote, shorten
from nnspec.review.show.readout import Readout
from nnspec.review.show.words import activations, number, raw, shape, span, table

MOST_COLUMNS = 40
"""Inputs, or outputs, that get a line each. The rest are counted."""


def summarise(net: Network, readout: Readout | None = None) -> str:
    ends = [list(_columns("input", net.inputs)), list(_columns("output", net.outputs))]
    # Tables stand apart, and single lines stay together.
    tables = [lines for lines in ends if len(lines) > 1]
    facts = [*(lines[0] for lines in ends if len(lines) == 1), *_rest(net)]
    blocks: list[Iterable[str]] = [_heading(net), _layers(net), *tables, facts]
    if readout:
        blocks += _values(net, readout)
    return "\n\n".join("\n".join(map(printable, lines)) for block in blocks if (lines := list(block))) + "\n"


def _heading(net: Network) -> Iterator[str]:
    sizes = f"{shape(net)}, {count(net.parameter_count, 'parameter')}, {net.precision}"
    yield f"{net.name}: {sizes}" if net.name else sizes
    yield from (f"  {line}".rstrip() for line in (net.description or "").strip().splitlines())


def _layers(net: Network) -> Iterator[str]:
    rows = [["layer", "sources", "neurons", "parameters", "weights", "thresholds", "activation"]]
    for index, layer in enumerate(net.layers):
        sources = shorten(", ".join(map(net.layer_name, net.sources(index))), 200)
        if layer.wiring != "dense":
            sources += f" ({layer.wiring})"
        sizes = f"{layer.size:,}", f"{layer.weights.size + layer.size:,}"
        used = ", ".join(shorten(text, 80) for text in activations(layer))
        rows.append([layer.name, sources, *sizes, span(layer.weights), span(layer.thresholds), used])
    return table([[name, *rest] for name, _, *rest in rows], right=(1, 2)) if net.is_chain else table(rows, (2, 3))


def _columns(noun: str, columns: Sequence[Column]) -> Iterator[str]:
    if not any(map(_treatment, columns)):
        shown = MOST_COLUMNS if len(columns) <= MOST_COLUMNS else 8
        rest = f" and {len(columns) - shown:,} more" if len(columns) > shown else ""
        yield f"{noun}s: {', '.join(column.name for column in columns[:shown])}{rest}"
        return
    yield from table([(noun, "scaling"), *((c.name, _treatment(c) or "none") for c in columns[:MOST_COLUMNS])])
    if len(columns) > MOST_COLUMNS:
        yield f"and {len(columns) - MOST_COLUMNS:,} more"


def _treatment(column: Column) -> str:
    """What happens between a column's raw value and its neuron, in the model file's words."""
    keys = settings("input" if isinstance(column, Input) else "output")
    is_linear = column.is_scaled and not column.points
    shown = [key for key in keys if key.is_set(column) or (is_linear and key.name in ("offset", "scale"))]
    return ", ".join(_setting(key, column) for key in shown)


def _setting(key: Key, column: Column) -> str:
    value = key.value(column)
    match key.name:
        case "points":
            return f"{len(value):,} points"
        case "categories":
            words = listing(value)
        case "range" | "clip":
            words = " to ".join(number(end, 6) for end in closed(value))
        case "offset" | "scale":
            words = number(value, 6)
        case _:
            words = quote(value) if isinstance(value, str) else raw(value)
    return f"{key.name} {words}"


def _rest(net: Network) -> Iterator[str]:
    if net.classes:
        rule = "" if net.winner == "largest" else f" (the {net.winner} output wins)"
        if net.cutoff is not None:
            rule = f" (the second above {raw(net.cutoff)})"
        yield f"classes: {listing(net.classes, MOST_COLUMNS)}{rule}"
    if net.examples:
        yield f"examples: {len(net.examples):,}"
    if net.properties:
        yield f"properties: {listing([claim.name for claim in net.properties])}"


def _values(net: Network, readout: Readout) -> Iterator[Iterator[str]]:
    inputs = zip(net.neuron_names(INPUTS), readout.given, readout.inputs.tolist(), strict=True)
    yield table([("input", "given", "value"), *((name, raw(c), number(x, 6)) for name, c, x in inputs)], right=(1, 2))
    neurons = [
        (layer.label(index), number(z, 6), number(value, 6))
        for layer, trace in zip(net.layers, readout.layers, strict=True)
        for index, (z, value) in enumerate(zip(trace.sums.tolist(), trace.values.tolist(), strict=True))
    ]
    yield table([("neuron", "sum", "value"), *neurons], right=(1, 2))
    # Rounded, because the last digits depend on the order in which the machine's BLAS adds.
    results = [(column.name, number(y, 9)) for column, y in zip(net.outputs, readout.outputs.tolist(), strict=True)]
    winner = [] if readout.winner is None else [("class", label_text(net.classes[readout.winner]))]
    yield table([("output", "result"), *results, *winner])
