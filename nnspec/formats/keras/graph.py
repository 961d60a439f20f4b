"""Following a Keras model from its inputs to its outputs, through nested models and shared layers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from nnspec import limits
from nnspec.core.build import Builder, Value
from nnspec.diagnostics import error, quote
from nnspec.formats.keras import layers
from nnspec.formats.keras.calls import Layer, Tensor
from nnspec.formats.keras.config import MODELS, Model, Reference, Step
from nnspec.formats.keras.store import Store

_MOST_STEPS = 10 * limits.LAYERS


@dataclass(frozen=True)
class Traced:
    """A tensor, and what would make it unfit as an output."""

    tensor: Tensor
    random: Step | None = None
    """A layer before it that is called with training=True."""
    doubtful: Step | None = None
    """A Normalization since the last Dense layer that may be an inverted one."""

    def check(self) -> None:
        if self.random:
            raise self.random.refusal("is called with training=True, so its result is not a function of one input")
        if self.doubtful:
            reason = "may be inverted, but Keras 2.10 to 2.12 did not save a Normalization's `invert`"
            raise self.doubtful.refusal(reason, "build the model in a later Keras, load its weights, and save it there")


class Tracer:
    def __init__(self, store: Store, model: Model) -> None:
        self.builder = Builder()
        self._store = store
        self._nested: dict[tuple[str, ...], Model] = {}
        self._calls = 0
        self._indices: dict[int, Value] = {}
        self.steps = list(self._flattened(model))
        """All layers, with nested models opened up."""
        self._firsts = {(step.kind, step.name): step for step in reversed(self.steps)}
        # A mix of the author's names with nnspec's defaults would mislead.
        dense = [step.own_name for step in self.steps if step.kind == "Dense"]
        self._keeps_names = all(dense) and len(set(dense)) == len(dense)

    def run(self, model: Model, inputs: list[Any], wanted: Sequence[str] = ()) -> list[Traced]:
        """The outputs with these names, or all. Only the layers that they need are looked at."""
        if not model.is_functional:
            for step in model.steps:
                inputs = self._call(step, inputs, {})
            return inputs
        ends = model.ends("output")
        outputs = [ends[name] for name in wanted or ends]
        results = {end[:2]: [x] for end, x in zip(model.ends("input").values(), inputs, strict=True)}
        stack, waiting = outputs[::-1], set()  # A stack, since a deep model would exhaust Python's own.
        while stack:
            if (key := stack[-1][:2]) in results:
                stack.pop()
                continue
            arguments, options = model.call(stack[-1])
            needed = [a for a in arguments if isinstance(a, Reference) and a[:2] not in results]
            if needed and key in waiting:
                raise error("damaged-file", f"the layer {quote(key[0])} reads its own result")
            if needed:
                waiting.add(key)
                stack += needed[::-1]
            else:
                given = [results[a[:2]][a.result] if isinstance(a, Reference) else a for a in arguments]
                results[key] = self._call(model.step(stack[-1]), given, options)
        return [results[output[:2]][output.result] for output in outputs]

    def _flattened(self, model: Model) -> Iterator[Step]:
        for step in model.steps:
            if step.kind in MODELS:
                self._nested[step.names] = Model(step)
                yield from self._flattened(self._nested[step.names])
            else:
                yield step

    def _call(self, step: Step, arguments: list[Any], options: dict[str, Any]) -> list[Traced]:
        self._calls += 1
        if self._calls > _MOST_STEPS:
            raise limits.exceeded("the model", _MOST_STEPS, "Keras layers")
        mask = options.get("mask")
        if any(mask) if isinstance(mask, list) else mask:
            raise step.refusal("is called with a mask")
        if step.kind in MODELS:
            results = self.run(self._nested[step.names], arguments)
        else:
            results = [self._layer(step, arguments)]
        return [replace(x, random=step) for x in results] if options.get("training") else results

    def _layer(self, step: Step, arguments: list[Any]) -> Traced:
        first = self._firsts[step.kind, step.name]
        if first is not step and not self._store.weights(step) and self._store.weights(first):
            # A .keras file holds the weights of a layer that several nested models share only once.
            step = replace(step, names=first.names, places=first.places)
        traced = [argument for argument in arguments if isinstance(argument, Traced)]
        given = [argument.tensor if isinstance(argument, Traced) else argument for argument in arguments]
        name = step.own_name if self._keeps_names else ""
        tensor = layers.result(Layer(self.builder, self._store, step, given, name, self._indices))
        doubtful = None if step.kind == "Dense" else next((x.doubtful for x in traced if x.doubtful), None)
        hides_invert = self._store.version.startswith(("2.10.", "2.11.", "2.12.")) and "invert" not in step.config
        if step.kind == "Normalization" and hides_invert:
            doubtful = step
        return Traced(tensor, next((x.random for x in traced if x.random), None), doubtful)
