"""What the commands share: options, and how notes and diagnostics reach the terminal."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import click

from nnspec.diagnostics import Diagnostic, NnspecError, error, printable
from nnspec.formats import READABLE

from_option = click.option(
    "--from",
    "source_format",
    type=click.Choice(READABLE, case_sensitive=False),
    help="The model's format, where its suffix does not say.",
)
findings_format_option = click.option(
    "--format",
    "style",
    type=click.Choice(["text", "json", "github"], case_sensitive=False),
    default="text",
    help="Text to read, one JSON array, or annotations for GitHub Actions.",
)


def example(*commands: str) -> str:
    """The closing lines of a `--help`."""
    return "\n".join(["\b", "Example:", *(f"  {command}" for command in commands)])


def note(text: str) -> None:
    click.echo(printable(text), err=True)


def report(diagnostics: Iterable[Diagnostic], err: bool = True) -> None:
    for diagnostic in diagnostics:
        tag = f"{diagnostic.severity}[{diagnostic.code}]"
        coloured = click.style(tag, fg="red" if diagnostic.severity == "error" else "yellow", bold=True)
        click.echo(str(diagnostic).replace(tag, coloured, 1), err=err)


def exit_code(caught: NnspecError) -> int:
    return 2 if caught.could_not_run else 1


def model_files(paths: Sequence[str]) -> list[str]:
    """The files that PATH arguments stand for. A folder means the *.nn.yaml files below it."""
    files = []
    for path in paths:
        if not os.path.isdir(path):  # noqa: PTH112  Path.is_dir raises where it may not look.
            files.append(path)
        elif found := sorted(_models_below(Path(path))):
            files += found
        else:
            raise error("file-access", "there is no *.nn.yaml file below this folder", file=path)
    return list(dict.fromkeys(files))


def _models_below(top: Path) -> Iterator[str]:
    """Linked folders are followed, and each folder is visited once. One that cannot be read is an error."""

    def refuse(problem: OSError) -> None:
        raise error("file-access", f"cannot read this folder: {problem.strerror}", file=problem.filename)

    visited = set()
    for folder, subfolders, names in os.walk(top, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(folder)) in visited:
            subfolders.clear()
            continue
        visited.add(real)
        subfolders.sort()
        yield from (str(Path(folder, name)) for name in names if Path(name).match("*.nn.yaml"))


def for_each_model(paths: Sequence[str], action: Callable[[str], int]) -> int:
    """Run `action` on every file, also after one has failed, and return the worst exit code."""
    worst = 0
    for path in model_files(paths):
        try:
            worst = max(worst, action(path))
        except NnspecError as caught:
            report(caught.diagnostics)
            worst = max(worst, exit_code(caught))
    return worst


def annotation(diagnostic: Diagnostic) -> str:
    """A workflow command for GitHub Actions. Percent escapes keep users' text from starting another one."""
    place = {"file": diagnostic.file, "line": diagnostic.line, "col": diagnostic.column, "title": diagnostic.code}
    properties = ",".join(
        f"{key}={_escaped(str(value)).replace(':', '%3A').replace(',', '%2C')}" for key, value in place.items() if value
    )
    message = "%0A".join(_escaped(text) for text in (diagnostic.message, diagnostic.help) if text)
    return f"::{diagnostic.severity} {properties}::{message}\n"


def _escaped(text: str) -> str:
    return printable(text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A"))
