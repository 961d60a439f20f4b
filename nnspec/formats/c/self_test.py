"""The model's examples as a C program, behind a macro."""

from __future__ import annotations

import math
from collections.abc import Iterable

from nnspec.core.network import Network
from nnspec.core.probes import example_cells
from nnspec.formats.c.literals import array, number

_NOTHING_TO_CHECK = """\
int main(void)
{
    puts("no example has outputs to check: record some with `nnspec test --record`, and export the model again");
    return 1;
}"""

_MAIN = """\
int main(void)
{{
    static double output[$P_OUTPUTS], work[$P_WORK];
    const long examples = {examples};
    long passed = 0;
    for (long e = 0; e < examples; e++) {{
        int status = $p_evaluate_in($p_example_inputs[e], output, work);
        int right = status == 0;
        if (status != 0) printf("example %ld: the evaluation failed with status %d\\n", e + 1, status);
        for (long i = 0; status == 0 && i < $P_OUTPUTS; i++) {{
            double want = $p_example_outputs[e][i];
            if (!isnan(want) && fabs(output[i] - want) > {tolerance} * fmax(1.0, fabs(want))) {{
                printf("example %ld: output[%ld] is %.17g instead of %.17g\\n", e + 1, i, output[i], want);
                right = 0;
            }}
        }}
        passed += right;
    }}
    printf("%ld of %ld examples passed\\n", passed, examples);
    return passed != examples;
}}"""


def main(net: Network) -> str:
    parts = [_NOTHING_TO_CHECK]
    if any(example.output for example in net.examples):
        unknown = [math.nan] * len(net.outputs)
        parts = [
            _table("$p_example_inputs[][$P_INPUTS]", example_cells(net).tolist()),
            "/* NAN where an example gives no outputs. */\n"
            + _table("$p_example_outputs[][$P_OUTPUTS]", [example.output or unknown for example in net.examples]),
            _MAIN.format(examples=len(net.examples), tolerance=number(net.tolerance)),
        ]
    return "\n\n".join(["#ifdef $P_SELF_TEST\n#include <stdio.h>", *parts]) + "\n#endif"


def _table(name: str, rows: Iterable[Iterable[float]]) -> str:
    return array(f"static const double {name}", [f"{{{', '.join(map(number, row))}}}" for row in rows])
