"""Helpers that tests of every part share."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from nnspec import Input, Layer, Network, Output
from nnspec.cli import main
from nnspec.core.probes import edge_cells, example_cells, random_cells
from nnspec.engine.compiled import host
from nnspec.engine.compiled.kernel import Kernel, Variant
from nnspec.program.functions import FUNCTIONS

ROOT = Path(__file__).parent.parent
MODELS = ROOT / "models"


def run(*args, input=None):
    """Run the CLI in this process. The result has exit_code, stdout and stderr; a traceback fails the test."""
    return CliRunner().invoke(main, [str(arg) for arg in args], input=input, catch_exceptions=False)


def run_process(*args, **options):
    """Run the CLI as a process of its own, for what needs real pipes, signals or a fresh interpreter."""
    command = [sys.executable, "-m", "nnspec", *map(str, args)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=False, **options)


def random_network(topology, activation="tanh", seed=0, **settings):
    """A seeded network with lopsided weights. `activation` is one for all layers, or a tuple with one for each."""
    rng = np.random.default_rng(seed)
    activations = activation if isinstance(activation, tuple) else [activation] * (len(topology) - 1)
    layers = [
        Layer(rng.normal(size=(size, before)) / before**0.5, rng.normal(size=size) / 2, spec)
        for before, size, spec in zip(topology, topology[1:], activations, strict=False)
    ]
    return Network(layers, **settings)


def random_graph(seed, functions):
    """A seeded network with skips, one-to-one layers, neurons of their own kind and every kind of column.

    Returns it with a function that draws rows of cells for it.
    """
    rng = np.random.default_rng(seed)

    def activation(layer_wide):
        name = str(rng.choice([f for f in functions if layer_wide or not FUNCTIONS[f].layer_wide]))
        points = {"points": [(-1, -2), (0, 0.5), (0.7, 0.25), (2, 1)]} if name == "piecewise" else {}
        return {"function": name, "sharpness": rng.choice([1, 1, 0.7, -1.3]), **points}

    kinds = [
        {},
        {"offset": 0.3, "scale": -1.7, "missing": 0.25},
        {"clip": (0.2, 1.5)},
        {"points": [(0, 1), (0.5, 0.4), (1, 0.3), (1.5, -1)]},
        {"categories": ["a", "b", "c"], "missing": "b"},
        *({"transform": name} for name in ("log", "log10", "log1p", "sqrt")),
        *({"transform": {"function": name, "lambda": 0.3}} for name in ("box_cox", "yeo_johnson")),
    ]
    inputs = [Input(**kinds[k]) for k in rng.integers(len(kinds), size=rng.integers(1, 7))]
    sizes, layers = {"inputs": sum(column.width for column in inputs)}, []
    for number in range(rng.integers(1, 6)):
        last = list(sizes)[-1]
        one_to_one = rng.random() < 0.3
        others = [name for name in sizes if name != last and (sizes[name] == sizes[last] or not one_to_one)]
        sources = rng.permutation([last, *(name for name in others if rng.random() < 0.5)]).tolist()
        size = sizes[last] if one_to_one else int(rng.choice([sizes[last], 1, 2, 5, 6, 7, 13, 37]))
        width = len(sources) if one_to_one else sum(sizes[name] for name in sources)
        own = {n: activation(False) for n in range(size) if n % 3 == 1 and n < 6} if rng.random() < 0.2 else {}
        numbers = rng.normal(size=(size, width)) / width**0.5, rng.normal(size=size) / 2
        wiring = "one_to_one" if one_to_one else "dense"
        layers.append(Layer(*numbers, activation(not own), f"l{number}", (), own, sources=sources, wiring=wiring))
        sizes[f"l{number}"] = size
    ends = [{}, {"offset": 3, "scale": 0.5}, kinds[3], {"transform": "log", "scale": 0.1}, kinds[-1]]
    outputs = [Output(**ends[k]) for k in rng.integers(len(ends), size=size)]

    def draw(rows):
        cells = rng.uniform(0.05, 2, (rows, len(inputs)))
        for index, column in enumerate(inputs):
            if column.categories:
                cells[:, index] = rng.integers(3, size=rows)
            if column.missing is not None:
                cells[rng.random(rows) < 0.2, index] = np.nan
        return cells

    return Network(layers, inputs=inputs, outputs=outputs), draw


def all_probes(net, rows=200):
    return np.vstack([example_cells(net), edge_cells(net), random_cells(net, rows)])


def run_compiled(net, cells, layout="by row", dtype="float64", processor=None):
    """Outputs from the compiled engine, however small the job."""
    processor = processor or host.this_processor() or pytest.skip("llvmlite is not installed")
    kernel = Kernel(net.program, Variant(layout, np.dtype("float64"), np.dtype(dtype), processor))
    if layout == "one row":
        return np.array([kernel.run_row(row)[0] for row in cells])
    outputs = np.empty((len(cells), len(net.outputs)), dtype)
    kernel.run_rows(cells, outputs)
    return outputs
