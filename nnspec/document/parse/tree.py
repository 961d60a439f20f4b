"""A parsed file: its data, and where in the text each part of it stands."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from nnspec.diagnostics import Fault, KeyPath
from nnspec.program.arrays import Array

Span = tuple[int, int]
"""Offsets into the text: the first character, and the one after the last."""


@dataclass(slots=True, eq=False)
class Node:
    start: int
    end: int
    children: Any = None
    """A dict or a list of nodes, for a collection."""
    key: Span | None = None
    style: Literal["scalar", "block_scalar", "alias", "flow", "block", "row", "run"] = "scalar"
    """A row, or a run of a list's entries, was read by the fast route. It has no children."""
    entries: range = range(0)
    """For a run, the positions of its entries in their list. The node stands in the list once for each."""


@dataclass(frozen=True, eq=False)
class NeuronRun:
    """Consecutive neurons with equally many weights. In a tree's data, it stands in the list once for each of them."""

    names: Sequence[str]
    weights: Array
    thresholds: Array
    has_threshold: Sequence[bool]

    def __len__(self) -> int:
        return len(self.names)


@dataclass(frozen=True, eq=False)
class ExampleRun:
    """The same for consecutive examples with equally many values."""

    inputs: Array | list[list[Any]]
    """An array if all are numbers."""
    outputs: Array | None
    """With a row of NaN for an example that has no `output`."""

    def __len__(self) -> int:
        return len(self.inputs)


@dataclass(frozen=True)
class Placed:
    """A fault with its place in the text, and for a repetition the place of the original."""

    fault: Fault
    span: Span
    first: Span | None = None


@dataclass
class Tree:
    """`data` is plain dicts, lists and scalars, but for `BadNumber` numbers, rows of weights as arrays, and runs."""

    text: str
    data: Any = None
    root: Node = field(default_factory=lambda: Node(0, 0))
    faults: list[Placed] = field(default_factory=list)
    """Breaches of the YAML rules. Their messages still lack a subject, since names may stand later in the file."""
    had_aliases: bool = False
    is_json: bool = False
    fast_spans: list[Span] = field(default_factory=list)
    """What the fast route read."""


def entries_and_runs(entries: list[Any]) -> Iterator[tuple[int, Any]]:
    """Like `enumerate`, but a run comes once."""
    index = 0
    while index < len(entries):
        entry = entries[index]
        yield index, entry
        index += len(entry) if type(entry) in (NeuronRun, ExampleRun) else 1


def position_in_run(entries: list[Any], index: int) -> int:
    run = entries[index]
    return index - entries.index(run, max(index - len(run), 0))


def is_weights(path: KeyPath) -> bool:
    return len(path) == 5 and path[4] == "weights" and is_neurons(path[:3])


def is_neurons(path: KeyPath) -> bool:
    return len(path) == 3 and path[0] == "layers" and path[2] == "neurons"


def function_key(path: KeyPath) -> str | None:
    """`activation` or `transform`, if the path leads into one. In a property, these words can only name columns."""
    if path[:1] == ("properties",):
        return None
    return next((key for key in ("activation", "transform") if key in path), None)


def value_at(data: Any, path: KeyPath) -> Any:
    """The value at a path, or None if there is none."""
    try:
        for step in path:
            data = data[step]
    except (LookupError, TypeError):
        return None
    return data
