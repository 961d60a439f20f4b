"""Writing a model in any format: verified first, then atomically."""

from __future__ import annotations

from pathlib import Path

from nnspec.core.network import Network
from nnspec.diagnostics import NnspecError, error, in_file
from nnspec.document.document import Document
from nnspec.document.reader import has_comments
from nnspec.document.writer import write_document
from nnspec.files import STANDARD_STREAM, PathLike, Source, output_name, read_source, write_atomically
from nnspec.formats import Format, choose_format
from nnspec.formats.base import Exported, details
from nnspec.formats.loading import load_source
from nnspec.formats.verify import check_read_back, check_reference


def save(net: Network, path: PathLike, format: str | None = None, *, force: bool = False) -> list[str]:
    """Write a model, and return notes on what was checked and what the format left out.

    A `Network` holds no comments, so replacing an nnspec file that has some needs `force`.
    """
    chosen = choose_format(path, format, writing=True)
    if chosen.is_native and not force and Path(path).is_file() and has_comments(read_source(path)):
        advice = "pass force=True to drop them, or keep them with `nnspec convert --update`"
        raise error("file-exists", "saving would lose this file's comments", advice, file=str(path))
    return save_document(Document(net), path, chosen)


def save_document(document: Document, path: PathLike, format: Format) -> list[str]:
    name = output_name(path)
    with in_file(name):
        data, notes = _native(document, format, name) if format.is_native else _foreign(document, format, name)
    write_atomically(path, data)
    return notes


def _native(document: Document, format: Format, name: str) -> tuple[bytes, list[str]]:
    as_json = format.name == "json"
    data = write_document(document, as_json).encode()
    if load_source(Source(data, name), format).network != document.network:
        raise error("verification", "the file would not read back as the same model, so nothing was written")
    lost = ["json cannot hold, and so leaves out: comments"] if as_json and document.comments else []
    lost += ["rounded the numbers to float32, the model's precision"] if document.was_rounded else []
    return data, [*lost, "read back and compared: identical, largest difference 0"]


def _foreign(document: Document, format: Format, name: str) -> tuple[bytes, list[str]]:
    net = document.network
    stem = Path(name).stem if name != output_name(STANDARD_STREAM) else ""
    exported: Exported = format.load_module().write(net, stem)
    try:
        checks = _checks(net, exported, format, name)
    except NnspecError:
        if not exported.float32 or net.precision != "float32":
            raise
        exported = format.load_module().write(net.replace(precision="float64"), stem)
        checks = ["written in float64, because float32 arithmetic would change the results"]
        checks += _checks(net, exported, format, name)
    lost: list[str] = [detail for detail in details(net) if detail not in exported.keeps]
    if "examples" in lost and "expected outputs" in lost:
        lost.remove("expected outputs")
    lost += ["comments"] if document.comments else []
    left_out = [f"{format.name} cannot hold, and so leaves out: {', '.join(lost)}"] if lost else []
    return exported.data, [*exported.notes, *left_out, *checks]


def _checks(net: Network, exported: Exported, format: Format, name: str) -> list[str]:
    if not format.reads:
        return []
    source = Source(exported.data, name)
    read_back = check_read_back(net, load_source(source, format).network, exported.float32)
    return [read_back, *check_reference(net, format, source, exported.float32)]
