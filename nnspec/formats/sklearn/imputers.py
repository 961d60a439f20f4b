"""SimpleImputer and MissingIndicator.

Usually an imputer's value is the column's `missing`, but then no neuron can tell that a cell was empty. So a shared
column of labels has a category for that, and one of numbers has a mark as its `missing`: a number that no real cell
holds, which neurons test for and replace.
"""

from __future__ import annotations

import sys
from functools import partial
from typing import Any

import numpy as np

from nnspec.core.activations import Activation
from nnspec.core.build import Value
from nnspec.formats.sklearn.common import Conversion, is_number, refusal
from nnspec.formats.sklearn.encoders import recoded, shared_indicators
from nnspec.formats.sklearn.jumps import Curve, above, at_least, computed

_MARK = 1e38
"""It still fits float32."""
_LARGEST_VALUE = 1e37
_SAME = Activation("identity")


def impute(job: Conversion, step: Any, x: Value) -> Value:
    fills = step.statistics_.tolist()
    kept = [position for position, fill in enumerate(fills) if fill == fill]  # It drops a column without values.
    fills = [fills[position] for position in kept]
    code = _code(step)
    if code is None:
        filled = _filled(job, step, x[kept], fills)
    else:
        curves = [Curve(i, {_SAME: 1.0, **_if_equal(code, fill - code)}) for i, fill in enumerate(fills)]
        filled = computed(job, x[kept], curves)
    return job.builder.concatenate([filled, _indicators(job, step.indicator_, x)]) if step.add_indicator else filled


def missing_indicator(job: Conversion, step: Any, x: Value) -> Value:
    flags = _indicators(job, step, x)
    if not step.error_on_new or _code(step) is not None:
        return flags
    # It fails on an empty cell in any other column. Reading those as they are, with weights of 0, does the same.
    read = job.builder.concatenate([flags, x[np.delete(np.arange(len(x)), step.features_)]])
    return job.builder.linear(read, np.eye(len(flags), len(read))) if len(flags) else flags


def _indicators(job: Conversion, step: Any, x: Value) -> Value:
    x, code = x[step.features_], _code(step)
    if not len(x):
        return x
    if code is not None:
        return computed(job, x, [Curve(i, _if_equal(code, 1.0)) for i in range(len(x))])
    builder, flags, marked = job.builder, {}, []
    for i, feature in enumerate(builder.features(x)):
        if feature is None or feature.encoding or feature.missing is not None:
            flags[i] = recoded(job, x[i], lambda codes: np.isnan(codes) * 1.0) or builder.constant([0.0])
            continue
        job.uses[feature.column].has_indicator = True
        if feature.column not in job.shared:  # It will be in the second pass.
            flags[i] = builder.constant([0.0])
        elif job.shared[feature.column].encodings:
            labels, indicators = shared_indicators(job, feature.column)
            flags[i] = indicators[labels.index(None)] if None in labels else builder.constant([0.0])
        else:
            marked.append(i)
    tests = computed(job, _with_mark(job, x, marked), [Curve(i, {above(_LARGEST_VALUE): 1.0}) for i in marked])
    flags |= {i: tests[number] for number, i in enumerate(marked)}
    y = builder.concatenate([flags[i] for i in range(len(x))])
    job.flags.update(y.units.tolist())
    return y


def _code(step: Any) -> float | None:
    """The number that stands for a missing value, such as -999, if any does."""
    if isinstance(step.missing_values, str):
        raise refusal(step, "takes text for a missing value", "replace that text by NaN in the table")
    return float(step.missing_values) if is_number(step.missing_values) else None


def _if_equal(code: float, amount: float) -> dict[Activation, float]:
    return {at_least(code): amount, above(code): -amount}


def _filled(job: Conversion, step: Any, x: Value, fills: list[Any]) -> Value:
    stand_ins: list[Any] = [None] * len(x)
    marked, changes = [], []
    for i, feature in enumerate(job.builder.features(x)):
        if feature is None:
            # An encoder may give NaN as a code. Whatever else is computed from columns is never missing.
            if codes := recoded(job, x[i], partial(np.nan_to_num, nan=fills[i])):
                changes.append((np.array([i]), codes))
        elif feature.missing is None and not feature.encoding:
            if step.missing_values is None:
                job.empty_cells[feature.column] = None
            if feature.column in job.shared and not job.shared[feature.column].encodings:
                marked.append(i)
            else:
                stand_ins[i] = fills[i]
    x = job.builder.fill_missing(x, stand_ins)
    for feature in filter(None, job.builder.features(x)):
        job.uses[feature.column].stand_ins.add(feature.missing)
    unmarked = computed(job, _with_mark(job, x, marked), [_unmarked(i, fills[i]) for i in marked])
    return x.replaced([*changes, (np.array(marked, np.intp), unmarked)])


def _with_mark(job: Conversion, x: Value, positions: list[int]) -> Value:
    chosen = set(positions)
    return job.builder.fill_missing(x, [_MARK if i in chosen else None for i in range(len(x))])


def _unmarked(position: int, fill: float) -> Curve:
    """The value itself, or `fill` for the mark. One straight line from -1e37 to 1e37 would round all values away."""
    negative_part = Activation("clamp", min=-sys.float_info.max, max=0)
    positive_part = Activation("piecewise", points=[(0, 0), (_LARGEST_VALUE, _LARGEST_VALUE)], outside=(0, fill))
    return Curve(position, {negative_part: 1.0, positive_part: 1.0})
