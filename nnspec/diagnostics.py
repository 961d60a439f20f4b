"""Errors as data: what is wrong, where, and the likely fix."""

from __future__ import annotations

import difflib
import importlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from types import ModuleType
from typing import Literal

from nnspec.codes import Code

_JOINERS = "\u200c\u200d"  # Invisible, but part of how Persian and emoji are spelt.

Severity = Literal["error", "warning"]
KeyPath = tuple[str | int, ...]
"""A place in a model, such as ("layers", 0, "neurons", 1, "weights")."""


@dataclass(frozen=True)
class Diagnostic:
    """One finding. Lines and columns count from 1, and `path` is a JSON Pointer."""

    code: Code
    message: str
    help: str | None = None
    file: str | None = None
    line: int | None = None
    column: int | None = None
    path: str = ""
    severity: Severity = "error"
    excerpt: str | None = field(default=None, compare=False, repr=False)
    """The source line with a marker under the fault, from `excerpt()`."""

    def to_json(self) -> dict[str, object]:
        keys = ("file", "line", "column", "severity", "code", "path", "message", "help")
        return {key: getattr(self, key) for key in keys}

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line, self.column) if part is not None)
        lines = [printable(f"{place}{': ' if place else ''}{self.severity}[{self.code}]: {self.message}")]
        if self.excerpt:
            lines.append(self.excerpt)
        if self.help:
            lines.append(f"{' ' * (len(str(self.line or 1)) + 2)}= help: {printable(self.help)}")
        return "\n".join(lines)


@dataclass(frozen=True)
class Fault:
    """A finding that knows its place in the model, but not yet in a file."""

    code: Code
    path: KeyPath
    message: str
    help: str | None = None
    severity: Severity = "error"
    relies_on: tuple[KeyPath, ...] = ()
    """Other places that the finding rests on. It is held back while one of them is faulty itself."""
    first: KeyPath | None = None
    """For a repetition, where the thing first stood."""

    def diagnostic(self, file: str | None = None) -> Diagnostic:
        return Diagnostic(self.code, self.message, self.help, file, path=pointer(self.path), severity=self.severity)


class NnspecError(Exception):
    """Something is wrong with a model or with data. `diagnostics` says what and where."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = list(diagnostics)
        super().__init__(self.diagnostics)

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))

    @property
    def could_not_run(self) -> bool:
        """Whether the trouble lies in the call or the machine, so that nothing was learnt about the model or data."""
        return any(d.code in ("file-access", "file-exists", "missing-extra", "usage") for d in self.diagnostics)


def error(
    code: Code,
    message: str,
    help: str | None = None,
    *,
    file: str | None = None,
    line: int | None = None,
    column: int | None = None,
) -> NnspecError:
    """An exception with a single diagnostic, for `raise error(...)`."""
    return NnspecError([Diagnostic(code, message, help, file, line, column)])


@contextmanager
def in_file(name: str) -> Iterator[None]:
    """Name the file in errors raised by code that knows none."""
    try:
        yield
    except NnspecError as caught:
        caught.diagnostics[:] = [replace(d, file=d.file or name) for d in caught.diagnostics]
        raise


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module that needs an optional dependency, or say how to install that."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as missing:
        if str(missing.name).startswith("nnspec."):
            raise
        raise error(
            "missing-extra",
            f"this needs nnspec's '{extra}' extra, because the package {missing.name} is not installed",
            f'in a clone of nnspec, run: pip install ".[{extra}]"',
        ) from None


def pointer(path: KeyPath) -> str:
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in path)


def printable(text: str) -> str:
    """Spell out control characters, so that users' text cannot drive a terminal or start a line of its own."""
    return (
        text if text.isprintable() else "".join(c if c.isprintable() or c in _JOINERS else ascii(c)[1:-1] for c in text)
    )


def excerpt(text: str, line: int, column: int, width: int) -> str:
    """Show a source line with `width` characters marked from `column` on. A long line is cut around them."""
    start = column - 1
    before, marked, after = text[:start], text[start : start + width], text[start + width :]
    before = before if len(before) <= 50 else "..." + before[-40:]
    marked, after = (marked[:60], "...") if len(marked) > 60 else (marked, shorten(after, 40))
    before, marked, after = (printable(part.replace("\t", " ")) for part in (before, marked, after))
    gutter = " " * len(str(line))
    return f" {line} | {before}{marked}{after}\n {gutter} | {' ' * _width(before)}{'^' * max(1, _width(marked))}"


def _width(text: str) -> int:
    """In a terminal's columns."""
    if text.isascii():  # Spares most runs the import.
        return len(text)
    from wcwidth import wcswidth

    return int(wcswidth(text))


def shorten(text: str, length: int = 60) -> str:
    return text if len(text) <= length else text[: length - 3] + "..."


def quote(value: object) -> str:
    """A user's value, as messages show it."""
    if isinstance(value, bool):
        return str(value).lower()
    return f"'{shorten(value)}'" if isinstance(value, str) else shorten(str(value))


def listing(values: Sequence[object], most: int = 8) -> str:
    """Users' values with commas between them, and a count in place of a long tail."""
    rest = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(quote, values[:most])) + rest


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def closest(word: str, known: Iterable[str]) -> str | None:
    """The known word that `word` is most likely a misspelling of."""
    by_lower = {name.lower(): name for name in known}
    matches = difflib.get_close_matches(word[:100].strip().lower(), by_lower, n=1, cutoff=0.7)
    return by_lower[matches[0]] if matches else None
