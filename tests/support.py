"""Helpers that tests of every part share."""

import subprocess
import sys
from pathlib import Path

import numpy as np
from click.testing import CliRunner

from nnspec import Layer, Network
from nnspec.cli import main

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
