"""What `git diff` shows for one model file. No change may go unseen, so it falls back on lines where it must."""

from __future__ import annotations

from collections.abc import Hashable, Iterator

from nnspec.core.network import Network
from nnspec.diagnostics import KeyPath, NnspecError, count, printable
from nnspec.document.document import Document
from nnspec.document.reader import read_document
from nnspec.files import Source
from nnspec.review.align.alignment import Alignment, align
from nnspec.review.align.comments import Mover
from nnspec.review.align.examples import match_examples
from nnspec.review.align.pairing import numbered
from nnspec.review.align.properties import in_new_names, match_properties
from nnspec.review.diff import Diff
from nnspec.review.diff.worst_case import Effort
from nnspec.review.line_diff import hunks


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
    if not (result := Diff(align(documents[0].network, documents[1].network), None, Effort(quick=True))):
        return _lines("The model is the same. Only comments or layout changed.", before, after)
    comments = list(map(printable, _comment_changes(documents[0], documents[1], result.alignment)))
    return str(result).split("\n") + (["", "Comments", *comments] if comments else [])


def _lines(reason: str, before: bytes, after: bytes) -> list[str]:
    return list(map(printable, [reason, *hunks(before.decode(errors="replace"), after.decode(errors="replace"))]))


def _comment_changes(old: Document, new: Document, alignment: Alignment) -> Iterator[str]:
    """The comments that went, came, or are about something else now. Following their neuron is no change."""
    if not (old.comments or new.comments):
        return
    mover = Mover(
        alignment, match_examples(alignment), match_properties(in_new_names(alignment), new.network.properties)
    )
    was, now = _comments(old, mover), _comments(new, None)
    for sign, own, others in (("-", was, now), ("+", now, was)):
        yield from (f"  {sign} {line}" for key, line in own.items() if key not in others)


def _comments(document: Document, mover: Mover | None) -> dict[Hashable, str]:
    """A line for each comment, under a key that stays the same while its text and its subject do."""
    net = document.network
    found = [(*_subject(net, path), comment.text) for path, own in document.comments.items() for comment in own]
    keys = numbered((mover.path(path) if mover else path, text) for path, _, text in found)
    return {key: f"{text}  ({name})" if name else text for key, (_, name, text) in zip(keys, found, strict=True)}


def _subject(net: Network, path: KeyPath) -> tuple[KeyPath, str]:
    """The neuron, layer, column, example or property that a path leads into, and its name."""
    match path:
        case ("layers", int(layer), "neurons", int(neuron), *_):
            return path[:4], net.layers[layer].label(neuron)
        case ("layers", int(layer), *_):
            return path[:2], net.layers[layer].name
        case ("inputs" | "outputs" as side, int(column), *_):
            return path[:2], f"{side[:-1]} {getattr(net, side)[column].name}"
        case ("examples", int(example), *_):
            return path[:2], f"example {example + 1}"
        case ("properties", int(claim), *_):
            return path[:2], f"property {net.properties[claim].name}"
    return (), ""
