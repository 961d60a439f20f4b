"""What an unknown key or word was meant to be."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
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
    "from": "sources", "reads": "sources", "eps": "epsilon", "power": "lambda", "domain": "range", "other": "unknown",
    "if": "when", "given": "when", "increasing": "rising", "decreasing": "falling", "between": "within",
    "bounds": "range",
}  # fmt: skip
_MODEL_KEYS = ("topology", "layers", "classes", "cutoff", "winner", "tolerance", "examples", "properties")
_OWNERS = {
    "weights": "a neuron", "threshold": "a neuron", "neurons": "a layer", "activation": "a layer or a neuron",
    "sharpness": "an activation, as in {function: tanh, sharpness: 2}",
    "alpha": "leaky_relu or elu, as in {function: elu, alpha: 0.5}",
    "epsilon": "layer_norm or rms_norm, as in {function: layer_norm, epsilon: 1.0e-6}",
    "lambda": "box_cox or yeo_johnson, as in {function: box_cox, lambda: 0.5}",
    "sources": "a layer", "wiring": "a layer", "range": "an input", "unknown": "an input", "transform": "a column",
    "input": "an example", "output": "an example",
    **dict.fromkeys(("when", "within", "rising", "falling"), "a property"),
    **dict.fromkeys(_MODEL_KEYS, "the model, unindented"),
}  # fmt: skip
_KS = (
    "the puzzle's Ks is the sharpness of bipolar_sigmoid: "
    "write `activation: {function: bipolar_sigmoid, sharpness: 2}` in each layer, with Ks in place of the 2"
)
WIRING_WORDS = ("input", "inputs", "skip", "residual", "add", "concat", "one_to_one")
"""Unknown keys of a layer that were meant to say what it reads."""
_OTHER_CHOICES = {
    "ln": "log", "min": "smallest", "argmin": "smallest", "lowest": "smallest", "max": "largest", "argmax": "largest",
    "highest": "largest", "add": "one_to_one", "sum": "one_to_one", "elementwise": "one_to_one", "concat": "dense",
    "full": "dense", "double": "float64", "least": "smallest", "residual": "one_to_one", "diagonal": "one_to_one",
    "1:1": "one_to_one", "1to1": "one_to_one",
}  # fmt: skip
_NOT_TRANSFORMS = {
    **dict.fromkeys(("none", "identity", "linear"), "leave `transform` out for none"),
    **dict.fromkeys(("standard", "standardize", "normalize", "zscore", "minmax"), "scale with `offset` and `scale`"),
    "log2": "write 'log', and multiply `offset` and `scale` by ln 2, which is 0.6931471805599453",
}
_INVERSES = {"exp": "log", "exp10": "log10", "expm1": "log1p", "square": "sqrt"}
_FRACTION = re.compile(r"[0-9]+(?:[eE][-+]?[0-9]+)?")


def key_advice(key: str, path: KeyPath, known: Iterable[str]) -> str:
    if _OTHER_KEYS.get(key.lower()) == "threshold":
        return "a neuron's bias is its `threshold`"
    if key.lower() == "ks":
        return _KS
    match path:
        case ("layers", _) if key in WIRING_WORDS:
            return "list the layers that it reads in `sources`; to add them up, also write `wiring: one_to_one`"
        case ("inputs", _) if key in ("min", "max"):
            return "write `range: [low, high]` for the values that it is meant for, or `clip` to bound them"
        case ("inputs", _) if key == "handle_unknown":
            return "add a category for other labels, with weights of 0 to ignore them, and name it in `unknown`"
        case ("properties", _):
            return "a property has a `name`, may have `when`, and claims `within`, `class`, `rising` or `falling`"
    if key in _OWNERS:
        return f"`{key}` belongs to {_OWNERS[key]}; the keys here are {', '.join(known)}"
    keys = f"the keys here are {', '.join(known)}"
    return keys if path else f"{keys}; put your own under `metadata`"


def transform_advice(value: object, path: KeyPath, choices: Sequence[str]) -> str | None:
    word = str(value).lower().removeprefix("np.").removesuffix("(x)")
    if isinstance(value, list):
        return "a column has one transform"
    if path[0] == "outputs" and word in _INVERSES:
        return f"an output applies its transform's inverse, so for {word} write '{_INVERSES[word]}'"
    return _NOT_TRANSFORMS.get(word) or choice_advice(word, choices)


def choice_advice(value: object, choices: Sequence[str]) -> str | None:
    word = str(value).lower()
    if guess := _OTHER_CHOICES[word] if _OTHER_CHOICES.get(word) in choices else closest(word, choices):
        return f"did you mean '{guess}'?"
    return f"the choices are {', '.join(choices)}" if len(choices) > 2 else None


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
            if word.lower().startswith(("not", "never")) and guess == "class":  # That would claim the opposite.
                continue
            # After the examples, `output` is the last one's, out of line, and no misspelling of `outputs`.
            if not guess or (guess == "outputs" and last_two == ["examples", key]):
                continue
            advice = _KS if word.lower() == "ks" else f"did you mean '{guess}'?"
            if other == "threshold":
                advice += " It is added to the sum, like a bias"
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
