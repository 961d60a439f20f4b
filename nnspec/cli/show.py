from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from nnspec.cli.common import example, from_option, note
from nnspec.cli.progress import ProgressBar
from nnspec.diagnostics import error, in_file
from nnspec.files import STANDARD_STREAM, access, write_atomically

if TYPE_CHECKING:
    from nnspec.core.network import Network


@click.command(
    "show",
    epilog=example("nnspec show iris.nn.yaml", "nnspec show iris.nn.yaml --input 5.1,3.5,1.4,0.2 -o iris.svg"),
)
@click.argument("model")
@from_option
@click.option("-o", "--output", metavar="FILE.svg", help="Draw a picture into this file; - is standard output.")
@click.option(
    "--input",
    "row",
    metavar="VALUES",
    help="Show each neuron's value for this row: 0.5,1 or '0.5 1' or age=25,plan=pro.",
)
@click.option("--ranges", is_flag=True, help="Prove the range of each output, and which classes can win.")
@click.option(
    "--when",
    multiple=True,
    metavar="NAME=LOW:HIGH",
    help="For --ranges, narrow an input to a range, a value or some labels. May be repeated.",
)
def command(
    model: str, source_format: str | None, output: str | None, row: str | None, ranges: bool, when: tuple[str, ...]
) -> None:
    """Summarise a model, or draw it as an SVG picture."""
    from nnspec.core.rows.command_line import parse_row
    from nnspec.formats.loading import load_file
    from nnspec.review.show.picture import draw
    from nnspec.review.show.readout import read_out
    from nnspec.review.show.summary import summarise

    if when and not ranges:
        raise click.UsageError("--when narrows the inputs for --ranges; add --ranges")
    if ranges and output is not None:
        raise click.UsageError("ranges are not drawn; give --ranges or -o, not both")
    if output not in (None, STANDARD_STREAM):
        _check_output(output, model)
    loaded = load_file(model, source_format)
    for line in loaded.notes:
        note(line)
    net = loaded.network
    with in_file("--input"):
        readout = None if row is None else read_out(net, parse_row(net.inputs, row))
    for line in readout.notes if readout else ():
        note(f"--input: {line}")
    text = summarise(net, readout) if output is None else draw(net, readout)
    if ranges:
        text += "\n" + _ranges(net, when)
    # As bytes, because the locale's encoding may not hold the model's names.
    write_atomically(output or STANDARD_STREAM, text.encode())


def _ranges(net: Network, when: tuple[str, ...]) -> str:
    from nnspec.core.rows.command_line import parse_when
    from nnspec.proofs.ranges import ranges
    from nnspec.review.show.ranges import describe_ranges

    with in_file("--when"), ProgressBar() as bar:
        return describe_ranges(net, ranges(net, parse_when(net.inputs, when), progress=bar.show_share))


def _check_output(output: str, model: str) -> None:
    with access(output, "write"):
        if Path(output).exists() and Path(model).exists() and Path(output).samefile(model):
            raise error("usage", "the picture would replace the model", "give -o another name", file=output)
    if Path(output).suffix.lower() != ".svg":
        advice = "end the name in .svg, or use -o - for standard output"
        raise error("usage", "show draws only SVG pictures", advice, file=output)
