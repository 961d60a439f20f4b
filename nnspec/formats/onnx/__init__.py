"""ONNX, in both directions. `metadata` holds what the two agree on besides the graph."""

from nnspec.formats.onnx.read.reader import read
from nnspec.formats.onnx.read.reference import run_reference, widen
from nnspec.formats.onnx.write.writer import CARRIES, write

__all__ = ["CARRIES", "read", "run_reference", "widen", "write"]
