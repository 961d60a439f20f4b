"""Converting a fitted scikit-learn estimator. There is no file to read: loading a pickle would run code."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from nnspec.core.columns import Input
from nnspec.core.network import Network
from nnspec.diagnostics import error, quote
from nnspec.formats.sklearn.common import Conversion, fitted, is_a, refusal
from nnspec.formats.sklearn.transformers import inverse_transform, transform
from nnspec.formats.verify import compare_outputs
from nnspec.program.arrays import Array


def from_sklearn(estimator: Any) -> Network:
    """The network of a fitted MLPClassifier or MLPRegressor, alone or at the end of a pipeline.

    A classifier's outputs are its probabilities; a binary one has only that of the second class. The result has been
    compared with the estimator's own predictions.
    """
    steps, mlp, targets = _parts(estimator)
    first = next((step for step in steps if hasattr(step, "n_features_in_")), mlp)
    names = list(getattr(estimator, "feature_names_in_", getattr(first, "feature_names_in_", ())))
    job = Conversion()
    builder = job.builder
    # Unused columns can go where the others are found by name. Without names they keep their places.
    x = builder.concatenate([builder.inputs([name]) for name in names] or [builder.inputs(first.n_features_in_)])
    for step in steps:
        x = transform(job, step, x)
    for index, (kernel, bias) in enumerate(zip(mlp.coefs_, mlp.intercepts_, strict=True), 1):
        function = mlp.activation if index < len(mlp.coefs_) else mlp.out_activation_
        x = builder.activation(builder.dense(x, kernel.T, bias), "sigmoid" if function == "logistic" else function)
    for target in reversed(targets):
        x = inverse_transform(builder, target, x)
    # With several labels to a row, each output is the probability of one of them, and none wins.
    classifies = is_a(mlp, "MLPClassifier") and (mlp.out_activation_ == "softmax" or mlp.n_outputs_ == 1)
    float32 = mlp.coefs_[0].dtype == np.float32
    net, _ = builder.build(x, float32=float32, classes=mlp.classes_.tolist() if classifies else ())

    def predict(cells: Array) -> Array:
        try:
            rows = _rows(job, net, names, cells)
            outputs = estimator.predict_proba(rows) if is_a(mlp, "MLPClassifier") else estimator.predict(rows)
        except (TypeError, ValueError) as cause:
            raise error("verification", f"the estimator failed on nnspec's probes: {quote(str(cause))}") from cause
        return np.asarray(outputs, np.float64).reshape(len(cells), -1)[:, -len(net.outputs) :]

    compare_outputs(net, predict, "compared with the estimator's own predictions", float32)
    return net


def _parts(estimator: Any) -> tuple[list[Any], Any, list[Any]]:
    """The transformers before the MLP, the MLP, and the transformers of its target."""
    steps, targets = [], []
    while not is_a(estimator, "MLPClassifier", "MLPRegressor"):
        if is_a(estimator, "Pipeline"):
            *before, estimator = (step for _, step in estimator.steps)
            steps += before
        elif is_a(estimator, "TransformedTargetRegressor"):
            targets.append(fitted(estimator, "transformer_"))
            estimator = estimator.regressor_
        elif is_a(estimator, "BaseSearchCV"):
            estimator = fitted(estimator, "best_estimator_")
        else:
            advice = "pass the fitted estimator or its pipeline; nnspec loads no pickle files"
            raise refusal(estimator, "is not an MLPClassifier or an MLPRegressor", advice)
    fitted(estimator, "coefs_")
    return steps, estimator, targets


def _rows(job: Conversion, net: Network, names: Sequence[str], cells: Array) -> Any:
    """The network's cells, as the estimator takes its rows."""
    columns = {
        position: _raw(column, values, job.empty_cells.get(position, np.nan))
        for position, column, values in zip(job.builder.kept, net.inputs, cells.T, strict=True)
    }
    if not names:
        return np.column_stack(list(columns.values()))
    frames = sys.modules.get("pandas") or importlib.import_module("polars")  # Steps may pick their columns by name.
    return frames.DataFrame({name: columns.get(i, np.zeros(len(cells))) for i, name in enumerate(names)})


def _raw(column: Input, cells: Array, empty: Any) -> Any:
    if not column.categories:
        return cells
    return np.array([*column.categories, empty], object)[np.nan_to_num(cells, nan=-1).astype(np.intp)]
