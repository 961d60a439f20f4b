"""A progress bar on standard error, for runs that take a while on a terminal."""

from __future__ import annotations

import sys
import time
from contextlib import ExitStack
from typing import Any

import click

DELAY_SECONDS = 1.0
_STEPS = 1000


class ProgressBar(ExitStack):
    def __init__(self, wanted: bool = True) -> None:
        super().__init__()
        self._wanted = wanted and sys.stderr.isatty()
        self._start = time.monotonic()
        self._bar: Any = None

    def show_share(self, share: float) -> None:
        """For work that has no rows."""
        self.show(None, share)

    def show(self, rows: int | None, share: float | None) -> None:
        """A pipe's `share` is unknown, and then only the rows are counted."""
        if not self._wanted or time.monotonic() - self._start < DELAY_SECONDS:
            return
        if self._bar is None:
            template = "%(info)s" if share is None else "[%(bar)s]  %(info)s"
            bar: Any = click.progressbar(
                length=_STEPS,
                file=sys.stderr,
                bar_template=template,
                show_eta=share is not None,
                show_percent=share is not None,
                item_show_func=lambda rows: None if rows is None else f"{rows:,} rows",
            )
            self._bar = self.enter_context(bar)
        self._bar.update(max(0, round((share or 0) * _STEPS) - self._bar.pos), rows)
        self._bar.render_progress()
