"""What scikit-learn's transformers make of each input column. They are known by class name, without an import."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from nnspec.core.build.builder import Builder
from nnspec.core.columns import Cell, Label
from nnspec.diagnostics import NnspecError, error


class Scaling(NamedTuple):
    """clip((x - offset) / scale * factor + shift, low, high)."""

    offset: float = 0.0
    scale: float = 1.0
    factor: float = 1.0
    shift: float = 0.0
    low: float = -math.inf
    high: float = math.inf


@dataclass(frozen=True)
class Feature:
    """One value on its way from a column of the input to the first layer."""

    column: int
    missing: Cell = None
    scalings: tuple[Scaling, ...] = ()
    categories: tuple[Label, ...] = ()
    """As the encoder has them, so booleans are not text yet."""
    category: int = 0
    """With `categories`, the position of the one that this value indicates."""


def is_a(thing: object, *kinds: str) -> bool:
    return any(kind.__name__ in kinds and kind.__module__.startswith("sklearn.") for kind in type(thing).__mro__)


def refusal(thing: object, reason: str, help: str | None = None) -> NnspecError:
    return error("unsupported", f"{type(thing).__name__} {reason}", help)


def transform(step: Any, features: list[Feature]) -> list[Feature]:
    """The features that a fitted transformer makes of those that it is given."""
    if step is None or step == "passthrough" or (is_a(step, "FunctionTransformer") and step.func is None):
        return features
    if is_a(step, "Pipeline"):
        for _, inner in step.steps:
            features = transform(inner, features)
        return features
    kind = next((kind for kind in _TRANSFORMERS if is_a(step, kind)), None)
    if kind is None:
        raise refusal(step, "is a step that nnspec cannot hold", f"it reads {', '.join(_TRANSFORMERS)}")
    if not hasattr(step, "n_features_in_"):
        raise error("usage", f"this {kind} is not fitted")
    if step.n_features_in_ != len(features):
        raise refusal(step, f"was fitted on {step.n_features_in_} features, but gets {len(features)}")
    return _TRANSFORMERS[kind](step, features)


def scale(builder: Builder, features: Sequence[Feature]) -> None:
    for scalings in zip_longest(*(feature.scalings for feature in features), fillvalue=Scaling()):
        offset, scale, factor, shift, low, high = zip(*scalings, strict=True)
        builder.standardise(offset, scale)
        builder.affine(factor, shift)
        builder.clip(low, high)


def unscale(builder: Builder, features: Sequence[Feature]) -> None:
    """The way back, as `inverse_transform` takes it: without clipping."""
    for scalings in reversed(list(zip_longest(*(feature.scalings for feature in features), fillvalue=Scaling()))):
        offset, scale, factor, shift, _, _ = zip(*scalings, strict=True)
        builder.standardise(shift, factor)
        builder.affine(scale, offset)


def _scaled(features: list[Feature], **settings: Any) -> list[Feature]:
    """Each setting is one number, one for each feature, or None for its default."""
    given = {
        key: np.broadcast_to(value, len(features)).tolist() for key, value in settings.items() if value is not None
    }
    return [
        replace(feature, scalings=(*feature.scalings, Scaling(**{key: given[key][index] for key in given})))
        for index, feature in enumerate(features)
    ]


def _standard(step: Any, features: list[Feature]) -> list[Feature]:
    return _scaled(features, offset=step.mean_ if step.with_mean else None, scale=step.scale_)


def _robust(step: Any, features: list[Feature]) -> list[Feature]:
    return _scaled(features, offset=step.center_, scale=step.scale_)


def _min_max(step: Any, features: list[Feature]) -> list[Feature]:
    low, high = step.feature_range if step.clip else (None, None)
    return _scaled(features, factor=step.scale_, shift=step.min_, low=low, high=high)


def _max_abs(step: Any, features: list[Feature]) -> list[Feature]:
    low, high = (-1, 1) if getattr(step, "clip", False) else (None, None)
    return _scaled(features, scale=step.scale_, low=low, high=high)


def _imputer(step: Any, features: list[Feature]) -> list[Feature]:
    if step.add_indicator or isinstance(step.missing_values, str) or _is_number(step.missing_values):
        raise refusal(step, "adds indicators, or takes a value other than NaN for missing")
    if any(feature != Feature(feature.column) for feature in features):
        raise refusal(step, "is not the first step on its columns", "nnspec fills in raw values: move it to the front")
    # A column that had no values at all is dropped.
    fills = zip(features, step.statistics_.tolist(), strict=True)
    return [replace(feature, missing=fill) for feature, fill in fills if fill == fill]


def _one_hot(step: Any, features: list[Feature]) -> list[Feature]:
    if any(feature.scalings or feature.categories for feature in features):
        raise refusal(step, "encodes values that another step has changed")
    if any(rare is not None for rare in getattr(step, "infrequent_categories_", ())):
        raise refusal(step, "groups infrequent categories")
    encoded = []
    for index, (feature, labels) in enumerate(zip(features, step.categories_, strict=True)):
        if not all(
            isinstance(label, str | bool) or (_is_number(label) and label % 1 == 0) for label in labels.tolist()
        ):
            raise refusal(step, "has a category that is neither text, a boolean nor a whole number")
        dropped = None if step.drop_idx_ is None else step.drop_idx_[index]
        whole = replace(feature, categories=tuple(labels.tolist()))
        encoded += [replace(whole, category=position) for position in range(len(labels)) if position != dropped]
    return encoded


def _by_column(step: Any, features: list[Feature]) -> list[Feature]:
    made = []
    positions = {name: index for index, name in enumerate(getattr(step, "feature_names_in_", ()))}
    for name, part, selection in step.transformers_:
        if part != "drop" and (chosen := [features[i] for i in _selected(selection, positions, len(features))]):
            results = transform(part, chosen)
            weight = (step.transformer_weights or {}).get(name)
            made += results if weight is None else _scaled(results, factor=weight)
    return made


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


_TRANSFORMERS: dict[str, Callable[[Any, list[Feature]], list[Feature]]] = {
    "StandardScaler": _standard,
    "MinMaxScaler": _min_max,
    "MaxAbsScaler": _max_abs,
    "RobustScaler": _robust,
    "SimpleImputer": _imputer,
    "OneHotEncoder": _one_hot,
    "ColumnTransformer": _by_column,
}
