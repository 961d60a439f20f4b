"""A diff in words, for a terminal or a pull request. Whatever comes from a model stays plain text in both."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from nnspec.core.columns import label_text
from nnspec.diagnostics import count, printable
from nnspec.proofs.wording import at_most
from nnspec.review.align.properties import in_new_names, match_properties
from nnspec.review.diff.behaviour import Behaviour, OutputChange
from nnspec.review.diff.comparison import Comparison
from nnspec.review.diff.scores import Scores
from nnspec.review.diff.worst_case import Search
from nnspec.review.show.words import table
from nnspec.review.wording import apart, code_block, code_span

_MOST_OUTPUTS = 20
_MOST_INPUTS = 8
_MOST_FLIPS = 5
_IDENTICAL = "No differences."
_SAME_FUNCTION = "Both models compute the same function."
_NOT_COMPARED = "Behaviour was not compared, because the inputs or outputs are too different."

Quote = Callable[[str], str]
"""Makes a model's own text safe to show."""


def as_text(found: Comparison) -> str:
    sections = [["Structure", *(f"  {change}" for change in found.changes)] if found.changes else [_IDENTICAL]]
    if found.changes:
        sections.append([_SAME_FUNCTION] if found.same_function else [])
        sections[-1] += _behaviour_as_text(found, found.behaviour) if found.behaviour else [_NOT_COMPARED]
    if found.scores:
        lines = table([("", "old", "new", "change"), *_metrics(found.scores, str)], right=(1, 2, 3))
        sections.append([f"Scores on {count(found.scores.new.rows, 'row')}", *(f"  {line}" for line in lines)])
    return "\n\n".join("\n".join(map(printable, lines)) for lines in sections)


def _behaviour_as_text(found: Comparison, behaviour: Behaviour) -> Iterator[str]:
    yield f"Behaviour, sampled on {behaviour.sampled_on}"
    for output in _moved(behaviour):
        bound = f", proven at most {at_most(output.bound)}" if output.bound else ""
        yield f"  {output.name}: largest change {output.largest:.3g}, mean {output.mean:.3g}{bound}"
        if output.input:
            yield f"    {_values(output)} at {_place(output)}"
    yield from (f"  {line}" for line in _remarks(found, behaviour))
    yield from (f"    {line}" for line in _flips(behaviour))
    yield from (f"  {line}" for line in _search(behaviour.search, str))


def as_markdown(found: Comparison) -> str:
    if not (found.changes or found.scores):
        return _IDENTICAL
    blocks = ["### Structure", code_block(list(map(str, found.changes))) if found.changes else _IDENTICAL]
    if found.changes and found.same_function:
        blocks.append(_SAME_FUNCTION)
    if found.scores:
        rows = _metrics(found.scores, code_span)
        blocks += ["### Scores", _table(["Metric", "Old", "New", "Change"], "|---|--:|--:|--:|", rows)]
    blocks += [
        "### Behaviour",
        *(_behaviour_as_markdown(found, found.behaviour) if found.behaviour else [_NOT_COMPARED]),
    ]
    if found.on_data and not found.same_function and found.everywhere and found.everywhere.search:
        blocks += ["### Over the inputs' ranges", _outputs(found.everywhere)]
        blocks.append("\n".join(f"- {line}" for line in _search(found.everywhere.search, code_span)))
    if found.alignment.new.properties:
        blocks += ["### Properties", _table(["Property", "Old", "New", ""], "|---|---|---|---|", _properties(found))]
    return "\n\n".join(filter(None, blocks))


def _behaviour_as_markdown(found: Comparison, behaviour: Behaviour) -> list[str]:
    words, of, name = behaviour.sampled_on.partition(" of ")
    lines = [f"- {line}" for line in _remarks(found, behaviour)]
    lines += [f"  - {code_span(line)}" for line in _flips(behaviour)]
    lines += [f"- {line}" for line in _search(behaviour.search, code_span)]
    return [f"Sampled on {words}{of}{name and code_span(name)}.", _outputs(behaviour), "\n".join(lines)]


def _outputs(behaviour: Behaviour) -> str:
    moved = _moved(behaviour)
    has_bounds = any(output.bound is not None for output in moved)
    rows = []
    for output in moved:
        sizes = [f"{output.largest:.3g}", f"{output.mean:.3g}"]
        if has_bounds:
            sizes.append("none" if output.bound is None else at_most(output.bound))
        where = [_values(output), code_span(_place(output))] if output.input else ["", ""]
        rows.append([code_span(output.name), *sizes, *where])
    titles = ["Largest change", "Mean change", "Proven bound"] if has_bounds else ["Largest change", "Mean change"]
    return _table(["Output", *titles, "Old -> new", "At"], f"|---|{'--:|' * len(titles)}---|---|", rows)


def _table(titles: Sequence[str], rule: str, rows: Sequence[Sequence[str]]) -> str:
    header, *lines = ("| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in (titles, *rows))
    return "\n".join([header, rule, *lines]) if rows else ""


def _metrics(scores: Scores, quote: Quote) -> list[tuple[str, ...]]:
    rows: list[tuple[str, ...]] = []
    for metric in scores.metrics:
        name = metric.name if metric.output is None else f"{metric.name} of {quote(metric.output)}"
        if metric.old is None or metric.new is None:
            rows.append(
                (name, *("none" if value is None else f"{value:.4g}" for value in (metric.old, metric.new)), "")
            )
        else:
            rows.append((name, *apart(metric.old, metric.new), f"{metric.new - metric.old:+.3g}"))
    return rows


def _properties(found: Comparison) -> list[tuple[str, ...]]:
    from nnspec.proofs.properties import prove

    old, new = (prove(net, timeout=found.effort.timeout) for net in (found.alignment.old, found.alignment.new))
    claims = in_new_names(found.alignment)
    pairing = match_properties(claims, found.alignment.new.properties)
    before = {j: old[i].verdict for i, j in pairing.pairs()}
    return [
        (code_span(result.name), before.get(j, "not stated"), result.verdict, "")
        if result.verdict == "proven"
        else (code_span(result.name), before.get(j, "not stated"), f"**{result.verdict}**", code_span(result.reason))
        for j, result in enumerate(new)
    ]


def _moved(behaviour: Behaviour) -> list[OutputChange]:
    """The outputs that moved or may move. Of many, those that moved most."""
    moved = [output for output in behaviour.outputs if output.largest or output.bound]
    return moved if len(moved) <= _MOST_OUTPUTS else sorted(moved, key=lambda output: -output.largest)[:_MOST_OUTPUTS]


def _values(output: OutputChange) -> str:
    return " -> ".join(apart(output.old or 0.0, output.new or 0.0))


def _place(output: OutputChange) -> str:
    return _first_inputs(
        [
            f"{name}={'missing' if cell is None else f'{cell:.6g}' if isinstance(cell, float) else label_text(cell)}"
            for name, cell in (output.input or {}).items()
        ]
    )


def _first_inputs(parts: Sequence[str]) -> str:
    more = f" and {len(parts) - _MOST_INPUTS:,} more" if len(parts) > _MOST_INPUTS else ""
    return ", ".join(parts[:_MOST_INPUTS]) + more


def _remarks(found: Comparison, behaviour: Behaviour) -> Iterator[str]:
    shown, still = len(_moved(behaviour)), sum(not (output.largest or output.bound) for output in behaviour.outputs)
    if unlisted := len(behaviour.outputs) - still - shown:
        yield f"{count(unlisted, 'more output')} moved less"
    if behaviour.one_sided:
        yield f"left out: {count(behaviour.one_sided, 'row')} that only one model answers"
    if behaviour.unanswered and found.on_data:
        yield f"left out: {count(behaviour.unanswered, 'row')} that neither model answers"
    if not behaviour.rows:
        yield "no row could be compared"
        return
    if still:
        yield f"{count(still, 'output')} did not move on these rows" if shown else "no output moved on these rows"
    if behaviour.flipped is not None:
        yield f"{behaviour.flipped:,} of {count(behaviour.rows, 'label')} flipped"


def _flips(behaviour: Behaviour) -> Iterator[str]:
    for flip in behaviour.flips[:_MOST_FLIPS]:
        yield f"{label_text(flip.old)} -> {label_text(flip.new)}: {flip.rows:,}"
    if rest := sum(flip.rows for flip in behaviour.flips[_MOST_FLIPS:]):
        yield f"others: {rest:,}"


def _search(search: Search | None, quote: Quote) -> Iterator[str]:
    if search is None:
        return
    box = _first_inputs([f"{name} {low:.6g} to {high:.6g}" for name, (low, high) in search.box.items()])
    yield (
        f"searched for the largest change in {quote(box)}" if box else "searched all categories for the largest change"
    )
    if search.guessed:
        yield f"that box is a guess, so there is no bound: give a `range` to {quote(_first_inputs(search.guessed))}"
    if search.one_sided:
        names = quote(_first_inputs(search.one_sided))
        yield f"there is no bound, as only one model takes an empty cell or an unlisted label for {names}"
    if search.outside_transform:
        yield "there is no bound, as some rows may have no answer: they overflow, or leave a transform's domain"
