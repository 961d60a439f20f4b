"""What an unknown key was meant to be."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from nnspec.diagnostics import Fault, KeyPath, closest, quote, shorten
from nnspec.document.hints.subjects import subject
from nnspec.document.parse.positions import Positions
from nnspec.document.parse.scalars import resolve

if TYPE_CHECKING:
    from jsonschema import ValidationError

_OTHER_KEYS = {
    "bias": "threshold", "biases": "threshold", "b": "threshold", "w": "weights", "nodes": "neurons",
    "units": "neurons", "version": "nnspec", "labels": "classes", "mean": "offset", "std": "scale",
    "steepness": "sharpness", "ks": "sharpness", "type": "function", "name": "function", "expected": "output",
}  # fmt: skip
_OWNERS = {
    "weights": "a neuron", "threshold": "a neuron", "neurons": "a layer", "activation": "a layer or a neuron",
    "sharpness": "an activation, as in {function: tanh, sharpness: 2}",
    "alpha": "leaky_relu or elu, as in {function: elu, alpha: 0.5}",
    "input": "an example", "output": "an example",
    **dict.fromkeys(("topology", "layers", "classes", "cutoff", "tolerance", "examples"), "the model, unindented"),
}  # fmt: skip
_FRACTION = re.compile(r"[0-9]+(?:[eE][-+]?[0-9]+)?")


def key_advice(key: str, path: KeyPath, known: Iterable[str]) -> str:
    if _OTHER_KEYS.get(key.lower()) == "threshold":
        return "a neuron's bias is its `threshold`"
    if key in _OWNERS:
        return f"`{key}` belongs to {_OWNERS[key]}; the keys here are {', '.join(known)}"
    return f"the keys here are {', '.join(known)}" + "; put your own under `metadata`" * (not path)


@dataclass
class Keys:
    data: Any
    positions: Positions
    spellings: dict[KeyPath, str]

    def correct(self, path: KeyPath, mapping: Any, rule: ValidationError) -> Iterator[Fault]:
        """Report the keys whose meaning is plain, and correct them in the data."""
        schema: Any = rule.schema
        if rule.validator not in ("additionalProperties", "required") or "properties" not in schema:
            return
        if rule.validator == "required" and "additionalProperties" in schema:
            return
        yield from self._decimal_commas(path, mapping)
        last_two = list(mapping)[-2:]
        for key in [key for key in mapping if key not in schema["properties"]][:100]:
            # In braces, `alpha:0.2` is one key with no value.
            word, colon, value = key.partition(":") if mapping[key] is None else (key, "", "")
            free = [name for name in schema["properties"] if name not in mapping]
            other = _OTHER_KEYS.get(word.lower())
            guess = other if other in free else closest(word, free)
            # After the examples, `output` is the last one's, out of line, and no misspelling of `outputs`.
            if not guess or (guess == "outputs" and last_two == ["examples", key]):
                continue
            advice = f"did you mean '{guess}'?" + " It is added to the sum, like a bias" * (other == "threshold")
            if colon:
                advice, mapping[key] = f"a colon needs a space after it: {guess}: {shorten(value)}", resolve(value)
            message = f"{subject(self.data, path)} has the unknown key {quote(key)}"
            yield Fault("unknown-key", (*path, key), message, advice)
            mapping[guess] = mapping.pop(key)
            self.positions.also_known_as((*path, key), guess)
            self.spellings[(*path, guess)] = key

    def _decimal_commas(self, path: KeyPath, mapping: dict[str, Any]) -> Iterator[Fault]:
        """In braces, `scale: 0,5` is a scale of 0 and a key called 5."""
        for key, following in list(pairwise(mapping)):
            if type(mapping.get(key)) is int and mapping[following] is None and _FRACTION.fullmatch(following):
                del mapping[following]
                mapping[key] = 1  # Fit for any key, where the 0 of `scale: 0,5` would draw a fault of its own.
                whole, fraction = self.positions.source((*path, key)), shorten(following)
                message = f"{subject(self.data, (*path, key))} is '{whole},{fraction}', which is not a number"
                advice = f"this looks like a decimal comma; write {whole}.{fraction}"
                yield Fault("not-a-number", (*path, key), message, advice)
