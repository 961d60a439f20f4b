from __future__ import annotations

import click

from nnspec.cli.common import example, for_each_model, from_option, note, report
from nnspec.diagnostics import printable
from nnspec.files import STANDARD_STREAM, rewrite


@click.command("fmt", epilog=example("nnspec fmt models/", "nnspec fmt --check --diff model.nn.yaml"))
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option("--check", is_flag=True, help="Change nothing, and exit with 1 if a file would change.")
@click.option("--diff", is_flag=True, help="Change nothing, and show what would change.")
@click.option("--round", "rounding", is_flag=True, help="Drop the digits that a float32 model cannot hold.")
@from_option
@click.pass_context
def command(
    ctx: click.Context, paths: tuple[str, ...], check: bool, diff: bool, rounding: bool, source_format: str | None
) -> None:
    """Rewrite models in canonical form. The model and its comments stay as they are."""
    from nnspec.document.parse.decoding import decode
    from nnspec.formats.rewriting import load_for_rewrite, rewritten

    def format_file(path: str) -> int:
        loaded = load_for_rewrite(path, source_format, rounding)
        name, old, new = loaded.source.name, loaded.source.data, rewritten(loaded, loaded.document)
        report(loaded.cut_short())
        if check or diff:
            if old != new:
                note(f"would reformat {name}")
            if old != new and diff:
                _show_changes(name, decode(old), new.decode())
            return int(check and old != new)
        if old != new or path == STANDARD_STREAM:
            rewrite(path, loaded.source, new)
        if old != new:
            aliases = ", and wrote its aliases out in full" if loaded.document.had_aliases else ""
            note(f"reformatted {name}{aliases}")
        return 0

    ctx.exit(for_each_model(paths, format_file))


def _show_changes(name: str, old: str, new: str) -> None:
    from nnspec.review.line_diff import hunks

    if "\r\n" in new:  # The file keeps these, so they are no part of the change.
        old, new = old.replace("\r\n", "\n"), new.replace("\r\n", "\n")
    lines = list(hunks(old, new)) or ["only the encoding or some line ends would change"]
    colours = {"+": "green", "-": "red"}
    lines = [f"--- {name}", f"+++ {name}", *lines]
    click.echo("\n".join(click.style(printable(line), fg=colours.get(line[:1])) for line in lines))
