"""Checking that a conversion left the function as it was."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from nnspec.core.columns import label_text
from nnspec.core.examples import floors
from nnspec.core.network import Network
from nnspec.core.probes import edge_cells, example_cells, random_cells
from nnspec.diagnostics import NnspecError, count, error, listing, quote
from nnspec.files import Source
from nnspec.formats import Format
from nnspec.formats.base import NoReference
from nnspec.program.arrays import Array, to_float32

FLOAT64_TOLERANCE = 1e-9
FLOAT32_TOLERANCE = 1e-3
_RANDOM_ROWS = 200
_FEWEST_ROWS, _MOST_ROWS, _MOST_VALUES = 300, 20_000, 2**23


def check_export(net: Network, copy: Network, format: Format, source: Source, float32: bool) -> list[str]:
    """Compare a network with its export, which reads back as `copy`. Returns lines for the report.

    The network gets the probes unrounded: that a float32 file rounds its inputs is part of what it computes.
    """
    return [check_read_back(net, copy, float32), *_against_reference(net, format, source, float32, same_inputs=False)]


def check_read_back(net: Network, copy: Network, float32: bool) -> str:
    if _interface(copy) != _interface(net):
        raise _failure("the file read back has other inputs, outputs, categories, classes or cutoff than its source")

    def run(cells: Array) -> Array:
        return copy.evaluator().run(_rounded(cells) if float32 else cells)

    return compare_outputs(net, run, "read back and compared", float32, same_inputs=False)


def describe_rounding(net: Network, rounded: Network) -> str:
    """The user asked for it, so it cannot fail."""
    cells = _probes(net)
    with np.errstate(all="ignore"):
        largest = np.fmax.reduce(np.abs(rounded.evaluator().run(cells) - net.evaluator().run(cells)), axis=None)
    return f"rounded the weights to float32: on {count(len(cells), 'input')}, an output moved by up to {largest:.2g}"


def check_constant_input(net: Network, widened: Network) -> str:
    def run(cells: Array) -> Array:
        return widened.evaluator().run(np.column_stack([cells, np.ones(len(cells))]))

    return compare_outputs(net, run, "added a last input, which must always be 1; compared with the source", False)


def check_reference(net: Network, format: Format, source: Source, float32: bool, **options: object) -> list[str]:
    """Compare an imported network with what the format's own evaluator makes of the file, if there is one."""
    try:
        return _against_reference(net, format, source, float32, True, **options)
    except NnspecError as failure:
        # Large values that cancel can carry a source past the tolerance by its own rounding, which is no fault of ours.
        module = format.load_module()
        wide = module.widen(source) if float32 and hasattr(module, "widen") else None
        if wide is None:
            raise
        what = f"compared with the {format.name} reference evaluator in float64"
        try:
            line = compare_outputs(net, partial(module.run_reference, wide, net, **options), what, float32)
        except (NoReference, NnspecError):
            raise failure from None
        return [f"the source's own float32 rounding exceeds {FLOAT32_TOLERANCE} on some inputs", line]


def _against_reference(
    net: Network, format: Format, source: Source, float32: bool, same_inputs: bool, **options: object
) -> list[str]:
    module = None if format.is_native else format.load_module()
    if module is None or not hasattr(module, "run_reference"):
        return []
    what = f"compared with the {format.name} reference evaluator"
    try:
        return [compare_outputs(net, partial(module.run_reference, source, net, **options), what, float32, same_inputs)]
    except NoReference as reason:
        return [f"not {what}: {reason}"]


def _interface(net: Network) -> object:
    categories = [(list(map(label_text, c.categories)), c.position(c.unknown)) for c in net.inputs]
    return categories, len(net.outputs), list(map(label_text, net.classes)), net.cutoff, net.winner


def compare_outputs(
    net: Network, run: Callable[[Array], Array], what: str, float32: bool, same_inputs: bool = True
) -> str:
    """Hold `run`, from cells to outputs, against the network on its probes. Returns a line for the report.

    With `same_inputs`, a comparison in float32 rounds the probes for both sides.
    """
    cells = _rounded(_probes(net)) if float32 and same_inputs else _probes(net)
    want = net.evaluator().run(cells)
    usable = np.isfinite(want).all(axis=1)
    if not usable.any():
        return f"not {what}: the model has no finite output on any probe"
    cells, want = cells[usable], want[usable]
    got = run(cells)
    if got.shape != want.shape:
        raise _failure(f"{what}: there are {count(got.shape[-1], 'output')} instead of {want.shape[1]}")
    with np.errstate(all="ignore"):
        gaps = np.nan_to_num(np.abs(got - want) / np.maximum(output_floors(net, want), np.abs(want)), nan=np.inf)
    row, output = divmod(int(gaps.argmax()), want.shape[1])
    if gaps[row, output] > (FLOAT32_TOLERANCE if float32 else FLOAT64_TOLERANCE):
        raise _failure(
            f"{what}: for the input [{listing(net.reader.raw_row(cells[row]))}], "
            f"{quote(net.outputs[output].name)} is {got[row, output]} instead of {want[row, output]}"
        )
    return f"{what} on {count(len(cells), 'input')}: largest difference {gaps[row, output]:.2g}"


def _probes(net: Network) -> Array:
    """Thinned evenly where there are very many, because each category or point adds a row and widens every row."""
    width = net.topology[0] + sum(len(column.points) for column in (*net.inputs, *net.outputs))
    most = min(max(_MOST_VALUES // width, _FEWEST_ROWS), _MOST_ROWS)
    kinds = example_cells(net), edge_cells(net), random_cells(net, _RANDOM_ROWS)
    return np.vstack([cells[:: len(cells) // most + 1] for cells in kinds])


def output_floors(net: Network, want: Array) -> Array:
    """For each output, the size below which a difference is absolute: 1, or less if the output is always smaller."""
    largest = np.abs(want).max(axis=0)
    if net.classes:  # A class that never wins is small beside the others, not in units of its own.
        largest[:] = largest.max() if net.cutoff is None else max(largest.max(), abs(net.cutoff))
    is_more_than_noise = (largest >= 1e-4) | (floors(net, want) < 1)
    return np.where(is_more_than_noise, np.minimum(largest, 1.0), 1.0)


def _rounded(cells: Array) -> Array:
    return to_float32(cells).astype(np.float64)


def _failure(message: str) -> NnspecError:
    return error("verification", message, "the conversion would change the function, so nothing was written")
