"""A program as one C function, whose values all lie in the array `work`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import groupby
from textwrap import indent

import numpy as np

from nnspec.core.network import Network
from nnspec.diagnostics import KeyPath, count
from nnspec.formats.c.formulas import define_function
from nnspec.formats.c.literals import number, remark
from nnspec.formats.c.source import Source
from nnspec.program.arrays import Array
from nnspec.program.operations import (
    Apply,
    Arithmetic,
    Cells,
    Clip,
    Concatenate,
    Dense,
    Fill,
    Gather,
    OneHot,
    OneToOne,
    Operation,
    handler,
)

_FUSED = """\
#ifdef __FP_FAST_FMAF /* One instruction for both steps, which -std=c99 would not allow otherwise. */
#define $P_MULTIPLY_ADD(a, b, c) __builtin_fmaf(a, b, c)
#else
#define $P_MULTIPLY_ADD(a, b, c) ((a) * (b) + (c))
#endif"""

_DENSE = """\
/* Each neuron's row holds its weights and then its threshold. Four neurons at a time share the loading of x. */
static void @($c {stored} *row, const $t *x, int inputs, $t *y, int size)
{{
    const int stride = inputs + 1;
    for (; size >= 4; size -= 4, row += 4 * stride) {{
        $c {stored} *a = row, *b = a + stride, *c = b + stride, *d = c + stride;
        $t sum_a = 0, sum_b = 0, sum_c = 0, sum_d = 0;
        for (int k = 0; k < inputs; k++) {{
            sum_a = {a};
            sum_b = {b};
            sum_c = {c};
            sum_d = {d};
        }}
        *y++ = sum_a + {cast}a[inputs];
        *y++ = sum_b + {cast}b[inputs];
        *y++ = sum_c + {cast}c[inputs];
        *y++ = sum_d + {cast}d[inputs];
    }}
    for (; size > 0; size--, row += stride) {{
        $t sum_row = 0;
        for (int k = 0; k < inputs; k++) sum_row = {row};
        *y++ = sum_row + {cast}row[inputs];
    }}
}}"""

_ONE_HOT = """\
/* Returns whether x is a position below `size`. Any other whole number stands for `unknown`, unless that is -1. */
static int @($t x, int unknown, $t *y, int size)
{{
    const int position = x >= 0 && x < ($t)size ? (int)x : unknown;
    for (int i = 0; i < size; i++) y[i] = ($t)(i == position);
    return position >= 0 && x <= {floor}(x);
}}"""

_STEMS = {"+": "shifts", "-": "offsets", "*": "factors", "/": "scales"}


class Place(int):
    """Where an operation's values start in `work`."""

    @property
    def pointer(self) -> str:
        return f"work + {self:d}" if self else "work"

    def at(self, index: str = "i") -> str:
        return f"work[{self:d} + {index}]" if self else f"work[{index}]"


class Evaluation:
    def __init__(self, net: Network, real: str, starts: Sequence[int]) -> None:
        self.net, self.places = net, list(map(Place, starts))
        self.source = Source(real, net.program.in_order)
        self.stored = "float" if net.precision == "float32" else real
        """The type of the weights."""
        self.cast = "" if self.stored == real else "(double)"

    def definitions(self) -> list[str]:
        """All that is static in the file, ending with `$p_run`."""
        program, lines, path = self.net.program, [], None
        for position, op in enumerate(program.operations):
            if op.path != path:
                path = op.path
                lines += ["", f"/* {self._title(path)} */"]
            sources = [self.places[source] for source in op.sources]
            lines += handler(_HANDLERS, op)(self, op, self.places[position], *sources)
            if position == program.input_neurons:  # A missing cell, or one outside a transform's domain, is NaN here.
                lines.append(_each(op.width, f"if (isnan({self.places[position].at()})) return $P_BAD_INPUT;"))
        last = self.places[-1].at()
        lines += [
            "",
            _each("$P_OUTPUTS", f"if (!isfinite({last})) return $P_NOT_FINITE;"),
            _each("$P_OUTPUTS", f"output[i] = {last};"),
            "return 0;",
        ]
        body = indent("\n".join(lines[1:]), "    ")
        return [*self.source.parts, f"static int $p_run(const $t *input, $t *output, $t *work)\n{{\n{body}\n}}"]

    def _title(self, path: KeyPath) -> str:
        if path[0] != "layers":
            return f"The {path[0]}"
        return f"Layer {int(path[1]) + 1}, {remark(self.net.layers[int(path[1])].name)}"

    def constants(self, stem: str, values: Array) -> str:
        """The text for value i's constant: a number if all have the same, else an entry of a table."""
        if (values == values[0]).all():
            return number(values[0], self.source.real)
        return self.source.table(stem, values) + "[i]"

    def weights(self, op: Dense | OneToOne) -> str:
        rows = np.column_stack([op.weights, op.thresholds])
        layer, weights = int(op.path[1]) + 1, count(op.weights.shape[1], "weight")
        comment = f"Layer {layer} has {count(op.width, 'neuron')}. Each starts a line, with {weights} and a threshold."
        return self.source.table(f"weights{layer}", rows, self.stored, comment)


def _each(size: int | str, statement: str) -> str:
    """The statement for each i, where i appears only at the end of a subscript."""
    if size == 1:
        return statement.replace(" + i]", "]").replace("[i]", "[0]")
    return f"for (int i = 0; i < {size}; i++) {statement}"


def _cells(c: Evaluation, op: Cells, y: Place) -> list[str]:
    return [
        _each("$P_INPUTS", "if (isinf(input[i])) return $P_BAD_INPUT;"),
        _each("$P_INPUTS", f"{y.at()} = input[i];"),
    ]


def _fill(c: Evaluation, op: Fill, y: Place, x: Place) -> list[str]:
    return [_each(op.width, f"{y.at()} = isnan({x.at()}) ? {c.constants('missing', op.fills)} : {x.at()};")]


def _clip(c: Evaluation, op: Clip, y: Place, x: Place) -> list[str]:
    clip = c.source.define(
        "clip", "static $t @($t u, $t low, $t high)\n{\n    return u < low ? low : u > high ? high : u;\n}"
    )
    low, high = c.constants("lows", op.lows), c.constants("highs", op.highs)
    return [_each(op.width, f"{y.at()} = {clip}({x.at()}, {low}, {high});")]


def _arithmetic(c: Evaluation, op: Arithmetic, y: Place, x: Place) -> list[str]:
    constant = c.constants(_STEMS[op.symbol], op.constants)
    result = c.source.product(x.at(), constant) if op.symbol == "*" else f"{x.at()} {op.symbol} {constant}"
    return [_each(op.width, f"{y.at()} = {result};")]


def _one_hot(c: Evaluation, op: OneHot, y: Place, x: Place) -> list[str]:
    one_hot = c.source.define("one_hot", _ONE_HOT.format(floor="floorf" if c.source.real == "float" else "floor"))
    lines = []
    for size, run in groupby(enumerate(c.net.inputs), lambda pair: op.categories[pair[0]]):
        columns = list(run)
        if not size:  # Neighbouring columns of numbers.
            lines.append(_each(len(columns), f"{y.at()} = {Place(x + columns[0][0]).at()};"))
            y = Place(y + len(columns))
            continue
        for index, column in columns:
            unknown = -1 if column.unknown is None else column.position(column.unknown)
            lines.append(f"if (!{one_hot}(work[{x + index}], {unknown}, {y.pointer}, {size})) return $P_BAD_INPUT;")
            y = Place(y + size)
    return lines


def _dense(c: Evaluation, op: Dense, y: Place, x: Place) -> list[str]:
    def added(row: str) -> str:
        if c.source.real == "float" and not c.source.in_order:
            c.source.define("fused", _FUSED)
            return f"$P_MULTIPLY_ADD({row}[k], x[k], sum_{row})"
        return f"sum_{row} + {c.source.product(f'{c.cast}{row}[k]', 'x[k]')}"

    sums = {row: added(row) for row in ("a", "b", "c", "d", "row")}
    dense = c.source.define("dense", _DENSE.format(stored=c.stored, cast=c.cast, **sums))
    return [f"{dense}({c.weights(op)}, {x.pointer}, {op.weights.shape[1]}, {y.pointer}, {op.width});"]


def _one_to_one(c: Evaluation, op: OneToOne, y: Place, *sources: Place) -> list[str]:
    if (op.weights == 1).all() and not op.thresholds.any():
        return [_each(op.width, f"{y.at()} = {' + '.join(x.at() for x in sources)};")]
    terms = [c.source.product(f"{c.cast}row[{k}]", x.at()) for k, x in enumerate(sources)]
    return [
        f"for (int i = 0; i < {op.width}; i++) {{",
        f"    $c {c.stored} *row = {c.weights(op)} + {len(sources) + 1} * i;",
        f"    {y.at()} = {' + '.join(terms)} + {c.cast}row[{len(sources)}];",
        "}",
    ]


def _apply(c: Evaluation, op: Apply, y: Place, x: Place) -> list[str]:
    function = define_function(c.source, op)
    if op.function.layer_wide:
        return [f"{function}({x.pointer}, {y.pointer}, {op.width});"]
    return [_each(op.width, f"{y.at()} = {function}({x.at()});")]


def _gather(c: Evaluation, op: Gather, y: Place, x: Place) -> list[str]:
    if (np.diff(op.positions) == 1).all():
        return [_each(op.width, f"{y.at()} = {Place(x + op.positions[0]).at()};")]
    return [_each(op.width, f"{y.at()} = {x.at(c.source.table('positions', op.positions, 'int') + '[i]')};")]


def _concatenate(c: Evaluation, op: Concatenate, y: Place, *sources: Place) -> list[str]:
    lines = []
    for width, x in zip(op.widths, sources, strict=True):
        lines.append(_each(width, f"{y.at()} = {x.at()};"))
        y = Place(y + width)
    return lines


_HANDLERS: dict[type[Operation], Callable[..., list[str]]] = {
    Cells: _cells,
    Fill: _fill,
    Clip: _clip,
    Arithmetic: _arithmetic,
    OneHot: _one_hot,
    Dense: _dense,
    OneToOne: _one_to_one,
    Apply: _apply,
    Gather: _gather,
    Concatenate: _concatenate,
}
"""Each gives the statements for an operation, from the places of its values and of its sources'."""
