"""Random models for the laws of the exports."""

import numpy as np
from hypothesis import strategies as st
from support import all_probes

from nnspec import Layer, Network
from nnspec.core.activations import Activation
from nnspec.core.columns import Input, Output
from nnspec.program.functions import FUNCTIONS, TRANSFORMS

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
        "layer_norm": {"epsilon": 0.01},
        "elu": {"alpha": rng.uniform(0.5, 2)},
    }
    return Activation(function, sharpness=rng.choice([1.0, 1.0, 0.7, -1.3]), **settings.get(function, {}))


def random_scaling(rng):
    points = np.cumsum(rng.uniform(0.3, 2, (rng.integers(2, 8), 2)), axis=0) * [1, rng.choice([-1, 1])] - [3, 0]
    line = {"offset": rng.normal() * 5, "scale": rng.choice([-1, 1]) * rng.uniform(0.5, 3)}
    return [{}, line, {"points": points}][rng.integers(3)]


def random_transform(names, rng):
    if not names or rng.random() < 0.6:
        return None
    name = str(rng.choice(names))
    return {"function": name, "lambda": rng.choice([0, 2, 0.3, -0.4])} if TRANSFORMS[name].parameters else name


def random_input(name, transforms, rng):
    if rng.random() < 0.3:
        labels = [("red", "green", "dark blue"), (3, -1, 10), ("a", 2), (True, False)][rng.integers(4)]
        missing, unknown = (labels[rng.integers(2)] if rng.random() < 0.5 else None for _ in range(2))
        return Input(name, categories=labels, missing=missing, unknown=unknown)
    if transform := random_transform(transforms, rng):
        limits = [{"range": (0.1, 9.0)}, {"clip": (0.5, 4.0), "missing": 0.2}][rng.integers(2)]
        return Input(name, **random_scaling(rng), transform=transform, **limits)
    clip = [(None, None), (-1.5, 2.0), (None, 0.5), (-0.5, None)][rng.integers(4)]
    return Input(name, **random_scaling(rng), clip=clip, missing=rng.normal() * 2 if rng.random() < 0.5 else None)


def random_model(seed, functions=tuple(FUNCTIONS), transforms=tuple(TRANSFORMS), inverses=tuple(TRANSFORMS)):
    """Every kind of column and wiring, chains of `functions`, and layers whose neurons each have their own."""
    rng = np.random.default_rng(seed)
    mixable = [name for name in functions if not FUNCTIONS[name].layer_wide]

    def chain(names):
        # A normalisation of signed values is near 0 / 0 too often for a comparison to say anything.
        steps = [random_activation(str(name), rng) for name in rng.choice(names, rng.integers(1, 3))]
        return [s for step in steps for s in ["sigmoid"] * (step.function == "simplemax") + [step]]

    inputs = [random_input(f"in {index}", transforms, rng) for index in range(rng.integers(1, 5))]
    sizes, layers = {"inputs": sum(column.width for column in inputs)}, []
    for index, size in enumerate(rng.integers(1, 7, rng.integers(1, 5)).tolist()):
        *earlier, last = sizes
        sources = [name for name in earlier if rng.random() < 0.3]
        sources.insert(rng.integers(len(sources) + 1), last)
        wiring, width = "dense", sum(sizes[name] for name in sources)
        if rng.random() < 0.3:
            size, sources = sizes[last], [name for name in sizes if sizes[name] == sizes[last]]
            wiring, width = "one_to_one", len(sources)
        mixed = rng.random() < 0.3
        own = {neuron: chain(mixable) for neuron in range(1, size)} if mixed else {}
        numbers = rng.normal(size=(size, width)) / (2 * width), rng.normal(size=size) / 2
        settings = {"overrides": own, "sources": sources, "wiring": wiring}
        layers.append(Layer(*numbers, chain(mixable if mixed else functions), f"layer{index}", **settings))
        sizes[f"layer{index}"] = size
    outputs = [Output(**random_scaling(rng), transform=random_transform(inverses, rng)) for _ in range(size)]
    settings = {"precision": "float32" if rng.random() < 0.3 else "float64"}
    if rng.random() < 0.5:
        labels = [False, True] if size < 3 and seed % 2 else [list("abcdefghijkl"), range(7, -9, -1)][rng.integers(2)]
        settings |= {"classes": labels[: max(size, 2)], "cutoff": rng.normal() / 2 if size == 1 else None}
    return Network(layers, inputs=inputs, outputs=outputs, **settings)


def models(*choices):
    return st.integers(0, 2**32).map(lambda seed: random_model(seed, *choices))


def finite_probes(net, rows=40):
    """Cells, and the model's outputs on them, where those are finite and of a size that can be compared."""
    cells = all_probes(net, rows)
    outputs = net.evaluator().run(cells)
    usable = (np.abs(outputs) < 1e6).all(axis=1)
    return cells[usable], outputs[usable]
