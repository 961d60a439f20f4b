"""Reading a model in any format."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from nnspec.core.checks.warnings import warnings
from nnspec.core.network import Network
from nnspec.diagnostics import Diagnostic, NnspecError, error, in_file
from nnspec.document.document import Document
from nnspec.document.reader import Reading, check_source, read
from nnspec.files import PathLike, Source, display_name, read_source
from nnspec.formats import FORMATS, Format, choose_format
from nnspec.formats.base import Imported, with_inferred_scaling

_FROM_KERAS = "convert the Keras model that it was made from, saved whole as .keras or .h5"
_LOOKALIKES = (
    (rb'"in_shape"\s*:', "an RTNeural model", f"{_FROM_KERAS}; for PyTorch, call nnspec.from_torch"),
    (rb'"input_sequences"\s*:|"architecture"\s*:\s*"dense"', "an lwtnn model", _FROM_KERAS),
    (rb'"modelTopology"\s*:', "a TensorFlow.js model", _FROM_KERAS),
    (rb'"class_name"\s*:\s*"(Sequential|Functional|Model)"', "a Keras model without weights", _FROM_KERAS),
    (rb"\A(\xef\xbb\xbf)?\s*+[0-9]++([ \t]++[0-9]++)++[ \t\r]*+\n", "the puzzle's text", "add --from puzzle"),
)
"""Other models that arrive as .json or on standard input: a pattern, what it finds, and the way in."""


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
    options: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """What the reader was given."""

    @cached_property
    def document(self) -> Document:
        """The network with its comments, if it is from an nnspec file."""
        return self.reading.document() if self.reading else Document(self.network)

    def cut_short(self) -> list[Diagnostic]:
        """The warning, if any, that the file has lost its end. Writing the model out would hide that for good."""
        return self.reading.cut_short(self.source.name) if self.reading else []


def load(
    path: PathLike, format: str | None = None, *, graph_outputs: Sequence[str] = (), activations: Sequence[str] = ()
) -> Network:
    """Read and validate a model. Its format is `format`, else the one that the suffix names.

    `graph_outputs` picks outputs of an ONNX or Keras model, and `activations` gives those of bare arrays.
    """
    return load_file(path, format, graph_outputs=graph_outputs, activations=activations).network


def load_file(path: PathLike, format: str | None = None, **options: Sequence[str]) -> Loaded:
    chosen = choose_format(path, format)
    given = {
        name: (values,) if isinstance(values, str) else tuple(values) for name, values in options.items() if values
    }
    for name in given.keys() - chosen.options:
        takers = " and ".join(each.name for each in FORMATS.values() if name in each.options)
        message = f"{name.replace('_', ' ')} can be given only for {takers} files"
        raise error("usage", message, file=display_name(path))
    return load_source(read_source(path), chosen, **given)


def load_source(source: Source, format: Format, **options: Sequence[str]) -> Loaded:
    with in_file(source.name):
        if format.is_native:
            try:
                reading = read(source)
            except NnspecError:
                _refuse_lookalike(source)
                raise
            return Loaded(reading.network, format, source, reading=reading)
        imported: Imported = format.load_module().read(source, **options)
    net = imported.network if format.states_scaling else with_inferred_scaling(imported.network)
    return Loaded(net, format, source, imported.notes, imported.float32, options=options)


def validate(path: PathLike, format: str | None = None) -> list[Diagnostic]:
    """Every error and warning in a model file. Raises `NnspecError` only if the file cannot be examined at all."""
    chosen = choose_format(path, format)
    try:
        source = read_source(path)
        if chosen.is_native:
            found = check_source(source)
            if any(diagnostic.severity == "error" for diagnostic in found):
                _refuse_lookalike(source)
            return found
        return [fault.diagnostic(source.name) for fault in warnings(load_source(source, chosen).network)]
    except NnspecError as caught:
        if caught.could_not_run:
            raise
        return caught.diagnostics


def _refuse_lookalike(source: Source) -> None:
    """One message in place of the many mistakes that another format has as an nnspec file."""
    if re.search(rb"""nnspec["']?\s*:""", source.data):
        return
    for pattern, kind, way_in in _LOOKALIKES:
        if re.search(pattern, source.data):
            message = f"this looks like {kind}, not an nnspec file"
            raise error("unsupported", message, way_in, file=source.name) from None
