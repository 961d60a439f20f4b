"""The state of one conversion, and dealing with scikit-learn's objects by class name, without an import."""

from __future__ import annotations

import importlib
import math
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np

from nnspec.core.build import Builder, Value
from nnspec.core.columns import Cell, Label
from nnspec.core.network import Network
from nnspec.diagnostics import NnspecError, error
from nnspec.program.arrays import Array

T = TypeVar("T")


class Encoding(NamedTuple):
    """How one encoder reads a column."""

    labels: tuple[Label, ...]
    stand_in: Cell
    takes_empty: bool
    takes_unknown: bool


@dataclass
class Uses:
    """What the steps do with one input column."""

    stand_ins: set[Cell] = field(default_factory=set)
    encodings: list[Encoding] = field(default_factory=list)
    has_indicator: bool = False
    """Whether a step tells the model that the cell was empty."""

    @property
    def is_shared(self) -> bool:
        """Whether the column's own keys cannot serve all the steps, as when an ensemble's members saw other rows."""
        return self.has_indicator or len(self.stand_ins) > 1 or len(set(self.encodings)) > 1


@dataclass
class Conversion:
    builder: Builder
    columns: Value
    """The raw input columns."""
    shared: dict[int, Uses]
    """The input columns that only pass on what their cells hold. Neurons do each step's own filling and encoding."""
    uses: defaultdict[int, Uses] = field(default_factory=lambda: defaultdict(Uses))
    empty_cells: dict[int, Any] = field(default_factory=dict)
    """For an input column, what its steps take for a missing value, if that is not NaN."""
    made_up_labels: dict[tuple[int, Label], Any] = field(default_factory=dict)
    """For an input column and a category that only nnspec has, a raw value that belongs to it."""
    lookups: dict[int, tuple[Any, Value, list[Any], Array]] = field(default_factory=dict)
    """For each unit that is the code of a label: the encoder, the column, the labels and the codes."""
    flags: set[int] = field(default_factory=set)
    """The units that are 1 for an empty cell, and else 0."""
    ties: list[tuple[int, float]] = field(default_factory=list)
    """Input columns with a raw value at which a result jumps."""
    float32: bool = False
    """Whether any step was fitted in float32, and so computes more coarsely than nnspec."""


def recorded(estimator: Any, record: Callable[[Conversion, Any, Value], T]) -> tuple[Conversion, T]:
    """Go through an estimator's steps. If that shows columns to be shared, start again with this knowledge."""
    # Unused columns can go where the others are found by name. Without names they keep their places.
    groups = [[name] for name in feature_names(estimator)] or [fitted(_first_step(estimator), "n_features_in_")]

    def once(shared: dict[int, Uses]) -> tuple[Conversion, T]:
        builder = Builder()
        job = Conversion(builder, builder.concatenate([builder.inputs(group) for group in groups]), shared)
        return job, record(job, estimator, job.columns)

    job, result = once({})
    shared = {column: uses for column, uses in job.uses.items() if uses.is_shared}
    return once(shared) if shared else (job, result)


def feature_names(estimator: Any) -> list[str]:
    return list(getattr(_first_step(estimator), "feature_names_in_", ()))


def is_a(thing: object, *kinds: str) -> bool:
    return any(kind.__name__ in kinds and kind.__module__.startswith("sklearn.") for kind in type(thing).__mro__)


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and not math.isnan(value)


def refusal(thing: object, reason: str, help: str | None = None) -> NnspecError:
    return error("unsupported", f"{type(thing).__name__} {reason}", help)


def fitted(thing: Any, attribute: str) -> Any:
    if not hasattr(thing, attribute):
        raise error("usage", f"this {type(thing).__name__} is not fitted", "call its fit method first")
    return getattr(thing, attribute)


def _first_step(estimator: Any) -> Any:
    """The outermost part that knows the columns. A pipeline may start with steps that learn nothing."""
    if hasattr(estimator, "n_features_in_"):
        return estimator
    if is_a(estimator, "Pipeline"):
        steps = [_first_step(step) for _, step in estimator.steps]
        return next((step for step in steps if hasattr(step, "n_features_in_")), steps[-1])
    return _first_step(estimator.estimator) if is_a(estimator, "FixedThresholdClassifier") else estimator


def estimator_rows(job: Conversion, net: Network, names: Sequence[str], cells: Array) -> Any:
    """The network's cells, as the estimator takes its rows."""
    columns = {}
    for position, column, values in zip(job.builder.kept, net.inputs, cells.T, strict=True):
        if column.categories:
            labels = [job.made_up_labels.get((position, label), label) for label in column.categories]
            raw = np.array([*labels, job.empty_cells.get(position, np.nan)], object)
            values = raw[np.nan_to_num(values, nan=-1).astype(np.intp)]
        columns[position] = values
    if not names:
        return np.column_stack(list(columns.values()))
    # Steps may pick their columns by name, which takes a data frame. Labels stay objects, to keep None and NaN apart.
    table = {name: columns.get(position, np.zeros(len(cells))) for position, name in enumerate(names)}
    if pandas := sys.modules.get("pandas"):
        return pandas.DataFrame({name: pandas.Series(values, dtype=values.dtype) for name, values in table.items()})
    polars = importlib.import_module("polars")
    types = {name: polars.Object if values.dtype == object else polars.Float64 for name, values in table.items()}
    return polars.DataFrame({name: values.tolist() for name, values in table.items()}, schema=types)
