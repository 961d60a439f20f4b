"""From a Keras model's configuration to the chain of its layers, with nested models opened up."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from nnspec import limits
from nnspec.diagnostics import NnspecError, error, listing, quote

_MODELS = ("Sequential", "Functional", "Model")
_BUILT_IN = re.compile(r"(tensorflow\.python\.|tf_)?keras(?!.*\.ops\b)(\..*)?")
_MOST_STEPS = 10 * limits.LAYERS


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

    def refusal(self, reason: str, help: str | None = None) -> NnspecError:
        return error("unsupported", f"the layer {quote(self.name)} {reason}", help)


def kind_of(entry: Any) -> str:
    """A serialised object's class. One that is not Keras's own gets its module too, and so matches nothing."""
    module = entry.get("module") or "keras"
    return str(entry["class_name"]) if _BUILT_IN.fullmatch(module) else f"{module}.{entry['class_name']}"


def steps_of(model: Any, check: Callable[[Step], None]) -> list[Step]:
    """The layers in order. `check` sees each before its connections do, so that a merge is refused by its own name."""
    if kind_of(model) not in _MODELS:
        message = f"the model is a {quote(kind_of(model))}, which only its Python code describes"
        raise error("unsupported", message, "nnspec reads Sequential and Functional models")
    steps = []
    for step in _walk(model["config"], Step("", {}), check):
        steps.append(step)
        if len(steps) > _MOST_STEPS:
            raise limits.exceeded("the model", _MOST_STEPS, "Keras layers")
    return steps


def input_shape(model: Any, steps: Sequence[Step]) -> list[int | None] | None:
    """The shape of one input, without the batch axis, if the file states it."""
    whole = model["config"] if isinstance(model["config"], dict) else {}
    shapes = [steps[0].config.get(key) for key in ("batch_shape", "batch_input_shape")]
    shapes += [whole.get("build_input_shape"), (model.get("build_config") or {}).get("input_shape")]
    return next((plain(shape)[1:] for shape in shapes if shape), None)


def plain(value: Any) -> Any:
    """A value without the wrapping that Keras gives to tuples, shapes and arrays."""
    if not isinstance(value, dict):
        return value
    inner = value["items"] if "items" in value else value["config"]
    return inner["value"] if isinstance(inner, dict) else inner


def _walk(config: Any, parent: Step, check: Callable[[Step], None]) -> Iterator[Step]:
    if len(parent.names) > limits.NESTING:
        raise limits.exceeded("the model", limits.NESTING, "levels of nesting")
    entries = config if isinstance(config, list) else config["layers"]  # A bare list, up to Keras 2.2.2.
    seen: Counter[str] = Counter()
    steps = []
    for entry in entries:
        kind = kind_of(entry)
        name = str(entry.get("name") or entry["config"]["name"])
        step = Step(kind, entry["config"], (*parent.names, name), (*parent.places, (kind, seen[kind])))
        seen[kind] += 1
        steps.append(step)
        if kind in _MODELS:
            yield from _walk(step.config, step, check)
        else:
            check(step)
            yield step
    if "output_layers" in config:
        _check_connections(config, steps)


def _check_connections(config: Any, steps: Sequence[Step]) -> None:
    """A Functional model lists its layers in the order of their use, so in a chain each reads the one before it."""
    for side in ("input", "output"):
        if len(names := list(_sources(config[f"{side}_layers"]))) != 1:
            raise error("unsupported", f"the model branches: its {side}s are {listing(names)}")
    before: list[str] = []
    for entry, step in zip(config["layers"], steps, strict=True):
        calls = entry["inbound_nodes"]
        if len(calls) > 1:
            raise step.refusal("is used more than once")
        if (sources := list(_sources(calls))) != before:
            raise step.refusal(f"reads {listing(sources) or 'nothing'}, so the model is not a chain of layers")
        options = [call["kwargs"] if isinstance(call, dict) else call[0][-1] for call in calls]
        if any(isinstance(given, dict) and given.get("training") for given in options):
            raise step.refusal("is called with training=True, so its result is not a function of one input")
        before = [step.name]
    if list(_sources(config["output_layers"])) != before:
        raise steps[-1].refusal("is listed last, but is not the model's output")


def _sources(value: Any) -> Iterator[str]:
    """The layers that a part of the configuration refers to. Every version writes a reference as [name, call, ...]."""
    if isinstance(value, dict):
        value = list(value.values())
    elif not isinstance(value, list):
        return
    elif len(value) > 2 and isinstance(value[0], str) and isinstance(value[1], int):
        yield value[0]
    for item in value:
        yield from _sources(item)
