"""What scikit-learn's transformers compute, as operations of the builder."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from nnspec.core.build import Builder, Value
from nnspec.formats.sklearn.common import Conversion, fitted, is_a, refusal


def transform(job: Conversion, step: Any, x: Value) -> Value:
    if _does_nothing(step):
        return x
    if is_a(step, "Pipeline"):
        for _, inner in step.steps:
            x = transform(job, inner, x)
        return x
    kind = next((kind for kind in _TRANSFORMERS if is_a(step, kind)), None)
    if kind is None:
        raise refusal(step, "is a step that nnspec cannot hold", f"it reads {', '.join(_TRANSFORMERS)}")
    if fitted(step, "n_features_in_") != len(x):
        raise refusal(step, f"was fitted on {step.n_features_in_} features, but gets {len(x)}")
    job.builder.refuse = partial(refusal, step)
    return _TRANSFORMERS[kind](job, step, x)


def inverse_transform(builder: Builder, step: Any, y: Value) -> Value:
    """From a regressor's outputs back to the raw target. No scaler clips on this way."""
    if _does_nothing(step):
        return y
    if is_a(step, "Pipeline"):
        for _, inner in reversed(step.steps):
            y = inverse_transform(builder, inner, y)
        return y
    if is_a(step, "MinMaxScaler"):
        return builder.standardise(y, step.min_, step.scale_)
    if is_a(step, "StandardScaler", "RobustScaler", "MaxAbsScaler"):
        offset, scale = _offset_and_scale(step)
        return builder.affine(y, scale, offset)
    raise refusal(step, "is a step on the target that nnspec cannot undo")


def _does_nothing(step: Any) -> bool:
    return step is None or step == "passthrough" or (is_a(step, "FunctionTransformer") and step.func is None)


def _offset_and_scale(scaler: Any) -> tuple[Any, Any]:
    offset = scaler.mean_ if getattr(scaler, "with_mean", False) else getattr(scaler, "center_", None)
    return 0.0 if offset is None else offset, 1.0 if scaler.scale_ is None else scaler.scale_


def _scaler(job: Conversion, step: Any, x: Value) -> Value:
    x = job.builder.standardise(x, *_offset_and_scale(step))
    return job.builder.clip(x, -1, 1) if getattr(step, "clip", False) else x


def _min_max(job: Conversion, step: Any, x: Value) -> Value:
    x = job.builder.affine(x, step.scale_, step.min_)
    return job.builder.clip(x, *step.feature_range) if step.clip else x


def _imputer(job: Conversion, step: Any, x: Value) -> Value:
    if step.add_indicator or isinstance(step.missing_values, str) or _is_number(step.missing_values):
        raise refusal(step, "adds indicators, or takes a value other than NaN for missing")
    fills = step.statistics_.tolist()
    for feature in job.builder.features(x):
        if feature and step.missing_values is None:
            job.empty_cells[feature.column] = None
    # A column that had no values at all is dropped.
    return job.builder.fill_missing(x, fills)[[position for position, fill in enumerate(fills) if fill == fill]]


def _one_hot(job: Conversion, step: Any, x: Value) -> Value:
    if any(rare is not None for rare in getattr(step, "infrequent_categories_", ())):
        raise refusal(step, "groups infrequent categories")
    encoded = []
    for index, categories in enumerate(step.categories_):
        labels = categories.tolist()
        if not all(isinstance(label, str | bool) or (_is_number(label) and label % 1 == 0) for label in labels):
            raise refusal(step, "has a category that is neither text, a boolean nor a whole number")
        dropped = None if step.drop_idx_ is None else step.drop_idx_[index]
        encoded.append(job.builder.one_hot(x[index], labels)[[k for k in range(len(labels)) if k != dropped]])
    return job.builder.concatenate(encoded)


def _by_column(job: Conversion, step: Any, x: Value) -> Value:
    made = []
    positions = {name: index for index, name in enumerate(getattr(step, "feature_names_in_", ()))}
    for name, part, selection in step.transformers_:
        if part != "drop" and len(chosen := x[_selected(selection, positions, len(x))]):
            made.append(job.builder.affine(transform(job, part, chosen), (step.transformer_weights or {}).get(name, 1)))
    return job.builder.concatenate(made)


def _selected(selection: Any, positions: dict[str, int], size: int) -> list[int]:
    """A ColumnTransformer's choice of columns: names, positions, a mask, or a slice."""
    if isinstance(selection, slice):
        start, stop = selection.start, selection.stop  # A slice of names includes its end.
        keys: Any = slice(
            positions.get(start, start), positions[stop] + 1 if stop in positions else stop, selection.step
        )
    else:
        keys = [positions.get(key, key) for key in np.atleast_1d(list(selection) if np.ndim(selection) else selection)]
    return list(np.arange(size)[keys])


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and not math.isnan(value)


_TRANSFORMERS: dict[str, Callable[[Conversion, Any, Value], Value]] = {
    "StandardScaler": _scaler,
    "MinMaxScaler": _min_max,
    "MaxAbsScaler": _scaler,
    "RobustScaler": _scaler,
    "SimpleImputer": _imputer,
    "OneHotEncoder": _one_hot,
    "ColumnTransformer": _by_column,
}
