"""The C export on a Cortex-M4F beside emlearn's: instructions for one row, counted under qemu, and flash."""

from __future__ import annotations

import shutil
from pathlib import Path

import numpy as np

import nnspec
from benchmarks import cortex_m
from benchmarks.measure import require_agreement
from benchmarks.models import label, network
from nnspec.formats import c

_ACAS_XU = (5, 50, 50, 50, 50, 50, 50, 5)
_CASES = [(_ACAS_XU, "relu"), ((16, 32, 16, 4), "relu"), ((16, 32, 16, 4), "tanh"), ((3, 7, 2), "relu")]

_MAIN = """\
#include <stdio.h>
{declarations}
volatile int rows = ROWS;
int main(void)
{{
    static const {real} input[] = {{{row}}};
    static {real} output[{outputs}];
    for (int i = 0; i < rows; i++) if ({call}) return 1;
    for (int i = 0; PRINT && i < {outputs}; i++) printf("%.9g\\n", (double)output[i]);
    return 0;
}}
"""


def run(folder: Path) -> None:
    if missing := [program for program in cortex_m.PROGRAMS if not shutil.which(program)]:
        print(f"\nC on a Cortex-M4F: not measured, for want of {', '.join(missing)}")
        return
    print("\nC on a Cortex-M4F at -O2: instructions for one row, and flash. ACAS Xu's shape has a target of 48,000.\n")
    print("| Case | nnspec, float32 | The same with -std=c99 | nnspec, double | emlearn, without scaling |")
    print("|---|---|---|---|---|")
    for topology, activation in _CASES:
        plain = network(topology, activation)
        plain = plain.replace(layers=[*plain.layers[:-1], plain.layers[-1].replace(activation="identity")])
        # As in ACAS Xu, each input is clipped and scaled, and each output scaled.
        inputs = [nnspec.Input(offset=i, scale=i + 2, clip=(-i - 9, i + 9)) for i in range(topology[0])]
        net = plain.replace(inputs=inputs, outputs=[nnspec.Output(offset=7.5, scale=370)] * topology[-1])
        results = [_ours(folder, net, "float"), _ours(folder, net, "float", "-std=c99"), _ours(folder, net, "double")]
        results.append(_emlearn(folder, plain))
        cells = [f"{executed:,}, {flash / 1024:.1f} KB" for executed, flash in results]
        cells[-1] += f" ({results[-1][0] / results[0][0]:.3g}x)"
        print(f"| {label(topology)} {activation} | {' | '.join(cells)} |", flush=True)


def _ours(folder: Path, net: nnspec.Network, real: str, *flags: str) -> tuple[int, int]:
    (folder / "model.c").write_bytes(c.write(net, "model", "float32" if real == "float" else None).data)
    declarations = '#define MODEL_DECLARATIONS_ONLY\n#include "model.c"'
    return _measure(folder, net, real, declarations, "model_evaluate(input, output)", *flags)


def _emlearn(folder: Path, net: nnspec.Network) -> tuple[int, int]:
    import emlearn.net

    activations = [layer.activation[0].function for layer in net.layers]
    weights, biases = [layer.weights.T for layer in net.layers], [layer.thresholds for layer in net.layers]
    (folder / "model.c").write_text(emlearn.net.c_generate_net_loadable(activations, weights, biases, "model"))
    declarations = "#include <stdint.h>\nint32_t model_regress(const float *, int32_t, float *, int32_t);"
    call = f"model_regress(input, {len(net.inputs)}, output, {len(net.outputs)})"
    return _measure(folder, net, "float", declarations, call, f"-I{emlearn.includedir}")


def _measure(
    folder: Path, net: nnspec.Network, real: str, declarations: str, call: str, *flags: str
) -> tuple[int, int]:
    """What one row adds to the instructions, and the model to the flash of a program that does not call it."""
    row = np.linspace(-0.9, 0.8, len(net.inputs))

    def program(rows: int, call: str = call, prints: bool = False) -> Path:
        parts = {"row": ", ".join(map(str, row)), "outputs": len(net.outputs), "call": call}
        (folder / "main.c").write_text(_MAIN.format(declarations=declarations, real=real, **parts))
        trimmed = ("-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections,--undefined=vectors")
        return cortex_m.build(folder, *flags, *trimmed, f"-DROWS={rows}", f"-DPRINT={prints:d}", "main.c", "model.c")

    require_agreement(net(row), list(map(float, cortex_m.run(program(1, prints=True)).stdout.split())), 1e-3)
    executed = cortex_m.instructions(program(1)) - cortex_m.instructions(program(0))
    return executed, cortex_m.flash_bytes(program(1)) - cortex_m.flash_bytes(program(1, "0"))
