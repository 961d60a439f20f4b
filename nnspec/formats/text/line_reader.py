"""Reading a text file's lines in order, and the layers that they hold."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

import numpy as np

from nnspec import limits
from nnspec.core.names import default_layer_name
from nnspec.diagnostics import error
from nnspec.formats.text.line import BLOCK_NUMBERS, Line, spaced
from nnspec.program.arrays import Array

_FILLED_LINE = re.compile(r"\S[^\n]*")


class LineReader:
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
        blocks: list[Array] = [np.empty((0, columns))]
        step = max(1, BLOCK_NUMBERS // columns)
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

    def _plain_block(self, rows: int, columns: int) -> Array | None:
        """Take many lines at once, which is faster, unless anything in them needs a closer look."""
        match = re.compile(rf"(?:\s*+[^\n]++){{{rows}}}+").match(self._text, self._start)
        if self.next is None or match is None or match.end() - self._start > 50 * BLOCK_NUMBERS:
            return None
        text = spaced(match[0], self._separators)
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


def check_topology(sizes: Sequence[int], line: Line) -> None:
    """Check the layer sizes that a line declares, from the inputs on, before anything is allocated from them."""
    if len(sizes) < 2:
        raise line.error("a network needs two layer sizes or more, from its inputs to its outputs")
    limits.check_topology(sizes)


def neuron_label(sizes: Sequence[int], layer: int) -> str:
    """What the imported model will call a neuron of a layer, with `{}` for its number."""
    name = default_layer_name(layer, len(sizes) - 1)
    return name + (".y{}" if name == "output" else ".n{}")
