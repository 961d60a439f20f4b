from __future__ import annotations

import json
import os
from typing import TYPE_CHECKING

import click

from nnspec.cli.common import example, from_option, note, report
from nnspec.cli.table_options import table_options
from nnspec.diagnostics import NnspecError, printable
from nnspec.files import STANDARD_STREAM, display_name
from nnspec.tables.options import ReadOptions

if TYPE_CHECKING:
    from nnspec.core.network import Network


@click.command(
    "diff",
    short_help="Compare two models, in weights and in behaviour.",
    epilog=example(
        "nnspec diff old.nn.yaml new.nn.yaml", "nnspec diff old.nn.yaml new.onnx --data holdout.csv --max-change 0.01"
    ),
)
@click.argument("old")
@click.argument("new")
@from_option
@click.option("--data", metavar="INPUT", help="Compare behaviour on this table, not on examples and seeded probes.")
@click.option(
    "--format", "style", type=click.Choice(["text", "json", "markdown"]), default="text", help="The report's form."
)
@click.option(
    "--max-change",
    type=float,
    metavar="X",
    help="Pass only if no output moved more than X, no label flipped, and inputs, outputs and classes are the same. "
    "Without --data, that must be proven.",
)
@table_options
@click.pass_context
def command(
    ctx: click.Context,
    old: str,
    new: str,
    source_format: str | None,
    data: str | None,
    style: str,
    max_change: float | None,
    table: ReadOptions,
) -> None:
    """Show what changed between two models, in weights and in behaviour.

    Exits with 0 if nothing did, 1 if something did, and 2 if the models could not be compared.
    """
    from nnspec.review.diff import diff
    from nnspec.review.diff.behaviour import Data
    from nnspec.review.wording import code_span

    if max_change is not None and not 0 <= max_change < float("inf"):
        raise click.BadParameter("give a number, 0 or more", param_hint="--max-change")
    if [old, new, data].count(STANDARD_STREAM) > 1:
        raise click.UsageError("standard input can be read only once")
    rows = None
    notes: list[str] = []
    if data is not None:
        from nnspec.tables.read.reader import read_cells

        rows = Data(display_name(data), lambda net: read_cells(data, net, table, notes))
    try:
        result = diff(_load(old, source_format), _load(new, source_format), rows)
    except NnspecError as caught:  # Exit code 1 means that there is a difference.
        report(caught.diagnostics)
        ctx.exit(2)
    for line in dict.fromkeys(notes):
        note(line)
    violations = [] if max_change is None else result.violations(max_change)
    if style == "json":
        gate = None if max_change is None else {"max_change": max_change, "violations": violations}
        click.echo(json.dumps(result.to_json() | {"gate": gate}, indent=2))
    else:
        click.echo(str(result) if style == "text" else result.to_markdown())
        if max_change is not None:
            reasons = "; ".join(map(printable if style == "text" else code_span, violations))
            click.echo(
                f"\nFails --max-change {max_change}: {reasons}" if reasons else f"\nPasses --max-change {max_change}"
            )
    ctx.exit(int(bool(result if max_change is None else violations)))


def _load(path: str, source_format: str | None) -> Network:
    """A file or, where there is none of that name, REVISION:PATH from git."""
    from nnspec.formats import choose_format
    from nnspec.formats.loading import load, load_source
    from nnspec.review.git import read_revision

    if ":" not in path or os.path.lexists(path):
        return load(path, source_format)
    return load_source(read_revision(path), choose_format(path, source_format)).network
