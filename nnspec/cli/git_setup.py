from __future__ import annotations

import click

from nnspec.cli.common import example, note


@click.command(
    "git-setup", short_help="Make `git diff` and `git merge` understand models.", epilog=example("nnspec git-setup")
)
def command() -> None:
    """Make `git diff` and `git merge` understand *.nn.yaml files in this repository.

    Run it once in each clone: git does not copy its configuration.
    """
    from nnspec.review.git import set_up

    for line in set_up() or ["this repository is set up already"]:
        note(line)
