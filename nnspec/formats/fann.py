"""FANN's .net files, in floating point.

Lines of key=value end with a triple for each neuron (connections, function, steepness) and a pair for each connection
(source neuron, weight). Neurons are numbered through all layers, and each layer ends with a bias neuron. In a
shortcut network only the input layer has one, and a neuron reads all earlier layers.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import accumulate
from typing import Any

import numpy as np

from nnspec import limits
from nnspec.core.activations import Activation, Chain
from nnspec.core.build import Builder, Value
from nnspec.diagnostics import error
from nnspec.files import Source
from nnspec.formats.base import Imported
from nnspec.formats.text.line import Line
from nnspec.formats.text.line_reader import LineReader, check_topology, neuron_label
from nnspec.formats.text.settings import Settings
from nnspec.program.arrays import Array, to_float32

_SCALING = ("mean", "deviation", "new_min", "factor")
_KEYS = {
    *("num_layers", "network_type", "connection_rate", "layer_sizes", "scale_included", "neurons", "connections"),
    *(f"scale_{part}_{side}" for part in _SCALING for side in ("in", "out")),
}


@dataclass(frozen=True)
class _Function:
    """One of FANN's functions, as name(slope * u + phase) * factor + shift, where u is steepness * sum."""

    name: str
    parameters: dict[str, Any] = field(default_factory=dict)
    flat_from: float = math.inf
    """The size of u beyond which the value no longer changes, so that FANN's limit on u has no effect."""
    slope: float = 1.0
    phase: float = 0.0
    factor: float = 1.0
    shift: float = 0.0


def _stepwise(corners: Sequence[float], heights: Sequence[float], low: float) -> _Function:
    """FANN's constants are float32 values, and its lines jump to the limits at both ends."""
    return _Function("piecewise", {"points": to_float32(np.array([corners, heights])).T, "outside": (low, 1)}, 3)


_CORNERS = (-2.646653, -1.4722193, -0.54930615, 0.54930615, 1.4722193, 2.646653)
_FUNCTIONS = {
    0: _Function("identity"),
    1: _Function("step", {"inclusive": True}, 0),
    2: _Function("step", {"inclusive": True, "low": -1}, 0),
    3: _Function("sigmoid", flat_from=20, slope=2),
    4: _stepwise((-2.6466525, -1.4722195, *_CORNERS[2:]), (0.005, 0.05, 0.25, 0.75, 0.95, 0.995), 0),
    5: _Function("tanh", flat_from=20),
    6: _stepwise(_CORNERS, (-0.99, -0.9, -0.5, 0.5, 0.9, 0.99), -1),
    7: _Function("gaussian", flat_from=7),
    8: _Function("gaussian", flat_from=7, factor=2, shift=-1),
    9: _Function("step", {"high": 0}, 0),  # FANN never implemented its stepwise Gaussian, which gives 0.
    10: _Function("softsign", factor=0.5, shift=0.5),
    11: _Function("softsign"),
    12: _Function("clamp", {"min": 0}, 1),
    13: _Function("clamp", flat_from=1),
    14: _Function("sine"),
    15: _Function("sine", phase=math.pi / 2),
    16: _Function("sine", factor=0.5, shift=0.5),
    17: _Function("sine", phase=math.pi / 2, factor=0.5, shift=0.5),
    18: _Function("relu"),
    19: _Function("leaky_relu"),
}


@np.errstate(all="ignore")  # A number that overflows is refused when the network is made.
def read(source: Source) -> Imported:
    settings = _settings(source)
    shortcut = settings["network_type"].counts("network_type", 1) != [0]
    sizes, firsts, neurons = _neurons(settings, shortcut)
    builder = Builder()
    values = [builder.inputs(sizes[0])]
    scaled = "scale_included" in settings and settings["scale_included"].counts("scale_included", 1) == [1]
    if scaled:  # Before the weights, because training with an unusable scaling leaves them all NaN.
        values = [builder.standardise(values[0], *_scaling(settings, "in", sizes[0]))]
    connections = _connections(settings["connections"], int(neurons[:, 0].sum()))
    weights = connections[:, 1]
    float32 = np.array_equal(to_float32(weights), weights)  # The file does not say which build of FANN wrote it.
    for index, size in enumerate(sizes[1:], 1):
        layer, label = neurons[firsts[index] : firsts[index] + size], neuron_label(sizes, index - 1)
        own, connections = np.split(connections, [int(layer[:, 0].sum())])
        earliest = 0 if shortcut else index - 1
        matrix = _matrix(layer, own, firsts[earliest], firsts[index] - firsts[earliest], settings, label)
        bias = sizes[earliest]
        sums = builder.dense(builder.concatenate(values[earliest:]), np.delete(matrix, bias, axis=1), matrix[:, bias])
        values.append(_activate(builder, sums, layer, label))
    y = values[-1]
    if scaled:
        offset, scale = _scaling(settings, "out", sizes[-1])
        y = builder.affine(y, scale, offset)
    net, notes = builder.build(y, float32=float32)
    applied = ("the file's scaling is always applied, where FANN applies it only on request",) if scaled else ()
    return Imported(net, (*applied, *notes), float32)


def _settings(source: Source) -> Settings:
    lines = LineReader(source.text(), "(),")
    first = lines.take("FANN's version")
    version = first.text.strip()
    if version.startswith("FANN_FIX_"):
        advice = "use the file that fann_save writes, not that of fann_save_to_fixed"
        raise first.error("this network computes in fixed point, which gives other results", advice, "unsupported")
    if version == "FANN_FLO_1.1":
        raise first.error("this is the format of FANN 1", "load and save it with FANN 2", "unsupported")
    if version not in ("FANN_FLO_2.0", "FANN_FLO_2.1"):
        raise first.error("a FANN file starts with FANN_FLO_2.1 or FANN_FLO_2.0")
    settings = Settings(_KEYS)
    for line in lines:
        settings.add(line)
    return settings


def _neurons(settings: Settings, shortcut: bool) -> tuple[list[int], list[int], Array]:
    """The layer sizes without bias neurons, the number of each layer's first neuron, and every neuron's triple."""
    (layers,) = settings["num_layers"].counts("num_layers", 1)
    line = settings["layer_sizes"]
    totals = line.counts("layer_sizes", layers, least=1 if shortcut else 2)
    sizes = [total if index and shortcut else total - 1 for index, total in enumerate(totals)]
    check_topology(sizes, line)
    firsts = [0, *accumulate(totals[:-1])]
    if shortcut:
        limits.check_network(layers - 1, sum(first * size for first, size in zip(firsts, sizes, strict=True)))
    if not sizes[0]:
        raise line.error("the input layer has only its bias neuron")
    line = settings["neurons"]
    neurons = np.reshape(line.numbers("neurons", 3 * sum(totals)), (-1, 3))
    # FANN takes any neuron without connections for a bias neuron.
    fed = np.concatenate([np.arange(total) < size for total, size in zip(totals, [0, *sizes[1:]], strict=True)])
    counts = neurons[:, 0]
    if (wrong := ((counts > 0) != fed) | (counts % 1 != 0) | (counts < 0) | (counts > len(neurons))).any():
        raise line.error(f"neuron {wrong.argmax()} cannot have {counts[wrong.argmax()]:g} connections")
    return sizes, firsts, neurons


def _connections(line: Line, total: int) -> Array:
    if line.text[line.text.rfind(")") + 1 :].strip():
        raise line.error("the connections are cut short")
    return np.reshape(line.numbers("connections", 2 * total), (-1, 2))


def _matrix(neurons: Array, connections: Array, first: int, width: int, settings: Settings, label: str) -> Array:
    """A row for each neuron, over `width` neurons from `first` on. An absent connection has the weight 0."""
    counts = neurons[:, 0].astype(np.intp)
    rows, columns = np.repeat(np.arange(len(neurons)), counts), connections[:, 0] - first
    wrong = (columns < 0) | (columns >= width) | (columns % 1 != 0)
    if settings["connection_rate"].numbers("connection_rate", 1)[0] >= 1:  # FANN then goes by position alone.
        wrong |= columns != np.arange(len(rows)) - np.repeat(np.cumsum(counts) - counts, counts)
    if wrong.any():
        neuron, source = label.format(rows[wrong.argmax()] + 1), connections[wrong.argmax(), 0]
        raise settings["connections"].error(f"{neuron} has a misplaced connection, from neuron {source:g}")
    sums = np.bincount(rows * width + columns.astype(np.intp), connections[:, 1], len(neurons) * width)
    return np.asarray(sums, np.float64).reshape(-1, width)


def _activate(builder: Builder, sums: Value, neurons: Array, label: str) -> Value:
    pairs = neurons[:, 1:].tolist()
    for number, (code, steepness) in enumerate(pairs, 1):
        if code not in _FUNCTIONS or steepness <= 0:
            what = f"the steepness {steepness:g}" if code in _FUNCTIONS else f"the unknown activation function {code:g}"
            raise error("unsupported", f"{label.format(number)} has {what}")
    phases, factors, shifts = np.array([(f.phase, f.factor, f.shift) for f in (_FUNCTIONS[c] for c, _ in pairs)]).T
    sums = builder.affine(sums, shift=phases / neurons[:, 2])
    return builder.affine(builder.activations(sums, [_chain(*pair) for pair in pairs]), factors, shifts)


@lru_cache
def _chain(code: int, steepness: float) -> Chain:
    function = _FUNCTIONS[code]
    limit = 150 / steepness  # FANN holds u, not the sum, within this.
    if limit >= function.flat_from:
        return (Activation(function.name, sharpness=steepness * function.slope, **function.parameters),)
    clamp = Activation("clamp", sharpness=steepness, min=function.phase - limit, max=function.phase + limit)
    return clamp, Activation(function.name, sharpness=function.slope, **function.parameters)


def _scaling(settings: Settings, side: str, size: int) -> tuple[Array, Array]:
    """FANN's ((x - mean) / deviation + 1) * factor + new_min, as an offset and a scale."""
    keys = [f"scale_{part}_{side}" for part in _SCALING]
    mean, deviation, new_min, factor = (np.array(settings[key].numbers(key, size)) for key in keys)
    if side == "in" and not deviation.all():
        message = (
            f"input {np.abs(deviation).argmin() + 1} has a deviation of 0, because it never varied in the training "
            "data. FANN 2.2 divides by that 0, and builds that guard against it do so in different ways"
        )
        advice = "if your FANN leaves that input unscaled, give it the mean 0, deviation 1, new_min -1 and factor 1"
        raise settings[keys[1]].error(message, advice, "unsupported")
    if not factor.all():
        raise settings[keys[3]].error(f"{keys[3]} holds a 0, so the scaled range is empty", code="unsupported")
    return mean - deviation * (1 + new_min / factor), deviation / factor
