"""Expanding YAML aliases, within the limits."""

from __future__ import annotations

from typing import Any

import numpy as np

from nnspec import limits
from nnspec.diagnostics import KeyPath, error
from nnspec.document.parse.tree import Node, is_weights


class Aliases:
    def __init__(self, file_size: int) -> None:
        self._anchors: dict[str, tuple[Any, Node] | None] = {}
        self._size = file_size
        self._values = self._open = 0

    def open(self, anchor: str) -> None:
        self._anchors[anchor] = None
        self._open += 1

    def is_open(self) -> bool:
        """Whether the parser is inside an anchored value."""
        return self._open > 0

    def close(self, anchor: str, value: Any, node: Node) -> None:
        self._anchors[anchor] = (value, node)
        self._open -= 1

    def expand(self, anchor: str, path: KeyPath) -> tuple[Any, Node]:
        """A copy of the anchored value for use at `path`, and the node where it is written."""
        if anchor not in self._anchors:
            raise error("alias", f"there is no anchor &{anchor} before this alias", "quote text that starts with *")
        target = self._anchors[anchor]
        if target is None:
            raise error("alias", f"the alias *{anchor} stands inside its own anchor, and would never end")
        return self._copy(target[0], path), target[1]

    def _copy(self, value: Any, path: KeyPath) -> Any:
        self._values += 1
        self._size += 2 * value.size if isinstance(value, np.ndarray) else len(value) if isinstance(value, str) else 1
        limits.check_bytes(self._size, "the file with its aliases written out")
        if self._values > limits.ALIASED_VALUES:
            raise limits.exceeded("what the aliases repeat", limits.ALIASED_VALUES, "values")
        if isinstance(value, np.ndarray):  # Nothing changes a row, so it can be shared.
            return value if is_weights(path) else self._copy(value.tolist(), path)
        if isinstance(value, dict | list) and len(path) >= limits.NESTING:
            raise limits.exceeded("the file with its aliases written out", limits.NESTING, "levels of nesting")
        if isinstance(value, dict):
            return {key: self._copy(item, (*path, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [self._copy(item, (*path, index)) for index, item in enumerate(value)]
        return value
