"""Checking that a conversion left the function as it was."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from nnspec.core.arrays import Array, to_float32
from nnspec.core.network import Network
from nnspec.core.probes import all_probes
from nnspec.diagnostics import NnspecError, count, error, listing, quote
from nnspec.files import Source
from nnspec.formats import Format
from nnspec.formats.base import NoReference

FLOAT64_TOLERANCE = 1e-9
FLOAT32_TOLERANCE = 1e-3


def check_read_back(net: Network, copy: Network, float32: bool) -> str:
    """Compare a network with what its export reads back as. Returns a line for the report."""
    if _interface(copy) != _interface(net):
        raise _failure("the file read back has other inputs, outputs, categories or classes than its source")
    return _compare(net, copy.evaluator().run, "read back and compared", float32)


def check_reference(net: Network, format: Format, source: Source, float32: bool) -> list[str]:
    """Compare a network with what the format's own evaluator makes of the file, if the format has one."""
    run = getattr(format.load_module(), "run_reference", None)
    if run is None:
        return []
    try:
        what = f"compared with the {format.name} reference evaluator"
        return [_compare(net, lambda cells: run(source, net, cells), what, float32)]
    except NoReference as reason:
        return [f"not compared with the {format.name} reference evaluator: {reason}"]


def _interface(net: Network) -> object:
    return [[str(label) for label in c.categories] for c in net.inputs], len(net.outputs), list(map(str, net.classes))


def _compare(net: Network, run: Callable[[Array], Array], what: str, float32: bool) -> str:
    cells = all_probes(net)
    if float32:  # Both sides must see the same inputs.
        cells = to_float32(cells).astype(np.float64)
    want = net.evaluator().run(cells)
    usable = np.isfinite(want).all(axis=1)
    if not usable.any():
        return f"not {what}: the model has no finite output on any probe"
    cells, want = cells[usable], want[usable]
    got = run(cells)
    if got.shape != want.shape:
        raise _failure(f"{what}: there are {count(got.shape[-1], 'output')} instead of {want.shape[1]}")
    with np.errstate(all="ignore"):
        gaps = np.nan_to_num(np.abs(got - want) / np.maximum(1.0, np.abs(want)), nan=np.inf)
    row, output = divmod(int(gaps.argmax()), want.shape[1])
    if gaps[row, output] > (FLOAT32_TOLERANCE if float32 else FLOAT64_TOLERANCE):
        raise _failure(
            f"{what}: for the input [{listing(net.reader.raw_row(cells[row]))}], "
            f"{quote(net.outputs[output].name)} is {got[row, output]} instead of {want[row, output]}"
        )
    return f"{what} on {count(len(cells), 'input')}: largest difference {gaps[row, output]:.2g}"


def _failure(message: str) -> NnspecError:
    return error("verification", message, "the conversion would change the function, so nothing was written")
