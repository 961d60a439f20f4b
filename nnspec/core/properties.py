"""A property: what a model does on every row of a domain."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from nnspec.core.arguments import checked, plain_interval
from nnspec.core.columns import Cell, Input, Interval, Label, label_text, plain_label
from nnspec.core.keys import KEYS, same
from nnspec.diagnostics import error, quote

CLAIMS = ("within", "class", "rising", "falling")
"""A property has exactly one of these keys."""


@dataclass(frozen=True, eq=False)
class Property:
    """Takes values as a model file gives them, with `classes` for the key `class`."""

    name: str
    when: Mapping[str, Any] = field(default_factory=dict)
    """By input name. In a network's own properties this is (low, high) for a number, and else a tuple of labels."""
    within: Mapping[str, Interval] = field(default_factory=dict)
    """By output name."""
    classes: tuple[Label, ...] = ()
    """Those that may win."""
    rising: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """By output name, the inputs that never lower it as they rise."""
    falling: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        def by_name(key: str, wanted: str, convert: Callable[[Any], Any]) -> dict[str, Any]:
            value = getattr(self, key)
            given = {} if value is None else checked(value, f"`{key}`", "a mapping", dict)
            return {
                label_text(name): checked(given[name], f"`{key}` of {quote(name)}", wanted, convert) for name in given
            }

        vars(self).update(
            name="" if self.name is None else str(self.name),
            when=by_name("when", "a value or a list", lambda value: tuple(value) if _is_list(value) else value),
            within=by_name("within", "[low, high]", lambda ends: plain_interval(tuple(ends))),
            classes=checked(self.classes, "`class`", "labels", lambda value: tuple(map(plain_label, _listed(value)))),
            rising=by_name("rising", "inputs' names", _names),
            falling=by_name("falling", "inputs' names", _names),
        )

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> Property:
        """From an entry of a model file's `properties`."""
        known = [key.name for key in KEYS["property"]]
        if unknown := [key for key in data if key not in known]:
            raise error("unknown-key", f"a property has no key {quote(unknown[0])}", f"its keys are {', '.join(known)}")
        return cls(**{"name": "", **{"classes" if key == "class" else key: value for key, value in data.items()}})

    @property
    def data(self) -> dict[str, Any]:
        """As the canonical form gives it."""
        data = {
            "when": {name: _shortest(value) for name, value in self.when.items()},
            "within": {name: list(ends) for name, ends in self.within.items()},
            "class": _shortest(self.classes),
            "rising": {name: list(inputs) for name, inputs in self.rising.items()},
            "falling": {name: list(inputs) for name, inputs in self.falling.items()},
        }
        return {"name": self.name, **{key: value for key, value in data.items() if value not in ({}, [])}}

    def interval(self, column: Input) -> tuple[float, float]:
        """The raw values of a numeric input that it covers, besides a missing one. An open end is infinite."""
        given = self.when.get(column.name, (None, None))
        low, high = (own if end is None else end for end, own in zip(given, column.domain, strict=True))
        return low, high

    def labels(self, column: Input) -> tuple[Label, ...]:
        """The categories of an input that it covers."""
        return tuple(self.when.get(column.name, column.categories))

    def covers_missing(self, column: Input) -> bool:
        return column.missing is not None and column.name not in self.when

    def renamed(self, inputs: Mapping[str, str], outputs: Mapping[str, str]) -> Property:
        """The same claim, after these columns got new names."""

        def trend(claim: Mapping[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
            return {outputs.get(name, name): tuple(inputs.get(i, i) for i in claim[name]) for name in claim}

        return replace(
            self,
            when={inputs.get(name, name): value for name, value in self.when.items()},
            within={outputs.get(name, name): ends for name, ends in self.within.items()},
            rising=trend(self.rising),
            falling=trend(self.falling),
        )

    def for_inputs(self, inputs: Mapping[str, Input]) -> Property:
        """With each value of `when` in the one form that its column has for it."""

        def plain(column: Input, value: Any) -> tuple[Cell, ...]:
            cells = tuple(map(column.plain_cell, _listed(value)))
            is_one_number = not (column.categories or _is_list(value) or value is None)
            return (cells[0], cells[0]) if is_one_number else cells

        when = {
            name: checked(value, f"`when` of {quote(name)}", "a value or a list", partial(plain, inputs[name]))
            if name in inputs
            else value
            for name, value in self.when.items()
        }
        return replace(self, when=when)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Property) and same(self.data, other.data)

    def __hash__(self) -> int:
        return hash(self.name)


def _is_list(value: object) -> bool:
    return isinstance(value, list | tuple | np.ndarray)


def _listed(value: Any) -> Sequence[Any]:
    return list(value) if _is_list(value) else [value]


def _names(value: Any) -> tuple[str, ...]:
    return tuple(map(label_text, _listed(value)))


def _shortest(values: Any) -> Any:
    """One label, or two equal ends, as the value alone."""
    values = _listed(values)
    is_point = len(values) == 2 and isinstance(values[0], float) and values[0] == values[1]
    is_one_label = len(values) == 1 and not isinstance(values[0], float)
    return values[0] if is_point or is_one_label else values
