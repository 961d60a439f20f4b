"""How the summary and the picture spell sizes, numbers and activations, and how text is aligned."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from itertools import groupby

from nnspec.core.activations import describe
from nnspec.core.columns import Cell, label_text
from nnspec.core.layer import Layer
from nnspec.core.network import Network
from nnspec.diagnostics import printable
from nnspec.program.arrays import Array

MOST_PADDING = 48
"""A longer cell pushes on the rest of its own line, and leaves the other lines alone."""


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
    if cell is None:
        return "missing"
    return label_text(cell).removesuffix(".0") if isinstance(cell, float) else label_text(cell)


def activations(layer: Layer) -> list[str]:
    """The layer's activation; where its neurons differ, the commonest ones, each after its number of neurons."""
    groups = sorted(layer.activation_groups().items(), key=lambda group: -len(group[1]))
    if len(groups) == 1:
        return [describe(groups[0][0])]
    rest = [f"{sum(len(neurons) for _, neurons in groups[3:]):,} others"] if len(groups) > 4 else []
    return [f"{len(neurons):,} {describe(chain)}" for chain, neurons in groups[: 3 if rest else 4]] + rest


def cells_wide(text: str) -> int:
    """How many cells of a terminal printable text fills: two for a Chinese character, none for an accent."""
    if text.isascii():
        return len(text)
    from wcwidth import wcswidth

    return max(0, wcswidth(text))


def table(rows: Sequence[Sequence[str]], right: Collection[int] = ()) -> Iterator[str]:
    """Aligned lines. `right` holds the positions of the columns that align on the right."""
    columns = []
    for position, column in enumerate(zip(*rows, strict=True)):
        cells = list(map(printable, column))
        widths = list(map(cells_wide, cells))
        widest = max((width for width in set(widths) if width <= MOST_PADDING), default=0)
        pad = str.rjust if position in right else str.ljust
        columns.append([pad(cell, len(cell) + widest - width) for cell, width in zip(cells, widths, strict=True)])
    return ("  ".join(row).rstrip() for row in zip(*columns, strict=True))
