"""From libyaml's events to a tree, under nnspec's YAML rules."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import yaml
from yaml import events

from nnspec import limits
from nnspec.codes import Code
from nnspec.diagnostics import Fault, KeyPath, NnspecError, quote
from nnspec.document.parse.aliases import Aliases
from nnspec.document.parse.fast_numbers import Cutout, find_cutouts
from nnspec.document.parse.scalars import resolve
from nnspec.document.parse.tree import Node, Placed, Span, Tree, is_neurons, is_weights

_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


class Unreadable(Exception):
    """Parsing cannot go on. `context` is where the construct began that libyaml was reading."""

    def __init__(self, fault: Fault, offset: int, context: int | None = None) -> None:
        self.fault, self.offset, self.context = fault, offset, offset if context is None else context


def parse(text: str, fast: bool = True, skip_comments: bool = True) -> Tree:
    """Parse one YAML document. The fast route gives the same values and positions as the plain one.

    The faults agree too, except where a list used as a key stands near a syntax error: either may then come first.
    """
    cutouts = find_cutouts(text, skip_comments) if fast else []
    for _ in range(3):
        parser = _Parser(text, cutouts)
        try:
            tree = parser.parse()
        except Unreadable as stop:
            doubtful = {cutout for cutout in parser.unconfirmed() if cutout.start <= stop.offset}
            if not doubtful:
                raise
        else:
            doubtful = set(parser.unconfirmed())
            if not doubtful:
                return tree
        cutouts = [cutout for cutout in cutouts if cutout not in doubtful]
    return _Parser(text, []).parse()


class _Parser:
    def __init__(self, text: str, cutouts: Sequence[Cutout]) -> None:
        self._tree = Tree(text)
        self._aliases = Aliases(len(text))
        self._waiting: dict[int, Cutout] = {}
        self._breaks, self._shifts = [0], [0]
        pieces, position, length = [], 0, 0
        for cutout in cutouts:
            pieces += [text[position : cutout.start], cutout.placeholder]
            length += cutout.start - position
            self._waiting[length + cutout.placeholder.index("[")] = cutout
            length, position = length + len(cutout.placeholder), cutout.end
            self._breaks.append(length)
            self._shifts.append(position - length)
        self._remainder = "".join([*pieces, text[position:]])
        self._shift = self._sources = 0

    def unconfirmed(self) -> list[Cutout]:
        """The cutouts whose placeholders the parser did not meet where their kind belongs."""
        return list(self._waiting.values())

    def parse(self) -> Tree:
        try:
            self._next = yaml.CSafeLoader(self._remainder).get_event
            self._next()
            if isinstance(self._next(), events.DocumentStartEvent):
                self._tree.data, self._tree.root = self._node(self._next(), ())
                self._next()
                if isinstance(second := self._next(), events.DocumentStartEvent):
                    advice = "keep one model in each file"
                    self._report(
                        "multiple-documents", (), self._span(second), "is followed by a second document", advice
                    )
                    self._waiting = {at: cutout for at, cutout in self._waiting.items() if at < _start(second)}
        except yaml.MarkedYAMLError as problem:
            marks = [mark for mark in (problem.problem_mark, problem.context_mark) if mark]
            offsets = [m.index + self._shifts[bisect_right(self._breaks, m.index) - 1] for m in marks]
            if "nesting depth" in str(problem.problem):  # libyaml reads ahead, and can meet its own limit before ours.
                raise self._stop(_too_deep(), Node(offsets[0], offsets[0]), ()) from None
            raise Unreadable(Fault("syntax", (), str(problem.problem)), *offsets) from None
        except (yaml.YAMLError, UnicodeError):
            found = _CONTROL.search(self._tree.text)
            message = f"YAML does not allow the character {ascii(found[0]) if found else 'here'}"
            raise Unreadable(Fault("encoding", (), message, "remove it"), found.start() if found else 0) from None
        return self._tree

    def _node(self, event: Any, path: KeyPath) -> tuple[Any, Node]:
        node = Node(event.start_mark.index + self._shift, event.end_mark.index + self._shift)
        kind = type(event)
        if kind is events.AliasEvent:
            return self._alias(event.anchor, node, path)
        if event.tag is not None:
            advice = "remove it; if PyYAML wrote it for a numpy value, convert that with .tolist() first"
            tag = quote(event.tag.replace("tag:yaml.org,2002:", "!!"))
            self._report("tag", path, (node.start, node.end), f"has the tag {tag}, but tags are not allowed", advice)
        if event.anchor:
            self._aliases.open(event.anchor)
        if kind is events.ScalarEvent:
            value = event.value if event.style else resolve(event.value)
            if event.style in ("|", ">"):
                node.style = "block_scalar"
        elif len(path) >= limits.NESTING:
            raise self._stop(_too_deep(), node, path)
        else:
            node.style = "flow" if event.flow_style else "block"
            is_list = kind is events.SequenceStartEvent
            value = self._sequence(event, node, path) if is_list else self._mapping(node, path)
        if event.anchor:
            self._aliases.close(event.anchor, value, node)
            self._tree.had_aliases = True
        return value, node

    def _sequence(self, opening: Any, node: Node, path: KeyPath) -> Any:
        kind = path[-1] if is_weights(path) or is_neurons(path) or path == ("examples",) else None
        if kind == "weights" and (row := self._take(opening, "row", in_block=False)):
            node.start, node.end, node.style = row.start, row.end, "row"
            return row.value
        values: list[Any] = []
        node.children = children = []
        while type(event := self._next()) is not events.SequenceEndEvent:
            if kind and (run := self._take(event, str(kind), in_block=node.style == "block")):
                entries = range(len(values), len(values) + len(run.value))
                values += run.value.tolist() if kind == "weights" else [run.value] * len(entries)
                children += [Node(run.start, run.end, style="run", entries=entries)] * len(entries)
            else:
                value, child = self._node(event, (*path, len(values)))
                if path[:1] == ("layers",):
                    self._count_entry(node, path, len(values) + 1)
                values.append(value)
                children.append(child)
        node.end = self._span(event)[1] if node.style == "flow" else children[-1].end
        is_row = kind == "weights" and values and {*map(type, values)} <= {int, float}
        return np.array(values, np.float64) if is_row else values

    def _count_entry(self, node: Node, path: KeyPath, length: int) -> None:
        """Refuse too many layers or sources as they come, since reading on would be slow."""
        if len(path) == 1 and length > limits.LAYERS:
            raise self._stop(limits.exceeded("the network", limits.LAYERS, "layers"), node, path)
        self._sources += path[2:] == ("sources",)
        if self._sources > limits.SOURCES:
            raise self._stop(limits.exceeded("the network", limits.SOURCES, "sources"), node, path)

    def _take(self, event: Any, kind: str, in_block: bool) -> Cutout | None:
        """If the event opens the placeholder of a cutout of this kind, step over it."""
        cutout = self._waiting.get(event.start_mark.index)
        if cutout is None or type(event) is not events.SequenceStartEvent:
            return None
        if cutout.kind != kind or in_block != (cutout.indent is not None):
            return None
        if kind in ("neurons", "examples") and self._aliases.is_open():  # An alias could carry the run anywhere.
            return None
        del self._waiting[_start(event)]
        self._next()
        self._shift = self._shifts[bisect_right(self._breaks, _start(event))]
        self._tree.fast_spans.append((cutout.start, cutout.end))
        return cutout

    def _mapping(self, node: Node, path: KeyPath) -> dict[str, Any]:
        values: dict[str, Any] = {}
        node.children = children = {}
        repeated: dict[str, int] = {}
        while type(event := self._next()) is not events.MappingEndEvent:
            if type(event) is events.ScalarEvent and event.tag is None and not event.anchor:
                key, span = event.value, self._span(event)
            else:
                key, span = self._odd_key(event, path)
            value, child = self._node(self._next(), (*path, key))
            child.key, node.end = span, max(child.end, span[1])
            if key == "<<" and not getattr(event, "style", None):
                self._report(
                    "merge-key", path, span, "has a merge key, which is not allowed", "write the keys out in full"
                )
            elif key not in values:
                values[key], children[key], repeated = value, child, {}
            else:
                self._repeated((*path, key), span, children[key].key or span, repeated)
        if node.style == "flow":
            node.end = self._span(event)[1]
        return values

    def _odd_key(self, event: Any, path: KeyPath) -> tuple[str, Span]:
        """A key is text, as in JSON, however it is spelt."""
        value, node = self._node(event, (*path, ""))
        if isinstance(value, dict | list | np.ndarray):
            raise Unreadable(Fault("wrong-type", path, "a key must be text, not a list or a mapping"), node.start)
        return getattr(event, "value", str(value)), (node.start, node.end)

    def _repeated(self, path: KeyPath, span: Span, first: Span, just_repeated: dict[str, int]) -> None:
        """Several keys that repeat one after another are one mistake: an entry of a list has lost its dash.

        `just_repeated` has the keys that repeated right before this one, each with the position of its fault.
        """
        key, faults = str(path[-1]), self._tree.faults
        if just_repeated and key not in just_repeated and len(path) > 1 and isinstance(path[-2], int):
            index = just_repeated[key] = next(reversed(just_repeated.values()))
            advice = "if a new entry starts here, put '- ' before it"
            faults[index] = replace(
                faults[index], fault=replace(faults[index].fault, help=advice, relies_on=(path[:-2],))
            )
        else:
            just_repeated.pop(key, None)
            just_repeated[key] = len(faults)
            fault = Fault("duplicate-key", path, f"has the key {quote(key)} twice", "remove one")
            faults.append(Placed(fault, span, first))

    def _alias(self, anchor: str, node: Node, path: KeyPath) -> tuple[Any, Node]:
        try:
            value, target = self._aliases.expand(anchor, path)
        except NnspecError as refusal:
            raise self._stop(refusal, node, path) from None
        node.style, node.children = "alias", target
        return value, node

    def _stop(self, refusal: NnspecError, node: Node, path: KeyPath) -> Unreadable:
        [reason] = refusal.diagnostics
        return Unreadable(Fault(reason.code, path, reason.message, reason.help), node.start)

    def _span(self, event: Any) -> Span:
        return event.start_mark.index + self._shift, event.end_mark.index + self._shift

    def _report(self, code: Code, path: KeyPath, span: Span, message: str, help: str) -> None:
        self._tree.faults.append(Placed(Fault(code, path, message, help), span))


def _too_deep() -> NnspecError:
    return limits.exceeded("the file", limits.NESTING, "levels of nesting")


def _start(event: Any) -> int:
    return int(event.start_mark.index)
