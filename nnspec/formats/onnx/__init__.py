"""ONNX, in both directions.

Reading runs the graph on symbols. `parsing` opens the file and `tracing` steps through its nodes, with a `lanes.Cell`
in place of each number that depends on the input. The operators are in `layout`, `folding`, `casts`, `elementwise`
(helped by `patterns`), `layers` and `labels`. Then `results` finds the outputs, and `lowering` hands their chain to the
builder.
"""

from nnspec.formats.onnx.read.reader import read
from nnspec.formats.onnx.read.reference import run_reference, widen
from nnspec.formats.onnx.write.writer import write

__all__ = ["read", "run_reference", "widen", "write"]
