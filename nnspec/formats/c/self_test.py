"""The model's examples as a C program, behind a macro."""

from __future__ import annotations

import numpy as np

from nnspec.core.examples import expected_outputs, floors
from nnspec.core.network import Network
from nnspec.core.probes import example_cells, random_cells
from nnspec.formats.c.literals import rows
from nnspec.formats.verify import FLOAT32_TOLERANCE, output_floors
from nnspec.program.arrays import Array

_NOTHING_TO_CHECK = """\
int main(void)
{
    puts("no example has outputs to check: record some with `nnspec test --record`, and export the model again");
    return 1;
}"""

_MAIN = """\
/* A row for each example: its inputs, its outputs or else NAN, and how far each output may be off. */
static $c $t $p_examples[] = {{
{rows}
}};

int main(void)
{{
    static $t input[$P_INPUTS], output[$P_OUTPUTS], work[$P_WORK];
    const long examples = {examples};
    $c $t *next = $p_examples;
    long passed = 0;
    for (long e = 1; e <= examples; e++, next += 2 * $P_OUTPUTS) {{
        for (int i = 0; i < $P_INPUTS; i++) input[i] = *next++;
        const int status = $p_evaluate_in(input, output, work);
        int right = status == 0;
        if (status != 0) printf("example %ld: the evaluation failed with status %d\\n", e, status);
        for (int i = 0; status == 0 && i < $P_OUTPUTS; i++) {{
            const $t want = next[i], margin = next[$P_OUTPUTS + i];
            if (output[i] - want > margin || want - output[i] > margin) {{
                printf("example %ld: output[%d] is %.{digits}g instead of %.{digits}g\\n",
                       e, i, (double)output[i], (double)want);
                right = 0;
            }}
        }}
        passed += right;
    }}
    printf("%ld of %ld examples passed\\n", passed, examples);
    return passed != examples;
}}"""


def main(net: Network, real: str) -> str:
    want = expected_outputs(net)
    program = _NOTHING_TO_CHECK
    if not np.isnan(want).all():
        table = rows(np.hstack([example_cells(net), want, _margins(net, want, real)]), real)
        program = _MAIN.format(rows=table, examples=len(want), digits=9 if real == "float" else 17)
    return f"#ifdef $P_SELF_TEST\n#include <stdio.h>\n\n{program}\n#endif"


def _margins(net: Network, want: Array, real: str) -> Array:
    sizes, least = np.abs(want), floors(net, want)
    margins: Array = net.tolerance * np.maximum(least, sizes)
    if real == "float":  # At this tolerance, a floor above an output's own size would let too much pass.
        least = np.where(least < 1, np.fmax.reduce(sizes, axis=0), _usual_sizes(net))
        margins = np.maximum(margins, FLOAT32_TOLERANCE * np.maximum(least, sizes))
    return margins


def _usual_sizes(net: Network) -> Array:
    """For each output, how large it gets, but at most 1. The examples alone might all lie where it is near 0."""
    outputs = net.evaluator().run(np.vstack([example_cells(net), random_cells(net, 200)]))
    return output_floors(net, np.where(np.isfinite(outputs), outputs, 0.0))
