"""Running the published schema with jsonschema.

jsonschema takes microseconds for each value, and a model has up to millions. But most of them look the same to the
schema, so it is shown one item of each *shape* in every list, and what it finds there holds for all of that shape.
"""

from __future__ import annotations

import json
from collections.abc import Hashable, Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from nnspec.core.arguments import all_floats
from nnspec.diagnostics import KeyPath
from nnspec.document.parse.tree import ExampleRun, NeuronRun, entries_and_runs

if TYPE_CHECKING:
    from jsonschema import ValidationError
    from jsonschema.protocols import Validator

_LONGEST_COUNTED_LIST = 3  # The schema tells lists of 0, 1 and 2 items apart, but no longer ones.
# The fast route reads only what fits the schema.
_VALID_SAMPLES: dict[type, Any] = {np.ndarray: [0.0], NeuronRun: {"weights": [0.0]}, ExampleRun: {"input": [0.0]}}


def schema_text() -> str:
    package = Path(__file__).parents[2]
    folder = package / "schemas" if (package / "schemas").is_dir() else package.parent / "schemas"  # A checkout.
    return (folder / "nnspec-1.schema.json").read_text("utf-8")


def violations(data: Any) -> Iterator[tuple[KeyPath, Any, ValidationError]]:
    """Each value that breaks the schema, with its path and jsonschema's finding."""
    shapes = _Shapes()
    sample = shapes.sample(data, "")
    for finding in _validator().iter_errors(sample):
        if finding.validator != "uniqueItems":  # A sample cannot show this. The network's rules cover it.
            for path, value in shapes.alike(data, sample, tuple(finding.absolute_path), ()):
                yield path, value, finding


class _Shapes:
    def __init__(self) -> None:
        self._groups: dict[int, dict[Hashable, list[int]]] = {}
        """By the id of a list: the positions of its items of each shape."""
        self._keys_with_choices = _keys_that_use("enum")
        self._keys_with_bounds = _keys_that_use("integer", "const", "minimum", "exclusiveMinimum")
        self._sampled: dict[int, list[Hashable]] = {}
        """By the id of a sampled list: the shape of each of its items."""

    def sample(self, value: Any, key: str) -> Any:
        if isinstance(value, dict):
            return {} if key == "metadata" else {name: self.sample(item, name) for name, item in value.items()}
        if isinstance(value, list):
            groups = self._group(value, key)
            sample = [self.sample(value[indices[0]], key) for indices in groups.values()]
            if value and not isinstance(value[0], dict | NeuronRun | ExampleRun):
                sample += sample[:1] * (min(len(value), _LONGEST_COUNTED_LIST) - len(sample))
            self._sampled[id(sample)] = list(groups)
            return sample
        return _VALID_SAMPLES.get(type(value), value)

    def alike(self, value: Any, sample: Any, rest: KeyPath, path: KeyPath) -> Iterator[tuple[KeyPath, Any]]:
        """The real values, with their paths, that the part of the sample at `rest` stands for."""
        if not rest:
            yield path, value
        elif isinstance(rest[0], str):
            yield from self.alike(value[rest[0]], sample[rest[0]], rest[1:], (*path, rest[0]))
        elif rest[0] < len(shapes := self._sampled[id(sample)]):  # Any further items only make up the length.
            for index in self._groups[id(value)][shapes[rest[0]]]:
                yield from self.alike(value[index], sample[rest[0]], rest[1:], (*path, index))

    def _group(self, items: list[Any], key: str) -> dict[Hashable, list[int]]:
        groups = self._groups.get(id(items))
        if groups is None:
            groups = self._groups[id(items)] = {}
            for index, item in entries_and_runs(items):
                groups.setdefault(self._shape(item, key), []).append(index)
        return groups

    def _shape(self, value: Any, key: str) -> Hashable:
        """All that the schema can tell about a value."""
        kind = type(value)
        if kind is float or kind is int:
            return (value < 0, value == 0, value < 1, value % 1 == 0) if key in self._keys_with_bounds else "number"
        if kind is str:
            return str(value) if key in self._keys_with_choices else ("text", not value)
        if kind is dict:
            return tuple([(name, self._shape(item, name)) for name, item in value.items()])
        if kind is list:
            is_row = key not in self._keys_with_bounds and all_floats(value)
            return min(len(value), _LONGEST_COUNTED_LIST), "numbers" if is_row else frozenset(self._group(value, key))
        return kind.__name__


@cache
def _validator() -> Validator:
    from jsonschema import Draft202012Validator

    schema = json.loads(schema_text())
    return Draft202012Validator(_compact(schema, schema["$defs"]))


@cache
def _keys_that_use(*words: str) -> frozenset[str]:
    """The keys whose own values the schema checks with one of these words. Values of the others all look alike."""
    keys: set[str] = set()

    def own_part(schema: Any) -> Any:
        if isinstance(schema, list):
            return list(map(own_part, schema))
        if not isinstance(schema, dict):
            return schema
        for key, rule in schema.get("properties", {}).items():
            text = json.dumps(own_part(rule))
            if any(f'"{word}"' in text for word in words):
                keys.add(key)
        return {word: own_part(rule) for word, rule in schema.items() if word != "properties"}

    own_part(_validator().schema)
    return frozenset(keys)


def _compact(schema: Any, definitions: dict[str, Any], is_properties: bool = False) -> Any:
    """The same schema with references written out and annotations dropped, which jsonschema runs much faster."""
    if isinstance(schema, list):
        return [_compact(item, definitions) for item in schema]
    if not isinstance(schema, dict):
        return schema
    if "$ref" in schema:
        beside = {key: value for key, value in schema.items() if key != "$ref"}
        return _compact(definitions[schema["$ref"].removeprefix("#/$defs/")] | beside, definitions)
    if "anyOf" in schema and not is_properties:
        # Editors need anyOf to offer completions, but its finding says only that no option fits. The second option
        # always has a type that the first cannot have, so the value's type tells which one was meant.
        other, typed = _compact(schema["anyOf"], definitions)
        return {"if": {"type": typed["type"]}, "then": typed, "else": other}
    dropped = () if is_properties else ("$schema", "$defs", "title", "description", "default")
    return {k: _compact(v, definitions, k == "properties") for k, v in schema.items() if k not in dropped}
