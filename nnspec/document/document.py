"""A model file as the commands that rewrite one see it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from nnspec.core.network import Network
from nnspec.diagnostics import KeyPath

VERSION = 1
TOP: KeyPath = ()
END: KeyPath = ("",)
"""Where the comments stand that open and close a file."""


@dataclass(frozen=True)
class Comment:
    text: str
    """From the `#` to the end of the line."""
    beside: bool = False
    """Whether it follows what it describes on the same line, or stands above it."""


Comments = Mapping[KeyPath, Sequence[Comment]]


@dataclass(frozen=True)
class MetadataText:
    """`metadata` as its author spelt it. The writer uses it for as long as the value and its comments are these."""

    text: str
    is_json: bool
    value: Mapping[str, Any]
    comments: Comments


@dataclass(frozen=True)
class Document:
    """A network with its comments, each under the path of what it describes.

    A comment on the first line of a list's entry belongs to the entry, such as ("layers", 0, "neurons", 2). One whose
    path the canonical form does not write goes with the nearest parent that it does, so none is ever lost.
    """

    network: Network
    comments: Comments = field(default_factory=dict)
    metadata_text: MetadataText | None = None
    is_json: bool = False
    had_aliases: bool = False
    was_rounded: bool = False
    """Whether the file has digits that its float32 precision cannot hold. Rewriting it would lose them."""


def metadata_comments(comments: Comments) -> Comments:
    """The comments within the text of `metadata`, which are all but those above its key."""
    inner = {
        path: [comment for comment in found if comment.beside or len(path) > 1]
        for path, found in comments.items()
        if path[:1] == ("metadata",)
    }
    return {path: found for path, found in inner.items() if found}
