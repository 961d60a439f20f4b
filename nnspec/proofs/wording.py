"""Rows and bounds as text."""

from __future__ import annotations

import csv
import io
import math
import shlex
from collections.abc import Sequence
from contextlib import suppress
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal

from nnspec.core.columns import Cell, label_text
from nnspec.core.network import Network
from nnspec.core.rows.command_line import parse_row
from nnspec.diagnostics import NnspecError

_MOST_CELLS = 10


def outward(low: float, high: float, digits: int = 6) -> tuple[str, str]:
    """Short texts for the ends of a proven range, which still hold it."""
    return _rounded(low, digits, ROUND_FLOOR), _rounded(high, digits, ROUND_CEILING)


def at_most(bound: float, digits: int = 3) -> str:
    return _rounded(bound, digits, ROUND_CEILING)


def _rounded(value: float, digits: int, direction: str) -> str:
    """A number that reads back as the value itself, such as 0.1, counts as exact."""
    text = f"{value + 0.0:.{digits}g}"
    if not math.isfinite(value) or float(text) == value:
        return text
    return f"{float(Context(digits, direction).plus(Decimal(value))):.{digits}g}"


def row_text(net: Network, row: Sequence[Cell]) -> str:
    cells = [f"{column.name}={_cell(value)}" for column, value in zip(net.inputs[:_MOST_CELLS], row, strict=False)]
    return ", ".join(cells) + (f" and {len(row) - len(cells):,} more" if len(row) > len(cells) else "")


def eval_command(net: Network, row: Sequence[Cell], model: Sequence[str]) -> str:
    """`model` has the words that name the model. Values go by name, unless odd names would be misread."""
    cells = list(map(_cell, row))
    text = ",".join(
        f'{column.name}="{cell}"' if "," in cell else f"{column.name}={cell}"
        for column, cell in zip(net.inputs, cells, strict=True)
    )
    with suppress(NnspecError):
        if list(map(_cell, parse_row(net.inputs, text))) == cells:
            return shlex.join(["nnspec", "eval", *model, "--input", text])
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(cells)
    return shlex.join(["nnspec", "eval", *model, "--input", line.getvalue()])


def _cell(value: Cell) -> str:
    return "" if value is None else repr(value).removesuffix(".0") if isinstance(value, float) else label_text(value)
