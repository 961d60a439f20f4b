"""Encog's .eg files that hold a BasicNetwork."""

from nnspec.formats.encog.reader import read

__all__ = ["read"]
