"""Stanford's .nnet: relu layers and a linear output, with clipping and normalisation.

After any `//` lines: the counts, the layer sizes, an unused flag, the inputs' minima, maxima, means and ranges.
The last two end with one more entry, for all outputs. Then, layer by layer, each neuron's weights and each one's bias.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Sequence

import numpy as np

from nnspec.core.columns import Input, Output
from nnspec.core.layer import Layer
from nnspec.core.network import Network
from nnspec.diagnostics import count, error
from nnspec.files import Source
from nnspec.formats.base import Exported, Imported
from nnspec.formats.fixed_functions import Slopes, folded_matrices, other_functions
from nnspec.formats.text.line import Line
from nnspec.formats.text.line_reader import LineReader, check_topology, neuron_label
from nnspec.formats.text.spelling import Rows, spell_rows

CARRIES = {"model.description", "input.clip", "input.offset", "input.scale", "output.offset", "output.scale"}
HOLDS = "only relu layers and an identity output, with clip, offset and scale"

_NO_BOUND = sys.float_info.max
_COMMENT = re.compile(r"^[ \t]*// ?(.*)", re.MULTILINE)
_NO_DESCRIPTION = "Written by nnspec"
_LONGEST_LINE = 10_238
"""Stanford's C++ reader has a buffer of 10,240 bytes, which also takes the line's end and a NUL."""
_SCALING_LINES = ("the inputs' minima", "the inputs' maxima", "the means", "the ranges")


def read(source: Source) -> Imported:
    if source.data.startswith(b"\xac\xed"):
        raise error("unsupported", "this is a serialised Java object, as Neuroph saves, not a Stanford .nnet file")
    text = source.text()
    lines = LineReader(text, ",", comment="//")
    sizes = _sizes(lines)
    lines.take("the unused flag")
    inputs, output, notes = _columns([lines.take(what) for what in _SCALING_LINES], sizes[0])
    layers = []
    for index, size in enumerate(sizes[1:]):
        weights = lines.weights(sizes, index)
        biases = lines.matrix(size, 1, f"the bias of {neuron_label(sizes, index)}")
        layers.append(Layer(weights, biases[:, 0], "relu" if index < len(sizes) - 2 else "identity"))
    lines.expect_end("the last bias")
    if not text.endswith(("\n", ",")) and text.rpartition("\n")[0].endswith(","):
        advice = "if it is whole, end it with a comma like the line before"
        raise error("damaged-file", "the last bias may have been cut short", advice, line=text.count("\n") + 1)
    comments = "\n".join(map(str.rstrip, _COMMENT.findall(text))).strip()
    description = None if comments in ("", _NO_DESCRIPTION) else comments
    return Imported(Network(layers, inputs=inputs, outputs=[output] * sizes[-1], description=description), notes)


def cannot_hold(net: Network) -> list[str]:
    return other_functions(net, _slopes(net))


def _slopes(net: Network) -> list[Slopes]:
    return [*[{"relu": 1.0}] * (len(net.layers) - 1), {"identity": 1.0}]


def write(net: Network, name: str) -> Exported:
    matrices, notes = folded_matrices(net, _slopes(net))
    shared = net.outputs[0]
    if any((output.offset, output.scale) != (shared.offset, shared.scale) for output in net.outputs):
        with np.errstate(over="ignore"):
            matrices[-1] *= [[output.scale] for output in net.outputs]
            matrices[-1][:, -1] += [output.offset for output in net.outputs]
        shared = Output()
        notes += ("folded the outputs' scaling into the last layer, because nnet has one scaling for all outputs",)
    sizes = net.topology
    minima, maxima = np.clip([column.bounds for column in net.inputs], -_NO_BOUND, _NO_BOUND).T
    means, ranges = np.array([(column.offset, column.scale) for column in (*net.inputs, shared)]).T
    header = [(len(net.layers), sizes[0], sizes[-1], max(sizes)), sizes, (0,), minima, maxima, means, ranges]
    blocks: list[Rows] = [*([row] for row in header), *(block for m in matrices for block in (m[:, :-1], m[:, -1:]))]
    comments = "".join(f"// {line}".rstrip() + "\n" for line in (net.description or _NO_DESCRIPTION).splitlines())
    # Stanford's own Python reader needs the comma at the end of each line.
    text = comments + "".join(spell_rows(rows, ",", end=",") for rows in blocks)
    data = text.replace("\0", "\\x00").encode("utf-8", "backslashreplace")
    if (longest := max(map(len, data.splitlines()))) > _LONGEST_LINE:
        notes += (
            f"a line has {longest:,} characters, and one of more than 10,240 crashes Stanford's C++ reader: "
            "enlarge the buffer in its load_network, or use its Python reader",
        )
    return Exported(data, notes=notes)


def _sizes(lines: LineReader) -> list[int]:
    first = lines.take("the number of layers")
    counts = first.counts("the numbers of layers, inputs and outputs")
    second = lines.take("the layer sizes")
    sizes = second.counts("the layer sizes", least=1)
    check_topology(sizes, second)
    # Some writers give the number of layers alone. The fourth count, the largest layer, only sizes buffers.
    if not counts or counts[:3] != [len(sizes) - 1, sizes[0], sizes[-1]][: len(counts)]:
        has = f"{count(len(sizes) - 1, 'layer')}, {count(sizes[0], 'input')} and {count(sizes[-1], 'output')}"
        raise first.error(f"these counts disagree with the layer sizes on line {second.number}, which give {has}")
    return sizes


def _columns(lines: Sequence[Line], size: int) -> tuple[list[Input] | None, Output, tuple[str, ...]]:
    """The inputs, the one scaling of all outputs, and notes."""
    rows = [
        line.numbers(what, infinite=index < 2).tolist()
        for index, (line, what) in enumerate(zip(lines, _SCALING_LINES, strict=True))
    ]
    if not any(map(any, rows)):
        return None, Output(), ("the normalisation lines hold only zeros, so there is no clipping or scaling",)
    minima, maxima, means, ranges = rows
    notes = []
    if not any(means) and (not any(ranges) or set(ranges) == {1.0}):  # Nothing to apply, at whatever length.
        notes += [] if any(ranges) else ["the means and ranges hold only zeros, so there is no scaling"]
        means, ranges = [0.0] * (len(minima) + 1), [1.0] * (len(minima) + 1)
    # A network cut from one with more inputs keeps that one's lines. Both lines of a pair are then longer alike.
    for first, pair, wanted in ((0, (minima, maxima), size), (2, (means, ranges), size + 1)):
        if len(pair[0]) != len(pair[1]) or len(pair[0]) < wanted:
            wrong = first + (len(pair[0]) == wanted)
            lines[wrong].numbers(_SCALING_LINES[wrong], wanted, infinite=True)
    if len(minima) > size or len(means) > size + 1:
        notes.append(f"the normalisation lines are too long: inputs take the first {size:,} entries, outputs the last")
    if not all([*ranges[:size], ranges[-1]]):
        raise lines[3].error("a range is 0, and an input or output cannot be scaled by that", "write 1 for no scaling")
    inputs = [Input("", means[i], ranges[i], clip=(_bound(minima[i], -1), _bound(maxima[i], 1))) for i in range(size)]
    return inputs, Output("", means[-1], ranges[-1]), tuple(notes)


def _bound(value: float, side: int) -> float | None:
    return None if value * side >= _NO_BOUND else value
