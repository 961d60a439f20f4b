"""Export to one C99 file that needs no heap, and nothing but math.h. docs/c.md describes its interface."""

from nnspec.formats.c.writer import CARRIES, write

__all__ = ["CARRIES", "write"]
