"""Merging three model files into the content of one, with the reasons why it cannot be committed as it is."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from nnspec.core.network import Network
from nnspec.diagnostics import Diagnostic, NnspecError, count
from nnspec.document.document import Document
from nnspec.document.reader import read_document
from nnspec.document.writer import write_document
from nnspec.files import Source
from nnspec.review import git
from nnspec.review.align.alignment import align
from nnspec.review.merge.checks import check_merged
from nnspec.review.merge.decisions import BASE, OURS, SIDE_NAMES, SIDES, THEIRS, Decisions, Unmergeable
from nnspec.review.merge.document import merge_documents
from nnspec.review.merge.markers import with_markers
from nnspec.review.merge.overlay import Overlay

_RESOLVE = "keep one side at each pair of markers, then run `nnspec test`"


@dataclass(frozen=True)
class Merged:
    data: bytes
    conflicts: Sequence[Diagnostic] = ()
    notes: Sequence[str] = ()


def merge(base: Source, ours: Source, theirs: Source, name: str, marker_size: int = 7) -> Merged:
    """`name` is what messages call the result."""
    sources = (base, ours, theirs)
    documents, notes = [], []
    for version, source in enumerate(sources):
        try:
            documents.append(read_document(source))
        except NnspecError as caught:
            fault = caught.diagnostics[0]
            place = f"line {fault.line}: " if fault.line else ""
            notes.append(f"{SIDE_NAMES[version]} cannot be read ({place}{fault.message})")
            continue
        if version != BASE and documents[-1].was_rounded:
            notes.append(f"{SIDE_NAMES[version]} has digits that float32 cannot hold, which rewriting it would lose")
    if notes:
        merged = _by_line(sources, [document.network for document in documents], name, marker_size)
        notes = [f"{' and '.join(notes)}, so it was merged line by line"]
    else:
        merged = _by_neuron(documents, name, marker_size)
        notes = ["aliases were written out in full"] if any(documents[side].had_aliases for side in SIDES) else []
    return Merged(merged.data, [replace(conflict, file=name) for conflict in merged.conflicts], notes)


def _by_neuron(documents: Sequence[Document], name: str, marker_size: int) -> Merged:
    # JSON stays JSON, unless a side turned it into YAML.
    base, ours, theirs = (document.is_json for document in documents)
    as_json = theirs if ours == base else ours

    def render(document: Document) -> str:
        return write_document(document, as_json and not document.comments)

    decisions = Decisions(OURS)
    try:
        overlay = Overlay([document.network for document in documents])
        text = render(merge_documents(documents, overlay, decisions))
        if not decisions.count:
            return Merged(text.encode(), check_merged(Source(text.encode(), name), overlay.nets[1:])[1])
        marked = with_markers(text, render(merge_documents(documents, overlay, Decisions(THEIRS))), marker_size)
    except Unmergeable as refusal:
        marked = with_markers(render(documents[OURS]), render(documents[THEIRS]), marker_size)
        advice = "the markers hold every difference between the sides: take one side whole, and redo the other's edits"
        return _conflict(marked, [*decisions.conflicts[:1], str(refusal)], advice)
    if all(overlay.retrained[side] for side in SIDES):
        advice = "the numbers of two trainings do not mix: keep the same side at every pair of markers"
        return _conflict(marked, ["both sides retrained the model"], advice)
    if rest := decisions.count - len(decisions.conflicts):
        decisions.conflicts.append(f"and {count(rest, 'more conflict')}")
    return _conflict(
        marked, decisions.conflicts, _RESOLVE if marked != text else "edit the file, then run `nnspec test`"
    )


def _conflict(text: str, messages: Sequence[str], advice: str) -> Merged:
    *others, last = (Diagnostic("merge-conflict", message) for message in messages)
    return Merged(text.encode(), [*others, replace(last, help=advice)])


def _by_line(sources: Sequence[Source], readable: Sequence[Network], name: str, marker_size: int) -> Merged:
    base, ours, theirs = (source.data for source in sources)
    data, clean = git.merge_lines(base, ours, theirs, marker_size)
    if not clean:
        return Merged(data, [Diagnostic("merge-conflict", "both sides changed the same lines", _RESOLVE)])
    net, conflicts = check_merged(Source(data, name), readable)
    if net is None or conflicts or data in (ours, theirs):
        return Merged(data, conflicts)
    # Lines know nothing of neurons. Had one side moved some, one of any two versions would not line up with the result.
    if len(readable) < 2 or not all(_lines_up(version, net) for version in readable):
        message = "the lines merged, but if a side moved neurons, the other's edits may have landed on the wrong ones"
        conflicts = [Diagnostic("merge-conflict", message, "check the file; if it is right, `git add` it")]
    return Merged(data, conflicts)


def _lines_up(version: Network, merged: Network) -> bool:
    alignment = align(version, merged)
    pairings = [alignment.layers, *alignment.neurons.values()]
    moved = any(not p.is_complete or p.is_reordered or p.doubtful.any() for p in pairings)
    return not moved and not alignment.retrained()
