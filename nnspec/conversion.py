"""Saving a model where there may be a file already: what `save` and `convert` share."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from nnspec.core.columns import Example
from nnspec.core.definition import Precision
from nnspec.core.examples import failing
from nnspec.core.network import Network
from nnspec.diagnostics import NnspecError, count, error, in_file, quote
from nnspec.document.document import Document
from nnspec.files import STANDARD_STREAM, PathLike, Source, access, output_name, rewrite, write_atomically
from nnspec.formats import Format, choose_format
from nnspec.formats.loading import load_file
from nnspec.formats.rewriting import load_for_rewrite, rewrite_format
from nnspec.formats.saving import export
from nnspec.formats.verify import describe_rounding

if TYPE_CHECKING:
    from nnspec.review.update.readings import Reading


def save(
    net: Network,
    path: PathLike,
    format: str | None = None,
    force: bool = False,
    update: bool = False,
    source: Reading | None = None,
) -> list[str]:
    """Write a model, and return notes on what was checked and what was left out.

    Replacing a file that has something the network lacks, such as comments or examples, needs `force`. `update` takes
    the network into an nnspec file and keeps those, as `nnspec convert --update` does, and `source` is its `--source`.
    """
    if not isinstance(net, Network):
        way_in = "from_torch(module, example)" if hasattr(net, "state_dict") else "load, from_sklearn or from_torch"
        raise error("usage", f"save takes a Network, not this {type(net).__name__}", f"make one with nnspec.{way_in}")
    if source not in (None, "whole", "bare") or (source and not update):
        raise error("usage", f"source is {quote(source)}", 'give source="whole" or "bare", with update=True')
    if update and force:
        raise error("usage", "update keeps what the file has, and force drops it", "choose one")
    if update:
        return update_file(net, path, format, source)
    return replace_file(Document(net), path, choose_format(path, format, writing=True), force)


def replace_file(
    document: Document, path: PathLike, format: Format, force: bool, precision: Precision | None = None
) -> list[str]:
    """Write a document. With `force` the notes list what only the old file had; without, that is an error."""
    lost, old = _lost_by_replacing(path, format, document)
    if lost and not force:
        advice = "pass force=True to replace it"
        if old and format.is_native:
            advice += ", or update=True to keep those"
        raise error("file-exists", f"saving would lose {lost}", advice, file=os.fspath(path))
    document, notes = _stored_as(document, precision if format.is_native else None)
    data, checks = export(document, output_name(path), format, precision)
    if old and format.is_native:
        rewrite(path, old, data)
    else:
        write_atomically(path, data)
    notes += checks
    return [*notes, f"replacing {output_name(path)} dropped {lost}"] if lost else notes


def update_file(
    net: Network, path: PathLike, format: str | None, reading: Reading | None, precision: Precision | None = None
) -> list[str]:
    from nnspec.review.update.document import updated

    if not choose_format(path, format, writing=True).is_native or os.fspath(path) == STANDARD_STREAM:
        raise error("usage", "only an nnspec file can be updated", "--force replaces any file", file=output_name(path))
    current = load_for_rewrite(path, format)
    with in_file(current.source.name):
        document, notes = updated(current.document, net, reading)
    document, rounding = _stored_as(document, precision)
    # That the file reads back as written says nothing about the update, so it goes unreported.
    data, _ = export(document, current.source.name, rewrite_format(current))
    rewrite(path, current.source, data)
    return notes + rounding


def _stored_as(document: Document, precision: Precision | None) -> tuple[Document, list[str]]:
    old = document.network
    if precision in (None, old.precision):
        return document, []
    net, notes = old.replace(precision=precision), []
    if net.layers != old.layers:
        notes.append(describe_rounding(old, net))
    if missed := int((failing(net) & ~failing(old)).sum()):
        notes.append(
            f"rounding makes {count(missed, 'example')} fail: raise `tolerance`, or run `nnspec test --record`"
        )
    return replace(document, network=net), notes


def _lost_by_replacing(path: PathLike, format: Format, new: Document) -> tuple[str, Source | None]:
    """In words, what the file has and the document lacks; and the file, if it is a model."""
    with access(path, "write"):
        if os.fspath(path) == STANDARD_STREAM or not Path(path).is_file() or not Path(path).stat().st_size:
            return "", None
        if not format.reads:
            with Path(path).open("rb") as stream:
                is_ours = b"exported by nnspec" in stream.read(200)
            return "" if is_ours else "its content, which nnspec did not write", None
    try:
        loaded = load_file(path, format.name)
    except NnspecError as caught:
        if caught.diagnostics[0].code == "missing-extra":
            raise
        return "its content, which is no valid model", None
    return _lacking(loaded.document, new), loaded.source


def _lacking(old: Document, new: Document) -> str:
    """Other values in the same places are no loss."""
    before, after = old.network, new.network
    lost = []
    if comments := _comment_texts(old) - _comment_texts(new):
        lost.append(f"comments ({len(comments):,})")
    if examples := _count_lost(before.examples, after.examples):
        lost.append(f"examples ({examples:,})")
    if {claim.name for claim in before.properties} - {claim.name for claim in after.properties}:
        lost.append("properties")
    if before.description and not after.description:
        lost.append("the description")
    if _lacks_keys(after.metadata, before.metadata):
        lost.append("metadata")
    return ", ".join(lost)


def _count_lost(old: Sequence[Example], new: Sequence[Example]) -> int:
    """An example is lost if its row is gone, or its expected outputs are."""
    if not new:
        return len(old)
    if old == new:
        return 0
    rows = {example.input for example in new}
    answered = {example.input for example in new if example.output}
    return sum(example.input not in (answered if example.output else rows) for example in old)


def _lacks_keys(new: object, old: object) -> bool:
    """Whether `old` has a key, at any depth, that `new` lacks."""
    if not isinstance(old, Mapping):
        return False
    kept = new if isinstance(new, Mapping) else {}
    return any(key not in kept or _lacks_keys(kept[key], value) for key, value in old.items())


def _comment_texts(document: Document) -> set[str]:
    return {comment.text for comments in document.comments.values() for comment in comments}
