from __future__ import annotations

import os

import click

from nnspec.cli.common import example, note, report
from nnspec.diagnostics import in_file
from nnspec.files import STANDARD_STREAM, output_name, read_source, rewrite, with_line_ends_of, write_atomically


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

    Exits with 1 if edits conflict, or if the merged model is invalid or fails its examples or properties.
    """
    from nnspec.review.merge.files import merge

    if [base, ours, theirs].count(STANDARD_STREAM) > 1:
        raise click.UsageError("standard input can be read only once")
    target = output or ours
    name = name or output_name(target)
    with in_file(name):
        sources = {path: read_source(path) for path in (base, ours, theirs)}
        merged = merge(sources[base], sources[ours], sources[theirs], name, marker_size)
    if read := [source for path, source in sources.items() if _same_file(path, target)]:
        rewrite(target, read[0], with_line_ends_of(sources[ours].data, merged.data))
    else:
        write_atomically(target, with_line_ends_of(sources[ours].data, merged.data))
    for line in merged.notes:
        note(f"{name}: {line}")
    report(merged.conflicts)
    ctx.exit(int(bool(merged.conflicts)))


def _same_file(one: str, other: str) -> bool:
    return STANDARD_STREAM not in (one, other) and os.path.realpath(one) == os.path.realpath(other)
