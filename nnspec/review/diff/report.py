"""A diff in words, for a terminal or a pull request. Whatever comes from a model stays plain text in both."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from nnspec.core.columns import Cell, label_text
from nnspec.diagnostics import count, printable
from nnspec.proofs.wording import at_most
from nnspec.review.align.properties import in_new_names, match_properties
from nnspec.review.diff.behaviour import Behaviour, OutputChange
from nnspec.review.diff.comparison import Comparison
from nnspec.review.diff.scores import Scores
from nnspec.review.diff.ties import ties_may_differ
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
        yield f"    {_values(output)} at {_place(output)}"
    yield from (f"  {line}" for line in _remarks(found, behaviour))
    yield from (f"    {line}" for line in _flips(behaviour))
    yield from (f"  {line}" for line in _coverage(found, behaviour, str))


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
        lines = [*_other_outputs(found.everywhere), *_coverage(found, found.everywhere, code_span)]
        blocks += ["### Over the inputs' ranges", _outputs(found.everywhere), "\n".join(f"- {line}" for line in lines)]
    if found.alignment.old.properties or found.alignment.new.properties:
        blocks += ["### Properties", _properties(found)]
    return "\n\n".join(filter(None, blocks))


def _behaviour_as_markdown(found: Comparison, behaviour: Behaviour) -> list[str]:
    rows, _, table_name = behaviour.sampled_on.partition(" of ")
    caption = f"{rows} of {code_span(table_name)}" if found.on_data else behaviour.sampled_on
    lines = [f"- {line}" for line in _remarks(found, behaviour)]
    lines += [f"  - {code_span(line)}" for line in _flips(behaviour)]
    lines += [f"- {line}" for line in _coverage(found, behaviour, code_span)]
    return [f"Sampled on {caption}.", _outputs(behaviour), "\n".join(lines)]


def _outputs(behaviour: Behaviour) -> str:
    moved = _moved(behaviour)
    has_bounds = any(output.bound is not None for output in moved)
    rows = []
    for output in moved:
        sizes = [f"{output.largest:.3g}", f"{output.mean:.3g}"]
        if has_bounds:
            sizes.append("none" if output.bound is None else at_most(output.bound))
        rows.append([code_span(output.name), *sizes, _values(output), code_span(_place(output))])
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
            values = ["none" if value is None else f"{value:.4g}" for value in (metric.old, metric.new)]
            rows.append((name, *values, ""))
        else:
            change = 0.0 if metric.new == metric.old else metric.new - metric.old
            rows.append((name, *apart(metric.old, metric.new), f"{change:+.3g}" if change else "0"))
    return rows


def _properties(found: Comparison) -> str:
    """Each property's verdict in both models. One that was dropped is as much news as one that broke."""
    from nnspec.proofs.properties import prove

    old, new = (prove(net, timeout=found.effort.timeout) for net in (found.alignment.old, found.alignment.new))
    pairing = match_properties(in_new_names(found.alignment), found.alignment.new.properties)
    before = {j: old[i].verdict for i, j in pairing.pairs()}
    rows = []
    for j, result in enumerate(new):
        verdict = "proven" if result.verdict == "proven" else f"**{result.verdict}**: {code_span(result.reason)}"
        rows.append([code_span(result.name), before.get(j, "not stated"), verdict])
    rows += [[code_span(old[i].name), old[i].verdict, "**removed**"] for i in pairing.removed]
    return _table(["Property", "Old", "New"], "|---|---|---|", rows)


def _moved(behaviour: Behaviour) -> list[OutputChange]:
    """Of many outputs that moved, those that moved most."""
    moved = [output for output in behaviour.outputs if output.largest]
    return moved if len(moved) <= _MOST_OUTPUTS else sorted(moved, key=lambda output: -output.largest)[:_MOST_OUTPUTS]


def _values(output: OutputChange) -> str:
    return " -> ".join(apart(output.old or 0.0, output.new or 0.0))


def _place(output: OutputChange) -> str:
    return _first_inputs([f"{name}={_cell(cell)}" for name, cell in (output.input or {}).items()])


def _cell(cell: Cell) -> str:
    """A number that someone could have typed, such as a time stamp, keeps all its digits. Any other gets six."""
    if not isinstance(cell, float):
        return "missing" if cell is None else label_text(cell)
    return f"{cell:.12g}" if float(f"{cell:.12g}") == cell else f"{cell:.6g}"


def _first_inputs(parts: Sequence[str]) -> str:
    more = f" and {len(parts) - _MOST_INPUTS:,} more" if len(parts) > _MOST_INPUTS else ""
    return ", ".join(parts[:_MOST_INPUTS]) + more


def _other_outputs(behaviour: Behaviour) -> Iterator[str]:
    """Those that get no line of their own."""
    shown, still = len(_moved(behaviour)), [output.bound for output in behaviour.outputs if not output.largest]
    if unlisted := len(behaviour.outputs) - len(still) - shown:
        yield f"{count(unlisted, 'more output')} moved less"
    if still and behaviour.rows:
        bounds = [bound for bound in still if bound is not None]
        proven = f", proven at most {at_most(max(bounds))}" if behaviour.search and bounds == still else ""
        subject = f"{count(len(still), 'output')} did not move" if shown else "no output moved"
        yield f"{subject} on these rows{proven}"


def _remarks(found: Comparison, behaviour: Behaviour) -> Iterator[str]:
    yield from _other_outputs(behaviour)
    if behaviour.one_sided:
        yield f"left out: {count(behaviour.one_sided, 'row')} that only one model answers"
    if behaviour.unanswered and found.on_data:
        yield f"left out: {count(behaviour.unanswered, 'row')} that neither model answers"
    if not behaviour.rows:
        yield "no row could be compared"
    elif behaviour.flipped is not None:
        yield f"{behaviour.flipped:,} of {count(behaviour.rows, 'label')} flipped"


def _flips(behaviour: Behaviour) -> Iterator[str]:
    for flip in behaviour.flips[:_MOST_FLIPS]:
        yield f"{label_text(flip.old)} -> {label_text(flip.new)}: {flip.rows:,}"
    if rest := sum(flip.rows for flip in behaviour.flips[_MOST_FLIPS:]):
        yield f"others: {rest:,}"


def _coverage(found: Comparison, behaviour: Behaviour, quote: Quote) -> Iterator[str]:
    """What the search and the bound cover, and what they do not."""
    if behaviour.search:
        yield from _search(behaviour.search, quote)
        if ties_may_differ(found.alignment):
            yield "there is no bound, as a sum before a jump is added up in another order"
        if behaviour.one_sided and any(output.bound is not None for output in behaviour.outputs):
            yield "the bound is for the rows that both models answer"
    elif not (found.on_data or found.same_function):
        yield "this is a sample alone, without a search or a bound"
    if outside := behaviour.outside_ranges:
        worst = max(outside.outputs, key=lambda output: output.largest)
        moved = f"{quote(worst.name)} moved by {worst.largest:.3g}" if worst.largest else "no output moved"
        yield f"not counted above: {outside.sampled_on}, where {moved}"


def _search(search: Search, quote: Quote) -> Iterator[str]:
    box = _first_inputs([f"{name} {_cell(low)} to {_cell(high)}" for name, (low, high) in search.box.items()])
    yield f"searched for the largest change in {quote(box) if box else 'all categories'}"
    if search.guessed:
        yield f"that box is a guess, so there is no bound: give a `range` to {quote(_first_inputs(search.guessed))}"
    if search.one_sided:
        names = quote(_first_inputs(search.one_sided))
        yield f"there is no bound, as only one model takes an empty cell or an unlisted label for {names}"
    if search.outside_transform:
        yield "there is no bound, as some rows may have no answer: they overflow, or leave a transform's domain"
