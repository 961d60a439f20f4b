"""A diff in words, for a terminal or a pull request. Whatever comes from a model stays plain text in both."""

from __future__ import annotations

from typing import TYPE_CHECKING

from nnspec.diagnostics import count, printable
from nnspec.review.diff.behaviour import Behaviour, OutputChange
from nnspec.review.wording import code_block, code_span

if TYPE_CHECKING:
    from nnspec.review.diff import Diff

_MOST_OUTPUTS = 20
_MOST_INPUTS = 8
_MOST_FLIPS = 5
_PIPE = "\\|"
_IDENTICAL = "No differences."
_SAME_FUNCTION = "Both models compute the same function."
_NOT_COMPARED = "Behaviour was not compared, because the inputs or outputs are too different."


def as_text(diff: Diff) -> str:
    if not diff:
        return _IDENTICAL
    lines = ["Structure", *(f"  {change}" for change in diff.changes), ""]
    lines += [_SAME_FUNCTION] * diff.same_function
    if (behaviour := diff.behaviour) is None:
        lines.append(_NOT_COMPARED)
    else:
        lines.append(f"Behaviour, sampled on {behaviour.sampled_on}")
        moved = _moved(behaviour)
        for output in moved:
            lines.append(f"  {output.name}: largest change {output.largest:.3g}, mean {output.mean:.3g}")
            lines.append(f"    {_values(output)} at {_place(output)}")
        lines += [f"  {line}" for line in _remarks(behaviour, moved)]
        lines += [f"    {line}" for line in _flips(behaviour)]
    return "\n".join(map(printable, lines))


def as_markdown(diff: Diff) -> str:
    if not diff:
        return _IDENTICAL
    lines = ["### Structure", "", code_block([str(change) for change in diff.changes]), ""]
    lines += [_SAME_FUNCTION, ""] * diff.same_function + ["### Behaviour", ""]
    if (behaviour := diff.behaviour) is None:
        return "\n".join([*lines, _NOT_COMPARED])
    words, of, name = behaviour.sampled_on.partition(" of ")
    lines += [f"Sampled on {words}{of}{name and code_span(name)}.", ""]
    if moved := _moved(behaviour):
        lines += ["| Output | Largest change | Mean change | Old -> new | At |", "|---|--:|--:|---|---|"]
        for output in moved:
            cells = code_span(output.name), f"{output.largest:.3g}", f"{output.mean:.3g}", _values(output)
            lines.append(f"| {' | '.join(c.replace('|', _PIPE) for c in (*cells, code_span(_place(output))))} |")
        lines.append("")
    lines += [f"- {line}" for line in _remarks(behaviour, moved)]
    lines += [f"  - {code_span(line)}" for line in _flips(behaviour)]
    return "\n".join(lines).rstrip()


def _moved(behaviour: Behaviour) -> list[OutputChange]:
    """The outputs that moved or, of many, those that moved most."""
    moved = [output for output in behaviour.outputs if output.largest]
    return moved if len(moved) <= _MOST_OUTPUTS else sorted(moved, key=lambda output: -output.largest)[:_MOST_OUTPUTS]


def _values(output: OutputChange) -> str:
    digits = next((n for n in range(4, 17) if f"{output.old:.{n}g}" != f"{output.new:.{n}g}"), 17)
    return f"{output.old:.{digits}g} -> {output.new:.{digits}g}"


def _place(output: OutputChange) -> str:
    cells = list((output.input or {}).items())
    shown = [
        f"{name}={'missing' if cell is None else f'{cell:.6g}' if isinstance(cell, float) else cell}"
        for name, cell in cells[:_MOST_INPUTS]
    ]
    return ", ".join(shown) + f" and {len(cells) - _MOST_INPUTS:,} more" * (len(cells) > _MOST_INPUTS)


def _remarks(behaviour: Behaviour, shown: list[OutputChange]) -> list[str]:
    still = sum(not output.largest for output in behaviour.outputs)
    remarks = []
    if unlisted := len(behaviour.outputs) - still - len(shown):
        remarks.append(f"{count(unlisted, 'more output')} moved less")
    if behaviour.one_sided:
        remarks.append(f"left out: {count(behaviour.one_sided, 'row')} that only one model answers")
    if not behaviour.rows:
        return [*remarks, "no row could be compared"]
    if still:
        remarks.append(f"{count(still, 'output')} did not move" if shown else "no output moved on these rows")
    if behaviour.flipped is not None:
        remarks.append(f"{behaviour.flipped:,} of {count(behaviour.rows, 'label')} flipped")
    return remarks


def _flips(behaviour: Behaviour) -> list[str]:
    lines = [f"{flip.old} -> {flip.new}: {flip.rows:,}" for flip in behaviour.flips[:_MOST_FLIPS]]
    rest = sum(flip.rows for flip in behaviour.flips[_MOST_FLIPS:])
    return lines + [f"others: {rest:,}"] * bool(rest)
