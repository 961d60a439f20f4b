"""Converting a fitted scikit-learn estimator. There is no file to read: loading a pickle would run code."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from nnspec.core.network import Network
from nnspec.diagnostics import error, quote
from nnspec.formats.sklearn.common import Conversion, fitted, is_a, refusal
from nnspec.formats.sklearn.estimators import predict
from nnspec.formats.verify import compare_outputs
from nnspec.program.arrays import Array


def from_sklearn(estimator: Any) -> Network:
    """The network of a fitted MLP or linear model, alone or at the end of a pipeline.

    A classifier's outputs are its probabilities, or else its decision function; a binary one has only that of the
    second class. The result has been compared with the estimator's own predictions.
    """
    if not is_a(estimator, "BaseEstimator"):
        advice = "pass the fitted estimator or its pipeline; nnspec loads no pickle files"
        raise refusal(estimator, "is not an estimator of scikit-learn", advice)
    first = _first_step(estimator)
    names = list(getattr(first, "feature_names_in_", ()))
    job = Conversion()
    # Unused columns can go where the others are found by name. Without names they keep their places.
    columns = [job.builder.inputs([name]) for name in names] or [job.builder.inputs(fitted(first, "n_features_in_"))]
    result = predict(job, estimator, job.builder.concatenate(columns))
    net, _ = job.builder.build(result.outputs, float32=job.float32, classes=result.classes, cutoff=result.cutoff)

    def run(cells: Array) -> Array:
        try:
            rows = _rows(job, net, names, cells)
            outputs = np.asarray(getattr(estimator, result.method)(rows), np.float64).reshape(len(cells), -1)
            labels = estimator.predict(rows) if net.classes else None
        except (TypeError, ValueError) as cause:
            raise error("verification", f"the estimator failed on nnspec's probes: {quote(str(cause))}") from cause
        outputs = outputs[:, -len(net.outputs) :]
        if labels is not None:
            _check_labels(net, outputs, labels)
        return outputs

    compare_outputs(net, run, "compared with the estimator's own predictions", job.float32)
    return net


def _first_step(estimator: Any) -> Any:
    """The outermost part that knows the columns. A pipeline may start with steps that learn nothing."""
    if hasattr(estimator, "n_features_in_"):
        return estimator
    if is_a(estimator, "Pipeline"):
        steps = [_first_step(step) for _, step in estimator.steps]
        return next((step for step in steps if hasattr(step, "n_features_in_")), steps[-1])
    return _first_step(estimator.estimator) if is_a(estimator, "FixedThresholdClassifier") else estimator


def _check_labels(net: Network, outputs: Array, labels: Any) -> None:
    """On the estimator's own outputs, the network must pick the estimator's class, wherever that is not a near tie."""
    rivals = outputs if net.cutoff is None else np.column_stack([outputs, np.full(len(outputs), net.cutoff)])
    second, first = np.sort(rivals, axis=1)[:, -2:].T
    picked = np.array(net.classes, object)[net.class_indices(outputs)]
    if ((picked != labels) & (first - second > 1e-6)).any():
        raise error("verification", "the estimator picks its class by another rule than nnspec's model of it")


def _rows(job: Conversion, net: Network, names: Sequence[str], cells: Array) -> Any:
    """The network's cells, as the estimator takes its rows."""
    columns = {}
    for position, column, values in zip(job.builder.kept, net.inputs, cells.T, strict=True):
        if column.categories:
            labels = [job.made_up_labels.get((position, label), label) for label in column.categories]
            raw = np.array([*labels, job.empty_cells.get(position, np.nan)], object)
            values = raw[np.nan_to_num(values, nan=-1).astype(np.intp)]
            if all(isinstance(label, int | float) for label in raw) and not any(abs(label) >= 2**53 for label in raw):
                values = values.astype(np.float64)
        columns[position] = values
    if not names:
        return np.column_stack(list(columns.values()))
    frames = sys.modules.get("pandas") or importlib.import_module("polars")  # Steps may pick their columns by name.
    return frames.DataFrame({name: columns.get(i, np.zeros(len(cells))) for i, name in enumerate(names)})
