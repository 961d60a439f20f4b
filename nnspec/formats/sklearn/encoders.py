"""scikit-learn's encoders of categories, with their rules for missing, unknown and infrequent labels."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from nnspec.core.build import Value, other_label
from nnspec.core.columns import Transform
from nnspec.diagnostics import quote
from nnspec.formats.sklearn.common import Conversion, Encoding, is_number, refusal
from nnspec.program.arrays import Array


def one_hot(job: Conversion, step: Any, x: Value) -> Value:
    encoded = []
    for index, categories in enumerate(step.categories_):
        indicators = _indicators(job, step, x[index], categories.tolist(), step.handle_unknown != "error")
        codes, is_rare = _codes(step, index)
        own = indicators[np.flatnonzero(~is_rare)]
        if is_rare.any():
            pooled = np.flatnonzero(is_rare).tolist()
            pooled += [len(categories)] if step.handle_unknown in ("infrequent_if_exist", "warn") else []
            own = job.builder.concatenate([own, _any_of(job, indicators[pooled])])
        dropped = None if step.drop_idx_ is None else step.drop_idx_[index]
        encoded.append(own if dropped is None else own[np.arange(len(own)) != codes[dropped]])
    return job.builder.concatenate(encoded)


def ordinal(job: Conversion, step: Any, x: Value) -> Value:
    encoded = []
    unknown = step.unknown_value if step.handle_unknown == "use_encoded_value" else []
    for index, categories in enumerate(step.categories_):
        labels = categories.tolist()
        is_nan = [label != label for label in labels]  # None is an ordinary category to this encoder.
        codes = np.where(is_nan, step.encoded_missing_value, _codes(step, index)[0])
        encoded.append(_looked_up(job, step, x[index], labels, np.append(codes, unknown)))
    return job.builder.concatenate(encoded)


def target(job: Conversion, step: Any, x: Value) -> Value:
    means = np.atleast_1d(step.target_mean_)  # With several classes, a column has a code for each.
    encoded = []
    for index, categories in enumerate(step.categories_):
        for codes, mean in zip(step.encodings_[index * len(means) :], means, strict=False):
            encoded.append(_looked_up(job, step, x[index], categories.tolist(), np.append(codes, mean)))
    return job.builder.concatenate(encoded)


def recoded(job: Conversion, x: Value, function: Callable[[Array], Array]) -> Value | None:
    """If this one value is the code of a label, any function of it is just another code."""
    if (found := job.lookups.get(int(x.units[0]))) is None:
        return None
    step, column, labels, codes = found
    return _looked_up(job, step, column, labels, function(codes * x.scaling.factor + x.scaling.shift))


def transformed(job: Conversion, x: Value, transforms: list[Transform]) -> Value:
    """A transform for each value, which may be a column or the code of a label."""
    each = [recoded(job, x[i], t.apply) or job.builder.transform(x[i], t) for i, t in enumerate(transforms)]
    return job.builder.concatenate(each)


def _looked_up(job: Conversion, step: Any, x: Value, labels: list[Any], codes: Array) -> Value:
    """One more code than labels is that of unknown ones. NaN makes the estimator fail, so its label is an error."""
    usable = np.isfinite(codes)
    kept = [label for label, has_code in zip(labels, usable, strict=False) if has_code]
    if len(kept) < len(labels):  # Such a label would count as unknown, so unknown labels must be errors too.
        usable[len(labels) :] = False
    indicators = _indicators(job, step, x, kept, bool(usable.sum() > len(kept)), is_provisional=not usable.all())
    y = job.builder.linear(indicators, codes[None, usable])
    job.lookups[int(y.units[0])] = step, x, labels, codes
    return y


def _codes(step: Any, index: int) -> tuple[Any, Any]:
    """For each category of a column: its number, and whether it is infrequent. Those share the last number."""
    rare = getattr(step, "infrequent_categories_", None)
    rare = set() if rare is None or rare[index] is None else {_key(label) for label in rare[index].tolist()}
    is_rare = np.array([_key(label) in rare for label in step.categories_[index].tolist()])
    return np.where(is_rare, (~is_rare).sum(), np.cumsum(~is_rare) - 1), is_rare


def _indicators(
    job: Conversion, step: Any, x: Value, labels: list[Any], takes_unknown: bool, is_provisional: bool = False
) -> Value:
    """One for each label, and a last one for unknown labels if the encoder takes them.

    An encoding with NaN as a code is provisional: an imputer may yet replace it, so it does not count as a use.
    """
    (feature,) = job.builder.features(x)
    if int(x.units[0]) in job.flags and x.scaling.is_plain:
        # Its labels are false and true, whose indicators are 1 - x and x.
        slopes = [1.0 if label else -1.0 for label in labels] + [0.0] * takes_unknown
        return job.builder.affine(x[[0] * len(slopes)], slopes, np.less(slopes, 0))
    if feature is None:
        raise refusal(step, "encodes values that are computed from several columns")
    _check_labels(step, labels, is_filled=feature.missing is not None)
    column = feature.column
    positions = {_key(label): position for position, label in enumerate(labels)}
    other = len(labels) if takes_unknown else None
    # To an encoder that never saw an empty cell, or the imputer's stand-in, that is one more unknown label.
    of_empty = positions.get(feature.missing, other)
    named = [label for label in labels if not _is_empty(label)]
    if not is_provisional:
        job.uses[column].encodings.append(Encoding(tuple(named), feature.missing, of_empty is not None, takes_unknown))
    if None in positions:
        job.empty_cells[column] = labels[positions[None]]
    if column not in job.shared:
        return _one_hot(job, x, column, labels, takes_unknown)
    categories, indicators = shared_indicators(job, column)
    own = [of_empty if label is None else positions.get(label, other) for label in categories]
    own += [other] * (len(indicators) - len(categories))
    pooled: list[list[int]] = [[] for _ in range(len(labels) + takes_unknown)]
    for category, position in enumerate(own):
        if position is not None:
            pooled[position].append(category)
    return job.builder.concatenate([_any_of(job, indicators[members]) for members in pooled])


def _any_of(job: Conversion, indicators: Value) -> Value:
    if len(indicators) < 2:
        return indicators or job.builder.constant([0.0])
    return job.builder.linear(indicators, np.ones((1, len(indicators))))


def shared_indicators(job: Conversion, column: int) -> tuple[list[Any], Value]:
    """The labels that any encoder of a shared column knows, with None for an empty cell, and their indicators."""
    encodings = job.shared[column].encodings
    labels: list[Any] = list(dict.fromkeys(label for encoding in encodings for label in encoding.labels))
    if all(encoding.takes_empty for encoding in encodings):
        labels.append(None)
    takes_unknown = all(encoding.takes_unknown for encoding in encodings)
    return labels, _one_hot(job, job.columns[column], column, labels, takes_unknown)


def _one_hot(job: Conversion, x: Value, column: int, labels: list[Any], takes_unknown: bool) -> Value:
    """Make the labels the column's categories, with names of our own for the empty cell and for unknown labels."""
    missing = unknown = None
    if any(map(_is_empty, labels)):
        missing = other_label(labels, "(empty)")
        labels = [missing if _is_empty(label) else label for label in labels]
    if takes_unknown:
        unknown = other_label(labels)
        numbers = [label for label in labels if not isinstance(label, str)]
        job.made_up_labels[column, unknown] = max(numbers) + 2 if numbers else unknown
        labels = [*labels, unknown]
    if missing:
        job.made_up_labels[column, missing] = job.empty_cells.get(column, np.nan)
    return job.builder.one_hot(job.builder.fill_missing(x, [missing or unknown]), labels, unknown)


def _check_labels(step: Any, labels: list[Any], is_filled: bool) -> None:
    kinds_of_empty = sum(map(_is_empty, labels))
    if kinds_of_empty > 1 or (kinds_of_empty and is_filled):
        raise refusal(step, "tells None from NaN, but a cell is either empty or not", "fill the table with one of them")
    for label in labels:
        if not (_is_empty(label) or isinstance(label, str | bool) or (is_number(label) and label % 1 == 0)):
            raise refusal(step, f"has the category {quote(label)}, which is neither text, a boolean nor a whole number")
    if "" in labels:
        raise refusal(step, "has empty text as a category, but an empty cell is a missing one", "replace it by NaN")


def _is_empty(label: Any) -> bool:
    return label is None or (isinstance(label, float) and label != label)


def _key(label: Any) -> Any:
    """NaN does not equal itself."""
    return None if _is_empty(label) else label
