"""The text of CodeAbbey's puzzle "Neural Network Calculation".

A line of layer sizes, a line of weights for each neuron, the number of cases, and a line of inputs for each case.
There are no thresholds, and every neuron computes 2 / (1 + e^(-2z)) - 1, which is tanh(z).
"""

from __future__ import annotations

from nnspec import limits
from nnspec.core.activations import Activation
from nnspec.core.columns import Example
from nnspec.core.layer import Layer
from nnspec.core.network import Network
from nnspec.core.probes import example_cells
from nnspec.diagnostics import count, error, listing
from nnspec.files import Source
from nnspec.formats.base import Exported, Imported
from nnspec.formats.fixed_functions import folded_matrices, other_functions
from nnspec.formats.text.line_reader import LineReader, check_topology
from nnspec.formats.text.spelling import Rows, spell_rows

CARRIES = {"model.examples"}
HOLDS = "only tanh and bipolar_sigmoid neurons, on plain inputs and outputs"

_ACTIVATION = Activation("bipolar_sigmoid", sharpness=2.0)
_TANH_SLOPES = {"tanh": 1.0, "bipolar_sigmoid": 0.5}
"""The functions that are tanh(slope * u)."""


def read(source: Source) -> Imported:
    lines = LineReader(source.text())
    first = lines.take("the layer sizes")
    sizes = first.counts("the layer sizes", least=1)
    check_topology(sizes, first)
    layers = [Layer(lines.weights(sizes, index), None, _ACTIVATION) for index in range(len(sizes) - 1)]
    return Imported(Network(layers, examples=_cases(lines, sizes[0]) if lines.next else ()))


def cannot_hold(net: Network) -> list[str]:
    return other_functions(net, [_TANH_SLOPES] * len(net.layers))


def write(net: Network, name: str) -> Exported:
    if layers := [layer.name for layer in net.layers if layer.thresholds.any()]:
        advice = "add --constant-input to turn them into weights on one more input, fixed at 1"
        raise error("unsupported", f"the puzzle format cannot hold the thresholds of {listing(layers)}", advice)
    matrices, notes = folded_matrices(net, [_TANH_SLOPES] * len(net.layers))
    blocks: list[Rows] = [[net.topology], *(m[:, :-1] for m in matrices), [[len(net.examples)]], example_cells(net)]
    text = "".join(spell_rows(rows, " ") for rows in blocks)
    return Exported(text.encode(), notes=notes)


def _cases(lines: LineReader, inputs: int) -> list[Example]:
    line = lines.take("the number of cases")
    (cases,) = line.counts("the number of cases", 1)
    if cases * inputs > limits.PARAMETERS:
        raise limits.exceeded("the list of cases", limits.PARAMETERS, "numbers")
    rows = lines.matrix(cases, inputs, f"case {{}} of {cases}")
    advice = f"correct the number of cases on line {line.number}, or remove the rest if it is the answer"
    lines.expect_end(f"its {count(cases, 'case')}", advice)
    return [Example(tuple(row)) for row in rows.tolist()]
