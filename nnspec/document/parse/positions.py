"""From a path in the model to its place in the text."""

from __future__ import annotations

from nnspec.diagnostics import Diagnostic, KeyPath, excerpt, pointer
from nnspec.document.parse.parser import parse
from nnspec.document.parse.tree import Node, Placed, Span, Tree


class Positions:
    """What the fast route read has no positions inside it, so a piece is parsed in full when one is asked for."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._pieces: dict[Node, Node] = {}

    def span(self, path: KeyPath, at_key: bool = False) -> Span:
        """Where the value stands, or else its nearest parent. A block that opens below its key is shown by the key."""
        node, base, _ = self._find(path, open_cutouts=True)
        if node.key and (at_key or node.style == "block" or node.start == node.end):
            return base + node.key[0], base + node.key[1]
        return base + node.start, base + node.end

    def source(self, path: KeyPath) -> str:
        start, end = self.span(path)
        return self._tree.text[start:end]

    def exists(self, path: KeyPath) -> bool:
        return not self._find(path, open_cutouts=True)[2]

    def order(self, path: KeyPath) -> tuple[int, ...]:
        """A key that sorts paths roughly as the text does, and is cheap enough for a great many."""
        node, _, rest = self._find(path, open_cutouts=False)
        return node.start, *(step for step in rest if isinstance(step, int))

    def also_known_as(self, path: KeyPath, key: str) -> None:
        """Let a misspelt key be found under its right name too."""
        parent = self._find(path[:-1], open_cutouts=True)[0]
        children = (parent.children if parent.style == "alias" else parent).children
        children[key] = children[path[-1]]

    def _find(self, path: KeyPath, open_cutouts: bool) -> tuple[Node, int, KeyPath]:
        """The deepest node on the path, the offset that its positions count from, and the steps that are left."""
        node, base = self._tree.root, 0
        for depth, step in enumerate(path):
            parent = node.children if node.style == "alias" else node
            start = base
            if parent.style == "row" and open_cutouts:
                parent, start = self._open(parent), parent.start
            try:
                child = parent.children[step]
            except (TypeError, LookupError):
                return node, base, path[depth:]
            if child.style == "run" and isinstance(step, int):
                if not open_cutouts:
                    return child, base, path[depth:]
                brackets = parent.style == "flow"
                child, start = self._open(child, brackets).children[step - child.entries.start], child.start - brackets
            node, base = child, start
        return node, base, ()

    def _open(self, node: Node, brackets: bool = False) -> Node:
        if node not in self._pieces:
            piece = self._tree.text[node.start : node.end]
            self._pieces[node] = parse(f"[{piece}]" if brackets else piece, fast=False).root
        return self._pieces[node]


def to_diagnostic(placed: Placed, text: str, file: str | None) -> Diagnostic:
    fault = placed.fault
    line, column, shown = _show(text, placed.span)
    message = fault.message
    if placed.first:
        first_line, _, first_shown = _show(text, placed.first)
        if first_line != line:
            message, shown = f"{message}, first on line {first_line}", f"{first_shown}\n{shown}"
    return Diagnostic(fault.code, message, fault.help, file, line, column, pointer(fault.path), fault.severity, shown)


def line_around(text: str, offset: int) -> Span:
    end = text.find("\n", offset)
    return text.rfind("\n", 0, offset) + 1, len(text) if end < 0 else end


def _show(text: str, span: Span) -> tuple[int, int, str]:
    offset = min(span[0], len(text) - text.endswith("\n"))
    start, end = line_around(text, offset)
    line, column = text.count("\n", 0, start) + 1, offset - start + 1
    return line, column, excerpt(text[start:end], line, column, min(span[1], end) - offset)
