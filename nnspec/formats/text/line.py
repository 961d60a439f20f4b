"""One line of a text file, and the numbers on it."""

from __future__ import annotations

import math
import re
from array import array
from collections.abc import Iterator
from dataclasses import dataclass

from nnspec import limits
from nnspec.codes import Code
from nnspec.diagnostics import Diagnostic, NnspecError, count, excerpt, quote

_WORD = re.compile(r"\S+")
_DIGITS = re.compile(r"[0-9]{1,15}")
_NUMBER = re.compile(r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
_INFINITY = re.compile(r"[+-]?inf(?:inity)?", re.IGNORECASE | re.ASCII)
# A line may hold a whole network. Taking it in pieces bounds the memory that its words need.
_PIECE = re.compile(r".{1,1000000}[^\s,]*", re.DOTALL)
BLOCK_NUMBERS = 2**16


@dataclass(slots=True)
class Line:
    """A line whose words stand from `start` on, between whitespace and any of the characters in `separators`."""

    number: int
    text: str
    separators: str = ""
    start: int = 0

    def numbers(self, what: str, expected: int | None = None, *, infinite: bool = False) -> array[float]:
        """The line's numbers: exactly `expected` of them, if that is given. `what` names the line in messages."""
        values = array("d")
        for offset, words in self._pieces():
            try:
                found = list(map(float, words.split()))
                # float() also takes nan, inf, 1_000 and other scripts' digits. Each word gets a look if in doubt.
                doubtful = "_" in words or not words.isascii() or not math.isfinite(sum(found))
            except ValueError:
                doubtful = True
            if doubtful:
                found = [self._number(word, offset, what, infinite) for word in _WORD.finditer(words)]
            values.extend(found)
            if expected is not None and len(values) > expected + BLOCK_NUMBERS:
                raise self.error(f"{what}: expected {count(expected, 'number')}, but the line has far more")
            if len(values) > 2 * limits.PARAMETERS:  # FANN gives two numbers for each weight.
                raise limits.exceeded(f"line {self.number}", 2 * limits.PARAMETERS, "numbers")
        if expected is not None and len(values) != expected:
            raise self.error(f"{what}: expected {count(expected, 'number')}, but the line has {len(values):,}")
        return values

    def counts(self, what: str, expected: int | None = None, least: int = 0) -> list[int]:
        """The line's whole numbers, of which there is at most one for each layer."""
        values: list[int] = []
        for offset, word in ((offset, word) for offset, words in self._pieces() for word in _WORD.finditer(words)):
            if not _DIGITS.fullmatch(word[0]) or int(word[0]) < least:
                fault = f"is not a whole number of {least} or more" if least else "is not a whole number"
                raise self._word_error(word, offset, what, fault)
            limits.check_network(len(values), 0)
            values.append(int(word[0]))
        self.numbers(what, expected)
        return values

    def error(
        self, message: str, help: str | None = None, code: Code = "damaged-file", span: tuple[int, int] | None = None
    ) -> NnspecError:
        start, end = span or (self.start, len(self.text))
        cut = max(0, start - 100)  # The line may be too long to copy.
        near = self.text[cut : start + 200].rstrip()
        shown = excerpt(near, self.number, start - cut + 1, end - start)
        return NnspecError([Diagnostic(code, message, help, line=self.number, column=start + 1, excerpt=shown)])

    def _pieces(self) -> Iterator[tuple[int, str]]:
        """Runs of whole words with only whitespace between them, and where each run starts."""
        for piece in _PIECE.finditer(self.text, self.start):
            yield piece.start(), spaced(piece[0], self.separators)

    def _word_error(self, word: re.Match[str], offset: int, what: str, fault: str) -> NnspecError:
        advice = "write decimals with a point, and put only spaces between numbers" if "," in word[0] else None
        return self.error(
            f"{what}: {quote(word[0])} {fault}", advice, span=(offset + word.start(), offset + word.end())
        )

    def _number(self, word: re.Match[str], offset: int, what: str, infinite: bool) -> float:
        spelling = word[0]
        if infinite and _INFINITY.fullmatch(spelling):
            return float(spelling)
        if not _NUMBER.fullmatch(spelling):
            raise self._word_error(word, offset, what, "is not a number")
        if math.isinf(value := float(spelling)):
            raise self._word_error(word, offset, what, "is too large for float64")
        return value


def spaced(text: str, separators: str) -> str:
    for separator in separators:
        text = text.replace(separator, " ")
    return text.replace("\N{MINUS SIGN}", "-")  # Pasting from a web page or a paper brings it.
