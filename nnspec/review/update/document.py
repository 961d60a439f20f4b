"""An update from start to end, with its report or its refusal."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from nnspec.core.examples import failing
from nnspec.core.keys import KEYS, same
from nnspec.core.network import Network
from nnspec.core.probes import example_cells
from nnspec.diagnostics import NnspecError, count, error, quote
from nnspec.document.document import Document
from nnspec.review.align.comments import Mover
from nnspec.review.update.columns import Arranged, arrange
from nnspec.review.update.evidence import is_evidently_whole
from nnspec.review.update.kept import Filled, fill_in
from nnspec.review.update.names import with_names_of
from nnspec.review.update.readings import READINGS, Reading

_PROOF_SECONDS = 1.0


def updated(document: Document, source: Network, reading: Reading | None) -> tuple[Document, list[str]]:
    """The document with the source's function, and notes on what it replaced and what it kept."""
    old = document.network
    arranged = arrange(old, source)
    if reading is None and not is_evidently_whole(old, arranged):
        raise _ambiguity(old, arranged)
    filled = _take(old, arranged, reading or "whole")
    alignment = with_names_of(old, filled.network, arranged)
    net = alignment.new
    notes = [*arranged.notes, *filled.notes]
    own = [key for key in KEYS["model"] if key.update == "target" and key.is_set(source)]
    if ignored := [key.name for key in own if not same(key.value(source), key.value(old))]:
        notes.append(f"did not take the source's {', '.join(ignored)}")
    notes += _failed_checks(net)
    return replace(document, network=net, comments=Mover(alignment, filled.examples).comments(document.comments)), notes


def _take(old: Network, arranged: Arranged, reading: Reading) -> Filled:
    return fill_in(old, arranged, READINGS[reading](old, arranged), reading)


def _failed_checks(net: Network) -> Iterator[str]:
    """They do not stop the update, since the diff is how one finds out why."""
    if net.properties:
        from nnspec.proofs.properties import prove

        for result in prove(net, timeout=_PROOF_SECONDS):
            if result.verdict == "refuted":
                yield f"the new numbers break the property {quote(result.name)}: {result.reason}"
            elif result.verdict == "undecided":
                yield f"a quick attempt did not prove the property {quote(result.name)}: run `nnspec prove`"
    if missed := int(failing(net).sum()):
        yield (
            f"the new numbers fail {missed:,} of {count(len(net.examples), 'example')}: "
            "review the diff, then run `nnspec test --record`"
        )


def _ambiguity(old: Network, arranged: Arranged) -> NnspecError:
    message = "it is not clear whether this file's scaling and last activation still apply to the source"
    advice = (
        f"give --source whole if the source goes from raw inputs to final outputs{_trial(old, arranged, 'whole')}, "
        f"or --source bare if it is only the network inside them{_trial(old, arranged, 'bare')}; "
        'in Python, source="whole" or "bare"'
    )
    return error("usage", message, advice)


def _trial(old: Network, arranged: Arranged, reading: Reading) -> str:
    """How a reading does on the file's examples, in brackets."""
    try:
        net = _take(old, arranged, reading).network
    except NnspecError as caught:
        return f" (then {caught.diagnostics[0].message})"
    checked = net.replace(examples=[example for example in net.examples if example.output])
    if not checked.examples:
        return ""
    got, want = checked.evaluator().run(example_cells(checked)), np.array([e.output for e in checked.examples])
    passed = len(want) - failing(checked).sum()
    results = [
        f"{passed:,} of {len(want):,} examples pass",
        f"the mean error is {np.abs(got - want).mean():.3g}",
    ]
    if net.classes:
        results.append(f"{(net.class_indices(got) == net.class_indices(want)).sum():,} keep their class")
    return f" (then {', '.join(results)})"
