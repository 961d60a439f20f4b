from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import click

from nnspec import limits
from nnspec.cli.common import example, for_each_model, from_option, model_files, note, report
from nnspec.cli.prove import check_properties
from nnspec.cli.table_options import table_options
from nnspec.diagnostics import Diagnostic, Fault, count, in_file, listing, printable, quote
from nnspec.files import STANDARD_STREAM, rewrite

if TYPE_CHECKING:
    from nnspec.core.examples import Failure
    from nnspec.core.network import Network
    from nnspec.formats.loading import Loaded
    from nnspec.tables.options import ReadOptions


@click.command(
    "test",
    short_help="Check models' examples, and prove their properties.",
    epilog=example("nnspec test models/", "nnspec test model.nn.yaml --add cases.csv"),
)
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option("--record", is_flag=True, help="Store today's outputs where they are missing or out of tolerance.")
@click.option("--add", metavar="INPUT", help="Add this table's rows as examples, with today's outputs.")
@table_options
@from_option
@click.pass_context
def command(
    ctx: click.Context,
    paths: tuple[str, ...],
    record: bool,
    add: str | None,
    table: ReadOptions,
    source_format: str | None,
) -> None:
    """Check that models still give the outputs that their examples expect, and prove their properties."""
    from nnspec.formats.loading import load_file
    from nnspec.formats.rewriting import load_for_rewrite, rewritten

    if add == STANDARD_STREAM and (STANDARD_STREAM in paths or len(model_files(paths)) > 1):
        raise click.UsageError("standard input can be read only once")

    def test_file(path: str) -> int:
        if not record and add is None:
            loaded = load_file(path, source_format)
            return _check(loaded, loaded.network)
        loaded = load_for_rewrite(path, source_format)
        report(loaded.cut_short())
        with in_file(loaded.source.name):
            net, notes = _with_new_examples(loaded, record, add, table)
        if net != loaded.network or path == STANDARD_STREAM:
            rewrite(path, loaded.source, rewritten(loaded, replace(loaded.document, network=net)))
        for line in dict.fromkeys(notes):
            note(line)
        return _check(loaded, net, err=path == STANDARD_STREAM)

    ctx.exit(for_each_model(paths, test_file))


def _with_new_examples(loaded: Loaded, record: bool, add: str | None, table: ReadOptions) -> tuple[Network, list[str]]:
    from nnspec.core import examples

    net = old = loaded.network
    notes = []
    if record:
        net = examples.record(net)
        changed = sum(new != before for new, before in zip(net.examples, old.examples, strict=True))
        notes.append(f"{loaded.source.name}: recorded the outputs of {count(changed, 'example')}")
    if add is not None:
        from nnspec.tables.read.reader import read_cells

        blocks = read_cells(add, net, table, notes)
        net = examples.extend(net, [net.reader.raw_row(row) for block in blocks for row in block])
        notes.append(f"{loaded.source.name}: added {count(len(net.examples) - len(old.examples), 'example')}")
    return net, notes


def _check(loaded: Loaded, net: Network, err: bool = False) -> int:
    """Report on the examples and the properties. `err` is for when the model itself goes to standard output."""
    status = _check_examples(loaded, net, err) if net.examples or not net.properties else 0
    return max(status, check_properties(loaded, net, err)) if net.properties else status


def _check_examples(loaded: Loaded, net: Network, err: bool) -> int:
    import numpy as np

    from nnspec.core.examples import expected_outputs, failures

    name = loaded.source.name
    expected = int((~np.isnan(expected_outputs(net)[:, 0])).sum())
    if not expected:
        advice = "store today's with --record" if net.examples else "add `examples`, or a table's rows with --add"
        advice = advice if loaded.format.is_native else "only nnspec files hold them: convert this one first"
        report([Diagnostic("example-failed", "there are no expected outputs to check", advice, name)], err)
        return 1
    missed = list(failures(net))
    faults = [_fault(net, failure) for failure in missed[: limits.DIAGNOSTICS]]
    in_place = loaded.reading if net == loaded.network else None
    report((in_place.place(fault, name) if in_place else fault.diagnostic(name) for fault in faults), err)
    failed = len({failure.example for failure in missed})
    tally = f"{failed} of {count(expected, 'example')} failed" if failed else f"{count(expected, 'example')} passed"
    if expected < len(net.examples):
        tally += f", {len(net.examples) - expected} without expected outputs"
    if failed:
        tally += f"; {_advice(net, missed)}"
    click.echo(printable(f"{name}: {tally}"), err=err)
    return int(bool(failed))


def _advice(net: Network, missed: list[Failure]) -> str:
    """Expected values that were worked out by hand, or in float32, are right to a few digits only."""
    import numpy as np

    from nnspec.core.examples import expected_outputs, floors

    want = expected_outputs(net)
    got, wanted = np.array([(miss.got, miss.want) for miss in missed]).T
    outputs = [miss.output for miss in missed]
    errors = np.abs(got - wanted)
    # A tolerance that is wide beside the output's own size would let any result pass.
    if (errors <= 0.01 * np.nanmax(np.abs(want), axis=0)[outputs]).all():
        gap = (errors / np.maximum(floors(net, want)[outputs], np.abs(wanted))).max()
        if digits := next((digits for digits in range(12, 1, -1) if gap <= 10.0**-digits), None):
            tolerance = f"`tolerance: 1.0e-{digits}`"
            return f"if the expected values are rounded, set {tolerance}; if the change is meant, run with --record"
    return "if the change is meant, run with --record"


def _fault(net: Network, failure: Failure) -> Fault:
    message = (
        f"example {failure.example + 1} [{listing(net.examples[failure.example].input)}]: "
        f"{quote(net.outputs[failure.output].name)} is {failure.got}, expected {failure.want} "
        f"(tolerance {net.tolerance:g})"
    )
    return Fault("example-failed", ("examples", failure.example, "output", failure.output), message)
