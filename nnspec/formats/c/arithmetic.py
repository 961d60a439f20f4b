"""The layers in C, and the functions that run them."""

from __future__ import annotations

from textwrap import indent

from nnspec.core.activations import Activation
from nnspec.core.layer import Layer
from nnspec.core.network import Network
from nnspec.formats.c import columns, functions
from nnspec.formats.c.literals import array, number, remark, rows

_MOST_STACK_VALUES = 2**15  # Half of the 512 KB that a thread gets on macOS.

_PRELUDE = """\
#include <math.h>

#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
#error "compile this file without -ffast-math, which removes its checks for missing and infinite values"
#endif
typedef char $p_needs_64_bit_doubles[sizeof(double) >= 8 ? 1 : -1];"""

_SUMS = """\
/* Each neuron's row holds its weights and then its threshold. */
static void $p_sums(const {real} *row, const double *x, long inputs, double *y, long size)
{{
    long i = 0;
    for (; i + 1 < size; i += 2, row += 2 * (inputs + 1)) {{ /* In pairs, so that the processor overlaps them. */
        const {real} *next = row + inputs + 1;
        double first = 0.0, second = 0.0;
        for (long k = 0; k < inputs; k++) {{
            first += (double)row[k] * x[k];
            second += (double)next[k] * x[k];
        }}
        y[i] = first + (double)row[inputs];
        y[i + 1] = second + (double)next[inputs];
    }}
    if (i < size) {{
        double last = 0.0;
        for (long k = 0; k < inputs; k++) last += (double)row[k] * x[k];
        y[i] = last + (double)row[inputs];
    }}
}}"""

_EVALUATE = """\
int $p_evaluate(const double input[$P_INPUTS], double output[$P_OUTPUTS])
{
    double work[$P_WORK];
    return $p_evaluate_in(input, output, work);
}"""


def work_size(net: Network) -> int:
    """Layers take turns in two buffers."""
    return max(net.topology[::2]) + max(net.topology[1::2])


def fits_stack(net: Network) -> bool:
    return work_size(net) <= _MOST_STACK_VALUES


def definitions(net: Network) -> list[str]:
    used = {step.function for layer in net.layers for chain in layer.activation_groups() for step in chain}
    real = "float" if net.precision == "float32" else "double"
    return [
        _PRELUDE,
        *[columns.ALONG] * ("piecewise" in used or columns.needs_along(net)),
        *functions.definitions(used),
        _SUMS.format(real=real),
        *columns.read_inputs(net),
        *(part for position, layer in enumerate(net.layers, 1) for part in _layer(layer, position, real)),
        *columns.write_outputs(net),
        _evaluate_in(net),
        *[_EVALUATE] * fits_stack(net),
        *([_classify(net)] if net.classes else []),
    ]


def _layer(layer: Layer, position: int, real: str) -> list[str]:
    numbers = rows(layer.matrix.T, "f" if real == "float" else "")
    parts = [f"/* {remark(layer.name)} */\nstatic const {real} $p_weights{position}[] = {{\n{numbers}\n}};"]
    each = f"for (long i = 0; i < {layer.size}; i++)"

    def statement(step: Activation) -> str:
        points = f"$p_points{position}_{len(parts)}"
        if step.function == "piecewise":
            parts.append(columns.points_array(points, step["points"]))
        return functions.statement(step, layer.inputs, points)

    lines = [f"$p_sums($p_weights{position}, x, {layer.inputs}, y, {layer.size});"]
    if layer.overrides:
        cases = {chain: case for case, chain in enumerate(layer.activation_groups())}
        kinds = [str(cases[layer.activation_of(neuron)]) for neuron in range(layer.size)]
        parts.append(array(f"static const long $p_kinds{position}[]", kinds))
        lines += [f"{each} {{", f"    switch ($p_kinds{position}[i]) {{"]
        lines += [f"    case {case}: {' '.join(map(statement, chain))} break;" for chain, case in cases.items()]
        lines += ["    }", "}"]
    else:
        for step in layer.activation:
            if step.layer_wide:
                lines += [f"{each} y[i] *= {number(step.sharpness)};"] * (step.sharpness != 1.0)
                lines.append(f"$p_{step.function}(y, {layer.size});")
            else:
                lines.append(f"{each} {statement(step)}")
    body = indent("\n".join(lines), "    ")
    return [*parts, f"static void $p_layer{position}(const double *x, double *y)\n{{\n{body}\n}}"]


def _evaluate_in(net: Network) -> str:
    buffers = ("even", "odd")
    calls = "".join(
        f"        $p_layer{index + 1}({buffers[index % 2]}, {buffers[1 - index % 2]});\n"
        for index in range(len(net.layers))
    )
    return f"""\
int $p_evaluate_in(const double input[$P_INPUTS], double output[$P_OUTPUTS], double work[$P_WORK])
{{
    double *even = work, *odd = work + {max(net.topology[::2])};
    int status = $p_read(input, even);
    if (status == 0) {{
{calls}        status = $p_write({buffers[len(net.layers) % 2]}, output);
    }}
    for (long i = 0; status != 0 && i < $P_OUTPUTS; i++) output[i] = NAN;
    return status;
}}"""


def _classify(net: Network) -> str:
    if net.cutoff is not None:
        body = f"    return isfinite(output[0]) ? output[0] > {number(net.cutoff)} : $P_NOT_FINITE;"
    else:
        body = """\
    int best = 0;
    for (int i = 0; i < $P_OUTPUTS; i++) {
        if (!isfinite(output[i])) return $P_NOT_FINITE;
        if (output[i] > output[best]) best = i;
    }
    return best;"""
    return f"int $p_class(const double output[$P_OUTPUTS])\n{{\n{body}\n}}"
