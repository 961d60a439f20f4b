"""The canonical form in YAML, with each comment at what it describes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from nnspec.core.columns import Example
from nnspec.core.layer import Layer
from nnspec.diagnostics import KeyPath
from nnspec.document.document import END, TOP, Comment, Document, metadata_comments
from nnspec.document.write.outline import activation_data, outline
from nnspec.document.write.spelling import PER_LINE, Spelt, literal_block, spell_examples, spell_flow, spell_neurons

_SETTINGS_END = ("topology",)  # Takes the comments on top-level keys that are left out for holding their defaults.
_LINE_WIDTH = 120
_LONGEST_PLAIN_KEY = 1000  # YAML looks no further ahead than 1,024 characters for a key's colon.


def write_yaml(document: Document) -> str:
    return _Writer(document).text()


@dataclass
class _Line:
    """A line that may take comments."""

    text: str
    comments: list[Comment] = field(default_factory=list)

    def __str__(self) -> str:
        if not self.comments:
            return self.text
        beside = next((comment for comment in reversed(self.comments) if comment.beside), None)
        indent = self.text[: len(self.text) - len(self.text.lstrip(" "))]
        above = list(self.comments)
        if beside:
            del above[max(index for index, comment in enumerate(above) if comment is beside)]
        return "".join(f"{indent}{c.text}\n" for c in above) + self.text + (f"  {beside.text}" if beside else "")


class _Writer:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._comments = {path: list(comments) for path, comments in document.comments.items()}
        self._commented: dict[KeyPath, set[str | int]] = {}
        """For each place with a comment at or under it, the steps from there that lead to one."""
        for path in self._comments:
            for length in range(len(path) + 1):
                self._commented.setdefault(path[:length], set()).update(path[length : length + 1])
        self._lines: list[_Line | str] = []
        self._first_line: dict[KeyPath, _Line] = {}
        self._last_line: dict[KeyPath, _Line] = {}
        """For rows, whose comment follows the closing bracket."""

    def text(self) -> str:
        self._mapping(outline(self._document.network), (), "", "")
        opening = [comment.text for comment in self._comments.pop(TOP, ())]
        closing = [comment.text for comment in self._comments.pop(END, ())]
        for path, comments in self._comments.items():
            while path and path not in self._first_line:
                path = path[:-1]
            for comment in comments:
                line = self._first_line[path or _SETTINGS_END]
                (self._last_line.get(path, line) if comment.beside else line).comments.append(comment)
        return "\n".join([*opening, *map(str, self._lines), *closing, ""])

    def _add(self, text: str, path: KeyPath) -> _Line:
        self._lines.append(line := _Line(text))
        while path and path not in self._first_line:  # An entry starts with its first key.
            self._first_line[path], path = line, path[:-1]
        return line

    def _mapping(self, mapping: dict[str, Any], path: KeyPath, lead: str, indent: str) -> None:
        for key, value in mapping.items():
            spelt = spell_flow(key)
            if len(spelt) > _LONGEST_PLAIN_KEY:
                spelt = f"? {spelt}\n{indent}"
            if (*path, key) != ("metadata",) or not self._metadata_as_written(value):
                self._value(value, (*path, key), f"{lead}{spelt}:", indent + "  ")
            lead = indent

    def _value(self, value: Any, path: KeyPath, lead: str, indent: str) -> None:
        """Write a value after `lead`, which is its key or its dash."""
        in_braces = self._in_braces(value, path, lead)
        if isinstance(value, Layer):
            self._add(lead, path)
            self._neurons(value, path, indent)
        elif path == ("examples",):
            self._add(lead, path)
            self._examples(value, path, indent)
        elif isinstance(value, dict) and value and not in_braces:
            if isinstance(path[-1], str):
                self._add(lead, path)
            self._mapping(value, path, indent if isinstance(path[-1], str) else f"{lead} ", indent)
        elif isinstance(value, list) and not in_braces and any(isinstance(item, dict) for item in value):
            self._add(lead, path)
            for index, item in enumerate(value):
                self._value(item, (*path, index), f"{indent}-", indent + "  ")
        elif isinstance(value, list | tuple) and value:
            self._row(value, path, f"{lead} [")
        elif type(value) is str and (block := literal_block(value)):
            self._add(f"{lead} {block[0]}", path)
            self._lines.append("\n".join(line and indent + line for line in block[1]))
        else:
            self._add(f"{lead} {spell_flow(value)}", path)

    def _in_braces(self, value: Any, path: KeyPath, lead: str) -> bool:
        """Whether the mappings in this value go on one line."""
        if path[0] == "properties":
            return (
                len(path) == 3 and not self._commented.get(path) and len(f"{lead} {spell_flow(value)}") <= _LINE_WIDTH
            )
        return path[0] != "metadata" and path[-1] in ("activation", "transform")

    def _row(self, items: Sequence[Any], path: KeyPath, lead: str) -> None:
        """Eight items a line. A line also ends at a comment beside an item, and starts at a comment above one."""
        starts = set(range(0, len(items), PER_LINE))
        if path in self._commented:
            for index in range(len(items)):
                starts.update(index + comment.beside for comment in self._comments.get((*path, index), ()))
        bounds = sorted(starts | {len(items)})
        for start, end in pairwise(bounds):
            cells = ", ".join([spell_flow(item, inside=True) for item in items[start:end]])
            line = self._add(f"{' ' * len(lead) if start else lead}{cells}{']' if end == len(items) else ','}", path)
            if path in self._commented:
                self._first_line.update({(*path, index): line for index in range(start, end)})
        self._last_line[path] = line

    def _neurons(self, layer: Layer, path: KeyPath, indent: str) -> None:
        numbers = spell_neurons(layer, self._document.network.precision, len(f"{indent}  weights: ["))
        special = self._commented.get(path, set()) | layer.overrides.keys()
        for index, (name, (row, threshold)) in enumerate(zip(layer.names, numbers, strict=True)):
            if index not in special:
                keys = f"name: {spell_flow(name)}\n{indent}  weights: [{row}]\n{indent}  threshold: {threshold}"
                self._lines.append(f"{indent}- {keys}")
                continue
            neuron: dict[str, Any] = {"name": name, "weights": Spelt(f"[{row}]"), "threshold": Spelt(threshold)}
            if (*path, index, "weights") in self._commented:
                neuron["weights"] = [Spelt(cell.strip()) for cell in row.split(",")]
            if index in layer.overrides:
                neuron["activation"] = activation_data(layer.overrides[index])
            self._value(neuron, (*path, index), f"{indent}-", indent + "  ")

    def _examples(self, examples: Sequence[Example], path: KeyPath, indent: str) -> None:
        commented = self._commented.get(path, set())
        for index, (cells, outputs) in enumerate(spell_examples(examples, len(f"{indent}- input: ["), as_json=False)):
            if index in commented:
                example = {key: value for key, value in vars(examples[index]).items() if value}
                self._value(example, (*path, index), f"{indent}-", indent + "  ")
            else:
                self._lines.append(
                    f"{indent}- input: [{cells}]" + (f"\n{indent}  output: [{outputs}]" if outputs else "")
                )

    def _metadata_as_written(self, value: dict[str, Any]) -> bool:
        kept, inner = self._document.metadata_text, metadata_comments(self._comments)
        if kept is None or kept.is_json or kept.value != value or kept.comments != inner:
            return False
        for path, comments in inner.items():
            self._comments[path] = [comment for comment in self._comments[path] if comment not in comments]
        self._add(kept.text, ("metadata",))
        return True
