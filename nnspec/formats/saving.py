"""A model as the bytes of any format, verified."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path

from nnspec.core.definition import Precision
from nnspec.core.network import Network
from nnspec.diagnostics import NnspecError, error, in_file
from nnspec.document.document import Document
from nnspec.document.writer import write_document
from nnspec.files import STANDARD_STREAM, Source, output_name
from nnspec.formats import Format
from nnspec.formats.base import Exported
from nnspec.formats.keys_in_use import left_out, uncarried
from nnspec.formats.loading import load_source
from nnspec.formats.verify import check_export


def export(
    document: Document, name: str, format: Format, precision: Precision | None = None
) -> tuple[bytes, list[str]]:
    """The content for a file called `name`, and notes on what was checked and what the format left out.

    `precision` is for a foreign format's interface and arithmetic, and is None unless the user asked for one.
    """
    with in_file(name):
        return _native(document, format, name) if format.is_native else _foreign(document, format, name, precision)


def _native(document: Document, format: Format, name: str) -> tuple[bytes, list[str]]:
    as_json = format.name == "json"
    data = write_document(document, as_json).encode()
    if load_source(Source(data, name), format).network != document.network:
        raise error("verification", "the file would not read back as the same model, so nothing was written")
    lost = ["json cannot hold, and so leaves out: comments"] if as_json and document.comments else []
    lost += ["rounded the numbers to float32, the model's precision"] if document.was_rounded else []
    return data, [*lost, "read back and compared: identical, largest difference 0"]


def _foreign(document: Document, format: Format, name: str, precision: Precision | None) -> tuple[bytes, list[str]]:
    net, carries = document.network, format.load_module().CARRIES
    _refuse_what_does_not_fit(net, format, carries)
    exported = _write(net, format, name, precision)
    try:
        checks = _checks(net, exported, format, name)
    except NnspecError:
        if precision or not exported.float32:
            raise
        exported = _write(net, format, name, "float64")
        checks = ["written in float64, because float32 arithmetic would change the results"]
        checks += _checks(net, exported, format, name)
    lost = left_out(net, set(carries) - set(exported.leaves_out)) + (["comments"] if document.comments else [])
    listed = [f"{format.name} cannot hold, and so leaves out: {', '.join(lost)}"] if lost else []
    return exported.data, [*exported.notes, *listed, *checks]


def _refuse_what_does_not_fit(net: Network, format: Format, carries: Collection[str]) -> None:
    module = format.load_module()
    unfit, advice = uncarried(net, carries), "the C export holds any model"
    if hasattr(module, "cannot_hold"):
        unfit, advice = module.cannot_hold(net) + unfit, f"it holds {module.HOLDS}; {advice}"
    if unfit:
        raise error("unsupported", f"the {format.name} format cannot hold {'; '.join(unfit)}", advice)


def _write(net: Network, format: Format, name: str, precision: Precision | None) -> Exported:
    """A format that takes no `precision` of its own follows the model's."""
    path = Path("" if name == output_name(STANDARD_STREAM) else name)
    offered = {"precision": precision, "header": path.suffix.lower() == ".h"}
    if precision and "precision" not in format.options:
        net = net.replace(precision=precision)
    options = {key: value for key, value in offered.items() if value and key in format.options}
    exported: Exported = format.load_module().write(net, path.stem, **options)
    return exported


def _checks(net: Network, exported: Exported, format: Format, name: str) -> list[str]:
    if not format.reads:
        return []
    source = Source(exported.data, name)
    return check_export(net, load_source(source, format).network, format, source, exported.float32)
