from __future__ import annotations

from pathlib import Path

import click

from nnspec.cli.common import example, from_option, note
from nnspec.diagnostics import error, in_file
from nnspec.files import STANDARD_STREAM, access, write_atomically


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
def command(model: str, source_format: str | None, output: str | None, row: str | None) -> None:
    """Summarise a model, or draw it as an SVG picture."""
    from nnspec.core.rows.command_line import parse_row
    from nnspec.formats.loading import load_file
    from nnspec.review.show.picture import draw
    from nnspec.review.show.readout import read_out
    from nnspec.review.show.summary import summarise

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
    # As bytes, because the locale's encoding may not hold the model's names.
    write_atomically(output or STANDARD_STREAM, text.encode())


def _check_output(output: str, model: str) -> None:
    with access(output, "write"):
        if Path(output).exists() and Path(model).exists() and Path(output).samefile(model):
            raise error("usage", "the picture would replace the model", "give -o another name", file=output)
    if Path(output).suffix.lower() != ".svg":
        advice = "end the name in .svg, or use -o - for standard output"
        raise error("usage", "show draws only SVG pictures", advice, file=output)
