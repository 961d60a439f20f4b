"""Reading a Keras model's configuration: its layers, and what each call of a layer is given."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from nnspec import limits
from nnspec.diagnostics import NnspecError, error, quote

MODELS = ("Sequential", "Functional", "Model")
_BUILT_IN = re.compile(r"(tensorflow\.python\.|tf_)?keras(\..*)?")
_AUTOMATIC_NAME = re.compile(
    r"(dense|sequential|functional|model|input(_layer)?|activation|add|subtract|average|concatenate"
    r"|(layer|rms)_normalization|tf\..*)(_\d+)*"
)
_TENSORFLOW_OPERATIONS = {
    "__operators__.add": "Add",
    "math.add": "Add",
    "math.subtract": "Subtract",
    "math.multiply": "Multiply",
    "math.truediv": "TrueDivide",
}


class Reference(NamedTuple):
    """One result of one call of a layer."""

    layer: str
    call: int
    result: int


class Call(NamedTuple):
    arguments: list[Any]
    """References and constants."""
    options: dict[str, Any]


@dataclass(frozen=True)
class Step:
    """A layer. The two kinds of file find its weights by `names` and by `places`."""

    kind: str
    config: dict[str, Any]
    names: tuple[str, ...] = ()
    """The names of the nested models around it, and then its own."""
    places: tuple[tuple[str, int], ...] = ()
    """For each of those, its class and how many of that class stand before it."""

    @property
    def name(self) -> str:
        return self.names[-1]

    @property
    def dtype(self) -> str:
        """The name of its dtype policy."""
        policy = self.config.get("dtype") or ""
        if not isinstance(policy, dict):
            return str(policy)
        settings = policy["config"]
        return f"{settings['mode']}_from_" if "mode" in settings else str(settings.get("name"))

    @property
    def own_name(self) -> str:
        """Empty for a name such as dense_7, which changes with each retraining."""
        return own_name(self.name)

    def refusal(self, reason: str, help: str | None = None) -> NnspecError:
        return error("unsupported", f"the layer {quote(self.name)} {reason}", help)


class Model:
    """A Sequential or Functional model. `owner` is the model as a layer of another."""

    def __init__(self, owner: Step) -> None:
        if len(owner.names) > limits.NESTING:
            raise limits.exceeded("the model", limits.NESTING, "levels of nesting")
        config: Any = owner.config  # A bare list, up to Keras 2.2.2.
        self.config: dict[str, Any] = {"layers": config} if isinstance(config, list) else config
        self.is_functional = "output_layers" in self.config
        self.steps: list[Step] = []
        self._calls: dict[str, tuple[Step, list[Call]]] = {}
        seen: Counter[str] = Counter()
        for entry in self.config["layers"]:
            kind, name = kind_of(entry), str(entry.get("name") or entry["config"]["name"])
            self.steps.append(Step(kind, entry["config"], (*owner.names, name), (*owner.places, (kind, seen[kind]))))
            seen[kind] += 1
            if self.is_functional:
                self._calls[name] = self.steps[-1], [_call(node) for node in entry["inbound_nodes"]]

    def ends(self, side: str) -> dict[str, Reference]:
        """A Functional model's "input" or "output" tensors, in Keras's order, by name."""
        listed = self.config[f"{side}_layers"]
        groups = sorted(listed.items()) if isinstance(listed, dict) else [("", listed)]
        named: dict[str, Reference] = {}
        for key, group in groups:
            for reference in _references(group):
                name = key or reference.layer
                named[f"{name}_{len(named) + 1}" if name in named else name] = reference
        return named

    def step(self, reference: Reference) -> Step:
        return self._calls[reference.layer][0]

    def call(self, reference: Reference) -> Call:
        calls, numbers = self._calls[reference.layer][1], self._call_numbers[reference.layer]
        return calls[numbers[reference.call] if len(numbers) == len(calls) else reference.call]

    @cached_property
    def _call_numbers(self) -> dict[str, dict[int, int]]:
        """Some releases count calls that the file does not list, such as a nested model's own. Their order holds."""
        given = [argument for _, calls in self._calls.values() for call in calls for argument in call.arguments]
        numbers: dict[str, dict[int, int]] = {}
        for layer, call, _ in sorted([*(a for a in given if isinstance(a, Reference)), *self.ends("output").values()]):
            own = numbers.setdefault(layer, {})
            own.setdefault(call, len(own))
        return numbers


def own_name(name: str) -> str:
    return "" if _AUTOMATIC_NAME.fullmatch(name) else name


def kind_of(entry: Any) -> str:
    """A serialised object's class. One that is not Keras's own gets its module too, and so matches nothing."""
    module, kind = entry.get("module") or "keras", str(entry["class_name"])
    if not _BUILT_IN.fullmatch(module):
        return f"{module}.{kind}"
    if kind == "TFOpLambda":  # How Keras 2 stores x + y.
        function = str(entry["config"]["function"])
        return f"ops.{_TENSORFLOW_OPERATIONS.get(function, function)}"
    return f"ops.{kind}" if "ops" in module.split(".") else kind


def plain(value: Any) -> Any:
    """A value without the wrapping that Keras gives to tuples, shapes and arrays."""
    if not isinstance(value, dict):
        return value
    inner = value["items"] if "items" in value else value["config"]
    return inner["value"] if isinstance(inner, dict) else inner


def _call(node: Any) -> Call:
    if isinstance(node, dict) and "args" in node:  # Keras 3
        arguments = [item for argument in node["args"] for item in list(_references(argument)) or [argument]]
        return Call(arguments, node["kwargs"])
    # Keras 2 lists tensors as [layer, call, result, options], and gives an operation's second operand as an option.
    items = list(_listed(node))
    options = items[0][3] if len(items[0]) > 3 and items[0][3] else {}
    arguments = [item[2] if item[0] == "_CONSTANT_VALUE" else Reference(*item[:3]) for item in items]
    if "y" in options:
        arguments += list(_references(options["y"])) or [options["y"]]
    return Call(arguments, options)


def _references(value: Any) -> Iterator[Reference]:
    return (Reference(*item[:3]) for item in _listed(value))


def _listed(value: Any) -> Iterator[list[Any]]:
    """Every version writes a reference as [layer, call, result, ...], however deep in lists and mappings."""
    if isinstance(value, list) and len(value) > 2 and isinstance(value[0], str) and isinstance(value[1], int):
        yield value
    elif isinstance(value, list | dict):
        for item in value if isinstance(value, list) else [value[key] for key in sorted(value)]:
            yield from _listed(item)
