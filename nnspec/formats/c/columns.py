"""Checking and scaling inputs and outputs, in C."""

from __future__ import annotations

import numpy as np

from nnspec.core.columns import NO_CLIP, Input
from nnspec.core.network import Network
from nnspec.formats.c.literals import array, number, rows
from nnspec.program.functions import Points

ALONG = """\
/* Straight lines through `count` pairs whose first numbers rise, continued past both ends. */
static double $p_along(double x, const double *points, long count)
{
    for (; count > 2 && x >= points[2]; count--) points += 2;
    return points[1] + (x - points[0]) / (points[2] - points[0]) * (points[3] - points[1]);
}"""

_PLAIN_INPUTS = """\
static int $p_read(const double *input, double *y)
{
    for (long i = 0; i < $P_INPUTS; i++) {
        if (!isfinite(input[i])) return $P_BAD_INPUT;
        y[i] = input[i];
    }
    return 0;
}"""

_INPUT_TYPE = """\
struct $p_column {
    double missing, low, high, offset, scale;
    long categories, count;
    const double *points;
};"""

_INPUTS = """\
static int $p_read(const double *input, double *y)
{
    for (long i = 0; i < $P_INPUTS; i++) {
        const struct $p_column *c = &$p_columns[i];
        double x = isnan(input[i]) ? c->missing : input[i];
        if (!isfinite(x)) return $P_BAD_INPUT;
        if (c->categories) {
            if (x < 0.0 || x >= (double)c->categories || x > floor(x)) return $P_BAD_INPUT;
            for (long k = 0; k < c->categories; k++) *y++ = k == (long)x;
        } else {
            x = x < c->low ? c->low : x > c->high ? c->high : x;
            *y++ = c->count ? $p_along(x, c->points, c->count) : (x - c->offset) / c->scale;
        }
    }
    return 0;
}"""


def needs_along(net: Network) -> bool:
    return not all(map(_is_plain, net.inputs)) or any(column.points for column in net.outputs)


def points_array(name: str, points: Points) -> str:
    return f"static const double {name}[] = {{\n{rows(np.array(points))}\n}};"


def read_inputs(net: Network) -> list[str]:
    """`$p_read`, which turns raw inputs into input neurons, and its tables."""
    if all(map(_is_plain, net.inputs)):
        return [_PLAIN_INPUTS]
    parts, entries = [], []
    for index, column in enumerate(net.inputs):
        points = f"$p_input_points{index}" if column.points else "0"
        if column.points:
            parts.append(points_array(points, column.points))
        numbers = map(number, (column.missing_cell, *column.bounds, column.offset, column.scale))
        entries.append(f"{{{', '.join(numbers)}, {len(column.categories)}, {len(column.points)}, {points}}}")
    return [*parts, _INPUT_TYPE, array("static const struct $p_column $p_columns[$P_INPUTS]", entries), _INPUTS]


def write_outputs(net: Network) -> list[str]:
    """`$p_write`, which turns the last layer's values into raw outputs, and its tables."""
    parts, lines = [], ""
    for index, column in enumerate(net.outputs):
        if column.points:
            name = f"$p_output_points{index}"
            parts.append(points_array(name, tuple(sorted((scaled, raw) for raw, scaled in column.points))))
            lines += f"    y[{index}] = $p_along(y[{index}], {name}, {len(column.points)});\n"
        elif column.is_scaled:
            lines += f"    y[{index}] = y[{index}] * {number(column.scale)} + {number(column.offset)};\n"
    function = f"""\
static int $p_write(double *y, double *output)
{{
{lines}    for (long i = 0; i < $P_OUTPUTS; i++) {{
        if (!isfinite(y[i])) return $P_NOT_FINITE;
        output[i] = y[i];
    }}
    return 0;
}}"""
    return [*parts, function]


def _is_plain(column: Input) -> bool:
    return not (column.is_scaled or column.categories) and column.clip == NO_CLIP and column.missing is None
