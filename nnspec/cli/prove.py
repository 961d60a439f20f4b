from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from nnspec.cli.common import (
    annotation,
    example,
    findings_format_option,
    for_each_model,
    from_option,
    model_files,
    report,
)
from nnspec.cli.progress import ProgressBar
from nnspec.diagnostics import Diagnostic, count, error, in_file, printable, quote
from nnspec.files import STANDARD_STREAM

if TYPE_CHECKING:
    from nnspec.core.network import Network
    from nnspec.formats.loading import Loaded
    from nnspec.proofs.properties import Result


@click.command(
    "prove",
    short_help="Prove models' properties for every row.",
    epilog=example("nnspec prove models/", "nnspec prove acas.onnx --vnnlib property.vnnlib --timeout 60"),
)
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option("--vnnlib", metavar="FILE", help="Prove this VNN-LIB file's property instead of the models' own.")
@click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    metavar="SECONDS",
    help="For each property, in place of the fixed amount of work.",
)
@findings_format_option
@from_option
@click.pass_context
def command(
    ctx: click.Context,
    paths: tuple[str, ...],
    vnnlib: str | None,
    timeout: float | None,
    style: str,
    source_format: str | None,
) -> None:
    """Prove that models' properties hold on every row of their domains, or find a row that breaks them.

    The exit code is 0 only if there are properties, and all are proven.
    """
    from nnspec.formats.loading import load_file

    if vnnlib == STANDARD_STREAM and (STANDARD_STREAM in paths or len(model_files(paths)) > 1):
        raise click.UsageError("standard input can be read only once")
    records: list[dict[str, object]] = []

    def prove_file(path: str) -> int:
        loaded = load_file(path, source_format)
        name, results = loaded.source.name, _prove(loaded, loaded.network, vnnlib, timeout)
        records.extend(
            {"file": name, "name": r.name, "verdict": r.verdict, "inputs": r.inputs, "outputs": r.outputs}
            for r in results
        )
        words = [path, "--from", source_format] if source_format else [path]
        found = _diagnostics(loaded, loaded.network, results, words, are_own=vnnlib is None)
        if style == "github":
            click.echo("".join(map(annotation, found)), nl=False)
        elif style == "text":
            for result in (result for result in results if result.verdict == "proven"):
                click.echo(printable(f"{name}: {quote(result.name)} is proven"))
            report(found, err=False)
            if len(results) != 1:
                click.echo(printable(f"{name}: {_tally(results)}"))
        return int(bool(found))

    status = for_each_model(paths, prove_file)
    if style == "json":
        click.echo(json.dumps(records, indent=2))
    if not records and not status:
        raise error("property-undecided", "there is no property to prove", "add `properties`, or give --vnnlib")
    ctx.exit(status)


def check_properties(loaded: Loaded, net: Network, err: bool = False) -> int:
    """Report on the properties, for `test`. `err` is for when the model itself goes to standard output."""
    results = _prove(loaded, net, None, None)
    found = _diagnostics(loaded, net, results, [loaded.source.name], are_own=True)
    report(found, err)
    click.echo(printable(f"{loaded.source.name}: {_tally(results)}"), err=err)
    return int(bool(found))


def _prove(loaded: Loaded, net: Network, vnnlib: str | None, timeout: float | None) -> list[Result]:
    from nnspec.proofs.properties import prove

    with ProgressBar() as bar, in_file(loaded.source.name):
        return prove(net, vnnlib, timeout, progress=bar.show_share)


def _diagnostics(
    loaded: Loaded, net: Network, results: Sequence[Result], model: Sequence[str], are_own: bool
) -> list[Diagnostic]:
    faults = [r.fault(net, i if are_own else None, *model) for i, r in enumerate(results) if r.verdict != "proven"]
    reading = loaded.reading if are_own and net == loaded.network else None
    return [reading.place(f, loaded.source.name) if reading else f.diagnostic(loaded.source.name) for f in faults]


def _tally(results: Sequence[Result]) -> str:
    verdicts, total = Counter(result.verdict for result in results), count(len(results), "property", "properties")
    if verdicts["proven"] == len(results):
        return f"{total} proven" if results else "no properties"
    return f"of {total}, " + ", ".join(f"{verdicts[v]} {v}" for v in ("proven", "refuted", "undecided") if verdicts[v])
