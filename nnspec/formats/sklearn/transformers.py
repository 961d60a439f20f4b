"""What scikit-learn's transformers compute, as operations of the builder."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from nnspec import limits
from nnspec.core.activations import Activation
from nnspec.core.build import Value
from nnspec.core.columns import Transform
from nnspec.formats.sklearn import encoders, functions, imputers, jumps
from nnspec.formats.sklearn.common import Conversion, fitted, is_a, refusal
from nnspec.program.arrays import Array


def transform(job: Conversion, step: Any, x: Value) -> Value:
    if _does_nothing(step) or hasattr(step, "fit_resample"):  # A sampler of imbalanced-learn acts only in training.
        return x
    if is_a(step, "Pipeline"):
        for _, inner in step.steps:
            x = transform(job, inner, x)
        return x
    if is_a(step, "FrozenEstimator"):
        return transform(job, step.estimator, x)
    convert = next((convert for kind, convert in _TRANSFORMERS.items() if is_a(step, kind)), None)
    if convert is None and not type(step).__module__.startswith("sklearn."):
        raise refusal(step, "is a step that only its Python code describes", _ADVICE)
    stateless = is_a(step, "FunctionTransformer", "Normalizer", "Binarizer")
    if not stateless and fitted(step, "n_features_in_") != len(x):
        raise refusal(step, f"was fitted on {step.n_features_in_} features, but gets {len(x)}")
    job.float32 |= any(isinstance(value, np.ndarray) and value.dtype == np.float32 for value in vars(step).values())
    job.builder.refuse = partial(refusal, step)
    return (convert or _any_affine)(job, step, x)


def inverse_transform(job: Conversion, step: Any, y: Value) -> Value:
    """From a regressor's outputs back to the raw target. No scaler clips on this way."""
    if _does_nothing(step, "inverse_func"):
        return y
    builder = job.builder
    builder.refuse = partial(refusal, step)
    if is_a(step, "Pipeline"):
        for _, inner in reversed(step.steps):
            y = inverse_transform(job, inner, y)
        return y
    if is_a(step, "MinMaxScaler"):
        return builder.standardise(y, step.min_, step.scale_)
    if is_a(step, "StandardScaler", "RobustScaler", "MaxAbsScaler"):
        offset, scale = _offset_and_scale(step)
        return builder.affine(y, scale, offset)
    if is_a(step, "PowerTransformer"):
        y = inverse_transform(job, step._scaler, y) if step.standardize else y
        return builder.concatenate([builder.inverse_transform(y[i], power) for i, power in enumerate(_powers(step))])
    if is_a(step, "FunctionTransformer"):
        return functions.follow(job, step, step.inverse_func, step.inv_kw_args, y, on_target=True)
    raise refusal(step, "is a step on the target that nnspec cannot undo")


def _does_nothing(step: Any, function: str = "func") -> bool:
    return step in (None, "passthrough") or (is_a(step, "FunctionTransformer") and getattr(step, function) is None)


def _offset_and_scale(scaler: Any) -> tuple[Any, Any]:
    offset = scaler.mean_ if getattr(scaler, "with_mean", False) else getattr(scaler, "center_", None)
    return 0.0 if offset is None else offset, 1.0 if scaler.scale_ is None else scaler.scale_


def _scaler(job: Conversion, step: Any, x: Value) -> Value:
    x = job.builder.standardise(x, *_offset_and_scale(step))
    return job.builder.clip(x, -1, 1) if getattr(step, "clip", False) else x


def _min_max(job: Conversion, step: Any, x: Value) -> Value:
    low, high = np.nan_to_num(step.data_min_, nan=-np.inf), np.nan_to_num(step.data_max_, nan=np.inf)
    job.builder.declare_range(x, low, high)
    x = job.builder.affine(x, step.scale_, step.min_)
    return job.builder.clip(x, *step.feature_range) if step.clip else x


def _function(job: Conversion, step: Any, x: Value) -> Value:
    return functions.follow(job, step, step.func, step.kw_args, x)


def _power(job: Conversion, step: Any, x: Value) -> Value:
    x = encoders.transformed(job, x, _powers(step))
    return _scaler(job, step._scaler, x) if step.standardize else x


def _powers(step: Any) -> list[Transform]:
    return [Transform(step.method.replace("-", "_"), power) for power in step.lambdas_.tolist()]


def _normalizer(job: Conversion, step: Any, x: Value) -> Value:
    if step.norm != "l2":
        raise refusal(step, f"divides by the {step.norm} norm, and nnspec has only the l2 norm, as rms_norm")
    return job.builder.standardise(job.builder.activation(x, Activation("rms_norm", epsilon=1e-30)), 0, len(x) ** 0.5)


def _pca(job: Conversion, step: Any, x: Value) -> Value:
    x = job.builder.dense(job.builder.standardise(x, step.mean_), step.components_)
    deviations = np.sqrt(step.explained_variance_)
    return job.builder.standardise(x, 0, np.maximum(deviations, np.finfo(deviations.dtype).eps)) if step.whiten else x


def _boltzmann(job: Conversion, step: Any, x: Value) -> Value:
    return job.builder.activation(job.builder.dense(x, step.components_, step.intercept_hidden_), "sigmoid")


def _any_affine(job: Conversion, step: Any, x: Value) -> Value:
    """Measure the matrix of any other step of scikit-learn's, and refuse the step unless the matrix explains it."""
    limits.check_network(0, len(x) ** 2)
    reach = 2.0**20  # Far from the origin, the rounding of a large offset matters less.
    tests = np.random.default_rng(0).normal(size=(24, len(x))) * np.logspace(-3, 6, 24)[:, None]
    results = None if "impute" in type(step).__module__ else _results(step, tests)
    if results is not None:
        limits.check_network(0, len(x) * results.shape[1])
        axes = _results(step, np.eye(len(x) + 1, len(x), -1) * reach)
        if axes is not None:
            matrix, bias = (axes[1:] - axes[0]) / reach, axes[0]
            if (abs(tests @ matrix + bias - results) <= 1e-6 * (abs(tests) @ abs(matrix) + abs(bias))).all():
                return job.builder.dense(x, matrix.T, bias)
    raise refusal(step, "is a step that nnspec cannot hold", _ADVICE)


def _results(step: Any, rows: Array) -> Array | None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Such as that the rows lack feature names.
        try:
            results = step.transform(rows)
            return np.asarray(results.toarray() if hasattr(results, "toarray") else results, np.float64)
        except (AttributeError, TypeError, ValueError):
            return None


def _union(job: Conversion, step: Any, x: Value) -> Value:
    return _joined(job, step, [(name, part, x) for name, part in step.transformer_list])


def _joined(job: Conversion, step: Any, parts: list[tuple[str, Any, Value]]) -> Value:
    weights = step.transformer_weights or {}
    used = [(name, part, x) for name, part, x in parts if part != "drop" and len(x)]
    return job.builder.concatenate(
        [job.builder.affine(transform(job, part, x), weights.get(name, 1)) for name, part, x in used]
    )


def _by_column(job: Conversion, step: Any, x: Value) -> Value:
    positions = {name: index for index, name in enumerate(getattr(step, "feature_names_in_", ()))}
    parts = [(name, part, x[_selected(chosen, positions, len(x))]) for name, part, chosen in step.transformers_]
    return _joined(job, step, parts)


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


_TRANSFORMERS: dict[str, Callable[[Conversion, Any, Value], Value]] = {
    "StandardScaler": _scaler,
    "MinMaxScaler": _min_max,
    "MaxAbsScaler": _scaler,
    "RobustScaler": _scaler,
    "SimpleImputer": imputers.impute,
    "MissingIndicator": imputers.missing_indicator,
    "OneHotEncoder": encoders.one_hot,
    "OrdinalEncoder": encoders.ordinal,
    "TargetEncoder": encoders.target,
    "FunctionTransformer": _function,
    "PowerTransformer": _power,
    "QuantileTransformer": jumps.quantiles,
    "KBinsDiscretizer": jumps.bins,
    "Normalizer": _normalizer,
    "Binarizer": jumps.binarizer,
    "BernoulliRBM": _boltzmann,
    "PCA": _pca,
    "SelectorMixin": lambda job, step, x: x[step.get_support()],
    "FeatureUnion": _union,
    "ColumnTransformer": _by_column,
}
_ADVICE = "nnspec reads scalers, encoders, bins, SimpleImputer, logarithms and powers, selectors and affine steps"
