from __future__ import annotations

import json

import click

from nnspec.cli.common import example, from_option, note
from nnspec.cli.progress import ProgressBar
from nnspec.cli.table_options import table_options, target_option
from nnspec.files import STANDARD_STREAM
from nnspec.tables.options import ReadOptions
from nnspec.tables.write.destinations import check_paths


@click.command(
    "score",
    short_help="Measure a model against known answers.",
    epilog=example("nnspec score iris.nn.yaml holdout.csv --target species"),
)
@click.argument("model")
@click.argument("inputs", nargs=-1, required=True, metavar="INPUT...")
@target_option(required=True)
@click.option(
    "--format", "style", type=click.Choice(["text", "json", "markdown"]), default="text", help="The report's form."
)
@from_option
@table_options
def command(
    model: str,
    inputs: tuple[str, ...],
    targets: tuple[str, ...],
    style: str,
    source_format: str | None,
    table: ReadOptions,
) -> None:
    """Measure how well a model's outputs agree with the answers in tables.

    A model with classes gets its accuracy, log loss and confusion matrix. Any other gets rmse, mae, max_error and r2
    for each output. An INPUT is any table that eval reads.
    """
    from nnspec.core.scoring import target_columns
    from nnspec.formats.loading import load
    from nnspec.review.show.scores import score_report
    from nnspec.tables.score import score_tables

    if (model, *inputs).count(STANDARD_STREAM) > 1:
        raise click.UsageError("standard input can be read only once")
    net = load(model, source_format)
    target_columns(net, targets)  # In `--target a b`, b is taken for an INPUT. This has the better message.
    check_paths(model, inputs, [])
    notes: list[str] = []
    with ProgressBar() as bar:
        score = score_tables(net, inputs, targets, table, notes, bar.show)
    for line in notes:
        note(line)
    click.echo(json.dumps(score.to_json(), indent=2) if style == "json" else score_report(score, style == "markdown"))
