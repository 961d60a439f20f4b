from __future__ import annotations

import os
import re
import select
import shlex
import stat
import sys
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from nnspec.cli.common import example, exit_code, from_option, note, report
from nnspec.cli.progress import ProgressBar
from nnspec.cli.table_options import table_options
from nnspec.diagnostics import NnspecError, count
from nnspec.files import STANDARD_STREAM, access, display_name
from nnspec.tables.options import ReadOptions
from nnspec.tables.write.destinations import check_paths, is_folder, outputs_in_folder
from nnspec.tables.write.formats import SUFFIXES, format_of

if TYPE_CHECKING:
    from nnspec.tables.job import Job, Report


_VALUES = re.compile(r"[-+]?\.?[0-9][-+.,0-9e]*( .*|,.*)?|[^./\\]+=[^/\\]*", re.IGNORECASE)
"""What was more likely meant as values than as a file's name."""
_ONE_ROW = "an INPUT is a table; to evaluate one row, give it as --input"


class _Eval(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as unknown:
            if re.fullmatch("-[0-9.]", unknown.option_name):  # A negative number.
                raise click.UsageError(f"{_ONE_ROW} VALUES, with commas between them", ctx) from None
            raise


@click.command(
    "eval",
    cls=_Eval,
    epilog=example(
        "nnspec eval xor.nn.yaml --input 0,1", "nnspec eval iris.nn.yaml flowers.csv --keep id -o scored.parquet"
    ),
)
@click.argument("model")
@click.argument("inputs", nargs=-1, metavar="[INPUT]...")
@from_option
@click.option("-o", "--output", default=STANDARD_STREAM, help="A file, or FOLDER/ for one file for each input.")
@click.option("--format", type=click.Choice(list(SUFFIXES), case_sensitive=False), help="Else by -o's suffix, or csv.")
@click.option("--keep", multiple=True, metavar="COLUMN", help="Copy this column into the result. May be repeated.")
@click.option("--trace", is_flag=True, help="Add the value of every hidden neuron.")
@click.option(
    "--input",
    "rows",
    multiple=True,
    metavar="VALUES",
    help="Evaluate one row: 0.5,1 or '0.5 1' or age=25,plan=pro. May be repeated.",
)
@click.option("--examples", is_flag=True, help="Evaluate the model's own examples.")
@table_options
@click.option(
    "--on-error",
    type=click.Choice(["stop", "empty"]),
    default="stop",
    help="Stop at a bad row, or leave its outputs empty.",
)
@click.option("--verbatim", is_flag=True, help="In CSV, put no apostrophe before text that looks like a formula.")
@click.option("--dask", metavar="ADDRESS", help="With -o FOLDER/, run on this dask scheduler, or on 'local'.")
def command(
    model: str,
    inputs: tuple[str, ...],
    source_format: str | None,
    output: str,
    format: str | None,
    keep: tuple[str, ...],
    trace: bool,
    rows: tuple[str, ...],
    examples: bool,
    table: ReadOptions,
    on_error: str,
    verbatim: bool,
    dask: str | None,
) -> None:
    """Evaluate a model on the rows of tables.

    An INPUT is CSV, TSV, a whitespace table, JSON, Parquet (a file or a folder of parts), .npy or .xlsx, compressed
    or not. Columns are found by name. With no INPUT, this evaluates a puzzle file's own cases, or else standard input.
    """
    from nnspec.formats.loading import load_file
    from nnspec.tables.job import Job

    to_folder = is_folder(output)
    _check_usage(model, inputs, rows, examples, to_folder, dask)
    if rows and table != ReadOptions():
        raise click.UsageError("--input takes none of the options for tables; write it with decimal points")
    format = format or (None if to_folder else format_of(output))
    loaded = load_file(model, source_format)
    if not inputs and not rows and loaded.format.name == "puzzle":
        examples = examples or bool(loaded.network.examples)
        format = format or (None if trace or keep else "puzzle")
        if examples and model != STANDARD_STREAM and _has_piped_input():
            note(f"these are the answers to the cases in {model}; to evaluate standard input, add - as the INPUT")
    if not inputs and not rows and not examples:
        if model == STANDARD_STREAM or sys.stdin is None or sys.stdin.isatty():
            raise click.UsageError(
                "there is nothing to evaluate: name an INPUT, pipe one in, or add --input or --examples"
            )
        inputs = (STANDARD_STREAM,)
    options = replace(table, keep=keep, empty_on_error=on_error == "empty")
    job = Job(loaded.network, options, format or "csv", trace, verbatim)
    if to_folder:
        outputs = outputs_in_folder(inputs, output, job.format)
        check_paths(model, inputs, outputs.values())
        raise click.exceptions.Exit(_fill_folder(job, outputs, output, dask))
    check_paths(model, inputs, [output])
    # A bar would break up results that go to the same terminal.
    with ProgressBar(wanted=output != STANDARD_STREAM or not sys.stdout.isatty()) as bar:
        if inputs:
            outcome = job.run(inputs, output, bar.show)
        elif rows:
            outcome = job.run_typed(rows, output)
        else:
            outcome = job.run_examples(display_name(model), output)
    _tell(outcome)


def _check_usage(
    model: str, inputs: tuple[str, ...], rows: tuple[str, ...], examples: bool, to_folder: bool, dask: str | None
) -> None:
    if [bool(inputs), bool(rows), examples].count(True) > 1:
        help = "; in --input, put commas between the values, or quotes around them all" if rows else ""
        raise click.UsageError(f"give only one of INPUT, --input and --examples{help}")
    if any(_VALUES.fullmatch(path) for path in inputs) and not any(map(os.path.exists, inputs)):
        raise click.UsageError(f"{_ONE_ROW} {shlex.quote(','.join(inputs))}")
    if (model, *inputs).count(STANDARD_STREAM) > 1:
        raise click.UsageError("standard input can be read only once")
    if to_folder and not inputs:
        raise click.UsageError("a folder gets one file for each INPUT, and there is none; give -o a file's name")
    if dask is not None and not to_folder:
        raise click.UsageError("--dask writes one file for each INPUT; add -o FOLDER/")


def _has_piped_input() -> bool:
    """Whether standard input holds something, or is a pipe that still may. Nothing is taken from it."""
    try:
        status = os.fstat(sys.stdin.fileno())
    except (OSError, AttributeError):  # It is closed, or a stream in memory.
        return sys.stdin is not None and bool(sys.stdin.read(1))
    if stat.S_ISFIFO(status.st_mode) and hasattr(select, "poll"):
        pipe = select.poll()
        pipe.register(sys.stdin, select.POLLIN)
        return [events for _, events in pipe.poll(0)] != [select.POLLHUP]
    return stat.S_ISFIFO(status.st_mode) or status.st_size > 0


def _fill_folder(job: Job, outputs: Mapping[str, str], folder: str, dask: str | None) -> int:
    """Evaluate every input, also after one has failed, and return the worst exit code."""
    from nnspec.tables.cluster import run_on_cluster

    with access(folder, "write"):
        Path(folder).mkdir(parents=True, exist_ok=True)
    outcomes, rows = [], 0
    with ProgressBar() as bar:
        for outcome in _run_here(job, outputs, bar) if dask is None else run_on_cluster(job, outputs, folder, dask):
            outcomes.append(outcome)
            rows += 0 if isinstance(outcome, NnspecError) else outcome.rows
            bar.show(rows, len(outcomes) / len(outputs))
    for outcome in outcomes:
        if isinstance(outcome, NnspecError):
            report(outcome.diagnostics)
        else:
            _tell(outcome)
    failures = [outcome for outcome in outcomes if isinstance(outcome, NnspecError)]
    if failures and len(outputs) > 1:
        note(f"{len(failures):,} of {count(len(outputs), 'input')} failed; the others have their outputs")
    return max(map(exit_code, failures), default=0)


def _run_here(job: Job, outputs: Mapping[str, str], bar: ProgressBar) -> Iterator[Report | NnspecError]:
    done = rows_done = 0

    def show(rows: int, share: float | None) -> None:
        bar.show(rows_done + rows, (done + (share or 0)) / len(outputs))

    for path, output in outputs.items():
        try:
            yield (outcome := job.run([path], output, show))
            rows_done += outcome.rows
        except NnspecError as caught:
            yield caught
        done += 1


def _tell(outcome: Report) -> None:
    for line in outcome.notes:
        note(line)
    if outcome.first_fault:
        note(f"left the outputs of {count(outcome.bad_rows, 'bad row')} empty; the first:")
        report([replace(outcome.first_fault, severity="warning")])
    if outcome.guarded:
        cells = count(outcome.guarded, "cell")
        note(f"put an apostrophe before {cells} that a spreadsheet would run as a formula; --verbatim does not")
