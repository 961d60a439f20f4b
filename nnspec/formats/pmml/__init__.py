"""PMML's NeuralNetwork, versions 3 to 4.4. docs/pmml.md says what is read, refused and written."""

from nnspec.formats.pmml.read.reader import read
from nnspec.formats.pmml.write.writer import CARRIES, write

__all__ = ["CARRIES", "read", "write"]
