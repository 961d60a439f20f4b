"""The fast route: cutting numbers out of the text, so that the slow YAML parser sees only what is left.

A cutout is a stretch of text in a plain, regular form: a row of weights, or a run of whole neurons or examples. orjson
reads its numbers, and an empty list takes its place. The parser then confirms that this placeholder stands where such a
value belongs, and not inside a comment or a string. Whatever does not fit the patterns is left to the parser.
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
from nnspec.document.parse.tree import ExampleRun, NeuronRun
from nnspec.program.arrays import Array

Kind = Literal["row", "weights", "neurons", "examples"]
"""A whole row of weights in brackets; or some entries of a list of weights, of neurons or of examples."""

_RUN_CHARACTERS = 2**17  # Small enough for the cache, and to parse in full when a message needs a position inside.
_EXACT_INTEGERS = 2**53  # An integer label below this survives as a float.
_KEY = r"(?:name|weights|threshold|input)"
_START = re.compile(
    rf"\n(?P<indent> *)- (?P<brace>\{{)?(?P<first>{_KEY})(?=:)|\{{[ \n]*\"?(?P<first_in_flow>{_KEY})(?=\"?:)"
    r"|weights(?:(?P<row>\":\[|\"?: +\[)|:(?=\n(?P<items> *)- ))|neurons"
)
_COMMENT = r"#[^\x00-\x08\n-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]*+"  # libyaml refuses the characters left out.
_COMMENT_IN_ROW = re.compile(rf"#(?<=[ \n]#){_COMMENT[1:]}(?=\n)")
_NUMBER = r"[-+.0-9eE]++"
_WORDS = r"[^\W\d][-.\w]*+(?: [-.\w]++)*+"
_NAME = rf"""{_WORDS}|"[-.\w ]++"|'[-.\w ]++'"""
_CELL = r'"?[-+.\w]++(?:(?<!-) [.\w]++)*+"?'  # Of a block list. It holds no "- ", which marks the next cell.
_TEXT_IN_ROW = re.compile(rf'"[^"]*"|(?<![-+.\w]){_WORDS}')
_LONG_INTEGER = re.compile(r"[0-9](?<![.0-9].)[0-9]{18}")  # orjson may read one as a float, which spoils a label.
_NOT_NAMES = KEYWORDS.keys() - {""}


@dataclass(frozen=True, eq=False)
class Cutout:
    kind: Kind
    start: int
    end: int
    value: Any
    indent: str | None = None
    """Of the dashes, for entries of a block list."""

    @property
    def placeholder(self) -> str:
        return "[]" if self.indent is None else f"{self.indent}- []\n"


def find_cutouts(text: str, skip_comments: bool) -> list[Cutout]:
    """Unless `skip_comments`, no cutout holds a comment."""
    return _Finder(text, skip_comments).find()


class _Finder:
    def __init__(self, text: str, skip_comments: bool) -> None:
        self._text, self._skip_comments = text, skip_comments and "#" in text
        self._cutouts: list[Cutout] = []
        self._weights = 0

    def find(self) -> list[Cutout]:
        if len(self._text) > 2 * limits.PARAMETERS:
            limits.check_network(0, 2 * self._text.count("weights"))  # A neuron has a weight and a threshold at least.
        position = layers = 0
        # The parser refuses a layer past the limit, so nothing after that is worth reading.
        while layers <= limits.LAYERS and (match := _START.search(self._text, position)):
            if match["first"] or match["first_in_flow"]:
                position = self._entries(match)
            elif match["row"]:
                position = self._row(match.end() - 1)
            elif match["items"] is not None:
                position = self._block_row(match.end() + 1, match["items"])
            else:
                position, layers = match.end(), layers + 1
        return self._cutouts

    def _count(self, weights: int) -> None:
        """A file past the limit is refused before the slow part begins."""
        self._weights += weights
        limits.check_network(0, self._weights)

    def _row(self, start: int) -> int:
        """This and the next three methods return the position to search on from."""
        end = self._text.find("]", start) + 1
        if not end:
            return len(self._text)
        if (numbers := self._numbers([self._text[start:end]])) is not None:
            self._cutouts.append(Cutout("row", start, end, numbers[0]))
        self._count(self._text.count(",", start, end) if numbers is None else numbers.size)
        return end

    def _block_row(self, start: int, indent: str) -> int:
        match = _block_row_pattern(indent).match(self._text, start)
        if not match:
            return start - 1
        if (numbers := self._numbers([match[0]])) is not None:
            self._cutouts.append(Cutout("weights", start, match.end(), numbers[0], indent))
        self._count(match[0].count("\n"))
        return match.end() - 1

    def _entries(self, opening: re.Match[str]) -> int:
        """Only the joints between rows go through a pattern. Stepping over a row with `find` is many times faster."""
        text, indent, first_key = self._text, opening["indent"], "first" if opening["first"] else "first_in_flow"
        kind: Kind = "examples" if opening[first_key] == "input" else "neurons"
        pattern = _joint_pattern(kind, indent, indent is None or bool(opening["brace"]), self._skip_comments)
        position, row_group = opening.start(first_key), pattern.groups
        joint = pattern.match(text, opening.start() + (indent is not None))
        if joint is None or (kind == "neurons" and joint.lastindex != row_group):  # Such as at a layer's name.
            return position
        rows: list[str] = []
        joints, end, stop = [joint], position, position + _RUN_CHARACTERS
        while joint and joint.lastindex == row_group and end < stop:
            start, end = joint.span(row_group)
            if end == start + 1:
                end = text.find("]", start) + 1 or len(text)
            joint = pattern.match(text, end) if end < len(text) else None
            if joint:
                rows.append(text[start:end])
                joints.append(joint)
        if rows:
            self._cutouts += self._runs(kind, rows, joints, indent)
            position = joints[-1].end("end") - 1
        if kind == "neurons":
            return position
        if joint is None:  # Never search the same stretch for a ] again.
            return end
        return self._more_examples(joint, indent) if end >= stop and joint.lastindex == row_group else position

    def _more_examples(self, joint: re.Match[str], indent: str | None) -> int:
        """Examples have no names, so in a long list of numeric ones the joints repeat, and need no pattern.

        With `null` in place of the text before each output, and `false` of that before each input, they are one list.
        """
        text, position = self._text, joint.end("end") - 1
        before_output = text[joint.start() - 1 : joint.start(1) + 1] if joint[1] else ""
        last_bracket = joint.end(1) - 1 if joint[1] else joint.start() - 1
        before_input, start = text[last_bracket : joint.end()], joint.end()
        if not (before_input.startswith("]") and before_input.endswith("[") and before_output[:1] in ("]", "")):
            return position
        while (end := text.rfind(before_input, start, start + _RUN_CHARACTERS)) > 0:
            if not (run := _flat_examples(text[start:end], before_output, before_input)):
                break
            position = end + joint.end("end") - last_bracket - 1
            self._cutouts.append(
                Cutout("examples", start + joint.start("start") - joint.end(), position + 1, run, indent)
            )
            start = end + len(before_input)
        return position

    def _runs(self, kind: Kind, rows: list[str], joints: list[re.Match[str]], indent: str | None) -> Iterator[Cutout]:
        """One run if the entries allow it. Else they are halved, until those that spoil it stand alone."""
        run = self._neurons(rows, joints) if kind == "neurons" else self._examples(rows, joints)
        if run:
            yield Cutout(kind, joints[0].start("start"), joints[-1].end("end"), run, indent)
        elif half := len(rows) // 2:
            yield from self._runs(kind, rows[:half], joints[: half + 1], indent)
            yield from self._runs(kind, rows[half:], joints[half:], indent)
        elif kind == "neurons":
            self._count(rows[0].count(","))

    def _neurons(self, rows: list[str], joints: list[re.Match[str]]) -> NeuronRun | None:
        late_thresholds, _, _, names, early_thresholds, _ = zip(*map(re.Match.groups, joints), strict=True)
        names, thresholds = names[:-1], late_thresholds[1:]
        if any(early_thresholds[:-1]):
            if any(thresholds):
                return None
            thresholds = early_thresholds[:-1]
        if not _NOT_NAMES.isdisjoint(names) or (weights := self._numbers(rows)) is None:
            return None
        stated = _parse(f"[[{','.join([threshold or '0' for threshold in thresholds])}]]", 1)
        if stated is None:
            return None
        self._count(weights.size)
        unquoted = [name.strip("\"'") if name else "" for name in names]
        return NeuronRun(unquoted, weights, np.frombuffer(_packed(stated)), list(map(bool, thresholds)))

    def _examples(self, inputs: list[str], joints: list[re.Match[str]]) -> ExampleRun | None:
        outputs = [joint[1] for joint in joints[1:]]
        has_output = np.fromiter(map(bool, outputs), bool)
        expected = None
        if has_output.any():
            if (stated := self._numbers(list(filter(None, outputs)))) is None:
                return None
            expected = np.full((len(outputs), stated.shape[1]), np.nan)
            expected[has_output] = stated
        numbers = self._numbers(inputs)
        cells = numbers if numbers is not None and np.abs(numbers).max() < _EXACT_INTEGERS else self._cells(inputs)
        return None if cells is None else ExampleRun(cells, expected)

    def _numbers(self, rows: Sequence[str]) -> Array | None:
        """A matrix, if the rows hold nothing but JSON numbers, and equally many."""
        text = self._as_json(rows)
        # Every other JSON value holds one of these letters or marks.
        if "u" in text or "l" in text or '"' in text or "{" in text or not (parsed := _parse(text, len(rows))):
            return None
        return _array(parsed)

    def _cells(self, rows: Sequence[str]) -> list[list[Any]] | None:
        """Rows that may hold labels and nulls as well."""
        text = self._as_json(rows)
        if "\\" in text or "{" in text or not text.replace("\n", "").isprintable() or _LONG_INTEGER.search(text):
            return None
        return _parse(_TEXT_IN_ROW.sub(lambda match: _word_as_json(match[0]), text), len(rows))

    def _as_json(self, rows: Sequence[str]) -> str:
        if self._skip_comments:
            rows = [_COMMENT_IN_ROW.sub("", row) if "#" in row else row for row in rows]
        lists = [row if row[0] == "[" else f"[{row.partition('- ')[2].replace('- ', ',')}]" for row in rows]
        lists[0] = "[" + lists[0]  # Bracketing the joined text would copy it all again.
        lists[-1] += "]"
        text = ",".join(lists)
        if len(text) > 2 * limits.PARAMETERS:
            limits.check_network(0, text.count(","))
        return text


def _flat_examples(text: str, before_output: str, before_input: str) -> ExampleRun | None:
    if "l" in text or "r" in text or "\t" in text:  # It must hold no null, false or true of its own.
        return None
    text = text.replace(before_input, ",false,")
    text = text.replace(before_output, ",null,") if before_output else text
    if not (parsed := _parse(f"[[{text},false]]", 1)):
        return None
    [values], count = parsed, text.count("f") + 1
    period, remainder = divmod(len(values), count)
    if remainder or set(map(type, values[period - 1 :: period])) != {bool}:
        return None
    del values[period - 1 :: period]
    width = values.index(None) if None in values[:period] else period - 1
    if values[width :: period - 1].count(None) == count:
        del values[width :: period - 1]
    try:
        inputs, outputs = np.hsplit(_array([values]).reshape(count, -1), [width])
    except struct.error:  # Some value is no number.
        return None
    return ExampleRun(inputs, outputs if outputs.size else None) if np.abs(inputs).max() < _EXACT_INTEGERS else None


def _array(rows: list[list[float]]) -> Array:
    return np.frombuffer(_packed(rows)).reshape(len(rows), -1)


def _packed(rows: list[list[float]]) -> bytes:
    """Faster than numpy's own conversion."""
    return b"".join(starmap(struct.Struct(f"{len(rows[0])}d").pack, rows))


def _parse(text: str, count: int) -> list[list[Any]] | None:
    """Each row ended at its first ], so a list inside a row, or a ] inside its text, cannot leave `count` rows."""
    if "\t" in text:  # YAML does not allow a tab wherever JSON does.
        return None
    try:
        rows: list[list[Any]] = orjson.loads(text)
    except orjson.JSONDecodeError:
        return None
    return rows if len(rows) == count and rows[0] and len(set(map(len, rows))) == 1 else None


@lru_cache(maxsize=1024)
def _word_as_json(word: str) -> str:
    return word if word[0] == '"' else orjson.dumps(KEYWORDS.get(word, word)).decode()


def _entry_ends(indent: str) -> str:
    """What may follow an entry of a block list: after blank lines and comments, nothing that is indented further."""
    return rf"(?={indent}- |(?: *(?:#.*)?\n)*+ {{0,{len(indent)}}}(?:[^ \t\n#]|\Z))"


@lru_cache(maxsize=16)
def _block_row_pattern(indent: str) -> re.Pattern[str]:
    return re.compile(rf"(?:{indent}- {_NUMBER}\n)++{_entry_ends(indent)}")


@lru_cache(maxsize=16)
def _joint_pattern(kind: Kind, indent: str | None, in_braces: bool, skip_comments: bool) -> re.Pattern[str]:
    """What stands between the rows of two neurons, or the inputs of two examples: one's tail, and the next one's head.

    The first entry has no tail before it, and the last no head after it. The last group is the head's row, or only its
    opening bracket.
    """
    line_end = rf"(?: ++(?:{_COMMENT})?+)?+\n(?: *+(?:{_COMMENT})?+\n)*+" if skip_comments else r"\n++"
    comma = r"[ \n]*+,[ \n]*+"
    between_keys = comma if in_braces else rf"{line_end}{indent}  "

    def key(name: str) -> str:
        return rf'(?:{name}: |"{name}": ?)' if in_braces else f"{name}: "

    def row(name: str, in_brackets: str, cell: str) -> str:
        if in_braces:
            return f"{key(name)}({in_brackets})"
        blocks = "|".join(f"(?:{line_end}{indent}{deeper}- {cell})++" for deeper in ("  ", "    "))
        return rf"{name}:(?: (?=\[))?+((?<= ){in_brackets}|{blocks})"

    if kind == "neurons":
        threshold = f"{key('threshold')}({_NUMBER})"
        head = f"(?:{key('name')}({_NAME}){between_keys})?(?:{threshold}{between_keys})?" + row(
            "weights", r"\[", _NUMBER
        )
        after_row = threshold
    else:
        head, after_row = row("input", r"\[", _CELL), row("output", r"\[[^\]]*+\]", _NUMBER)
    tail = f"(?:{between_keys}{after_row})?"
    if in_braces:
        head, tail = rf"\{{[ \n]*+{head}", rf"{tail}[ \n]*+\}}"
    if indent is None:
        head = rf"(?:(?<=\}}){comma}|(?<!\}}))(?P<start>){head}"
    else:
        head, tail = f"(?P<start>){indent}- {head}", f"{tail}{line_end}{_entry_ends(indent)}"
    return re.compile(rf"(?:{tail}(?P<end>)|(?<=[ \n,\[]))(?:{head})?")
