"""The options of every command that reads a table."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from nnspec.tables.options import ReadOptions

_SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "space": " ", "whitespace": " "}
_DECIMALS = {".": ".", ",": ",", "point": ".", "comma": ","}


def _separator(ctx: click.Context, parameter: click.Parameter, value: str | None) -> str | None:
    value = _SEPARATORS.get(value or "", value)
    if value is not None and (len(value) != 1 or not value.isascii() or value.isalnum() or value in '"\r\n\0.+-'):
        raise click.BadParameter("give one punctuation character, or 'tab' or 'space'")
    return value


def _encoding(ctx: click.Context, parameter: click.Parameter, value: str | None) -> str | None:
    try:
        "a".encode("utf-8" if value is None else value)
    except (LookupError, ValueError):
        raise click.BadParameter("give the name of a text encoding, such as utf-8, cp1251 or shift-jis") from None
    return value


_OPTIONS = (
    click.option("--separator", callback=_separator, metavar="CHAR", help="Between cells: a character, tab or space."),
    click.option(
        "--decimal", type=click.Choice(list(_DECIMALS)), help="The decimal mark; allows thousands separators."
    ),
    click.option("--header/--no-header", default=None, help="Whether the table has a row of names."),
    click.option("--by-position", is_flag=True, help="Take the columns in their order, whatever their names."),
    click.option("--encoding", callback=_encoding, metavar="NAME", help="The table's encoding, such as cp1251."),
    click.option("--quotes/--no-quotes", default=None, help='Whether " encloses a cell, or is plain text.'),
)


def table_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options to a command, which gets them as one argument, `table: ReadOptions`."""

    @wraps(command)
    def with_table(*args: Any, **given: Any) -> None:
        given["decimal"] = _DECIMALS.get(given["decimal"])
        names = ("separator", "decimal", "header", "by_position", "encoding", "quotes")
        command(*args, table=ReadOptions(**{name: given.pop(name) for name in names}), **given)

    for option in reversed(_OPTIONS):
        with_table = option(with_table)
    return with_table


def target_option(required: bool = False) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Gives a command `targets: tuple[str, ...]`."""
    help = "The column of right answers, by name or number. Without classes, give it once for each output."
    return click.option("--target", "targets", multiple=True, required=required, metavar="COLUMN", help=help)
