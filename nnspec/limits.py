"""The most that nnspec reads. Past a limit it refuses at once, instead of running out of time or memory."""

from collections.abc import Sequence
from itertools import pairwise

from nnspec.diagnostics import NnspecError, error

FILE_BYTES = 512 * 2**20
"""A model file in any format, and whatever it unpacks to or refers to."""
PARAMETERS = 20_000_000
LAYERS = 1_000
SOURCES = 20_000
"""Entries in all the layers' `sources` together."""
NESTING = 32
ALIASED_VALUES = 1_000_000
"""What a file's YAML aliases may repeat in all. A row of weights counts as one."""
KERAS_CONFIGURATION_BYTES = 16 * 2**20
"""As Python objects, JSON takes many times its size."""
XML_ELEMENTS = 1_000_000
"""Of a PMML file, besides its connections."""
XML_ITEMS = 3_000_000
"""Elements and attributes of a PMML file, besides its connections; and the terms that its expressions expand to."""
XML_TAG_BYTES = 8 * 2**20
ONNX_NODES = 500_000
"""Nodes, attributes and tensors, with functions counted as expanded."""
ONNX_VALUES = 4_000_000
"""Values followed through a graph: about two for each neuron and node. A small file gets a quarter, plus one a byte."""
ONNX_STEPS = 256
"""Elementwise operations between two layers."""
VNNLIB_BYTES = 32 * 2**20
VNNLIB_TERMS = 2_000_000
"""Comparisons in a VNN-LIB file, once its `and`s are multiplied out over its `or`s."""
DIAGNOSTICS = 50
"""Findings shown for one file. The rest are counted."""
TABLE_LINE_BYTES = 16 * 2**20
"""One row of a text table. A table may have any number of rows."""
TABLE_COLUMNS = 100_000
GZIP_RATIO = 200
"""How many times its own size a table may unpack to, once that is more than FILE_BYTES."""
SHEET_CELLS = 20_000_000
"""From A1 to the last row and column in use. A spreadsheet is held in memory, empty cells included."""


def exceeded(what: str, limit: int, unit: str) -> NnspecError:
    return error("limit", f"{what} is past the limit of {limit:,} {unit}")


def check_bytes(size: int, what: str = "the file") -> None:
    if size > FILE_BYTES:
        raise exceeded(what, FILE_BYTES, "bytes")


def check_network(layers: int, parameters: int) -> None:
    """Call this with sizes that a file declares, before allocating anything from them."""
    if layers > LAYERS:
        raise exceeded("the network", LAYERS, "layers")
    if parameters > PARAMETERS:
        raise exceeded("the network", PARAMETERS, "parameters")


def check_topology(sizes: Sequence[int]) -> None:
    """The same, for a fully connected network with layers of these sizes, inputs first."""
    check_network(len(sizes) - 1, sum((before + 1) * size for before, size in pairwise(sizes)))
