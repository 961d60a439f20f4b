"""Converting a fitted scikit-learn estimator. There is no file to read: loading a pickle would run code."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np

from nnspec.core.build.builder import Builder
from nnspec.core.columns import Input, Label, plain_label
from nnspec.core.network import Network
from nnspec.diagnostics import error, quote
from nnspec.formats.sklearn.preprocessing import Feature, is_a, refusal, scale, transform, unscale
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
    features = [Feature(column) for column in range(first.n_features_in_)]
    for step in steps:
        features = transform(step, features)

    float32 = mlp.coefs_[0].dtype == np.float32
    indicators = [index for index, feature in enumerate(features) if feature.categories]
    builder = Builder(len(features), float32=float32, indicators=indicators)
    scale(builder, features)
    for index, (kernel, bias) in enumerate(zip(mlp.coefs_, mlp.intercepts_, strict=True), 1):
        builder.dense(kernel.T, bias)
        function = mlp.activation if index < len(mlp.coefs_) else mlp.out_activation_
        builder.activation("sigmoid" if function == "logistic" else function)
    for target in reversed(targets):
        unscale(builder, transform(target, [Feature(column) for column in range(builder.width)]))
    # With several labels to a row, each output is the probability of one of them, and none wins.
    classifies = is_a(mlp, "MLPClassifier") and (mlp.out_activation_ == "softmax" or mlp.n_outputs_ == 1)
    net, _ = builder.build(classes=mlp.classes_.tolist() if classifies else ())

    net = _on_columns(net, features, names or [""] * first.n_features_in_)
    predict = partial(_predict, estimator, features, names, is_a(mlp, "MLPClassifier"))
    what = "compared with the estimator's own predictions"
    compare_outputs(net, lambda cells: predict(cells)[:, -len(net.outputs) :], what, float32)
    return net


def _parts(estimator: Any) -> tuple[list[Any], Any, list[Any]]:
    """The transformers before the MLP, the MLP, and the transformers of its target."""
    steps, targets = [], []
    while not is_a(estimator, "MLPClassifier", "MLPRegressor"):
        if is_a(estimator, "Pipeline"):
            *before, estimator = (step for _, step in estimator.steps)
            steps += before
        elif is_a(estimator, "TransformedTargetRegressor"):
            targets.append(_fitted(estimator, "transformer_"))
            estimator = estimator.regressor_
        elif is_a(estimator, "BaseSearchCV"):
            estimator = _fitted(estimator, "best_estimator_")
        else:
            advice = "pass the fitted estimator or its pipeline; nnspec loads no pickle files"
            raise refusal(estimator, "is not an MLPClassifier or an MLPRegressor", advice)
    _fitted(estimator, "coefs_")
    return steps, estimator, targets


def _fitted(estimator: Any, attribute: str) -> Any:
    if not hasattr(estimator, attribute):
        raise error("usage", f"this {type(estimator).__name__} is not fitted", "call its fit method first")
    return getattr(estimator, attribute)


def _on_columns(net: Network, features: Sequence[Feature], names: Sequence[str]) -> Network:
    """Turn a network with an input for each feature into one with the estimator's columns, in their order."""
    # Unused columns can go where the others are found by name. Without names they keep their places.
    inputs = {column: Input() for column, name in enumerate(names) if not name}
    taken: dict[int, set[int]] = {}
    for feature, scaled in zip(features, net.inputs, strict=True):
        labels = tuple(map(plain_label, feature.categories))
        missing = plain_label(feature.missing) if labels and feature.missing is not None else feature.missing
        column = replace(scaled, name=names[feature.column], missing=missing, categories=labels)
        earlier = taken.setdefault(feature.column, set())
        if earlier and (feature.category in earlier or column.categories != inputs[feature.column].categories):
            which = quote(column.name or feature.column)
            raise error("unsupported", f"the column {which} goes to more than one part of a ColumnTransformer")
        earlier.add(feature.category)
        inputs[feature.column] = column
    order = sorted(inputs)
    starts = dict(zip(order, accumulate([0, *(inputs[column].width for column in order)]), strict=False))
    first, *rest = net.layers
    weights = np.zeros((first.size, sum(column.width for column in inputs.values())))
    weights[:, [starts[feature.column] + feature.category for feature in features]] = first.weights
    return net.replace(layers=[first.replace(weights=weights), *rest], inputs=[inputs[column] for column in order])


def _predict(
    estimator: Any, features: Sequence[Feature], names: Sequence[str], probabilities: bool, cells: Array
) -> Array:
    """The estimator's outputs for rows of cells, in the network's layout."""
    labels = {feature.column: feature.categories for feature in features}
    order = sorted(labels) if names else range(cells.shape[1])
    columns = {column: _raw(labels.get(column, ()), values) for column, values in zip(order, cells.T, strict=True)}
    if names:  # Its steps may pick columns by name, which takes a data frame.
        frames = sys.modules.get("pandas") or importlib.import_module("polars")
        rows = frames.DataFrame({name: columns.get(i, np.zeros(len(cells))) for i, name in enumerate(names)})
    else:
        rows = np.column_stack(list(columns.values()))
    try:
        outputs = estimator.predict_proba(rows) if probabilities else estimator.predict(rows)
    except (TypeError, ValueError) as cause:
        raise error("verification", f"the estimator failed on nnspec's probes: {quote(str(cause))}") from cause
    return np.asarray(outputs, np.float64).reshape(len(cells), -1)


def _raw(categories: Sequence[Label], cells: Array) -> Any:
    if not categories:
        return cells
    labels = np.array([*categories, np.nan], object)
    return labels[np.nan_to_num(cells, nan=-1).astype(np.intp)]
