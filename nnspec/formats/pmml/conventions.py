"""What the PMML reader and writer must agree on."""

from nnspec.program.arrays import Array

ACTIVATIONS = {
    "identity": "identity",
    "logistic": "sigmoid",
    "tanh": "tanh",
    "exponential": "exp",
    "sine": "sine",
    "Elliott": "softsign",
    "Gauss": "gaussian",
    "rectifier": "relu",
}
"""PMML's name and ours, for the functions that both have and that take no settings."""


def complement_cutoff(weights: Array, bias: Array) -> float | None:
    """The c of a layer that turns one score p into [2c - p, p], as PMML needs for two classes."""
    return float(bias[0]) / 2 if weights.shape == (2, 1) and weights.tolist() == [[-1], [1]] and bias[1] == 0 else None
