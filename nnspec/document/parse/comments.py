"""Finding a file's comments, and what each describes. libyaml reports none, so they are sought between nodes."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from typing import Any

from nnspec.diagnostics import KeyPath
from nnspec.document.document import END, TOP, Comment, Comments, MetadataText, metadata_comments
from nnspec.document.parse.parser import Unreadable, parse
from nnspec.document.parse.positions import line_around
from nnspec.document.parse.scalars import json_values
from nnspec.document.parse.tree import Node, Span, Tree

# What libyaml counts as part of a scalar, though a comment may stand in it: an anchor, and a block scalar's header.
_LEAD_IN = re.compile(r"(?:&\S+(?:\s+|#.*)*)?(?:[|>].*)?")


def find_comments(tree: Tree) -> dict[KeyPath, list[Comment]]:
    if "#" not in tree.text:
        return {}
    if any(tree.text.find("#", *span) >= 0 for span in tree.fast_spans):
        tree = parse(tree.text, skip_comments=False)
    layout = _Layout(tree)
    comments: dict[KeyPath, list[Comment]] = {}
    for start, end in layout.comment_spans():
        path, beside = layout.owner(start)
        comments.setdefault(path, []).append(Comment(tree.text[start:end].rstrip(), beside))
    return comments


def find_metadata_text(tree: Tree, metadata: dict[str, Any], comments: Comments) -> MetadataText | None:
    """The text of `metadata`, if it means the same when it is copied into another file."""
    node = tree.root.children.get("metadata")
    if node is None:
        return None
    if tree.is_json:
        return MetadataText(tree.text[node.start : node.end], True, metadata, {})
    text = tree.text[node.key[0] : line_around(tree.text, node.end - 1)[1]]
    try:
        alone = parse(text + "\n", fast=False)
    except Unreadable:
        return None
    inner = metadata_comments(comments)
    if alone.had_aliases or json_values(alone.data) != {"metadata": metadata} or find_comments(alone) != inner:
        return None
    return MetadataText(text, False, metadata, inner)


class _Layout:
    def __init__(self, tree: Tree) -> None:
        self._text = tree.text
        self._opaque: list[Span] = []
        """Where a # is not a comment."""
        self._starts: list[tuple[int, KeyPath]] = []
        """Where each thing starts, outer ones first."""
        self._marks: list[tuple[int, KeyPath]] = []
        """The points after which a comment on the same line is about a thing: the end of its key or of its value."""
        self._walk(tree.root, ())

    def comment_spans(self) -> Iterator[Span]:
        position = 0
        for start, end in [*self._opaque, (len(self._text), len(self._text))]:
            while (found := self._text.find("#", position, start)) >= 0:
                position = line_around(self._text, found)[1]
                yield found, position
            position = max(position, end)

    def owner(self, offset: int) -> tuple[KeyPath, bool]:
        """What a comment describes, and whether it stands beside that."""
        before = bisect_right(self._marks, offset, key=lambda mark: mark[0])
        if before and self._marks[before - 1][0] > line_around(self._text, offset)[0]:
            path = self._marks[before - 1][1]
            match path:
                case ():
                    return END, False
                case (top, *_, int(), "name") if top != "metadata":  # Beside its name, it is about the whole entry.
                    return path[:-1], True
            return path, True
        after = bisect_left(self._starts, offset, key=lambda start: start[0])
        return TOP if not after else END if after == len(self._starts) else self._starts[after][1], False

    def _walk(self, node: Node, path: KeyPath) -> None:
        if path:
            self._starts.append(((node.key or (node.start,))[0], path))
        if node.key:
            self._opaque.append(node.key)
            self._marks.append((node.key[1], path))
        if node.style in ("flow", "block"):
            for step, child in node.children.items() if isinstance(node.children, dict) else enumerate(node.children):
                if child.style != "run" or child.entries.start == step:
                    self._walk(child, (*path, step))
        else:
            lead_in = _LEAD_IN.match(self._text, node.start, node.end)
            self._opaque.append((lead_in.end() if lead_in else node.start, node.end))
        if node.style not in ("block", "block_scalar"):
            self._marks.append((node.end, (*path[:-1], node.entries[-1]) if node.style == "run" else path))
