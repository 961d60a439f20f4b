"""The fields that a model reads, with what the data dictionary and the mining schema say about their values."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator
from functools import cached_property

from nnspec.core.build import Builder, Value
from nnspec.core.columns import Label, plain_label
from nnspec.formats.pmml.read.tree import Element, as_number
from nnspec.formats.pmml.read.values import MISSING, Number, Scalar, Table

NUMBER_TYPES = ("double", "float", "integer")
_TRUTH = {"true": 1.0, "1": 1.0, "false": 0.0, "0": 0.0}


def scalar(element: Element, text: str, data_type: str | None) -> float | str:
    """A value of a PMML type. A boolean is 0 or 1, and an untyped value is a number if it looks like one."""
    if data_type == "boolean":
        if text.strip().lower() not in _TRUTH:
            raise element.damaged("has a boolean that is neither true nor false")
        return _TRUTH[text.strip().lower()]
    if data_type in NUMBER_TYPES:
        return element.parse(text, "value")
    number = as_number(text) if data_type is None else None
    return text if number is None else number


def label(element: Element, text: str, data_type: str | None) -> Label:
    """A category or a class, as a table would spell it."""
    if data_type in NUMBER_TYPES:
        number = element.parse(text, "value")
        return (
            int(text)
            if abs(number) >= 2**53 and text.lstrip("-").isdecimal() and len(text) < 400
            else plain_label(number)
        )
    return bool(scalar(element, text, data_type)) if data_type == "boolean" else text


class Field:
    """An active field, and its raw `column`. `compared` lists the values that a NormDiscrete looks for in it."""

    def __init__(self, builder: Builder, column: Value, data: Element, mining: Element, compared: list[str]) -> None:
        self.name = data["name"]
        self.data_type = data.choice("dataType", "", ("", "string", "boolean", *NUMBER_TYPES))
        self._builder, self._column = builder, column
        self._data, self._mining, self._compared = data, mining, compared
        self._continuous = (mining.get("optype") or data.get("optype")) == "continuous"
        self.data_type = self.data_type or ("double" if self._continuous else "string")
        self._invalid = mining.choice(
            "invalidValueTreatment", "returnInvalid", ("returnInvalid", "asIs", "asMissing", "asValue")
        )
        self._replaces_invalid = (
            self._invalid in ("asMissing", "asValue") or "invalidValueReplacement" in mining.attributes
        )
        self.replacement = mining.get("missingValueReplacement")
        self._invalid_replacement = mining.get("invalidValueReplacement") if self._invalid == "asValue" else None
        self.rejects_missing = mining.get("missingValueTreatment") == "returnInvalid"

    @cached_property
    def categories(self) -> dict[Label, int]:
        """Each label's position. Empty for a field that takes numbers."""
        texts = self._listed("valid") or (["false", "true"] if self.data_type == "boolean" else [])
        if self._continuous and self.data_type in NUMBER_TYPES and not (texts and self._compared):
            return {}
        if not texts or self._invalid == "asIs":
            texts = texts + self._compared
        barred = {*self._listed("invalid"), *self._listed("missing")}
        texts = [text for text in texts if text not in barred]
        texts += [text for text in (self.replacement, self._invalid_replacement) if texts and text is not None]
        return {key: position for position, key in enumerate(dict.fromkeys(map(self._label, texts)))}

    def position(self, text: str) -> int | None:
        return self.categories.get(self._label(text))

    @cached_property
    def missing_position(self) -> int | None:
        return None if self.replacement is None else self.position(self.replacement)

    @cached_property
    def value(self) -> Number | Table:
        """The field as expressions see it."""
        if not self.categories:
            return self._number()
        self._mining.choice("outliers", "asIs", ["asIs"])
        if self._data.all("Interval"):
            raise self._data.unsupported("has both categories and an <Interval>")
        values: dict[int, Scalar] = {k: scalar(self._data, str(c), self.data_type) for c, k in self.categories.items()}
        values[MISSING] = None if self.missing_position is None else values[self.missing_position]
        return Table(self.name, values)

    def unknown(self, missing: Label | None) -> Label | None:
        """The category that stands in for an unlisted label, given the one for a missing cell."""
        if not self._listed("valid") or (self._listed("missing") and self._invalid != "asMissing"):
            return None
        if self._invalid_replacement is not None:
            return self._label(self._invalid_replacement)
        return missing if self._invalid == "asMissing" else None

    def differences(self, has_unknown: bool) -> Iterator[str]:
        """Notes on where nnspec treats the field otherwise than PMML, with a place for its name."""
        if self.categories:
            lenient = self._invalid != "returnInvalid" or not self._listed("valid") or self._listed("missing")
            if lenient and not has_unknown and self.data_type != "boolean":
                yield "PMML tolerates unlisted labels in {}; to nnspec they are errors"
        elif self._has_invalid_numbers() and self._invalid == "returnInvalid":
            yield "PMML rejects numbers outside the valid range of {}; nnspec evaluates them"
        if self.data_type == "float":
            yield "PMML may round {} to float32; nnspec does not"
        if self.data_type == "integer" and not self.categories:
            yield "PMML takes only integers in {}; nnspec evaluates a fraction as it is"

    def _number(self) -> Number:
        mining = self._mining
        if self.data_type not in NUMBER_TYPES:
            raise self._data.unsupported("is text with no list of values")
        if codes := [text for text in self._listed("missing") if as_number(text) is not None]:
            raise self._data.unsupported(f'takes the number {codes[0]} for a missing value (property="missing")')
        clipped = mining.choice("outliers", "asIs", ("asIs", "asExtremeValues")) == "asExtremeValues"
        if self._has_invalid_numbers() and (self._replaces_invalid or (clipped and self._invalid == "asIs")):
            raise mining.unsupported("treats the numbers outside its valid range apart (invalidValueTreatment)")
        x = self._clipped() if clipped else self._column
        if spans := self._data.all("Interval"):
            least = min(span.number("leftMargin", -math.inf) for span in spans)
            self._builder.declare_range(x, least, max(span.number("rightMargin", math.inf) for span in spans))
        if self.replacement is None or self.rejects_missing:
            return Number(self.name, self._builder, x, may_be_missing=not self.rejects_missing)
        replacement = mining.number("missingValueReplacement")
        # PMML does not clip the replacement.
        outer = self._builder.refuse
        self._builder.refuse = lambda reason: mining.unsupported(f"{reason} (missingValueReplacement)")
        x = self._builder.fill_missing(x, [replacement])
        self._builder.refuse = outer
        return Number(self.name, self._builder, x, may_be_missing=False)

    def _clipped(self) -> Value:
        largest = sys.float_info.max  # It stands for an open end, as some evaluators need both.
        low, high = self._mining.number("lowValue", -largest), self._mining.number("highValue", largest)
        if low > high:
            raise self._mining.damaged("has a lowValue above its highValue")
        low, high = low if low > -largest else -math.inf, high if high < largest else math.inf
        return self._builder.clip(self._column, low, high)

    def _has_invalid_numbers(self) -> bool:
        margins = [
            key in span.attributes for span in self._data.all("Interval") for key in ("leftMargin", "rightMargin")
        ]
        return any(margins) or any(
            as_number(text) is not None for text in self._listed("valid") + self._listed("invalid")
        )

    def _listed(self, kind: str) -> list[str]:
        kinds = ("valid", "invalid", "missing")
        return [value["value"] for value in self._data.all("Value") if value.choice("property", "valid", kinds) == kind]

    def _label(self, text: str) -> Label:
        return label(self._data, text, self.data_type)
