"""Evaluating a block of rows into the columns of the result."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from nnspec.core.columns import Label, label_text
from nnspec.core.network import Network
from nnspec.diagnostics import NnspecError, error, quote
from nnspec.program.arrays import Array
from nnspec.tables.read.reader import Rows


@dataclass(frozen=True)
class Result:
    names: Sequence[str]
    rows: Rows
    numbers: Array
    """The outputs, and then any hidden neurons."""
    outputs: int
    classes: pl.Series | None

    @property
    def is_only_numbers(self) -> bool:
        return not self.rows.kept and self.classes is None and self.rows.bad is None

    @property
    def json_columns(self) -> int:
        """How many of the first columns hold JSON source text."""
        return len(self.rows.kept) if self.rows.kept_as_json else 0

    @cached_property
    def frame(self) -> pl.DataFrame:
        """Its columns are numbered, because polars takes a name such as `*` or `^a.*$` for a pattern."""
        columns = [pl.Series(values) for values in np.ascontiguousarray(self.numbers.T)]
        if self.classes is not None:
            columns.insert(self.outputs, self.classes)
        if self.rows.bad is not None:
            good, empty = pl.Series(~self.rows.bad), pl.Series([None])
            columns = [column.zip_with(good, empty.cast(column.dtype)) for column in columns]
        return pl.DataFrame({str(index): column for index, column in enumerate([*self.rows.kept, *columns])})


class ResultBuilder:
    def __init__(self, net: Network, keep: Sequence[str], trace: bool, classes: bool, empty_on_error: bool) -> None:
        self._net, self._trace, self._empty_on_error = net, trace, empty_on_error
        self._evaluator = net.evaluator()
        self._labels = typed_series(net.classes) if classes and net.classes else None
        hidden = [f"{layer.name}.{name}" for layer in net.layers[:-1] for name in layer.names] if trace else []
        outputs = [column.name for column in net.outputs]
        self.names = [*keep, *outputs, *([] if self._labels is None else ["class"]), *hidden]
        name, uses = Counter(self.names).most_common(1)[0]
        if uses > 1:
            help = "rename it in the table or in the model" if name in keep else "rename one in the model"
            raise error("duplicate-column", f"the result would have {uses} columns called {quote(name)}", help)

    def build(self, rows: Rows, run: Callable[[Array], Array]) -> Result:
        if self._trace:
            outputs, layers = self._evaluator.trace(rows.cells)
            numbers = np.hstack([outputs, *(layer.values for layer in layers[:-1])])
        else:
            outputs = numbers = run(rows.cells)
        rows = rows.with_outputs_checked(self._net, outputs)
        if rows.first_fault and not self._empty_on_error:
            raise NnspecError([rows.first_fault])
        classes = None if self._labels is None else self._labels.gather(self._net.class_indices(outputs))
        return Result(self.names, rows, numbers, outputs.shape[1], classes)


def typed_series(labels: Sequence[Label]) -> pl.Series:
    """Labels in their own type if they share one, else as text."""
    if all(isinstance(label, bool) for label in labels):
        return pl.Series(labels, dtype=pl.Boolean)
    if all(type(label) is int and abs(label) < 2**63 for label in labels):
        return pl.Series(labels, dtype=pl.Int64)
    return pl.Series(list(map(label_text, labels)))
