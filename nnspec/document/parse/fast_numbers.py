"""The fast route: lifting numbers out of the text, so that the YAML parser sees only what is left.

A lift is a stretch of text that holds nothing but JSON numbers and fixed punctuation: a row, the lines of a row written
one number a line, or a run of whole neurons. orjson reads it, and an empty list takes its place. Whether the stretch
really is what it looks like, and not part of a comment or a string, is for the parser to confirm.
"""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import starmap
from typing import Any, Literal

import numpy as np
import orjson

from nnspec import limits
from nnspec.document.parse.scalars import KEYWORDS
from nnspec.program.arrays import Array

_RUN_CHARACTERS = 2**17  # Small enough for the cache, and to parse in full when a message needs a position inside.
_START = re.compile(
    r"\n(?P<neuron> *)- (?=name: |weights: \[)|(?P<key>weights|input|output)(?:\":\[|\"?: +\[|:(?=\n(?P<items> *)- ))"
    r"|neurons"
)
_NOT_NAMES = KEYWORDS.keys() - {""}
_THRESHOLD, _ENDS_NEURON, _NAME, _OPENS_ROW = 1, 2, 3, 4  # The groups of a joint. Numbers are quicker than names.


@dataclass(frozen=True, eq=False)
class Run:
    """Consecutive neurons with equally many weights. It stands in their layer's list once for each of them."""

    names: Sequence[str]
    weights: Array
    thresholds: Array


@dataclass(frozen=True)
class Lift:
    kind: Literal["weights", "values", "items", "neurons"]
    """A row of weights, an example's row, some items of a row of weights, or some items of a list of neurons."""
    start: int
    end: int
    value: Any
    stand_in: str = "[]"


def find_lifts(text: str) -> list[Lift]:
    """Also counts weights as it goes, so that a file past the limit is refused before the slow part begins."""
    if len(text) > 2 * limits.PARAMETERS:
        limits.check_network(0, 2 * text.count("weights"))  # A neuron has a weight and a threshold at least.
    lifts: list[Lift] = []
    position = weights = layers = 0
    while layers <= limits.LAYERS and (match := _START.search(text, position)):  # The parser refuses a layer more.
        if match["neuron"] is not None:
            found, position = _neurons(text, match.start() + 1, match["neuron"])
        elif match["items"] is not None:
            found, position = _items(text, match.end() + 1, match["items"], match["key"])
        elif match["key"] is not None:
            found, position = _row(text, match.end() - 1, match["key"])
        else:
            found, position, layers = [], match.end(), layers + 1
        lifts += found
        weights += sum(getattr(lift.value, "weights", lift.value).size for lift in found if lift.kind != "values")
        if not found and match["key"] in ("weights", None):
            weights += text.count(",", match.end(), position)
        limits.check_network(0, weights)
    return lifts


def _row(text: str, start: int, key: str) -> tuple[list[Lift], int]:
    end = text.find("]", start) + 1
    if not end:
        return [], len(text)
    if end - start > 2 * limits.PARAMETERS:
        limits.check_network(0, text.count(",", start, end))
    numbers = _numbers(text[start:end])
    if numbers and key == "weights":
        return [Lift("weights", start, end, _array(numbers))], end
    if numbers and max(map(abs, numbers)) < 2**63:  # orjson would read a larger integer label as a float.
        return [Lift("values", start, end, numbers)], end
    return [], end


def _items(text: str, start: int, indent: str, key: str) -> tuple[list[Lift], int]:
    match = _items_pattern(indent).match(text, start) if key == "weights" else None
    if not match:
        return [], start - 1
    limits.check_network(0, text.count("\n", start, match.end()))
    numbers = _numbers(f"[{match[0].replace(f'{indent}- ', ',')[1:]}]")
    found = [Lift("items", start, match.end(), _array(numbers), f"{indent}- []\n")] if numbers else []
    return found, match.end() - 1


def _neurons(text: str, start: int, indent: str) -> tuple[list[Lift], int]:
    """Only the joints between rows go through a pattern. Stepping over a row with `find` is many times faster."""
    opening, joint = _neuron_patterns(indent)
    match = opening.match(text, start)
    if not match:
        return [], start
    rows, joints, stop = [], [match], start + _RUN_CHARACTERS
    while match.lastindex == _OPENS_ROW:
        row = match.end()
        end = text.find("]", row, stop)
        if end < 0 or not (match := joint.match(text, end)):
            break
        rows.append(text[row:end])
        joints.append(match)
    return (list(_runs(rows, joints, indent)), joints[-1].end(_ENDS_NEURON) - 1) if rows else ([], start)


def _runs(rows: list[str], joints: list[re.Match[str]], indent: str) -> Iterator[Lift]:
    """One run if the neurons allow it. Else they are halved until those that do not stand alone."""
    names = [joint[_NAME] or "" for joint in joints[:-1]]
    thresholds = ",".join([joint[_THRESHOLD] or "0" for joint in joints[1:]])
    numbers = _numbers(f"[[{'],['.join(rows)}],[{thresholds}]]")
    if numbers and numbers[0] and len(set(map(len, numbers[:-1]))) == 1 and _NOT_NAMES.isdisjoint(names):
        pack = struct.Struct(f"{len(numbers[0])}d").pack
        weights = np.frombuffer(b"".join(starmap(pack, numbers[:-1]))).reshape(len(rows), -1)
        start, end = joints[0].end(_ENDS_NEURON), joints[-1].end(_ENDS_NEURON)
        yield Lift("neurons", start, end, Run(names, weights, _array(numbers[-1])), f"{indent}- []\n")
    elif half := len(rows) // 2:
        yield from _runs(rows[:half], joints[: half + 1], indent)
        yield from _runs(rows[half:], joints[half:], indent)


def _numbers(rows: str) -> list[Any] | None:
    """Parse rows that each ended at their first closing bracket, so that one with a list inside is not JSON."""
    # Every other JSON value holds one of these letters or marks. YAML does not allow a tab wherever JSON does.
    if "u" in rows or "l" in rows or '"' in rows or "{" in rows or "\t" in rows:
        return None
    try:
        numbers: list[Any] = orjson.loads(rows)
    except orjson.JSONDecodeError:
        return None
    return numbers


def _array(numbers: list[float]) -> Array:
    return np.frombuffer(struct.Struct(f"{len(numbers)}d").pack(*numbers))  # Faster than numpy's own conversion.


def _item_ends(indent: str) -> str:
    """A pattern for what may follow a list's item: after blank lines and comments, nothing that is indented further."""
    return rf"(?={indent}- |(?: *(?:#.*)?\n)*+ {{0,{len(indent)}}}(?:[^ \t\n#]|\Z))"


@lru_cache(maxsize=16)
def _items_pattern(indent: str) -> re.Pattern[str]:
    return re.compile(rf"(?:{indent}- [-+.0-9eE]+\n)++{_item_ends(indent)}")


@lru_cache(maxsize=16)
def _neuron_patterns(indent: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """A plain neuron up to its first weight; and from after its last to its end, or on into the next plain neuron."""
    opening = rf"{indent}- (?:name: ([A-Za-z_][A-Za-z0-9_.-]*+)\n{indent}  )?weights: (\[)"
    closing = rf"\]\n(?:{indent}  threshold: ([-+.0-9eE]++)\n)?+(\n*+)"
    return re.compile(f"()(){opening}"), re.compile(f"{closing}(?:{opening}|{_item_ends(indent)})")
