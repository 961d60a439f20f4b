"""The steps whose result jumps: bins, quantiles and tests for missing values. Each becomes a layer of neurons that read
one column apiece, and sums of those.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from nnspec import limits
from nnspec.core.activations import Activation
from nnspec.core.build import Value
from nnspec.formats.sklearn.common import Conversion, refusal
from nnspec.program.arrays import Array


class Curve(NamedTuple):
    """A function of one value of a vector: a constant, plus a weighted sum of activations."""

    position: int
    terms: dict[Activation, float]
    constant: float = 0.0


def above(threshold: float) -> Activation:
    return Activation("step", at=threshold)


def at_least(threshold: float) -> Activation:
    return Activation("step", at=threshold, inclusive=True)


def computed(job: Conversion, x: Value, curves: Sequence[Curve]) -> Value:
    """A value for each curve."""
    pairs = dict.fromkeys((curve.position, activation) for curve in curves for activation in curve.terms)
    if not pairs:
        return job.builder.constant([curve.constant for curve in curves])
    numbers = {pair: number for number, pair in enumerate(pairs)}
    limits.check_network(0, len(curves) * len(pairs))
    weights = np.zeros((len(curves), len(pairs)))
    for row, curve in zip(weights, curves, strict=True):
        for activation, weight in curve.terms.items():
            row[numbers[curve.position, activation]] = weight
    neurons = _activated(job, x[[position for position, _ in pairs]], [activation for _, activation in pairs])
    return job.builder.linear(neurons, weights, [curve.constant for curve in curves])


def binarizer(job: Conversion, step: Any, x: Value) -> Value:
    return _activated(job, x, [above(step.threshold)] * len(x))


def bins(job: Conversion, step: Any, x: Value) -> Value:
    curves = []
    for position, edges in enumerate(step.bin_edges_):
        passed = [at_least(edge) for edge in edges[1:-1].tolist()]
        if step.encode == "ordinal":
            curves.append(Curve(position, dict.fromkeys(passed, 1.0)))
            continue
        # A value is in a bin if it has passed the lower edge, and not the upper one.
        for lower, upper in pairwise([None, *passed, None]):
            terms = {edge: sign for edge, sign in ((lower, 1.0), (upper, -1.0)) if edge}
            curves.append(Curve(position, terms, 0.0 if lower else 1.0))
    return computed(job, x, curves)


def quantiles(job: Conversion, step: Any, x: Value) -> Value:
    if step.output_distribution != "uniform":
        advice = 'nnspec reads output_distribution="uniform", and PowerTransformer'
        raise refusal(step, "has a normal output, for which nnspec has no function", advice)
    builder, results, curves = job.builder, {}, []
    for position, (column, feature) in enumerate(zip(step.quantiles_.T, builder.features(x), strict=True)):
        if feature and (np.diff(column) > 0).all():  # The input column can do it all.
            clipped = builder.clip(x[position], column[0], column[-1])
            results[position] = builder.points(clipped, list(zip(column, step.references_, strict=True)))
        else:
            curves.append(_ranks(position, column, step.references_))
    values = computed(job, x, curves)
    results |= {curve.position: values[number] for number, curve in enumerate(curves)}
    return builder.concatenate([results[position] for position in range(len(x))])


def _ranks(position: int, quantiles: Array, ranks: Array) -> Curve:
    """Straight lines between the quantiles, and a jump over the ranks of those that are equal.

    A value right on a jump gets its middle, or 0 or 1 at the ends.
    """
    values, starts, counts = np.unique(quantiles, return_index=True, return_counts=True)
    before, after = ranks[starts], ranks[starts + counts - 1]
    on = (before + after) / 2
    on[-1], on[0] = 1.0, 0.0
    terms: dict[Activation, float] = {}
    for value, first, second in zip(values.tolist(), on - before, after - on, strict=True):
        terms |= {jump: float(size) for jump, size in ((at_least(value), first), (above(value), second)) if size}
    if len(values) > 1:
        without_jumps = np.append(0.0, np.cumsum(before[1:] - after[:-1]))
        terms[Activation("piecewise", points=np.column_stack([values, without_jumps]).tolist())] = 1.0
    return Curve(position, terms)


def _activated(job: Conversion, x: Value, activations: list[Activation]) -> Value:
    """Also notes the raw values that fall right on a step, for the comparison with the estimator."""
    for feature, scaling, activation in zip(job.builder.features(x), x.each_scaling(), activations, strict=True):
        if feature and not feature.encoding and activation.function == "step":
            raw = feature.raw(scaling, activation["at"])
            job.ties += [(feature.column, raw), (feature.column, float(f"{raw:.12g}"))]
    return job.builder.activations(x, activations)
