from __future__ import annotations

import csv
import re
from dataclasses import replace
from typing import TYPE_CHECKING

import click

from nnspec.cli.common import example, from_option, note, report
from nnspec.diagnostics import in_file
from nnspec.files import refuse_to_replace
from nnspec.formats import WRITABLE, choose_format

if TYPE_CHECKING:
    from nnspec.core.columns import Label
    from nnspec.core.definition import Precision
    from nnspec.review.update.readings import Reading


def _names(ctx: click.Context, parameter: click.Parameter, value: str | None) -> list[str]:
    """A list with commas, quoted as in CSV."""
    try:
        names = [] if value is None else next(csv.reader([value.strip()], skipinitialspace=True)) or [""]
    except csv.Error:
        raise click.BadParameter("give names on one line, with commas between") from None
    if not all(map(str.strip, names)):
        raise click.BadParameter("a name is empty")
    return [name.strip() for name in names]


def _labels(ctx: click.Context, parameter: click.Parameter, value: str | None) -> list[Label]:
    """Whole numbers, true and false mean what they would in a model file."""
    booleans = {"true": True, "false": False}
    return [
        int(name) if re.fullmatch("0|-?[1-9][0-9]{0,14}", name) else booleans.get(name.lower(), name)
        for name in _names(ctx, parameter, value)
    ]


@click.command(
    "convert",
    short_help="Convert a model to another format, and verify it.",
    epilog=example(
        "nnspec convert model.onnx model.nn.yaml --input-names age,income --classes no,yes",
        "nnspec convert retrained.onnx model.nn.yaml --update",
        "nnspec convert model.nn.yaml model.c --precision float32",
    ),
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
@click.option(
    "--precision",
    type=click.Choice(["float32", "float64"], case_sensitive=False),
    help="How DST stores weights. For ONNX and C, also the interface and the arithmetic.",
)
@click.option("--input-names", metavar="A,B", callback=_names, help="Names for SRC's inputs, in their order.")
@click.option("--output-names", metavar="Y,Z", callback=_names, help="Names for SRC's outputs, in their order.")
@click.option("--classes", metavar="NO,YES", callback=_labels, help="The classes that SRC's outputs stand for.")
@click.option(
    "--graph-output",
    "graph_outputs",
    metavar="NAME",
    multiple=True,
    help="Take only this output of an ONNX or Keras model. May be repeated.",
)
@click.option("--activations", metavar="F,G", callback=_names, help="For bare arrays, each layer's function.")
@click.option("--constant-input", is_flag=True, help="Turn thresholds into weights on one more input, fixed at 1.")
def command(
    src: str,
    dst: str,
    source_format: str | None,
    to: str | None,
    update: bool,
    reading: Reading | None,
    force: bool,
    precision: Precision | None,
    input_names: list[str],
    output_names: list[str],
    classes: list[Label],
    graph_outputs: tuple[str, ...],
    activations: list[str],
    constant_input: bool,
) -> None:
    """Convert a model to another format, and verify the result."""
    from nnspec.conversion import replace_file, update_file
    from nnspec.core.build.constant_input import with_constant_input
    from nnspec.formats.loading import load_file
    from nnspec.formats.naming import with_names
    from nnspec.formats.verify import check_constant_input, check_reference

    if update and force:
        raise click.UsageError("--update keeps what DST has and --force drops it: choose one")
    if reading and not update:
        raise click.UsageError("--source goes with --update")
    target = choose_format(dst, to, writing=True)
    if precision and not target.has_precision:
        raise click.UsageError(f"the {target.name} format has no choice of --precision")
    if not (update or force):
        alternative = ", or --update to take in new numbers" if target.is_native else ""
        refuse_to_replace(dst, f"add --force to replace it{alternative}")
    loaded = load_file(src, source_format, graph_outputs=graph_outputs, activations=activations)
    report(loaded.cut_short())
    net = loaded.network
    with in_file(loaded.source.name):
        notes = [*loaded.notes, *check_reference(net, loaded.format, loaded.source, loaded.float32, **loaded.options)]
        if input_names or output_names or classes:
            net = with_names(net, input_names, output_names, classes)
        if constant_input:
            plain, net = net, with_constant_input(net)
            notes.append(check_constant_input(plain, net))
    if update:
        notes += update_file(net, dst, to, reading, precision)
    else:
        notes += replace_file(replace(loaded.document, network=net), dst, target, force=True, precision=precision)
    for line in notes:
        note(line)
