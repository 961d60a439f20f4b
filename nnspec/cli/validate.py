from __future__ import annotations

import json

import click

from nnspec.cli.common import annotation, example, findings_format_option, from_option, model_files, report
from nnspec.diagnostics import Diagnostic, NnspecError, count


@click.command(
    "validate", short_help="Report every mistake in models.", epilog=example("nnspec validate models/ --strict")
)
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@findings_format_option
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@from_option
@click.pass_context
def command(ctx: click.Context, paths: tuple[str, ...], style: str, strict: bool, source_format: str | None) -> None:
    """Report every mistake in models, each with its place and a likely fix."""
    from nnspec.formats.loading import validate

    found: list[Diagnostic] = []
    files = sorted(model_files(paths))
    examined = 0
    for path in files:
        try:
            found += validate(path, source_format)
            examined += 1
        except NnspecError as caught:
            report(caught.diagnostics)
    errors = sum(diagnostic.severity == "error" for diagnostic in found)
    if style == "json":
        click.echo(json.dumps([diagnostic.to_json() for diagnostic in found], indent=2))
    elif style == "github":
        click.echo("".join(map(annotation, found)), nl=False)
    elif examined:
        report(found, err=False)
        tally = f"{count(errors, 'error')}, {count(len(found) - errors, 'warning')}" if found else "no problems"
        some = f"only {examined:,} of " if examined < len(files) else ""
        click.echo(f"checked {some}{count(len(files), 'file')}: {tally}", err=True)
    ctx.exit(2 if examined < len(files) else int(bool(errors or (strict and found))))
