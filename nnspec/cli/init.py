from __future__ import annotations

import re

import click

from nnspec.cli.common import example, note
from nnspec.diagnostics import error, quote
from nnspec.files import STANDARD_STREAM, refuse_to_replace
from nnspec.formats import choose_format


@click.command("init", epilog=example("nnspec init 2-3-1 -o model.nn.yaml --activation sigmoid"))
@click.argument("topology")
@click.option("-o", "--output", metavar="OUT", default=STANDARD_STREAM, help="Write here, not to standard output.")
@click.option("--activation", metavar="A", default="tanh", show_default=True, help="Every layer's function.")
@click.option("--seed", metavar="N", type=click.IntRange(min=0), default=0, help="Choose other random weights.")
@click.option("--force", is_flag=True, help="Replace OUT if it exists.")
def command(topology: str, output: str, activation: str, seed: int, force: bool) -> None:
    """Write a starter model with small random weights.

    TOPOLOGY is the number of neurons in each layer, inputs first, such as 2-3-1.
    """
    from nnspec.conversion import replace_file
    from nnspec.core.activations import function_help
    from nnspec.core.build.starter import starter_network
    from nnspec.document.document import Document
    from nnspec.program.functions import FUNCTIONS

    if not re.fullmatch(r"[1-9][0-9]{0,30}([-,x ] *[1-9][0-9]{0,30})+", topology):
        raise error("usage", f"{quote(topology)} is not a topology", "give two sizes or more, such as 2-3-1")
    if activation not in FUNCTIONS:
        raise error("usage", f"there is no function {quote(activation)}", function_help(activation))
    target = choose_format(output, writing=True)
    if not force:
        refuse_to_replace(output)
    sizes = [int(size) for size in re.findall("[0-9]+", topology)]
    notes = replace_file(Document(starter_network(sizes, activation, seed)), output, target, force=True)
    for line in notes if force else ():
        note(line)
