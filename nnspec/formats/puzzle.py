"""The text of CodeAbbey's puzzle "Neural Network Calculation".

A line of layer sizes, a line of weights for each neuron, the number of cases, and a line of inputs for each case.
There are no thresholds, and every neuron computes 2 / (1 + e^(-2z)) - 1, which is tanh(z).
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from nnspec import limits
from nnspec.core.activations import Activation, describe
from nnspec.core.arrays import Array
from nnspec.core.columns import NO_CLIP, Example
from nnspec.core.layer import Layer
from nnspec.core.names import default_layer_name
from nnspec.core.network import Network
from nnspec.core.probes import example_cells
from nnspec.diagnostics import count, error, listing
from nnspec.files import Source
from nnspec.formats.base import Exported, Imported
from nnspec.formats.lines import Lines, check_topology, spell_rows

_ACTIVATION = Activation("bipolar_sigmoid", sharpness=2.0)
_TANH_SLOPES = {"tanh": 1.0, "bipolar_sigmoid": 0.5}
"""The functions that are tanh(slope * u)."""


def read(source: Source) -> Imported:
    lines = Lines(source.text())
    first = lines.take("the layer sizes")
    sizes = first.counts("the layer sizes", least=1)
    check_topology(sizes, first)
    layers = []
    for index, (before, size) in enumerate(pairwise(sizes)):
        name = default_layer_name(index, len(sizes) - 1)
        neuron = f"{name}.{'y' if name == 'output' else 'n'}{{}}"
        layers.append(Layer(lines.matrix(size, before, f"the weights of {neuron}"), None, _ACTIVATION))
    return Imported(Network(layers, examples=_cases(lines, sizes[0]) if lines.next else ()))


def write(net: Network, name: str) -> Exported:
    if features := list(_unheld(net)):
        advice = "it holds only tanh and bipolar_sigmoid neurons on plain inputs and outputs"
        raise error("unsupported", f"the puzzle format cannot hold {'; '.join(features)}", advice)
    if layers := [layer.name for layer in net.layers if layer.thresholds.any()]:
        advice = "add --constant-input to turn them into weights on one more input, fixed at 1"
        raise error("unsupported", f"the puzzle format cannot hold the thresholds of {listing(layers)}", advice)
    matrices = [_tanh_weights(layer) for layer in net.layers]
    folded = any(not np.array_equal(m, layer.weights) for m, layer in zip(matrices, net.layers, strict=True))
    blocks = [[net.topology], *matrices, [[len(net.examples)]], example_cells(net)]
    text = "".join(spell_rows(rows, " ") for rows in blocks)
    return Exported(text.encode(), ("examples",), ("folded sharpness into the weights",) if folded else ())


def _cases(lines: Lines, inputs: int) -> list[Example]:
    line = lines.take("the number of cases")
    (cases,) = line.counts("the number of cases", 1)
    if cases * inputs > limits.PARAMETERS:
        raise limits.exceeded("the list of cases", limits.PARAMETERS, "numbers")
    rows = lines.matrix(cases, inputs, f"case {{}} of {cases}")
    lines.expect_end(f"its {count(cases, 'case')}", f"correct the number of cases on line {line.number}")
    return [Example(tuple(row)) for row in rows.tolist()]


def _unheld(net: Network) -> Iterator[str]:
    """What would change the function if it were left out, apart from thresholds."""
    for layer in net.layers:
        for chain in layer.activation_groups():
            if len(chain) > 1 or chain[0].function not in _TANH_SLOPES:
                yield f"the activation {describe(chain)} in {layer.name}"
                break
    features = {
        "categories": [column.name for column in net.inputs if column.categories],
        "`missing`": [column.name for column in net.inputs if column.missing is not None],
        "clipping": [column.name for column in net.inputs if column.clip != NO_CLIP],
        "scaling": [column.name for column in net.inputs + net.outputs if column.is_scaled],
    }
    yield from (f"the {feature} of {listing(names)}" for feature, names in features.items() if names)
    if net.classes:
        yield "classes"


def _tanh_weights(layer: Layer) -> Array:
    factors = np.empty((layer.size, 1))
    for (activation,), neurons in layer.activation_groups().items():
        factors[neurons] = activation.sharpness * _TANH_SLOPES[activation.function]
    with np.errstate(over="ignore"):
        weights: Array = layer.weights * factors
    if not np.isfinite(weights).all():
        raise error("unsupported", f"a weight of {layer.name} times its sharpness is too large for float64")
    return weights
