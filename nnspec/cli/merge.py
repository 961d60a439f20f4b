from __future__ import annotations

import click

from nnspec.cli.common import example, note, report
from nnspec.diagnostics import in_file
from nnspec.files import STANDARD_STREAM, output_name, read_source, write_atomically


@click.command(
    "merge",
    short_help="Merge two edited copies of a model, by neuron.",
    epilog=example("nnspec merge base.nn.yaml ours.nn.yaml theirs.nn.yaml -o merged.nn.yaml"),
)
@click.argument("base")
@click.argument("ours")
@click.argument("theirs")
@click.option("-o", "--output", metavar="OUT", help="Write here, and leave OURS as it is.")
@click.option("--name", hidden=True, help="What messages call the result. Git hands a driver temporary files.")
@click.option("--marker-size", type=click.IntRange(1, 1000), default=7, hidden=True, help="Git's conflict-marker-size.")
@click.pass_context
def command(
    ctx: click.Context, base: str, ours: str, theirs: str, output: str | None, name: str | None, marker_size: int
) -> None:
    """Merge two edited copies of the model BASE, neuron by neuron, into OURS.

    Exits with 1 if edits conflict, or if the merged model is invalid or fails its examples.
    """
    from nnspec.review.merge.files import merge

    if [base, ours, theirs].count(STANDARD_STREAM) > 1:
        raise click.UsageError("standard input can be read only once")
    target = output or ours
    name = name or output_name(target)
    with in_file(name):
        merged = merge(read_source(base), read_source(ours), read_source(theirs), name, marker_size)
    write_atomically(target, merged.data)
    for line in merged.notes:
        note(f"{name}: {line}")
    report(merged.conflicts)
    ctx.exit(int(bool(merged.conflicts)))
