from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import click

from nnspec.cli.common import example, from_option, note
from nnspec.diagnostics import in_file
from nnspec.files import refuse_to_replace
from nnspec.formats import WRITABLE, choose_format

if TYPE_CHECKING:
    from nnspec.review.update.readings import Reading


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
@click.option(
    "--source",
    "reading",
    type=click.Choice(["whole", "bare"], case_sensitive=False),
    help="With --update: SRC goes from raw inputs to final outputs, or is only the network inside DST's scaling.",
)
@click.option("--force", is_flag=True, help="Replace DST if it exists.")
@click.option("--constant-input", is_flag=True, help="Turn thresholds into weights on one more input, fixed at 1.")
def command(
    src: str,
    dst: str,
    source_format: str | None,
    to: str | None,
    update: bool,
    reading: Reading | None,
    force: bool,
    constant_input: bool,
) -> None:
    """Convert a model to another format, and verify the result."""
    from nnspec.conversion import replace_file, update_file
    from nnspec.core.build.constant_input import with_constant_input
    from nnspec.formats.loading import load_file
    from nnspec.formats.verify import check_constant_input, check_reference

    if update and force:
        raise click.UsageError("--update keeps what DST has and --force drops it: choose one")
    if reading and not update:
        raise click.UsageError("--source goes with --update")
    target = choose_format(dst, to, writing=True)
    if not (update or force):
        alternative = ", or --update to take in new numbers" if target.is_native else ""
        refuse_to_replace(dst, f"add --force to replace it{alternative}")
    loaded = load_file(src, source_format)
    document = loaded.document
    with in_file(loaded.source.name):
        notes = [*loaded.notes, *check_reference(loaded.network, loaded.format, loaded.source, loaded.float32)]
        if constant_input:
            document = replace(document, network=with_constant_input(loaded.network))
            notes.append(check_constant_input(loaded.network, document.network))
    if update:
        states_scaling = loaded.format.is_native or loaded.format.name == "pmml"
        notes += update_file(document.network, dst, to, reading, states_scaling)
    else:
        notes += replace_file(document, dst, target, force=True)
    for line in notes:
        note(line)
