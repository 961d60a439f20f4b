"""Scoring a model on tables that hold the right answers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from nnspec.core.network import Network
from nnspec.core.scoring import Score, Scoring, positions_note, target_columns
from nnspec.diagnostics import NnspecError
from nnspec.files import PathLike
from nnspec.program.arrays import Array
from nnspec.tables.options import ReadOptions
from nnspec.tables.read.reader import Progress, Reader


def score_tables(
    net: Network,
    paths: Sequence[str],
    targets: Sequence[str],
    options: ReadOptions,
    notes: list[str],
    progress: Progress | None = None,
) -> Score:
    scoring, inputs, run = Scoring(net), len(net.inputs), None
    for rows in _reader(net, targets, options, notes).read_all(paths, notes, progress):
        run = run or net.evaluator().for_table(len(paths) * rows.table_size)
        outputs = run(rows.cells[:, :inputs])
        if fault := rows.with_outputs_checked(net, outputs).first_fault:
            raise NnspecError([fault])
        scoring.add(outputs, rows.cells[:, inputs:])
    return scoring.result()


def read_answers(
    path: PathLike, net: Network, targets: Sequence[str], options: ReadOptions, notes: list[str]
) -> Iterator[tuple[Array, Array]]:
    """Blocks of checked cells, each with its answers as `Scoring` takes them."""
    for rows in _reader(net, targets, options, notes).read(path, notes):
        if len(rows.cells):
            yield rows.cells[:, : len(net.inputs)], rows.cells[:, len(net.inputs) :]


def _reader(net: Network, targets: Sequence[str], options: ReadOptions, notes: list[str]) -> Reader:
    columns = target_columns(net, targets)
    if note := positions_note(net, columns):
        notes.append(note)
    return Reader(net.inputs, options, columns)
