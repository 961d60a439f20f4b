"""Checking a merge that had no conflict: two edits that are each right can be wrong together."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace

from nnspec.core.examples import failures
from nnspec.core.network import Network
from nnspec.diagnostics import Diagnostic, NnspecError, count
from nnspec.document.reader import read_document
from nnspec.files import Source
from nnspec.review.align.alignment import align
from nnspec.review.align.pairing import NONE
from nnspec.review.align.properties import in_new_names, match_properties


def check_merged(source: Source, sides: Sequence[Network]) -> tuple[Network | None, list[Diagnostic]]:
    """Validate what will be written, rerun its examples, and prove its properties."""
    try:
        net = read_document(source).network
        return net, [*_examples(net, source.name), *_properties(net, source.name, sides)]
    except NnspecError as caught:
        return None, [Diagnostic("merge-conflict", "the merged model is not valid"), *caught.diagnostics]


def _examples(net: Network, name: str) -> Iterator[Diagnostic]:
    if missed := list(failures(net)):
        miss = missed[0]
        message = (
            f"the edits merged, but the result fails {count(len({each.example for each in missed}), 'example')}: "
            f"in example {miss.example + 1}, {net.outputs[miss.output].name} is {miss.got} instead of {miss.want}"
        )
        advice = f"if both edits are wanted, run `nnspec test --record {shlex.quote(name)}`, then `git add` it"
        yield Diagnostic("example-failed", message, advice)


def _properties(net: Network, name: str, sides: Sequence[Network]) -> Iterator[Diagnostic]:
    """One that is undecided is a conflict only if a side had it proven."""
    if not net.properties:
        return
    from nnspec.proofs.properties import prove

    def was_proven(side: Network, index: int) -> bool:
        own = match_properties(in_new_names(align(side, net)), net.properties).old_of[index]
        return bool(own != NONE) and prove(side.replace(properties=[side.properties[own]]))[0].verdict == "proven"

    for index, result in enumerate(prove(net)):
        if result.verdict == "refuted" or (result.verdict == "undecided" and any(was_proven(s, index) for s in sides)):
            found = result.fault(net, index, name).diagnostic()
            yield replace(found, message=f"the edits merged, but {found.message}")
