from __future__ import annotations

import json
import math
import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

import click

from nnspec.cli.common import example, from_option, note, report
from nnspec.cli.progress import ProgressBar
from nnspec.cli.table_options import table_options, target_option
from nnspec.diagnostics import NnspecError, printable
from nnspec.files import STANDARD_STREAM, display_name
from nnspec.tables.options import ReadOptions

if TYPE_CHECKING:
    from nnspec.core.network import Network
    from nnspec.review.diff.behaviour import Data


def _amount(ctx: click.Context, parameter: click.Parameter, value: float | None) -> float | None:
    """Click's own ranges let NaN through."""
    if value is not None and not 0 <= value < math.inf:
        raise click.BadParameter("give a number, 0 or more")
    if value is not None and value > 1 and parameter.name == "max_flips":
        raise click.BadParameter("give a share from 0 to 1, such as 0.05 for 5%")
    return value


@click.command(
    "diff",
    short_help="Compare two models, in weights and in behaviour.",
    epilog=example(
        "nnspec diff old.nn.yaml new.onnx --max-change 0.01",
        "nnspec diff v1:model.nn.yaml model.nn.yaml --data holdout.csv --target label --no-worse accuracy",
    ),
)
@click.argument("old")
@click.argument("new")
@from_option
@click.option("--data", metavar="INPUT", help="Compare behaviour on this table, not over the inputs' ranges.")
@target_option()
@click.option(
    "--format", "style", type=click.Choice(["text", "json", "markdown"]), default="text", help="The report's form."
)
@click.option(
    "--max-change",
    type=float,
    callback=_amount,
    metavar="X",
    help="Pass only if no output moves more than X, no label flips, and inputs, outputs and classes are the same. "
    "Without --data, X must be proven.",
)
@click.option("--max-flips", type=float, callback=_amount, metavar="SHARE", help="Let this share of labels flip.")
@click.option(
    "--no-worse",
    multiple=True,
    metavar="METRIC",
    help="Pass only if this score on --target is no worse: accuracy, log_loss, rmse, mae, max_error or r2.",
)
@click.option("--timeout", type=float, callback=_amount, metavar="SECONDS", help="Search and prove for this long.")
@table_options
@click.pass_context
def command(
    ctx: click.Context,
    old: str,
    new: str,
    source_format: str | None,
    data: str | None,
    targets: tuple[str, ...],
    style: str,
    max_change: float | None,
    max_flips: float | None,
    no_worse: tuple[str, ...],
    timeout: float | None,
    table: ReadOptions,
) -> None:
    """Show what changed between two models, in weights and in behaviour. Either may be REVISION:PATH in git.

    Exits with 0 if nothing did, 1 if something did, and 2 if the models could not be compared. With --max-change,
    --max-flips or --no-worse, 0 means that the change passes them all.
    """
    from nnspec.review.align.alignment import align
    from nnspec.review.diff import Diff
    from nnspec.review.diff.worst_case import Effort
    from nnspec.review.wording import code_span

    if [old, new, data].count(STANDARD_STREAM) > 1:
        raise click.UsageError("standard input can be read only once")
    if no_worse and not targets:
        raise click.UsageError("--no-worse needs the right answers: give --data and --target")
    if data is None and (targets or table != ReadOptions()):
        raise click.UsageError("--target and the options for tables need --data")
    limits = {"max_change": max_change, "max_flips": max_flips}
    gates = [f"--{name.replace('_', '-')} {limit}" for name, limit in limits.items() if limit is not None]
    gates += [f"--no-worse {metric}" for metric in no_worse]
    notes: list[str] = []
    try:
        with ProgressBar() as bar:
            alignment = align(_load(old, source_format), _load(new, source_format))
            effort = Effort(goal=None if data else max_change, timeout=timeout, progress=bar.show_share)
            result = Diff(alignment, None if data is None else _data(data, targets, table, notes), effort)
            violations = result.violations(max_change, max_flips, no_worse) if gates else []
            text = result.to_markdown() if style == "markdown" else str(result)
    except NnspecError as caught:  # Exit code 1 means that there is a difference.
        report(caught.diagnostics)
        ctx.exit(2)
    for line in dict.fromkeys(notes):
        note(line)
    if style == "json":
        gate = {**limits, "no_worse": no_worse, "violations": violations} if gates else None
        text = json.dumps(result.to_json() | {"gate": gate}, indent=2)
    elif gates and style == "markdown":  # A page is read from the top, and a terminal from the bottom.
        text = f"{_verdict(gates, map(code_span, violations))}\n\n{text}"
    elif gates:
        text = f"{text}\n\n{_verdict(gates, map(printable, violations))}"
    click.echo(text)
    ctx.exit(int(bool(violations if gates else result)))


def _verdict(gates: list[str], violations: Iterable[str]) -> str:
    reasons = "; ".join(violations)
    return f"Fails {' '.join(gates)}: {reasons}" if reasons else f"Passes {' '.join(gates)}"


def _load(path: str, source_format: str | None) -> Network:
    """A file or, where there is none of that name, REVISION:PATH from git."""
    from nnspec.formats import choose_format
    from nnspec.formats.loading import load, load_source
    from nnspec.review.git import read_revision

    if ":" not in path or os.path.lexists(path):
        return load(path, source_format)
    return load_source(read_revision(path), choose_format(path, source_format)).network


def _data(path: str, targets: tuple[str, ...], table: ReadOptions, notes: list[str]) -> Data:
    from nnspec.review.diff.behaviour import Data
    from nnspec.tables.read.reader import read_cells
    from nnspec.tables.score import read_answers

    if targets:
        return Data(display_name(path), lambda net: read_answers(path, net, targets, table, notes), has_answers=True)
    return Data(display_name(path), lambda net: ((cells, None) for cells in read_cells(path, net, table, notes)))
