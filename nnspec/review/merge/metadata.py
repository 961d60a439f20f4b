"""Merging `metadata`, whose spelling is its author's: `version: 1.10` must not come back as 1.1."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from nnspec.diagnostics import KeyPath
from nnspec.document.document import Document, MetadataText
from nnspec.document.parse.decoding import prepare
from nnspec.document.parse.parser import parse
from nnspec.document.parse.tree import Node
from nnspec.document.write.spelling import Spelt
from nnspec.review.merge.decisions import Decisions

_WORD = re.compile(r"[-+.]*\w[-+.\w]*")  # Needs no quotes, inside brackets or outside.

Spellings = Mapping[tuple[KeyPath, str], str]
"""Unquoted words, by their path and the `repr` of their value."""


def merge_metadata(documents: Sequence[Document], decisions: Decisions) -> tuple[Any, MetadataText | None]:
    """The value, ready to be written, and the text of a side if that still stands for it."""
    value = decisions.pick_nested("metadata", [document.network.metadata for document in documents])
    base, ours, theirs = texts = [document.metadata_text for document in documents]
    if base in (ours, theirs) or ours == theirs:
        return value, theirs if ours == base else ours
    # JSON's spellings are YAML's too, but not the reverse.
    any_json = any(document.is_json for document in documents)
    was, our, their = (_spellings(text) if text and (text.is_json or not any_json) else {} for text in texts)
    return _spelt(value, (), {**their, **our, **dict(their.items() - was.items())}), None


def _spellings(kept: MetadataText) -> Spellings:
    text = prepare(f'{{"metadata": {kept.text}}}' if kept.is_json else f"{kept.text}\n")[0]

    def words(node: Node, value: Any, path: KeyPath) -> Iterator[tuple[tuple[KeyPath, str], str]]:
        if node.style in ("flow", "block"):
            for step in value if isinstance(value, dict) else range(len(value)):
                yield from words(node.children[step], value[step], (*path, step))
        elif word := _WORD.fullmatch(text, node.start, node.end):
            yield (path, repr(value)), word[0]

    return dict(words(parse(text, fast=False).root.children["metadata"], kept.value, ()))


def _spelt(value: Any, path: KeyPath, spellings: Spellings) -> Any:
    if isinstance(value, dict):
        return {key: _spelt(item, (*path, key), spellings) for key, item in value.items()}
    if isinstance(value, list):
        return [_spelt(item, (*path, index), spellings) for index, item in enumerate(value)]
    word = spellings.get((path, repr(value)))
    return value if word is None else Spelt(word)
