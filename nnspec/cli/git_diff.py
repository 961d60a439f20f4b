from __future__ import annotations

from dataclasses import replace

import click

from nnspec.cli.common import example, report
from nnspec.diagnostics import NnspecError, printable
from nnspec.files import Source, read_source

_NO_MODE = "."
"""What git gives as the mode of a file that is not there."""


@click.command("git-diff", hidden=True, epilog=example("git diff"), context_settings={"ignore_unknown_options": True})
@click.argument("arguments", nargs=-1, required=True)
def command(arguments: tuple[str, ...]) -> None:
    """The diff driver that `git-setup` registers. It exits with 0, because git gives up on anything else.

    ARGUMENTS are git's: PATH, then OLD-FILE OLD-HASH OLD-MODE NEW-FILE NEW-HASH NEW-MODE unless PATH is unmerged,
    then NEW-PATH and a header if the file was renamed or copied.
    """
    from nnspec.review.diff.driver import describe_change
    from nnspec.review.git import hand_to_difftool

    if (code := hand_to_difftool(arguments)) is not None:
        click.get_current_context().exit(code)
    if len(arguments) == 1:
        click.echo(printable(f"* Unmerged path {arguments[0]}"))
        return
    if len(arguments) not in (7, 8, 9):
        raise click.UsageError("git passes 1, 7, 8 or 9 arguments")
    path, old_file, _, old_mode, new_file, _, new_mode, *renaming = arguments
    old_name, new_name = f"a/{path}", f"b/{renaming[0] if renaming else path}"
    header = [f"diff --nnspec {old_name} {new_name}"]
    if _NO_MODE != old_mode != new_mode != _NO_MODE:
        header += [f"old mode {old_mode}", f"new mode {new_mode}"]
    header += [line for text in renaming[1:] for line in text.split("\n") if line.startswith(("rename ", "copy "))]
    click.echo("\n".join(map(printable, header)))
    try:
        for line in describe_change(_read(old_file, old_mode, old_name), _read(new_file, new_mode, new_name)):
            click.echo(line)
    except NnspecError as caught:
        report(caught.diagnostics, err=False)


def _read(file: str, mode: str, name: str) -> Source | None:
    return None if mode == _NO_MODE or file == "/dev/null" else replace(read_source(file), name=name)
