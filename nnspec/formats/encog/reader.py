"""Reading the layers of a BasicNetwork.

Every list in the file runs from the output layer to the input layer. A layer may end with a bias neuron, and a block of
weights has a row for each receiving neuron.
"""

from __future__ import annotations

from array import array
from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from nnspec import limits
from nnspec.core.build import Builder
from nnspec.diagnostics import count, error, quote
from nnspec.files import Source
from nnspec.formats.base import Imported
from nnspec.formats.encog.functions import activate
from nnspec.formats.text.line import Line
from nnspec.formats.text.line_reader import LineReader, check_topology
from nnspec.formats.text.settings import Settings
from nnspec.program.arrays import Array

_KEYS = ("hasContext", "layerCounts", "layerFeedCounts", "layerIndex", "weightIndex", "output", "weights")


@np.errstate(all="ignore")  # A number that overflows is refused when the network is made.
def read(source: Source) -> Imported:
    lines = LineReader(source.text(), ",", comment="//")
    producer = _producer(lines.take("Encog's header"))
    settings, blocks, activations = _sections(lines)
    sizes, totals = _sizes(settings)
    if len(activations) != len(sizes):
        message = f"there are {count(len(activations), 'activation')} for {count(len(sizes), 'layer')}"
        raise error("damaged-file", message, "the file may have been cut short")
    neuron_starts = _starts(settings, "layerIndex", totals)
    weight_starts = _starts(settings, "weightIndex", [a * b for a, b in zip(sizes, [*totals[1:], 0], strict=True)])
    # Encog takes a bias neuron's value from the saved values, not from biasActivation.
    values = _array(settings, blocks, "output", neuron_starts[-1])
    weights = _array(settings, blocks, "weights", weight_starts[-1])
    builder = Builder()
    x = builder.inputs(sizes[-1])
    bounded = False
    for index in reversed(range(len(sizes) - 1)):
        matrix = weights[weight_starts[index] : weight_starts[index + 1]].reshape(sizes[index], -1)
        before = sizes[index + 1]
        biases = matrix[:, -1] * values[neuron_starts[index + 2] - 1] if totals[index + 1] > before else None
        x = builder.dense(x, matrix[:, :before], biases)
        sums = np.abs(matrix[:, :before]).sum(axis=1) + (0.0 if biases is None else biases)
        x, bounded = activate(builder, x, activations[index], producer, sums.max() if bounded else np.inf)
    return Imported(*builder.build(x))


def _producer(line: Line) -> str:
    """The rest of the header, which starts with the platform and version: `java,3.4.0`."""
    fields = line.text.strip().split(",", 2)
    if fields[0].startswith("<"):
        raise line.error("this is the XML format of Encog 2", "save the network with Encog 3", "unsupported")
    if fields[0] != "encog" or len(fields) < 3:
        raise line.error("an Encog file starts with 'encog,BasicNetwork,'")
    if fields[1] != "BasicNetwork":
        raise line.error(f"this file holds a {quote(fields[1])}, not a BasicNetwork", code="unsupported")
    return fields[2]


def _sections(lines: LineReader) -> tuple[Settings, dict[str, Array], list[Line]]:
    """The network's settings, its long arrays by key, and a line for each layer's activation."""
    settings, blocks, activations = Settings(_KEYS), {}, []
    section = key = ""
    for line in lines:
        text = line.text.strip()
        if text.startswith("["):
            section = text
        elif section == "[BASIC:ACTIVATION]":
            activations.append(line)
            limits.check_network(len(activations) - 1, 0)
        elif section == "[BASIC:NETWORK]" and text.startswith("##double#"):
            blocks[key] = _block(lines, key)
        elif section == "[BASIC:NETWORK]":
            key = settings.add(line)
    return settings, blocks, activations


def _block(lines: LineReader, key: str) -> Array:
    """A long array follows its key, between `##double#LENGTH` and `##end`."""
    values = array("d")
    while (line := lines.take(f"the ##end of {quote(key)}")).text.strip() != "##end":
        values.extend(line.numbers(key))
        limits.check_network(0, len(values))
    return np.array(values)


def _sizes(settings: Settings) -> tuple[list[int], list[int]]:
    """The layers' sizes, without and with their bias neurons."""
    line = settings["hasContext"]
    if line.text[line.start :].strip().lower().startswith("t"):
        raise line.error("this network is recurrent: it has context neurons", code="unsupported")
    sizes = settings["layerFeedCounts"].counts("layerFeedCounts", least=1)
    check_topology(sizes[::-1], settings["layerFeedCounts"])
    totals = settings["layerCounts"].counts("layerCounts", len(sizes))
    if any(total - size not in (0, 1) for size, total in zip(sizes, totals, strict=True)):
        raise settings["layerCounts"].error("each of layerCounts must equal its layerFeedCounts, or be one more")
    return sizes, totals


def _starts(settings: Settings, key: str, lengths: Sequence[int]) -> list[int]:
    """Where each layer's part of an array starts, and where the last ends. The file must agree."""
    starts = [0, *accumulate(lengths)]
    if settings[key].counts(key) != starts[:-1]:
        raise settings[key].error(f"{key} disagrees with the layer counts")
    return starts


def _array(settings: Settings, blocks: dict[str, Array], key: str, length: int) -> Array:
    if key not in blocks:
        return np.array(settings[key].numbers(key, length))
    if len(blocks[key]) != length:
        raise settings[key].error(f"{key}: expected {count(length, 'number')}, but its block has {len(blocks[key]):,}")
    return blocks[key]
