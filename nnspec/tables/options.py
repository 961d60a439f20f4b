"""What the user has said about how to read a table. `--help` imports this, so it stays light."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class ReadOptions:
    """None leaves a matter to the file."""

    separator: str | None = None
    """One character. A space stands for any run of spaces and tabs."""
    decimal: str | None = None
    header: bool | None = None
    by_position: bool = False
    encoding: str | None = None
    quotes: bool | None = None
    """Whether a double quote encloses a cell, or is a character like any other."""
    keep: tuple[str, ...] = ()
    empty_on_error: bool = False
