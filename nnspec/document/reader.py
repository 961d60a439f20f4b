"""Reading a model file, in YAML or JSON."""

from __future__ import annotations

from dataclasses import dataclass

from nnspec import limits
from nnspec.core.layer import Layer
from nnspec.core.network import Network
from nnspec.diagnostics import Diagnostic, Fault, NnspecError, error, in_file
from nnspec.document.check.checker import check
from nnspec.document.check.warnings import cut_short, lost_digits
from nnspec.document.document import Document
from nnspec.document.parse.comments import find_comments, find_metadata_text
from nnspec.document.parse.decoding import decode
from nnspec.document.parse.positions import Positions, to_diagnostic
from nnspec.document.parse.tree import Placed, Tree
from nnspec.files import Source


@dataclass(frozen=True)
class Reading:
    """A valid file. What only a rewrite needs is worked out by `document`, so that loading does not pay for it."""

    network: Network
    _tree: Tree
    _written: list[Layer]
    """The layers before any rounding to float32."""

    def place(self, fault: Fault, file: str) -> Diagnostic:
        """A later finding about the network, with its line in the file."""
        return to_diagnostic(Placed(fault, Positions(self._tree).span(fault.path)), self._tree.text, file)

    def cut_short(self, file: str) -> list[Diagnostic]:
        """The warning, if any, that the file may have lost its end. A rewrite would hide that."""
        return [self.place(fault, file) for fault in cut_short(self._tree.data, self.network)]

    def document(self) -> Document:
        tree = self._tree
        comments = find_comments(tree)
        metadata = find_metadata_text(tree, self.network.metadata, comments)
        return Document(
            self.network,
            comments,
            metadata,
            tree.is_json,
            tree.had_aliases,
            any(lost_digits(self._written, self.network)),
        )


def loads(text: str) -> Network:
    """Read and validate a model from its YAML or JSON text."""
    if not isinstance(text, str | bytes):
        raise error("usage", f"loads takes a model's text, not {type(text).__name__}", "read a file with nnspec.load")
    limits.check_bytes(len(text), "the text")
    return _read(decode(text) if isinstance(text, bytes) else text, None).network


def read(source: Source) -> Reading:
    with in_file(source.name):
        return _read(decode(source.data), source.name)


def read_document(source: Source) -> Document:
    return read(source).document()


def check_source(source: Source) -> list[Diagnostic]:
    """Every error and warning. Raises only if the bytes are not text."""
    with in_file(source.name):
        return check(decode(source.data), source.name, warn=True).diagnostics


def _read(text: str, file: str | None) -> Reading:
    checked = check(text, file, warn=False)
    if checked.diagnostics or checked.network is None or checked.tree is None:
        raise NnspecError(checked.diagnostics)
    return Reading(checked.network, checked.tree, checked.written)
