"""The activation functions in C. Like those of `core.functions`, they pass NaN on and never overflow needlessly."""

from __future__ import annotations

from collections.abc import Iterable
from textwrap import indent

from nnspec.core.activations import Activation
from nnspec.formats.c.literals import number
from nnspec.program.functions import FUNCTIONS

# A body reads `u`, and the function's parameters under their own names.
BODIES = {
    "identity": "return u;",
    "mean": "return u / weights;",
    "clamp": "return u < min ? min : u > max ? max : u;",
    "step": "return isnan(u) ? u : (inclusive ? u >= at : u > at) ? high : low;",
    "piecewise": (
        "if (u < points[0]) return below;\n"
        "if (u > points[2 * count - 2]) return above;\n"
        "return $p_along(u, points, count);"
    ),
    "sigmoid": "return 1.0 / (1.0 + exp(-u));",
    "bipolar_sigmoid": "return tanh(0.5 * u);",
    "tanh": "return tanh(u);",
    "exp": "return exp(u);",
    "sine": "return sin(u);",
    "softsign": "return isinf(u) ? copysign(1.0, u) : u / (1.0 + fabs(u));",
    "gaussian": "return exp(-u * u);",
    "relu": "return u < 0.0 ? 0.0 : u;",
    "leaky_relu": "return u > 0.0 ? u : alpha * u;",
    "elu": "return u > 0.0 ? u : alpha * expm1(u);",
    "gelu": "return u < -1e30 ? 0.0 : u * (0.5 * erfc(-u / sqrt(2.0)));",
    "silu": "return u < -1e30 ? 0.0 : u / (1.0 + exp(-u));",
    "softplus": "return (u < 0.0 ? 0.0 : u) + log1p(exp(-fabs(u)));",
    # These overwrite the layer's `size` values.
    "softmax": (
        "double top = u[0], sum = 0.0;\n"
        "for (long i = 1; i < size; i++) top = fmax(top, u[i]);\n"
        "for (long i = 0; i < size; i++) sum += u[i] = exp(u[i] - top);\n"
        "for (long i = 0; i < size; i++) u[i] /= sum;"
    ),
    "log_softmax": (
        "double top = u[0], sum = 0.0;\n"
        "for (long i = 1; i < size; i++) top = fmax(top, u[i]);\n"
        "for (long i = 0; i < size; i++) sum += exp(u[i] -= top);\n"
        "sum = log(sum);\n"
        "for (long i = 0; i < size; i++) u[i] -= sum;"
    ),
    "simplemax": (
        "double top = 0.0, sum = 0.0;\n"
        "int exponent = 0;\n"
        "for (long i = 0; i < size; i++) top = fmax(top, fabs(u[i]));\n"
        "if (isfinite(top)) (void)frexp(top, &exponent); /* Dividing by it keeps the sum from overflowing. */\n"
        "for (long i = 0; i < size; i++) sum += u[i] = ldexp(u[i], -exponent);\n"
        "for (long i = 0; i < size; i++) u[i] /= sum;"
    ),
}


def definitions(functions: Iterable[str]) -> list[str]:
    return [f"static {_signature(name)}\n{{\n{indent(BODIES[name], '    ')}\n}}" for name in sorted(functions)]


def statement(activation: Activation, weights: int, points: str) -> str:
    """Apply a function that is not layer-wide to `y[i]`. `points` names the array of a piecewise one."""
    if activation.function == "piecewise":
        arguments = [points, str(len(activation["points"])), *map(number, activation["outside"])]
    elif activation.function == "mean":
        arguments = [number(weights)]
    else:
        arguments = [str(int(v)) if isinstance(v, bool) else number(v) for _, v in activation.parameters]
    u = "y[i]" if activation.sharpness == 1.0 else f"{number(activation.sharpness)} * y[i]"
    return f"y[i] = $p_{activation.function}({', '.join([u, *arguments])});"


def _signature(name: str) -> str:
    if FUNCTIONS[name].layer_wide:
        return f"void $p_{name}(double *u, long size)"
    if name == "piecewise":
        parameters = ["const double *points", "long count", "double below", "double above"]
    elif name == "mean":
        parameters = ["double weights"]
    else:
        defaults = FUNCTIONS[name].parameters
        parameters = [f"{'int' if isinstance(value, bool) else 'double'} {key}" for key, value in defaults.items()]
    return f"double $p_{name}({', '.join(['double u', *parameters])})"
