"""Keeping comments with what they describe, when inputs, neurons and examples move."""

from __future__ import annotations

from functools import cache

from nnspec.core.layer import INPUTS
from nnspec.diagnostics import KeyPath
from nnspec.document.document import Comment, Comments
from nnspec.review.align.alignment import Alignment, input_starts
from nnspec.review.align.pairing import NONE, Pairing
from nnspec.review.align.properties import new_names


class Mover:
    """Takes paths in an alignment's old network to its new one. Entries of a list without a pairing stay put."""

    def __init__(
        self, alignment: Alignment, examples: Pairing | None = None, properties: Pairing | None = None
    ) -> None:
        self._alignment, self._examples, self._properties = alignment, examples, properties
        self._input_names, self._output_names = new_names(alignment)
        self._weights = cache(alignment.weights)
        self._old_starts, self._new_starts = input_starts(alignment.old), input_starts(alignment.new)

    def comments(self, comments: Comments) -> dict[KeyPath, list[Comment]]:
        moved: dict[KeyPath, list[Comment]] = {}
        for path, found in comments.items():
            target = self.path(path)
            orphaned = len(target) < len(path)
            moved.setdefault(target, []).extend(Comment(c.text) if orphaned else c for c in found)
        return moved

    def path(self, path: KeyPath) -> KeyPath:
        """The new path or, if what it leads to is gone, that of the nearest parent."""
        steps = list(path)
        for depth, step in enumerate(path):
            if isinstance(step, int):
                steps[depth] = self._position(path[:depth], step)
                if steps[depth] == NONE:
                    return tuple(steps[:depth])
        match path:
            case ("properties", _, key, str(name), *_):
                steps[3] = (self._input_names if key == "when" else self._output_names).get(name, name)
        return tuple(steps)

    def _position(self, parent: KeyPath, index: int) -> int:
        alignment = self._alignment
        pairing: Pairing | None = None
        match parent:
            case ("layers",):
                pairing = alignment.layers
            case ("layers", int(layer), "neurons"):
                pairing = alignment.neurons[layer]
            case ("layers", int(layer), "neurons", _, "weights"):
                pairing = self._weights(layer)
            case ("layers", int(layer), "sources"):
                pairing = alignment.sources(layer)
            case ("inputs",) | ("examples", _, "input"):
                pairing = alignment.inputs
            case ("outputs",) | ("examples", _, "output"):
                pairing = alignment.outputs
            case ("classes",) if len(alignment.old.outputs) > 1:
                pairing = alignment.outputs
            case ("examples",):
                pairing = self._examples
            case ("properties",):
                pairing = self._properties
            case ("inputs", int(column), "categories"):
                neuron = int(alignment.neurons[INPUTS].new_of[self._old_starts[column] + index])
                return NONE if neuron == NONE else neuron - self._new_starts[alignment.inputs.new_of[column]]
        return index if pairing is None else int(pairing.new_of[index])
