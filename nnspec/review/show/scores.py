"""A score as text or Markdown."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict

from nnspec.core.columns import label_text
from nnspec.core.scoring import Score
from nnspec.diagnostics import count
from nnspec.review.show.words import number, table
from nnspec.review.wording import code_span

MOST_CLASSES = 20
"""With more, the commonest mistakes stand in for the confusion matrix."""


def score_report(score: Score, markdown: bool) -> str:
    def name(label: object) -> str:
        return code_span(label_text(label)).replace("|", "\\|") if markdown else label_text(label)

    def lay_out(rows: Sequence[Sequence[str]], names: int = 1) -> str:
        """The first columns hold names, and the others numbers."""
        if not markdown:
            return "\n".join(table(rows, right=range(names, len(rows[0]))))
        rule = ["---"] * names + ["--:"] * (len(rows[0]) - names)
        return "\n".join(f"| {' | '.join(row)} |" for row in (rows[0], rule, *rows[1:]))

    blocks = [count(score.rows, "row")]
    if not score.classes:
        metrics = {name(output): asdict(values) for output, values in score.outputs.items()}
        rows = [[output, *(number(value, 6) for value in values.values())] for output, values in metrics.items()]
        return "\n\n".join([*blocks, lay_out([["output", *next(iter(metrics.values()))], *rows])])
    blocks.append(lay_out([["metric", "value"], *([k, number(v, 6)] for (k, _), v in score.metrics().items())]))
    labels = list(map(name, score.classes))
    if len(labels) <= MOST_CLASSES:
        places = range(len(labels))
        rows = [[labels[true], *(f"{score.pairs.get((true, got), 0):,}" for got in places)] for true in places]
        blocks.append(lay_out([["true \\ predicted", *labels], *rows]))
    elif mistakes := sorted((-n, true, got) for (true, got), n in score.pairs.items() if true != got):
        rows = [[labels[true], labels[got], f"{-n:,}"] for n, true, got in mistakes[:MOST_CLASSES]]
        blocks += ["The commonest mistakes:", lay_out([["true", "predicted", "rows"], *rows], names=2)]
    return "\n\n".join(blocks)
