"""Reading a model in any format."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from nnspec.core.checks.warnings import warnings
from nnspec.core.network import Network
from nnspec.diagnostics import Diagnostic, NnspecError, in_file
from nnspec.document.document import Document
from nnspec.document.reader import Reading, check_source, read
from nnspec.files import PathLike, Source, read_source
from nnspec.formats import Format, choose_format
from nnspec.formats.base import Imported


@dataclass(frozen=True)
class Loaded:
    """A model, and where it came from."""

    network: Network
    format: Format
    source: Source
    notes: tuple[str, ...] = ()
    float32: bool = False
    """Whether the source computes in float32."""
    reading: Reading | None = None

    @cached_property
    def document(self) -> Document:
        """The network with its comments, if it is from an nnspec file."""
        return self.reading.document() if self.reading else Document(self.network)


def load(path: PathLike, format: str | None = None) -> Network:
    """Read and validate a model. Its format is `format`, else the one that the suffix names."""
    return load_file(path, format).network


def load_file(path: PathLike, format: str | None = None) -> Loaded:
    chosen = choose_format(path, format)
    return load_source(read_source(path), chosen)


def load_source(source: Source, format: Format) -> Loaded:
    with in_file(source.name):
        if format.is_native:
            reading = read(source)
            return Loaded(reading.network, format, source, reading=reading)
        imported: Imported = format.load_module().read(source)
    return Loaded(imported.network, format, source, imported.notes, imported.float32)


def validate(path: PathLike, format: str | None = None) -> list[Diagnostic]:
    """Every error and warning in a model file. Raises `NnspecError` only if the file cannot be examined at all."""
    chosen = choose_format(path, format)
    try:
        source = read_source(path)
        if chosen.is_native:
            return check_source(source)
        return [fault.diagnostic(source.name) for fault in warnings(load_source(source, chosen).network)]
    except NnspecError as caught:
        if caught.could_not_run:
            raise
        return caught.diagnostics
