"""Random models for the laws of the PMML and C exports."""

import numpy as np
from hypothesis import strategies as st

from nnspec import Layer, Network
from nnspec.core.activations import Activation
from nnspec.core.columns import Input, Output
from nnspec.core.probes import all_probes
from nnspec.program.functions import FUNCTIONS

AWKWARD_TEXT = [
    "*/ end /* start",
    "tri??/graph??=",
    "two\nlines\r\tand a tab",
    'a "quote", an \' and a \\',
    "<b>&amp;]]></b>",
    " Größe 温度 🙂 ",
    "%s%n $p ${P} {0}\\",
    "é1",
]


def random_activation(function, rng):
    low, high = sorted(rng.normal(size=2))
    settings = {
        "clamp": {"min": low, "max": high},
        "step": {"at": rng.normal() / 3, "low": low, "high": high, "inclusive": rng.random() < 0.5},
        "piecewise": {"points": np.column_stack([np.cumsum(rng.uniform(0.2, 1, 4)) - 1.5, rng.normal(size=4)])},
        "leaky_relu": {"alpha": rng.normal()},
        "elu": {"alpha": rng.uniform(0.5, 2)},
    }
    return Activation(function, sharpness=rng.choice([1.0, 1.0, 0.7, -1.3]), **settings.get(function, {}))


def random_scaling(rng):
    points = np.cumsum(rng.uniform(0.3, 2, (3, 2)), axis=0) * [1, rng.choice([-1, 1])] - [3, 0]
    line = {"offset": rng.normal() * 5, "scale": rng.choice([-1, 1]) * rng.uniform(0.5, 3)}
    return [{}, line, {"points": points}][rng.integers(3)]


def random_input(name, rng):
    if rng.random() < 0.3:
        labels = [("red", "green", "dark blue"), (3, -1, 10), ("a", 2)][rng.integers(3)]
        return Input(name, categories=labels, missing=labels[1] if rng.random() < 0.5 else None)
    clip = [(None, None), (-1.5, 2.0), (None, 0.5), (-0.5, None)][rng.integers(4)]
    return Input(name, **random_scaling(rng), clip=clip, missing=rng.normal() * 2 if rng.random() < 0.5 else None)


def random_model(seed, functions):
    """Every kind of column, chains of `functions`, and layers whose neurons each have their own."""
    rng = np.random.default_rng(seed)
    mixable = [name for name in functions if not FUNCTIONS[name].layer_wide]

    def chain(names):
        # A normalisation of signed values is near 0 / 0 too often for a comparison to say anything.
        steps = [random_activation(str(name), rng) for name in rng.choice(names, rng.integers(1, 3))]
        return [s for step in steps for s in ["sigmoid"] * (step.function == "simplemax") + [step]]

    inputs = [random_input(f"in {index}", rng) for index in range(rng.integers(1, 5))]
    before, layers = sum(column.width for column in inputs), []
    for size in rng.integers(1, 5, rng.integers(1, 4)).tolist():
        mixed = rng.random() < 0.3
        own = {neuron: chain(mixable) for neuron in range(1, size)} if mixed else {}
        weights = rng.normal(size=(size, before)) / (2 * before)
        layers.append(Layer(weights, rng.normal(size=size) / 2, chain(mixable if mixed else functions), overrides=own))
        before = size
    outputs = [Output(**random_scaling(rng)) for _ in range(before)]
    settings = {"precision": "float32" if rng.random() < 0.3 else "float64"}
    if rng.random() < 0.5:
        labels = [["no", "yes", "perhaps", "never"], [7, 0, -2, 1]][rng.integers(2)]
        settings |= {"classes": labels[: max(before, 2)], "cutoff": rng.normal() / 2 if before == 1 else None}
    return Network(layers, inputs=inputs, outputs=outputs, **settings)


def models(functions):
    return st.integers(0, 2**32).map(lambda seed: random_model(seed, functions))


def finite_probes(net, rows=40):
    """Cells, and the model's outputs on them, where those are finite and of a size that can be compared."""
    cells = all_probes(net, rows)
    outputs = net.evaluator().run(cells)
    usable = (np.abs(outputs) < 1e6).all(axis=1)
    return cells[usable], outputs[usable]
