"""Rewriting an nnspec file in place."""

from __future__ import annotations

from nnspec.diagnostics import error
from nnspec.document.document import Document
from nnspec.document.writer import write_document
from nnspec.files import PathLike, display_name, read_source, with_line_ends_of
from nnspec.formats import FORMATS, Format, choose_format
from nnspec.formats.loading import Loaded, load_source


def load_for_rewrite(path: PathLike, format: str | None = None, rounding: bool = False) -> Loaded:
    """Read an nnspec file that is about to be rewritten. One that would lose digits is refused, unless `rounding`."""
    name = display_name(path)
    chosen = choose_format(path, format)
    if not chosen.is_native:
        advice = "convert it first: nnspec convert FILE model.nn.yaml"
        raise error("usage", f"only nnspec files can be rewritten, and this is a {chosen.name} file", advice, file=name)
    loaded = load_source(read_source(path), chosen)
    if loaded.document.was_rounded and not rounding:
        advice = "remove `precision` to keep the digits, or drop them with `nnspec fmt --round`"
        raise error("float32-digits", "rewriting would lose digits that float32 cannot hold", advice, file=name)
    return loaded


def rewrite_format(loaded: Loaded) -> Format:
    """Whatever the suffix says, JSON stays JSON, and a file with comments stays YAML, which alone can hold them."""
    document = loaded.document
    return FORMATS["json"] if document.is_json else FORMATS["nnspec"] if document.comments else loaded.format


def rewritten(loaded: Loaded, document: Document) -> bytes:
    """The file's new content, with the line ends that it has."""
    text = write_document(document, as_json=rewrite_format(loaded).name == "json")
    return with_line_ends_of(loaded.source.data, text.encode())
