"""How numbers and text are written, so that YAML 1.1, YAML 1.2 and JSON all read them back the same."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest

import numpy as np
import orjson

from nnspec.core.columns import Example
from nnspec.core.example_table import ExampleTable
from nnspec.core.layer import Layer
from nnspec.program.arrays import Array, to_float32

PER_LINE = 8
_NOT_TEXT = {"y", "n", "yes", "no", "on", "off", "true", "false", "null"}
_PLAIN = re.compile(r"(?!.*(?:: | #|[: ]$))[^\W\d].*")
_PLAIN_IN_FLOW = re.compile(r"(?!.*(?: #| $))[^\W\d][^,\[\]{}:?]*")
_BLOCK_SIZE = 2**15


class Spelt(str):
    """Text that is ready to be written as it is."""


def spell_number(value: float) -> str:
    """Python's shortest digits. YAML 1.1 needs a point and a signed exponent to see a number."""
    digits, _, exponent = repr(float(value)).partition("e")
    return f"{digits}{'' if '.' in digits else '.0'}e{int(exponent):+}" if exponent else digits


def spell_neurons(layer: Layer, precision: str, column: int) -> Iterator[tuple[str, str]]:
    """Each neuron's weights, wrapped to start at `column` on further lines, and its threshold."""
    weights, thresholds = layer.weights, layer.thresholds
    if precision == "float32":
        weights, thresholds = shortest_float32(weights), shortest_float32(thresholds)
    return zip(_spell_rows(weights, ",\n" + " " * column), _spell_rows(thresholds[:, None], ""), strict=True)


def spell_examples(examples: Sequence[Example], column: int, as_json: bool) -> Iterator[tuple[str, str | None]]:
    """Each example's input, wrapped to start at `column`, and its output, which starts one column further."""
    if isinstance(examples, ExampleTable):
        inputs: Iterator[str]
        if examples.categories:
            inputs = (_wrapped(cells, column) for cells in _spell_labelled(examples, as_json))
        else:
            inputs = _spell_rows(examples.inputs, ",\n" + " " * column)
        outputs = _spell_rows(examples.outputs, ",\n" + " " * (column + 1))
        return ((cells, None if values[0] == "n" else values) for cells, values in zip(inputs, outputs, strict=True))
    return (
        (spell_row(e.input, column, as_json), spell_row(e.output, column + 1, as_json) if e.output else None)
        for e in examples
    )


def spell_row(values: Sequence[object], column: int, as_json: bool) -> str:
    return _wrapped([spell_flow(value, as_json, inside=True) for value in values], column)


def _spell_labelled(table: ExampleTable, as_json: bool) -> Iterator[tuple[str, ...]]:
    """Each example's input cells, spelt a column at a time."""
    columns: list[Iterator[str]] = []
    for position, cells in enumerate(table.inputs.T):
        if position in table.categories:
            spelt = [spell_flow(label, as_json, inside=True) for label in (*table.categories[position], None)]
            columns.append(map(spelt.__getitem__, np.nan_to_num(cells, nan=-1).astype(int).tolist()))
        else:
            columns.append(_spell_rows(cells[:, None], ""))
    return zip(*columns, strict=True)


def _wrapped(cells: Sequence[str], column: int) -> str:
    if len(cells) <= PER_LINE:
        return ", ".join(cells)
    lines = [", ".join(cells[start : start + PER_LINE]) for start in range(0, len(cells), PER_LINE)]
    return f",\n{' ' * column}".join(lines)


def shortest_float32(values: Array) -> Array:
    """For finite float32 values: the float64 values that have their shortest spellings."""
    single = to_float32(values).ravel()
    spelt = np.empty(single.shape)
    for start in range(0, len(single), _BLOCK_SIZE):
        block = single[start : start + _BLOCK_SIZE]
        spelt[start : start + _BLOCK_SIZE] = orjson.loads(orjson.dumps(block, option=orjson.OPT_SERIALIZE_NUMPY))
    # A reader rounds twice, to float64 and then to float32, which for 7.038531e-26 ends on the wrong neighbour.
    return np.where(to_float32(spelt) == single, spelt, single).reshape(values.shape)


def spell_flow(value: object, as_json: bool = False, inside: bool = False) -> str:
    """Any value on one line. Text `inside` brackets needs quotes more often."""
    if isinstance(value, Spelt):
        return value
    if isinstance(value, dict):
        pairs = (f"{spell_flow(k, as_json, True)}: {spell_flow(v, as_json, True)}" for k, v in value.items())
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(spell_flow(item, as_json, True) for item in value)}]"
    if isinstance(value, float):
        return spell_number(value)
    if not isinstance(value, str):
        return json.dumps(value)
    plain = _PLAIN_IN_FLOW if inside else _PLAIN
    if not as_json and value.isprintable() and plain.fullmatch(value) and value.lower() not in _NOT_TEXT:
        return value
    return _quoted(value)


def _quoted(text: str) -> str:
    quoted = json.dumps(text, ensure_ascii=False)
    if quoted.isprintable():
        return quoted
    return "".join(c if c.isprintable() or c > "\uffff" else f"\\u{ord(c):04x}" for c in quoted)


def literal_block(text: str) -> tuple[str, list[str]] | None:
    """The header and lines of a `|` block for text of several lines, where one can hold it plainly."""
    lines = text.removesuffix("\n").split("\n")
    if "\n" not in text or not lines[0] or not lines[-1] or lines[0].startswith(" "):
        return None
    if not all(line.isprintable() and not line.endswith(" ") for line in lines):
        return None
    return "|" if text.endswith("\n") else "|-", lines


def _spell_rows(matrix: Array, line_break: str) -> Iterator[str]:
    """Each row's numbers with commas between them, and `line_break` after every eighth that is not the last."""
    whole = matrix.shape[1] // PER_LINE * PER_LINE
    lines_per_row = whole // PER_LINE
    step = max(1, _BLOCK_SIZE // matrix.shape[1])
    for start in range(0, len(matrix), step):
        block = matrix[start : start + step]
        if matrix.shape[1] <= PER_LINE:
            yield from _spell_lines(block)
            continue
        lines = _spell_lines(block[:, :whole].reshape(-1, PER_LINE))
        tails = _spell_lines(block[:, whole:]) if whole < matrix.shape[1] else []
        for row in range(len(block)):
            yield line_break.join(lines[row * lines_per_row : (row + 1) * lines_per_row] + tails[row : row + 1])


def _spell_lines(matrix: Array) -> list[str]:
    """orjson spells as Python does, but for numbers that need an exponent. Those go in as null and are replaced.

    NaN, which stands for a value that an example lacks, stays null.
    """
    sizes = np.abs(matrix)
    odd = ((sizes < 1e-4) & (sizes > 0)) | ~(sizes < 1e15)
    text = orjson.dumps(np.ascontiguousarray(np.where(odd, np.nan, matrix)), option=orjson.OPT_SERIALIZE_NUMPY).decode()
    if odd.any():
        spelt = ("null" if math.isnan(value) else spell_number(value) for value in matrix[odd].tolist())
        text = "".join(chain.from_iterable(zip_longest(text.split("null"), spelt, fillvalue="")))
    return text[2:-2].replace(",", ", ").split("], [")
