"""A network in words and tables, for a terminal. The picture borrows its wording."""

from __future__ import annotations

import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import groupby

from nnspec.core.activations import describe
from nnspec.core.columns import NO_CLIP, Cell, Column, Input
from nnspec.core.layer import Layer
from nnspec.core.network import Network
from nnspec.diagnostics import count, listing, printable, quote, shorten
from nnspec.program.arrays import Array
from nnspec.review.readout import Readout

MOST_COLUMNS = 40
"""Inputs, or outputs, that get a line each. The rest are counted."""
MOST_PADDING = 48
"""A longer cell pushes on the rest of its own line, and leaves the other lines alone."""


def summarise(net: Network, readout: Readout | None = None) -> str:
    ends = [list(_columns("input", net.inputs)), list(_columns("output", net.outputs))]
    # Tables stand apart, and single lines stay together.
    tables = [lines for lines in ends if len(lines) > 1]
    facts = [*(lines[0] for lines in ends if len(lines) == 1), *_rest(net)]
    blocks: list[Iterable[str]] = [_heading(net), _layers(net), *tables, facts]
    if readout:
        blocks += _values(net, readout)
    return "\n\n".join("\n".join(map(printable, lines)) for block in blocks if (lines := list(block))) + "\n"


def shape(net: Network) -> str:
    """The topology, with a long run of equal layers as `50x6`."""
    runs = [(size, len(list(run))) for size, run in groupby(net.topology)]
    parts = [part for size, n in runs for part in ([f"{size}x{n}"] if n > 3 else [str(size)] * n)]
    return "-".join(parts if len(parts) <= 14 else [*parts[:6], "...", *parts[-6:]])


def number(value: float, digits: int = 3) -> str:
    """A rounded number. Everyday sizes keep all their whole digits, since 1234 reads better than 1.23e+03."""
    return f"{value:.0f}" if 10 ** (digits - 1) <= abs(value) < 1e6 else f"{value + 0.0:.{digits}g}"


def span(values: Array) -> str:
    low, high = number(values.min()), number(values.max())
    return low if low == high else f"{low} to {high}"


def raw(cell: Cell) -> str:
    """A value as the user or the model gave it, with all its digits."""
    return "missing" if cell is None else str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def activations(layer: Layer) -> list[str]:
    """The layer's activation; where its neurons differ, the commonest ones, each after its number of neurons."""
    groups = sorted(layer.activation_groups().items(), key=lambda group: -len(group[1]))
    if len(groups) == 1:
        return [describe(groups[0][0])]
    rest = [f"{sum(len(neurons) for _, neurons in groups[3:]):,} others"] if len(groups) > 4 else []
    return [f"{len(neurons):,} {describe(chain)}" for chain, neurons in groups[: 3 if rest else 4]] + rest


def cells_wide(text: str) -> int:
    """How many cells of a terminal the text fills: two for a Chinese character, none for an accent."""
    if text.isascii():
        return len(text)
    spacing = (c for c in text if unicodedata.category(c) not in ("Mn", "Me"))
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in spacing)


def _heading(net: Network) -> Iterator[str]:
    sizes = f"{shape(net)}, {count(net.parameter_count, 'parameter')}, {net.precision}"
    yield f"{net.name}: {sizes}" if net.name else sizes
    yield from (f"  {line}".rstrip() for line in (net.description or "").strip().splitlines())


def _layers(net: Network) -> Iterator[str]:
    rows = [("layer", "neurons", "parameters", "weights", "thresholds", "activation")]
    for layer in net.layers:
        sizes = f"{layer.size:,}", f"{layer.weights.size + layer.size:,}"
        used = ", ".join(shorten(text, 80) for text in activations(layer))
        rows.append((layer.name, *sizes, span(layer.weights), span(layer.thresholds), used))
    return _table(rows, right=(1, 2))


def _columns(noun: str, columns: Sequence[Column]) -> Iterator[str]:
    if not any(map(_treatment, columns)):
        shown = MOST_COLUMNS if len(columns) <= MOST_COLUMNS else 8
        rest = f" and {len(columns) - shown:,} more" if len(columns) > shown else ""
        yield f"{noun}s: {', '.join(column.name for column in columns[:shown])}{rest}"
        return
    yield from _table([(noun, "scaling"), *((c.name, _treatment(c) or "none") for c in columns[:MOST_COLUMNS])])
    if len(columns) > MOST_COLUMNS:
        yield f"and {len(columns) - MOST_COLUMNS:,} more"


def _treatment(column: Column) -> str:
    """What happens between a column's raw value and its neuron, in the model file's words."""
    parts = []
    if isinstance(column, Input):
        if column.missing is not None:
            parts.append(f"missing {quote(column.missing) if column.categories else raw(column.missing)}")
        if column.clip != NO_CLIP:
            parts.append(f"clip {' to '.join(number(bound, 6) for bound in column.bounds)}")
        if column.categories:
            parts.append(f"categories {listing(column.categories)}")
    if column.points:
        parts.append(f"{len(column.points):,} points")
    elif column.is_scaled:
        parts.append(f"offset {number(column.offset, 6)}, scale {number(column.scale, 6)}")
    return ", ".join(parts)


def _rest(net: Network) -> Iterator[str]:
    if net.classes:
        cutoff = "" if net.cutoff is None else f" (the second above {raw(net.cutoff)})"
        yield f"classes: {listing(net.classes, MOST_COLUMNS)}{cutoff}"
    if net.examples:
        yield f"examples: {len(net.examples):,}"


def _values(net: Network, readout: Readout) -> Iterator[Iterator[str]]:
    inputs = zip(net.source_names(0), readout.given, readout.inputs.tolist(), strict=True)
    yield _table([("input", "given", "value"), *((name, raw(c), number(x, 6)) for name, c, x in inputs)], right=(1, 2))
    neurons = [
        (layer.label(index), number(z, 6), number(value, 6))
        for layer, trace in zip(net.layers, readout.layers, strict=True)
        for index, (z, value) in enumerate(zip(trace.sums.tolist(), trace.values.tolist(), strict=True))
    ]
    yield _table([("neuron", "sum", "value"), *neurons], right=(1, 2))
    # Rounded, because the last digits depend on the order in which the machine's BLAS adds.
    results = [(column.name, number(y, 9)) for column, y in zip(net.outputs, readout.outputs.tolist(), strict=True)]
    winner = [] if readout.winner is None else [("class", str(net.classes[readout.winner]))]
    yield _table([("output", "result"), *results, *winner])


def _table(rows: Sequence[Sequence[str]], right: Collection[int] = ()) -> Iterator[str]:
    """Aligned lines. `right` holds the positions of the columns that align on the right."""
    columns = []
    for position, column in enumerate(zip(*rows, strict=True)):
        cells = list(map(printable, column))
        widths = list(map(cells_wide, cells))
        widest = max(width for width in set(widths) if width <= MOST_PADDING)
        pad = str.rjust if position in right else str.ljust
        columns.append([pad(cell, len(cell) + widest - width) for cell, width in zip(cells, widths, strict=True)])
    return ("  ".join(row).rstrip() for row in zip(*columns, strict=True))
