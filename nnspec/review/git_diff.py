"""What `git diff` shows for one model file. No change may go unseen, so it falls back on lines where it must."""

from __future__ import annotations

from collections import Counter

from nnspec.diagnostics import NnspecError, count, printable
from nnspec.document.document import Document
from nnspec.document.reader import read_document
from nnspec.files import Source
from nnspec.review.diff import diff
from nnspec.review.git import diff_lines


def describe_change(old: Source | None, new: Source | None) -> list[str]:
    """Lines that are safe to print. None stands for a file that is not there."""
    before, after = (source.data if source else b"" for source in (old, new))
    if old and new and before == after:
        return []
    try:
        documents = [read_document(source) for source in (old, new) if source]
    except NnspecError as caught:
        fault = caught.diagnostics[0]
        place = f"{fault.file}{f':{fault.line}' if fault.line else ''}"
        return _lines(f"{place} is not a valid model: {fault.message}", before, after)
    if len(documents) == 1:
        net = documents[0].network
        size = f"{'-'.join(map(str, net.topology))}, {count(net.parameter_count, 'parameter')}"
        return [f"{'New' if new else 'Deleted'} model: {size}, {count(len(net.examples), 'example')}"]
    if not (result := diff(documents[0].network, documents[1].network)):
        return _lines("The model is the same. Only comments or layout changed.", before, after)
    was, now = map(_comments, documents)
    comments = [f"  {sign} {printable(text)}" for sign, texts in (("-", was - now), ("+", now - was)) for text in texts]
    return str(result).split("\n") + (["", "Comments", *comments] if comments else [])


def _lines(reason: str, before: bytes, after: bytes) -> list[str]:
    return list(map(printable, [reason, *diff_lines(before, after)]))


def _comments(document: Document) -> Counter[str]:
    return Counter(comment.text for comments in document.comments.values() for comment in comments)
