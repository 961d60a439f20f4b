"""The lines of `key=value` in FANN and Encog files."""

from __future__ import annotations

from collections.abc import Collection

from nnspec.diagnostics import error
from nnspec.formats.text.line import Line


class Settings:
    """Lines of `key=value`. Looking up a key gives its line, with the words starting after the equals sign."""

    def __init__(self, keys: Collection[str]) -> None:
        self._keys = keys
        self._lines: dict[str, Line] = {}

    def add(self, line: Line) -> str:
        """Keep the line if its key is among those wanted. Returns the key, without any legend in parentheses."""
        equals = line.text.find("=")
        if equals < 0:
            raise line.error("expected a line of the form key=value")
        key = line.text[:equals].partition("(")[0].strip()
        if key in self._lines:
            raise line.error(f"{key} is set twice, first on line {self._lines[key].number}")
        if key in self._keys:
            self._lines[key] = Line(line.number, line.text, line.separators, equals + 1)
        return key

    def __contains__(self, key: str) -> bool:
        return key in self._lines

    def __getitem__(self, key: str) -> Line:
        if key not in self._lines:
            raise error("damaged-file", f"the file has no line that sets {key}", "it may have been cut short")
        return self._lines[key]
