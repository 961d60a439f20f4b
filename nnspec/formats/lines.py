"""What the plain-text formats share: numbered lines, and numbers in one strict spelling."""

from __future__ import annotations

import math
import re
from array import array
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import orjson
from numpy.typing import NDArray

from nnspec import limits
from nnspec.codes import Code
from nnspec.core.arrays import Array
from nnspec.core.names import default_layer_name
from nnspec.diagnostics import Diagnostic, NnspecError, count, error, excerpt, quote

Rows = Array | Sequence[Sequence[float]]

_FILLED_LINE = re.compile(r"\S[^\n]*")
_WORD = re.compile(r"\S+")
_DIGITS = re.compile(r"[0-9]{1,15}")
_NUMBER = re.compile(r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
_INFINITY = re.compile(r"[+-]?inf(?:inity)?", re.IGNORECASE | re.ASCII)
# A line may hold a whole network. Taking it in pieces bounds the memory that its words need.
_PIECE = re.compile(r".{1,1000000}[^\s,]*", re.DOTALL)
_BLOCK_NUMBERS = 2**16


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
            if expected is not None and len(values) > expected + _BLOCK_NUMBERS:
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
                raise self._word_error(
                    word, offset, what, "is not a whole number" + f" of {least} or more" * (least > 0)
                )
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
            yield piece.start(), _spaced(piece[0], self.separators)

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


class Lines:
    """A text's lines in order, without the blank ones and those that start with `comment`."""

    def __init__(self, text: str, separators: str = "", comment: str | None = None) -> None:
        self._text, self._separators, self._comment = text, separators, comment
        self._start = self._end = 0
        """Where `next` lies in the text."""
        self._taken = 1
        """The number of the last line taken."""
        self.next = self._line_after(0, 1)
        """The line that `take` will give, or None at the end."""

    def __iter__(self) -> Iterator[Line]:
        while self.next:
            yield self.take("")

    def take(self, what: str) -> Line:
        line = self.next
        if line is None:
            raise error("damaged-file", f"the file ends before {what}", line=self._taken)
        self.next = self._line_after(self._end, line.number)
        return line

    def matrix(self, rows: int, columns: int, what: str) -> Array:
        """The next lines, one for each row. `{}` in `what` stands for the row's number."""
        blocks = [np.empty((0, columns))]
        step = max(1, _BLOCK_NUMBERS // columns)
        for first in range(0, rows, step):
            block = self._plain_block(min(step, rows - first), columns)
            if block is None:
                names = map(what.format, range(first + 1, min(first + step, rows) + 1))
                block = np.array([self.take(name).numbers(name, columns) for name in names])
            blocks.append(block)
        return np.concatenate(blocks)

    def weights(self, sizes: Sequence[int], layer: int) -> Array:
        """The next lines, one for each neuron of a layer. Layer 0 is the first after the inputs."""
        return self.matrix(sizes[layer + 1], sizes[layer], f"the weights of {neuron_label(sizes, layer)}")

    def expect_end(self, after: str, help: str | None = None) -> None:
        if self.next:
            raise self.next.error(f"the file goes on after {after}", help)

    def _plain_block(self, rows: int, columns: int) -> NDArray[np.float64] | None:
        """Take many lines at once, which is faster, unless anything in them needs a closer look."""
        match = re.compile(rf"(?:\s*+[^\n]++){{{rows}}}+").match(self._text, self._start)
        if self.next is None or match is None or match.end() - self._start > 50 * _BLOCK_NUMBERS:
            return None
        text = _spaced(match[0], self._separators)
        if text.isspace():
            return None
        try:
            block = np.loadtxt(text.split("\n"), comments=None, ndmin=2)
        except ValueError:
            return None
        if block.shape != (rows, columns) or not np.isfinite(block).all():
            return None
        self.next = self._line_after(match.end(), self.next.number + text.count("\n"))
        return block

    def _line_after(self, position: int, number: int) -> Line | None:
        """Find the next line, from a position on the line with this number."""
        text, self._taken = self._text, number
        while match := _FILLED_LINE.search(text, position):
            number += text.count("\n", position, match.start())
            position = match.end()
            if not (self._comment and text.startswith(self._comment, match.start())):
                self._start, self._end = text.rfind("\n", 0, match.start()) + 1, position
                return Line(number, text[self._start : position], self._separators)
        return None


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


def check_topology(sizes: Sequence[int], line: Line) -> None:
    """Check the layer sizes that a line declares, from the inputs on, before anything is allocated from them."""
    if len(sizes) < 2:
        raise line.error("a network needs two layer sizes or more, from its inputs to its outputs")
    limits.check_network(len(sizes) - 1, sum((before + 1) * size for before, size in pairwise(sizes)))


def neuron_label(sizes: Sequence[int], layer: int) -> str:
    """What the imported model will call a neuron of a layer, with `{}` for its number."""
    name = default_layer_name(layer, len(sizes) - 1)
    return name + (".y{}" if name == "output" else ".n{}")


def spell_rows(rows: Rows, separator: str, end: str = "") -> str:
    """A line for each row, with each number in the shortest spelling that reads back bit for bit."""
    if not len(rows):
        return ""
    matrix = np.ascontiguousarray(rows, np.float64)
    if not np.isfinite(matrix).all():
        raise error("unsupported", "a weight, with sharpness or scaling folded into it, is too large for float64")
    text = orjson.dumps(matrix, option=orjson.OPT_SERIALIZE_NUMPY).decode()
    text = text[2:-2].replace("],[", ",\n").replace("e+", "e") + ",\n"  # orjson's versions differ in that plus.
    return text.replace(".0,", ",").replace(",\n", end + "\n").replace(",", separator)


def _spaced(text: str, separators: str) -> str:
    for separator in separators:
        text = text.replace(separator, " ")
    return text.replace("\N{MINUS SIGN}", "-")  # Pasting from a web page or a paper brings it.
