"""The state of one conversion, and dealing with scikit-learn's objects by class name, without an import."""

from __future__ import annotations

import importlib
import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nnspec.core.build import Builder, Value
from nnspec.core.columns import Label
from nnspec.core.network import Network
from nnspec.diagnostics import NnspecError, error
from nnspec.program.arrays import Array


@dataclass
class Conversion:
    builder: Builder = field(default_factory=Builder)
    empty_cells: dict[int, Any] = field(default_factory=dict)
    """For an input column, what its steps take for a missing value, if that is not NaN."""
    made_up_labels: dict[tuple[int, Label], Any] = field(default_factory=dict)
    """For an input column and a category that only nnspec has, a raw value that belongs to it."""
    lookups: dict[int, tuple[Any, Value, list[Any], Array]] = field(default_factory=dict)
    """For each unit that is the code of a label: the encoder, the column, the labels and the codes."""
    float32: bool = False
    """Whether any step was fitted in float32, and so computes more coarsely than nnspec."""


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


def first_step(estimator: Any) -> Any:
    """The outermost part that knows the columns. A pipeline may start with steps that learn nothing."""
    if hasattr(estimator, "n_features_in_"):
        return estimator
    if is_a(estimator, "Pipeline"):
        steps = [first_step(step) for _, step in estimator.steps]
        return next((step for step in steps if hasattr(step, "n_features_in_")), steps[-1])
    return first_step(estimator.estimator) if is_a(estimator, "FixedThresholdClassifier") else estimator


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
