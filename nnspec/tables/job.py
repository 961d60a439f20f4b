"""One job: rows in, one file of results out.

The calling thread does all reading and writing, so that Ctrl-C always finds it. Meanwhile other threads evaluate and
encode the blocks before. Only a few blocks are under way at once, which keeps memory flat.
"""

from __future__ import annotations

import gzip
import tempfile
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nnspec.core.columns import Input
from nnspec.core.network import Network
from nnspec.core.probes import example_cells
from nnspec.core.rows.cells import Mask
from nnspec.core.rows.command_line import parse_row
from nnspec.core.rows.unusual import UnusualRows
from nnspec.diagnostics import Diagnostic, NnspecError, error, in_file
from nnspec.engine.threads import claim_cores, cores
from nnspec.files import STANDARD_STREAM, atomic_writer
from nnspec.program.arrays import Array
from nnspec.tables.options import ReadOptions
from nnspec.tables.read.columns import find_columns
from nnspec.tables.read.reader import Progress, Reader, Rows
from nnspec.tables.read.table import POLARS_FAILURES, batch_rows
from nnspec.tables.write.binary import NpyWriter, ParquetWriter
from nnspec.tables.write.formats import BINARY, is_gzip
from nnspec.tables.write.results import ResultBuilder, typed_series
from nnspec.tables.write.text import CsvWriter, Encoded, JsonLinesWriter, PuzzleWriter, TextWriter

Writer = TextWriter | NpyWriter | ParquetWriter
_MOST_THREADS = 4


@dataclass
class Report:
    notes: list[str] = field(default_factory=list)
    rows: int = 0
    bad_rows: int = 0
    first_fault: Diagnostic | None = None
    guarded: int = 0


@dataclass
class Job:
    net: Network
    options: ReadOptions = field(default_factory=ReadOptions)
    format: str = "csv"
    trace: bool = False
    verbatim: bool = False

    def __post_init__(self) -> None:
        self.reader = Reader(self.net.inputs, self.options, every_row=True)
        if self.options.keep and self.format in ("npy", "puzzle"):
            raise error("usage", f"the {self.format} format holds only numbers, so it cannot keep columns")
        if self.trace and self.format == "puzzle":
            raise error("usage", "the puzzle format holds only outputs, so it cannot show a trace")
        self._builder()  # Clashing names are refused before any table is opened.

    def run(self, inputs: Sequence[str], output: str, progress: Progress | None = None) -> Report:
        """Evaluate the tables, one after the other, into one output."""
        report = Report()
        self._write(self.reader.read_all(inputs, report.notes, progress), output, report, len(inputs))
        return report

    def run_examples(self, model: str, output: str) -> Report:
        if not self.net.examples:
            raise error("no-rows", "this model has no examples", "name a table to evaluate", file=model)
        cells = example_cells(self.net)
        kept = [_raw(self.net.inputs[at], cells[:, at]) for at in self._kept_inputs()]
        return self._run_rows(Rows(cells, kept, model, range(1, len(cells) + 1), "example"), {}, output)

    def run_typed(self, texts: Sequence[str], output: str) -> Report:
        """Evaluate rows from the command line."""
        with in_file("--input"):
            typed = [parse_row(self.net.inputs, text) for text in texts]
            cells = self.net.reader.read(typed)
        kept = [pl.Series([row[at] for row in typed], strict=False) for at in self._kept_inputs()]
        rows = Rows(cells, kept, "--input", range(1, len(cells) + 1), "row")
        return self._run_rows(rows, self.net.reader.rules.unlisted_in(typed), output)

    def _kept_inputs(self) -> list[int]:
        return find_columns([column.name for column in self.net.inputs], self.options.keep, "--keep")

    def _run_rows(self, rows: Rows, unlisted: Mapping[int, Mask], output: str) -> Report:
        unusual = UnusualRows(self.net.reader.rules)
        unusual.add(rows.cells, unlisted, rows.unit, rows.places)
        report = Report([f"{rows.file}: {note}" for note in unusual.notes()])
        self._write(iter([rows]), output, report)
        return report

    def _builder(self) -> ResultBuilder:
        classes = self.format not in ("npy", "puzzle")
        return ResultBuilder(self.net, self.options.keep, self.trace, classes, self.options.empty_on_error)

    def _write(self, blocks: Iterator[Rows], output: str, report: Report, tables: int = 1) -> None:
        builder = self._builder()
        step = _rows_per_part(sum(self.net.topology[1:]) if self.trace else len(builder.names))
        # A reader that closes the pipe has all the rows that it wants. The report on those still matters.
        with suppress(BrokenPipeError), self._writer(output) as writer:
            first = next(blocks)
            run = self.net.evaluator().for_table(tables * first.table_size)
            blocks = chain([first], blocks)

            def work(numbered: tuple[int, Rows]) -> tuple[Encoded, Rows]:
                result = builder.build(numbered[1], run)
                try:
                    return writer.encode(result, is_first=not numbered[0]), result.rows
                except POLARS_FAILURES:  # Such as a Parquet date a million years from now.
                    message = f"a kept column has a value that cannot be written as {self.format}"
                    raise error("bad-value", message, file=numbered[1].file) from None

            def take(encoded: Encoded, rows: Rows) -> None:
                report.rows += len(rows.cells)
                report.guarded += encoded.guarded
                report.bad_rows += 0 if rows.bad is None else int(rows.bad.sum())
                report.first_fault = report.first_fault or rows.first_fault
                writer.write(encoded)

            parts = (rows.part(slice(at, at + step)) for rows in blocks for at in range(0, len(rows.cells) or 1, step))
            _in_order(work, take, enumerate(parts))
            writer.finish()

    @contextmanager
    def _writer(self, output: str) -> Iterator[Writer]:
        with ExitStack() as stack:
            stream: Any = stack.enter_context(atomic_writer(output))
            if self.format in BINARY and stream.isatty():
                raise error("usage", f"{self.format} is not for a terminal", "name a file with -o, or use a pipe")
            if is_gzip(output):
                stream = stack.enter_context(gzip.GzipFile("", "wb", 4, stream, mtime=0))
            if self.format in BINARY:
                # The system's temporary folder may be small, or in memory.
                is_file = output != STANDARD_STREAM and (Path(output).is_file() or not Path(output).exists())
                spool = stack.enter_context(
                    tempfile.TemporaryFile(dir=Path(output).resolve().parent if is_file else None)
                )
                yield (NpyWriter if self.format == "npy" else ParquetWriter)(stream, spool)
            elif self.format in ("csv", "tsv"):
                yield CsvWriter(stream, "," if self.format == "csv" else "\t", self.verbatim)
            else:
                yield (JsonLinesWriter if self.format == "jsonl" else PuzzleWriter)(stream)


def _rows_per_part(columns: int) -> int:
    """Few enough that a part's text stays in the cache. Wide parts get more, as each column costs time of its own."""
    return max(batch_rows(4 * columns), min(2**10, 8 * batch_rows(columns)))


def _raw(column: Input, cells: Array) -> pl.Series:
    numbers = pl.Series(np.ascontiguousarray(cells), nan_to_null=True)
    return typed_series(column.categories).gather(numbers.cast(pl.UInt32)) if column.categories else numbers


def _in_order(work: Callable[[Any], tuple[Any, ...]], take: Callable[..., None], items: Iterator[Any]) -> None:
    """Run `work` on other threads and hand its results to `take`. Of two errors, the earlier row's is raised."""
    threads = min(cores(), _MOST_THREADS)
    pending: deque[Future[tuple[Any, ...]]] = deque()
    with claim_cores(), ThreadPoolExecutor(threads) as pool:
        try:
            for future in _submitted(pool, work, items):
                pending.append(future)
                while pending and (len(pending) > threads or pending[0].done()):
                    take(*pending.popleft().result())
            while pending:
                take(*pending.popleft().result())
        except BrokenPipeError:  # It must not hide an error in rows that were read already.
            for future in pending:
                future.result()
            raise


def _submitted(pool: ThreadPoolExecutor, work: Callable[[Any], Any], items: Iterator[Any]) -> Iterator[Future[Any]]:
    """A future for each item. An error in reading the items is the last of them, so that it waits its turn."""
    try:
        for item in items:
            yield pool.submit(work, item)
    except NnspecError as caught:
        failed: Future[Any] = Future()
        failed.set_exception(caught)
        yield failed
