import click

from nnspec.cli.common import example


@click.command(
    "schema", short_help="Print the JSON Schema of a model file.", epilog=example("nnspec schema > nnspec.schema.json")
)
def command() -> None:
    """Print the JSON Schema of a model file, for editors and other validators."""
    from nnspec.document.check.schema import schema_text

    click.echo(schema_text(), nl=False)
