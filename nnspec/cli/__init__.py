"""The `nnspec` program. Each command is a thin module here, and all printing and exiting happens in this package.

A command's module imports only click and light modules at the top, so that `--help` loads neither numpy nor polars.
"""

from __future__ import annotations

import signal
import sys
import threading
from functools import partial
from importlib import import_module
from typing import Any

import click

from nnspec.cli.common import example, exit_code, report
from nnspec.cli.streams import safe_streams
from nnspec.diagnostics import NnspecError, error

# In the order of `--help`. The module has the command's name, with underscores, and calls it `command`.
COMMANDS = (
    "validate", "eval", "score", "convert", "init", "schema", "fmt", "test", "prove",
    "diff", "merge", "git-setup", "git-diff", "show",
)  # fmt: skip


class Program(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"{__name__}.{cmd_name.replace('-', '_')}").command
        return command

    def main(self, *args: Any, **kwargs: Any) -> Any:
        with safe_streams():
            try:
                return super().main(*args, **kwargs)
            except NnspecError as caught:
                report(caught.diagnostics)
                sys.exit(exit_code(caught))

    def invoke(self, ctx: click.Context) -> Any:
        if threading.current_thread() is threading.main_thread():
            # Unwind on these as on Ctrl-C, so that temporary files are removed.
            for name in ("SIGTERM", "SIGHUP"):
                if (number := getattr(signal, name, None)) and signal.getsignal(number) == signal.SIG_DFL:
                    signal.signal(number, lambda received, _: sys.exit(128 + received))
                    ctx.call_on_close(partial(signal.signal, number, signal.SIG_DFL))
        try:
            return super().invoke(ctx)
        except MemoryError:
            raise error("limit", "this machine has too little free memory for that") from None


@click.group(
    cls=Program,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog=example("nnspec eval model.nn.yaml inputs.csv"),
)
@click.version_option(package_name="nnspec", prog_name="nnspec")
def main() -> None:
    """Validate, evaluate, prove, convert, compare and merge feed-forward neural networks kept as plain text."""
