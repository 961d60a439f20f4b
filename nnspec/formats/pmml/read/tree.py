"""A PMML file as a tree of elements that know their lines, parsed within the limits."""

from __future__ import annotations

import math
from array import array
from collections.abc import Collection
from typing import Any
from xml.sax import SAXParseException

from defusedxml import DefusedXmlException
from defusedxml.expatreader import DefusedExpatParser

from nnspec import limits
from nnspec.diagnostics import NnspecError, error, listing, quote, shorten
from nnspec.formats.pmml.read import vocabulary

_CHUNK = 2**20
_UNREAD = vocabulary.DESCRIPTIVE | set(vocabulary.UNSUPPORTED_EXPRESSIONS)


class Element:
    __slots__ = ("attributes", "children", "line", "tag", "text")

    def __init__(self, tag: str, attributes: dict[str, str], line: int) -> None:
        self.tag, self.attributes, self.line = tag, attributes, line
        self.children: list[Element] = []
        self.text = ""

    def all(self, *path: str) -> list[Element]:
        found = [self]
        for tag in path:
            found = [child for element in found for child in element.children if child.tag == tag]
        return found

    def one(self, tag: str) -> Element:
        found = self.all(tag)
        if len(found) != 1:
            raise self.damaged(f"needs one <{tag}>, but has {len(found)}")
        return found[0]

    def members(self, tag: str) -> list[Element]:
        """Such as each NeuralInput of the NeuralInputs."""
        group = self.one(f"{tag}s")
        if not group.children:
            raise group.damaged(f"has no <{tag}>")
        return group.children

    def get(self, key: str) -> str | None:
        return self.attributes.get(key)

    def __getitem__(self, key: str) -> str:
        if key not in self.attributes:
            raise self.damaged(f"lacks the attribute {key}")
        return self.attributes[key]

    def number(self, key: str, default: float | None = None) -> float:
        return default if default is not None and key not in self.attributes else self.parse(self[key], key)

    def parse(self, text: str, what: str) -> float:
        if (value := as_number(text)) is None:
            raise self.damaged(f"has {quote(text)} as its {what}, which is not a finite number")
        return value

    def choice(self, key: str, default: str, supported: Collection[str]) -> str:
        value = self.attributes.get(key, default)
        if value not in supported:
            raise self.unsupported(f"has {key}={quote(value)}", f"nnspec reads {listing(list(supported), 20)}")
        return value

    def damaged(self, predicate: str) -> NnspecError:
        return error("damaged-file", f"{self} {predicate}", line=self.line)

    def unsupported(self, predicate: str, help: str | None = None) -> NnspecError:
        return error("unsupported", f"{self} {predicate}, which nnspec cannot represent", help, line=self.line)

    def __str__(self) -> str:
        name = next(filter(None, map(self.get, ("name", "id", "field", "outputNeuron"))), None)
        return f"<{shorten(self.tag)}>" + (f" {quote(name)}" if name else "")


class Neuron(Element):
    """Connections are nearly all of a file, so they are kept in two lists instead of as elements."""

    __slots__ = ("sources", "weights")

    def __init__(self, tag: str, attributes: dict[str, str], line: int) -> None:
        super().__init__(tag, attributes, line)
        self.sources: list[str] = []
        self.weights = array("d")


def by_name(elements: list[Element]) -> dict[str, Element]:
    named: dict[str, Element] = {}
    for element in elements:
        if named.setdefault(element["name"], element) is not element:
            raise element.damaged(f"has the name of the field on line {named[element['name']].line}")
    return named


def as_number(text: str) -> float | None:
    try:
        value = float(text)
    except ValueError:
        return None
    return value if math.isfinite(value) and "_" not in text else None


def parse(data: bytes) -> Element:
    parser = _Parser()
    try:
        for start in range(0, len(data) or 1, _CHUNK):
            parser.feed(data[start : start + _CHUNK])
            if start - parser.position > limits.XML_TAG_BYTES:  # expat would scan it again for each chunk.
                raise limits.exceeded("a tag or comment", limits.XML_TAG_BYTES, "bytes")
        parser.close()
    except DefusedXmlException:
        advice = "remove it: it could expand entities or name other files, and PMML needs none"
        raise error("unsupported", "the file has a DOCTYPE declaration", advice, line=parser.getLineNumber()) from None
    except SAXParseException as fault:
        line, column = fault.getLineNumber(), (fault.getColumnNumber() or 0) + 1
        raise error(
            "damaged-file", f"this is not whole, valid XML: {fault.getMessage()}", line=line, column=column
        ) from None
    except (LookupError, ValueError):  # How pyexpat refuses the encoding that a file declares.
        raise error(
            "encoding", "nnspec cannot read the file's encoding", "save it as UTF-8, and declare that"
        ) from None
    return parser.document.one("PMML")


class _Parser(DefusedExpatParser):
    """Takes expat's events directly. Namespaces are ignored, because producers disagree about them."""

    _parser: Any

    def __init__(self) -> None:
        super().__init__(forbid_dtd=True)
        self.document = Element("", {}, 1)
        self._open = [self.document]
        self._neuron: Neuron | None = None
        self._skipping = 0  # How deep we are in elements that are not kept.
        self._elements = self._items = 0
        self._text: list[str] = []
        self._ids: dict[str, str] = {}  # One string for each source, however many connections name it.

    @property
    def position(self) -> int:
        return int(self._parser.CurrentByteIndex)

    def reset(self) -> None:
        super().reset()
        self._parser.CharacterDataHandler = None
        self._parser.buffer_text = True

    def start_element(self, name: str, attributes: Any) -> None:
        neuron = self._neuron
        if neuron is not None and not self._skipping and (name == "Con" or name.endswith(":Con")):
            source, weight = attributes.get("from"), as_number(attributes.get("weight", ""))
            if source is None or weight is None or len(attributes) != 2:
                connection = self._element("Con", attributes)
                source, weight = connection["from"], connection.number("weight")
            if (known := self._ids.get(source)) is None:
                known = self._ids[source] = source
                self._count(1)
            neuron.sources.append(known)
            neuron.weights.append(weight)
            self._skipping = 1
        else:
            self._start(name.rpartition(":")[2], attributes)

    def end_element(self, name: str) -> None:
        if self._skipping:
            self._skipping -= 1
        else:
            self._open.pop().text = "".join(self._text)
            self._text.clear()
            self._neuron = self._parser.CharacterDataHandler = None

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self._count(1 + len(attributes))
        self._elements += 1
        if self._elements > limits.XML_ELEMENTS:
            raise limits.exceeded("the XML", limits.XML_ELEMENTS, "elements")
        if len(self._open) + self._skipping > limits.NESTING:
            raise limits.exceeded("the XML", limits.NESTING, "levels of nesting")
        parent = self._open[-1]
        is_cell = parent.tag == "row" and self._open[-2].tag == "InlineTable"
        in_text = self._parser.CharacterDataHandler is not None
        is_descriptive = tag in vocabulary.DESCRIPTIVE and not (is_cell or in_text)
        if self._skipping or parent.tag in _UNREAD or is_descriptive:
            self._skipping += 1
            return
        element = self._element(tag, attributes)
        if not is_cell and tag not in vocabulary.CHILDREN.get(parent.tag, ()):
            if parent is self.document:
                raise element.damaged("is the file's outermost element, so this is not PMML")
            advice = "nnspec reads a single <NeuralNetwork>, and no ensemble" if parent.tag == "PMML" else None
            raise parent.unsupported(f"holds a <{shorten(tag)}> on line {element.line}", advice)
        parent.children.append(element)
        self._open.append(element)
        self._neuron = element if isinstance(element, Neuron) else None
        if is_cell or tag == "Constant":
            self._parser.CharacterDataHandler = self._text.append

    def _element(self, tag: str, attributes: dict[str, str]) -> Element:
        kept = {key.removeprefix("x-"): text for key, text in attributes.items() if ":" not in key and key != "xmlns"}
        element = (Neuron if tag == "Neuron" else Element)(tag, kept, self._parser.CurrentLineNumber)
        if tag in vocabulary.ATTRIBUTES and (unknown := kept.keys() - vocabulary.ATTRIBUTES[tag]):
            raise element.unsupported(f"has the unknown attribute {quote(min(unknown))}")
        return element

    def _count(self, items: int) -> None:
        self._items += items
        if self._items > limits.XML_ITEMS:
            raise limits.exceeded("the XML", limits.XML_ITEMS, "elements and attributes")
