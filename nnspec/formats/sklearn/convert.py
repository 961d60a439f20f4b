"""From an estimator to a network, and comparing the two."""

from __future__ import annotations

from typing import Any

import numpy as np

from nnspec.core.columns import Example
from nnspec.core.network import Network
from nnspec.core.probes import random_cells
from nnspec.diagnostics import error, quote
from nnspec.formats.sklearn.common import Conversion, estimator_rows, feature_names, is_a, recorded, refusal
from nnspec.formats.sklearn.estimators import predict
from nnspec.formats.verify import compare_outputs
from nnspec.program.arrays import Array

_MOST_CELLS = 200_000


def from_sklearn(estimator: Any) -> Network:
    """The network of a fitted MLP or linear model, alone or at the end of a pipeline.

    A classifier's outputs are its probabilities, or else its decision function; a binary one has only that of the
    second class. The result has been compared with the estimator's own predictions.
    """
    if not is_a(estimator, "BaseEstimator"):
        advice = "pass the fitted estimator or its pipeline; nnspec loads no pickle files"
        raise refusal(estimator, "is not an estimator of scikit-learn", advice)
    job, result = recorded(estimator, predict)
    net, _ = job.builder.build(result.outputs, float32=job.float32, classes=result.classes, cutoff=result.cutoff)

    def run(cells: Array) -> Array:
        try:
            rows = estimator_rows(job, net, feature_names(estimator), cells)
            outputs = np.asarray(getattr(estimator, result.method)(rows), np.float64).reshape(len(cells), -1)
            labels = estimator.predict(rows) if net.classes else None
        except (TypeError, ValueError) as cause:
            raise error("verification", f"the estimator failed on nnspec's probes: {quote(str(cause))}") from cause
        outputs = outputs[:, -len(net.outputs) :]
        if labels is not None:
            _check_labels(net, outputs, labels)
        return outputs

    compare_outputs(_with_ties_as_examples(job, net), run, "compared with the estimator's own predictions", job.float32)
    return net


def _with_ties_as_examples(job: Conversion, net: Network) -> Network:
    """Examples are probes. On a jump, scaling that rounds otherwise than scikit-learn's would give another result."""
    places = {column: place for place, column in enumerate(job.builder.kept)}
    ties = [(places[column], raw) for column, raw in dict.fromkeys(job.ties) if column in places and abs(raw) < 1e30]
    if not ties:
        return net
    ties = ties[:: len(ties) * len(places) // _MOST_CELLS + 1]
    cells = random_cells(net, len(ties))
    for row, (place, raw) in zip(cells, ties, strict=True):
        row[place] = raw
    return net.replace(examples=[Example(tuple(net.reader.raw_row(row))) for row in cells])


def _check_labels(net: Network, outputs: Array, labels: Any) -> None:
    """On the estimator's own outputs, the network must pick the estimator's class, wherever that is not a near tie."""
    rivals = outputs if net.cutoff is None else np.column_stack([outputs, np.full(len(outputs), net.cutoff)])
    second, first = np.sort(rivals, axis=1)[:, -2:].T
    picked = np.array(net.classes, object)[net.class_indices(outputs)]
    if ((picked != labels) & (first - second > 1e-6)).any():
        raise error("verification", "the estimator picks its class by another rule than nnspec's model of it")
