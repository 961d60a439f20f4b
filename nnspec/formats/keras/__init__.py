"""Keras's .keras and .h5 files, read with h5py alone. Nothing in a file is ever imported or run."""

from nnspec.formats.keras.reader import read

__all__ = ["read"]
