"""Converting a fitted scikit-learn estimator. There is no file to read: loading a pickle would run code."""

from __future__ import annotations

from typing import Any

import numpy as np

from nnspec.core.network import Network
from nnspec.diagnostics import error, quote
from nnspec.formats.sklearn.common import Conversion, estimator_rows, first_step, fitted, is_a, refusal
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
    first = first_step(estimator)
    names = list(getattr(first, "feature_names_in_", ()))
    job = Conversion()
    # Unused columns can go where the others are found by name. Without names they keep their places.
    columns = [job.builder.inputs([name]) for name in names] or [job.builder.inputs(fitted(first, "n_features_in_"))]
    result = predict(job, estimator, job.builder.concatenate(columns))
    net, _ = job.builder.build(result.outputs, float32=job.float32, classes=result.classes, cutoff=result.cutoff)

    def run(cells: Array) -> Array:
        try:
            rows = estimator_rows(job, net, names, cells)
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


def _check_labels(net: Network, outputs: Array, labels: Any) -> None:
    """On the estimator's own outputs, the network must pick the estimator's class, wherever that is not a near tie."""
    rivals = outputs if net.cutoff is None else np.column_stack([outputs, np.full(len(outputs), net.cutoff)])
    second, first = np.sort(rivals, axis=1)[:, -2:].T
    picked = np.array(net.classes, object)[net.class_indices(outputs)]
    if ((picked != labels) & (first - second > 1e-6)).any():
        raise error("verification", "the estimator picks its class by another rule than nnspec's model of it")
