"""The table of functions in C: a formula is run on expressions, which are then written out as a C function."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from math import sqrt
from textwrap import indent

import numpy as np

from nnspec.formats.c.literals import number
from nnspec.formats.c.source import Source
from nnspec.formats.symbolic import Symbolic
from nnspec.program.operations import Apply
from nnspec.program.primitives import Math, Points, Value

_CHOICE, _COMPARISON, _SUM, _PRODUCT, _SIGN, _ATOM = range(6)
"""How tightly an expression binds."""
_BINDING = {"+": _SUM, "-": _SUM, "*": _PRODUCT, "/": _PRODUCT}
_LONGEST_EXPRESSION = 70

_ALONG = """\
/* Straight lines through `count` pairs whose first numbers rise, continued past both ends. */
static $t @($t u, $c $t *points, int count)
{{
    while (count > 2) {{
        int half = count / 2;
        if (u >= points[2 * half]) points += 2 * half, count -= half;
        else count = half + 1;
    }}
    return points[1] + {};
}}"""

_FOR_AVR = """\
#ifdef __AVR__ /* Its library lacks these two. */
#define expm1f(u) (tanhf(0.5f * (u)) * (expf(u) + 1.0f))
#define log1pf(u) (logf(1.0f + (u)) - (fabsf(u) < 0.5f ? ((1.0f + (u)) - 1.0f - (u)) / (1.0f + (u)) : 0.0f))
#endif"""


def define_function(source: Source, op: Apply) -> str:
    """Returns the name of `real f(u)` or, for a layer-wide function, of `void f(x, y, size)`. y may be x."""
    math = _CMath(source)
    result = op.formula(math, Expression(math, "x[i]" if op.function.layer_wide else "u", varies=True))
    body = _Body(result)
    if op.function.layer_wide:
        signature = "void @(const $t *x, $t *y, int size)"
        body.add_loop("y[i] = {};", result)
    else:
        signature = "$t @($t u)"
        body.lines.append(f"return {body.spell(result, body.lines, {})};")
    lines = indent("\n".join(body.lines), "    ")
    return source.define(op.function.name, f"static {signature}\n{{\n{lines}\n}}")


@dataclass(frozen=True, eq=False)
class Expression(Symbolic):
    math: _CMath
    template: str
    """With `{}` for each operand."""
    operands: tuple[Expression, ...] = ()
    varies: bool = False
    """Whether it differs between the values of a layer."""
    binding: int = _ATOM
    start: str = ""
    """If set, this combines all values of a layer: `template` is then a statement that updates the total `{0}`."""

    def operate(self, symbol: str, *operands: Value) -> Expression:
        if symbol == "neg":
            return self.math.combine("-{}", *operands, binding=_SIGN)
        if symbol == "*" and self.math.source.in_order:
            return self.math.combine(self.math.source.product("{}", "{}"), *operands)
        return self.math.combine(f"{{}} {symbol} {{}}", *operands, binding=_BINDING.get(symbol, _COMPARISON))


def _library(name: str) -> Callable[[_CMath, Value], Value]:
    return lambda self, u: self.call(name, u)


class _CMath(Math):
    def __init__(self, source: Source) -> None:
        self.source = source
        self.epsilon = float(np.finfo(np.float32 if source.real == "float" else np.float64).eps)

    def combine(self, template: str, *operands: Value, binding: int = _ATOM) -> Expression:
        parts = tuple(
            x if isinstance(x, Expression) else Expression(self, number(x, self.source.real)) for x in operands
        )
        return Expression(self, template, parts, any(part.varies for part in parts), binding)

    def call(self, name: str, u: Value) -> Expression:
        if self.source.real == "double":
            return self.combine(f"{name}({{}})", u)
        if name in ("expm1", "log1p"):
            self.source.define("for_avr", _FOR_AVR)
        return self.combine(f"{name}f({{}})", u)

    exp, expm1, log, log1p = map(_library, ("exp", "expm1", "log", "log1p"))  # type: ignore[assignment]
    sqrt, tanh, sin, abs = map(_library, ("sqrt", "tanh", "sin", "fabs"))  # type: ignore[assignment]

    def where(self, condition: Value, then: Value, otherwise: Value) -> Value:
        return self.combine("{} ? {} : {}", condition, then, otherwise, binding=_CHOICE)

    def normal(self, u: Value) -> Value:
        if self.source.real == "float":  # The polynomial is quicker than erfcf, which AVR lacks.
            return super().normal(u)
        return 0.5 * self.call("erfc", -u / sqrt(2))

    def along(self, u: Value, points: Points) -> Value:
        rise = self.source.product("(u - points[0]) / (points[2] - points[0])", "(points[3] - points[1])")
        along = self.source.define("along", _ALONG.format(rise))
        return self.combine(f"{along}({{}}, {self.source.table('points', np.array(points))}, {len(points)})", u)

    def sum(self, u: Value) -> Value:
        return Expression(self, "{0} += {1};", (u,), start="0")

    def largest(self, u: Value) -> Value:
        return Expression(self, "if ({1} > {0}) {0} = {1};", (u,), start=number(-np.inf, self.source.real))

    def count(self, u: Value) -> Value:
        return Expression(self, "($t)size")


class _Body:
    """The statements of a function. An expression gets a variable if it is long or is needed more than once."""

    def __init__(self, result: Expression) -> None:
        self.lines: list[str] = []
        self._names: dict[Expression, str] = {}
        """The variables outside any loop."""
        self._variables = 0
        self._uses: Counter[Expression] = Counter()
        self._count_uses(result)

    def add_loop(self, statement: str, value: Expression) -> None:
        """A loop over the layer, with `{}` in `statement` for the value."""
        inner: list[str] = []
        inner.append(statement.replace("{}", self.spell(value, inner, {})))
        loop = "for (int i = 0; i < size; i++)"
        self.lines += [f"{loop} {inner[0]}"] if len(inner) == 1 else [f"{loop} {{", *("    " + s for s in inner), "}"]

    def spell(self, x: Expression, lines: list[str], names: dict[Expression, str], needs: int = _CHOICE) -> str:
        """The text for x, once the variables that it reads are in `lines`. `needs` is how tightly it must bind."""
        if not x.varies:
            lines, names = self.lines, self._names
        if not x.operands or x in names:
            return names.get(x, x.template)
        if x.start:
            names[x] = total = self._declare(lines, "$t", x.start)
            self.add_loop(x.template.format(total, "{}"), x.operands[0])
            return total
        # Only the left operand of + - * / may bind as loosely as its operator. A call's arguments bind freely.
        inner = _CHOICE if x.binding == _ATOM else x.binding + 1
        first = x.binding if x.binding in (_SUM, _PRODUCT) else inner
        text = x.template.format(
            *(self.spell(y, lines, names, inner if i else first) for i, y in enumerate(x.operands))
        )
        if self._uses[x] > 1 or (self._uses[x] and len(text) > _LONGEST_EXPRESSION):
            names[x] = self._declare(lines, "const int" if x.binding == _COMPARISON else "const $t", text)
            return names[x]
        return text if x.binding >= needs else f"({text})"

    def _declare(self, lines: list[str], type: str, value: str) -> str:
        self._variables += 1
        lines.append(f"{type} v{self._variables} = {value};")
        return f"v{self._variables}"

    def _count_uses(self, x: Expression) -> None:
        for operand in x.operands:
            if not self._uses[operand]:
                self._count_uses(operand)
            self._uses[operand] += x.template.count("{1}") or 1
