"""The table of keys: for each key of a model file, its default and what it affects, in canonical order.

The writer, diff, merge, `convert --update` and the exports go by this table, and a test holds it against the schema.
A key that is a plain setting therefore needs no code in any of them.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from nnspec.core.columns import OPEN, Transform, label_text

DEFAULT_TOLERANCE = 1e-7

Part = Literal["model", "input", "output", "layer", "neuron", "example", "property"]
Effect = Literal["interface", "function", "none"]
"""What a change can alter: how the model is called, what it computes, or neither."""
Update = Literal["source", "target", "source if set"]
"""Where `convert --update` takes the value from: the retrained source, or the file that it goes into."""


@dataclass(frozen=True)
class Key:
    name: str
    affects: Effect
    default: Any = None
    update: Update = "source"
    setting: bool = True
    """Whether it is one plain value, which its owner has as an attribute and takes as an argument of this name. The
    others are names, numbers and lists of parts, which each consumer has to match up in its own way.
    """

    def value(self, owner: object) -> Any:
        """The value in force."""
        return getattr(owner, self.name)

    def is_set(self, owner: object) -> bool:
        """Whether it differs from the default. An owner gives a default that depends on other keys as `default_KEY`."""
        return not same(self.value(owner), getattr(owner, f"default_{self.name}", self.default))

    def given(self, owner: object) -> Any:
        """The value to build the owner with again. A default that depends on other keys is left to follow them."""
        return self.value(owner) if self.is_set(owner) else self.default

    def data(self, owner: object) -> Any:
        """The value as a model file gives it."""
        value = self.value(owner)
        return value.data if isinstance(value, Transform) else value


_SCALING = (
    Key("transform", "function"),
    Key("offset", "function", 0.0),
    Key("scale", "function", 1.0),
    Key("points", "function", ()),
)

KEYS: Mapping[Part, tuple[Key, ...]] = {
    "model": (
        Key("nnspec", "none", setting=False),
        Key("name", "none", update="target"),
        Key("description", "none", update="target"),
        Key("metadata", "none", {}, "target"),
        Key("precision", "none", "float64"),  # The numbers that it rounds are changes of their own.
        Key("topology", "function", setting=False),
        Key("inputs", "interface", setting=False),
        Key("outputs", "interface", setting=False),
        Key("classes", "interface", (), "source if set"),
        Key("cutoff", "function", update="source if set"),
        Key("winner", "function", "largest", "source if set"),
        Key("layers", "function", setting=False),
        Key("tolerance", "none", DEFAULT_TOLERANCE, "target"),
        Key("examples", "none", (), "target", setting=False),
        Key("properties", "none", (), "target", setting=False),
    ),
    "input": (
        Key("name", "interface", update="target", setting=False),
        Key("missing", "function", update="source if set"),
        Key("range", "none", OPEN, "source if set"),
        Key("clip", "function", OPEN, "source if set"),
        *_SCALING,
        Key("categories", "interface", ()),
        Key("unknown", "function", update="source if set"),
    ),
    "output": (Key("name", "interface", update="target", setting=False), *_SCALING),
    "layer": (
        Key("name", "none", update="target", setting=False),
        Key("sources", "function", (), setting=False),
        Key("wiring", "function", "dense"),
        Key("activation", "function", setting=False),
        Key("neurons", "function", setting=False),
    ),
    "neuron": (
        Key("name", "none", update="target", setting=False),
        Key("weights", "function", setting=False),
        Key("threshold", "function", 0.0, setting=False),
        Key("activation", "function", setting=False),
    ),
    "example": (Key("input", "none", update="target"), Key("output", "none", update="target")),
    "property": tuple(
        Key(name, "none", update="target", setting=False)
        for name in ("name", "when", "within", "class", "rising", "falling")
    ),
}


def settings(part: Part) -> tuple[Key, ...]:
    return tuple(key for key in KEYS[part] if key.setting)


def same(one: Any, other: Any) -> bool:
    """Whether two values of a key are equal. Unlike Python, this tells true from 1."""
    if one != other:
        return False
    if isinstance(one, dict):
        return json.dumps(one, sort_keys=True, default=str) == json.dumps(other, sort_keys=True, default=str)
    if isinstance(one, tuple) and bool in map(type, (*one, *other)):
        return list(map(label_text, one)) == list(map(label_text, other))
    return isinstance(one, bool) == isinstance(other, bool)
