from __future__ import annotations

from dataclasses import replace

import click

from nnspec.cli.common import example, from_option, note
from nnspec.diagnostics import in_file
from nnspec.files import STANDARD_STREAM, refuse_to_replace
from nnspec.formats import WRITABLE, choose_format


@click.command(
    "convert",
    short_help="Convert a model to another format, and verify it.",
    epilog=example("nnspec convert model.onnx model.nn.yaml", "nnspec convert retrained.onnx model.nn.yaml --update"),
)
@click.argument("src")
@click.argument("dst")
@from_option
@click.option("--to", type=click.Choice(WRITABLE, case_sensitive=False), help="DST's format, likewise.")
@click.option("--update", is_flag=True, help="Take SRC's numbers into DST, keeping its names, comments and examples.")
@click.option("--force", is_flag=True, help="Replace DST if it exists.")
@click.option("--constant-input", is_flag=True, help="Turn thresholds into weights on one more input, fixed at 1.")
def command(
    src: str, dst: str, source_format: str | None, to: str | None, update: bool, force: bool, constant_input: bool
) -> None:
    """Convert a model to another format, and verify the result."""
    from nnspec.core.build.constant_input import with_constant_input
    from nnspec.formats.loading import load_file
    from nnspec.formats.rewriting import load_for_rewrite, rewrite_format
    from nnspec.formats.saving import save_document
    from nnspec.formats.verify import check_constant_input, check_reference
    from nnspec.review.update import updated

    if update and force:
        raise click.UsageError("--update keeps what DST has and --force drops it: choose one")
    target = choose_format(dst, to, writing=True)
    if update and (not target.is_native or dst == STANDARD_STREAM):
        raise click.UsageError("--update rewrites an nnspec file, and DST is none; --force replaces any file")
    if not (update or force):
        refuse_to_replace(dst, "add --force to replace it" + ", or --update to take in new numbers" * target.is_native)
    loaded = load_file(src, source_format)
    document = loaded.document
    with in_file(loaded.source.name):
        notes = [*loaded.notes, *check_reference(loaded.network, loaded.format, loaded.source, loaded.float32)]
        if constant_input:
            document = replace(document, network=with_constant_input(loaded.network))
            notes.append(check_constant_input(loaded.network, document.network))
    if update:
        current = load_for_rewrite(dst, to)
        with in_file(dst):
            document, kept = updated(current.document, document.network)
        notes += kept
        target = rewrite_format(current)
    notes += save_document(document, dst, target)
    for line in notes:
        note(line)
