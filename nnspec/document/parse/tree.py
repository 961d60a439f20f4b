"""A parsed file: its data, and where in the text each part of it stands."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from nnspec.diagnostics import Fault, KeyPath

Span = tuple[int, int]
"""Offsets into the text: the first character, and the one after the last."""


@dataclass(slots=True, eq=False)
class Node:
    start: int
    end: int
    children: Any = None
    """A dict or a list of nodes, for a collection."""
    key: Span | None = None
    style: str = "scalar"
    """scalar, block_scalar, alias, flow or block; or, for text that the fast route lifted, row or items."""
    first: int = 0
    """For lifted items, the position in their list of the first."""


@dataclass(frozen=True)
class Placed:
    """A fault with its place in the text, and for a repetition the place of the original."""

    fault: Fault
    span: Span
    first: Span | None = None


@dataclass
class Tree:
    """`data` is plain dicts, lists and scalars, but for `BadNumber` numbers, rows of weights as arrays, and `Run`s."""

    text: str
    data: Any = None
    root: Node = field(default_factory=lambda: Node(0, 0))
    faults: list[Placed] = field(default_factory=list)
    """Breaches of the YAML rules. Their messages still lack a subject, since names may stand later in the file."""
    had_aliases: bool = False
    is_json: bool = False


def is_weights(path: KeyPath) -> bool:
    return len(path) == 5 and path[4] == "weights" and is_neurons(path[:3])


def is_neurons(path: KeyPath) -> bool:
    return len(path) == 3 and path[0] == "layers" and path[2] == "neurons"


def value_at(data: Any, path: KeyPath) -> Any:
    """The value at a path, or None if there is none."""
    try:
        for step in path:
            data = data[step]
    except (LookupError, TypeError):
        return None
    return data
