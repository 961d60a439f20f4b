"""The schema's findings in nnspec's words. jsonschema's own messages quote the whole value and name no neuron."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from nnspec.codes import Code
from nnspec.core.activations import function_help
from nnspec.diagnostics import Fault, KeyPath, count, listing, quote
from nnspec.document.check.schema import violations
from nnspec.document.check.suppression import lists_mappings
from nnspec.document.hints.key_hints import Keys, choice_advice, key_advice, transform_advice
from nnspec.document.hints.number_hints import as_row, explain_non_number, without_decimal_commas
from nnspec.document.hints.subjects import subject
from nnspec.document.parse.positions import Positions
from nnspec.document.parse.scalars import BadNumber
from nnspec.document.parse.tree import function_key, is_weights, value_at

if TYPE_CHECKING:
    from jsonschema import ValidationError

_TO_ADD = {
    "nnspec": "start the file with `nnspec: 1`",
    "topology": "list the layers' sizes, from the inputs to the outputs, such as `topology: [2, 3, 1]`",
    "activation": "write `activation: identity` for none",
    "function": "write it like {function: leaky_relu, alpha: 0.2}",
    "neurons": "list them under `neurons:`, each as `- weights: [...]`",
    "lambda": "write it like {function: box_cox, lambda: 0.5}",
    "points": "write {function: piecewise, points: [[0, 0], [1, 1]]}, with your own points",
}
_BY_NAME = {
    "when": "{INPUT: [low, high]}", "within": "{OUTPUT: [low, high]}",
    "rising": "{OUTPUT: [INPUT]}", "falling": "{OUTPUT: [INPUT]}",
}  # fmt: skip
_KINDS = {
    "string": "text", "object": "a mapping", "array": "a list", "boolean": "a boolean",
    "integer": "a whole number", "number": "a number", "null": "null",
}  # fmt: skip


def structure_faults(data: Any, positions: Positions, spellings: dict[KeyPath, str]) -> list[Fault]:
    """Misspelt keys are put right in `data` as they are found, so that what they hold is checked too."""
    misspelt: list[Fault] = []
    while True:
        found = list(violations(data))
        keys = Keys(data, positions, spellings)
        renamed = [fault for path, value, rule in found for fault in keys.correct(path, value, rule)]
        if not renamed:
            break
        misspelt += renamed
    faults: dict[object, Fault] = {}
    for path, value, rule in found:
        for fault in _word(data, path, value, rule):
            faults.setdefault((fault.path, fault.message if fault.code == "missing-key" else None), fault)
    distinct = _once_per_list(data, _once_per_interval(list(faults.values())))
    return misspelt + list(_once_per_row(data, distinct, positions))


def _word(data: Any, path: KeyPath, value: Any, rule: ValidationError) -> Iterator[Fault]:
    who = subject(data, path)
    schema: Any = rule.schema
    advice: str | None
    if rule.validator == "additionalProperties":
        for key in [key for key in value if key not in schema["properties"]]:
            advice = key_advice(key, path, schema["properties"])
            yield Fault("unknown-key", (*path, key), f"{who} has the unknown key {quote(key)}", advice)
    elif rule.validator == "required":
        for key in [key for key in schema["required"] if key not in value]:
            yield Fault("missing-key", path, f"{who} has no `{key}`", _how_to_add(key, path), relies_on=((*path, key),))
    elif rule.validator == "not" and isinstance(value, str):  # The bare name of a function that needs a setting.
        key = "lambda" if "transform" in path else "points"
        advice = _TO_ADD[key].replace("box_cox", value)
        yield Fault("missing-key", path, f"{who} has no `{key}`", advice, relies_on=((*path, key),))
    elif "dependentSchemas" in rule.schema_path:
        other = rule.schema_path[list(rule.schema_path).index("dependentSchemas") + 1]
        message = f"{who} has `{other}`, so it cannot have `{rule.instance}`"
        yield Fault("conflicting-keys", (*path, str(rule.instance)), message, "remove one of the two")
    else:
        code, said, advice = _value_fault(path, value, rule)
        if value == 0 and path[-1] == "scale" and path[0] != "properties":
            advice = "leave it out for no scaling"
        yield Fault(code, path, f"{who} {said}", advice)


def _how_to_add(key: str, path: KeyPath) -> str | None:
    return _TO_ADD.get("lambda" if path[-1:] == ("transform",) else key)


def _value_fault(path: KeyPath, value: Any, rule: ValidationError) -> tuple[Code, str, str | None]:
    wanted: Any = rule.validator_value
    match rule.validator:
        case "type":
            return _type_fault(path, value, [wanted] if isinstance(wanted, str) else wanted)
        case "enum":
            return _choice_fault(path, value, wanted)
        case "const":
            return "version", f"is {quote(value)}, but the only version is 1", "write `nnspec: 1`"
        case "minItems" | "maxItems":
            schema: Any = rule.schema
            need = f"{'exactly' if 'maxItems' in schema else 'at least'} {wanted}"
            return "wrong-length", f"has {count(len(value), 'entry', 'entries')}, but needs {need}", _form(path)
        case "minProperties":
            return "wrong-length", "names no output", _form(path)
        case "minimum":
            return "invalid-value", f"is {value}, but must be {wanted} or more", None
        case "exclusiveMinimum":
            return "invalid-value", f"is {value}, but must be above {wanted}", None
        case "minLength":
            return "invalid-value", "cannot be empty", None
        case _:
            return "invalid-value", f"cannot be {quote(value)}", None


def _choice_fault(path: KeyPath, value: Any, choices: list[str]) -> tuple[Code, str, str | None]:
    key = function_key(path)
    if key is None:
        said = f"is {'empty' if value is None else quote(value)}, but must be one of {listing(choices)}"
        return "invalid-value", said, choice_advice(value, choices)
    noun = "function" if key == "activation" else "transform"
    advice = _function_advice(value) if key == "activation" else transform_advice(value, path, choices)
    if isinstance(value, str):
        return "unknown-function", f"is {quote(value)}, which is not a known {noun}", advice
    return "wrong-type", f"must be a {noun}'s name, not {_kind_of(value)}", advice


def _function_advice(value: object) -> str:
    """The nearest single name would drop the rest of `tanh, softmax` or `elu(0.5)`."""
    if not isinstance(value, str):
        return function_help(str(value))
    if "(" in value:
        return "settings go in a mapping, such as {function: leaky_relu, alpha: 0.2}"
    if "," in value:
        return "several functions go in a list, such as [tanh, softmax]"
    return function_help(value)


def _type_fault(path: KeyPath, value: Any, kinds: list[str]) -> tuple[Code, str, str | None]:
    numeric = "number" in kinds or "integer" in kinds
    if numeric and (isinstance(value, BadNumber) or ("string" not in kinds and not isinstance(value, float))):
        code, said, advice = explain_non_number(value)
        if _is_interval(path[:-1]) and (code == "not-finite" or str(value).lower() == "none"):
            advice = "write null for no bound"
        return code, said, f"if it is a label, put it in quotes; else {advice}" if "string" in kinds else advice
    *others, last = (_KINDS[kind] for kind in kinds)
    wanted = f"{', '.join(others)} or {last}" if others else last
    return "wrong-type", f"must be {wanted}, not {_kind_of(value)}", _type_advice(path, value, kinds)


def _type_advice(path: KeyPath, value: Any, kinds: list[str]) -> str | None:
    is_word = value is not None and not isinstance(value, dict | list)
    if form := _form(path):
        return "put it in quotes" if is_word and "string" in kinds else form
    match path:
        case ("layers", _, "sources", _):
            return "give the name of an earlier layer, or `inputs`"
        case ("layers", _, "neurons") if is_word or value is None:
            return _TO_ADD["neurons"]
        case ("layers", _, "neurons", _):
            return "a neuron is written `- weights: [...]`"
        case ("inputs" | "outputs", _) if isinstance(value, str):
            return f"write {{name: {value[:60]}}}"
    if kinds == ["boolean"]:
        return "write true or false, without quotes"
    if "string" in kinds and is_word:
        return "put it in quotes"
    if "string" in kinds and value is None:
        return "give it a value, or leave it out"
    if "array" in kinds and is_word:
        return "put its entries in square brackets, with commas between them"
    return "start each entry with '- '" if "array" in kinds and isinstance(value, dict) else None


def _form(path: KeyPath) -> str | None:
    """How to write the keys whose form users most often have to guess."""
    match path:
        case ("properties", _, str(key), *_) if key in _BY_NAME:
            return f"write it like `{key}: {_BY_NAME[key]}`"
        case ("inputs", _, "range" | "clip" as key):
            return f"write it like `{key}: [0.0, 100.0]`, with null for an open end"
        case ("layers", _, "sources"):
            return "write it like `sources: [inputs, hidden1]`, or leave it out to read the layer before"
    return None


def _is_interval(path: KeyPath) -> bool:
    match path:
        case ("inputs", _, "range" | "clip") | ("properties", _, "when" | "within", _):
            return True
    return False


def _kind_of(value: Any) -> str:
    if isinstance(value, dict | list):
        return "a mapping" if isinstance(value, dict) else "a list"
    return "nothing" if value is None else str(value).lower() if isinstance(value, bool) else quote(value)


def _once_per_interval(faults: list[Fault]) -> list[Fault]:
    """`[1 100]` has one entry, which is no number, but is one mistake."""
    wrong_length = {fault.path for fault in faults if fault.code == "wrong-length" and _is_interval(fault.path)}
    return [fault for fault in faults if fault.path[:-1] not in wrong_length]


def _once_per_list(data: Any, faults: list[Fault]) -> list[Fault]:
    """`inputs: [a, b, c]` is one mistake."""
    wrong = Counter(f.path[:-1] for f in faults if f.code == "wrong-type" and f.path and lists_mappings(f.path[:-1]))
    lists = {path for path, entries in wrong.items() if entries == len(value_at(data, path)) > 1}
    advice = {f.path[:-1]: f.help for f in reversed(faults) if f.path[:-1] in lists}
    return [f for f in faults if f.path[:-1] not in lists] + [
        Fault("wrong-type", path, f"each entry of {subject(data, path)} must be a mapping", help)
        for path, help in advice.items()
    ]


def _once_per_row(data: Any, faults: list[Fault], positions: Positions) -> Iterator[Fault]:
    """Decimal commas break a row in several places, such as `05` in `[0,05, 1,5]`, but are one mistake."""
    rows: dict[KeyPath, list[str] | None] = {}
    for fault in faults:
        row = fault.path[:-1]
        if (is_weights(row) or (len(row) == 3 and row[0] == "examples")) and row not in rows:
            rows[row] = numbers = without_decimal_commas(positions.source(row))
            if numbers and len(numbers) > 1:
                message = f"{subject(data, row)} is not a list of plain numbers"
                yield Fault("not-a-number", row, message, f"these look like decimal commas; write {as_row(numbers)}")
        if len(rows.get(row) or ()) < 2:
            yield fault
