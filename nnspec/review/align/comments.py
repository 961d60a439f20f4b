"""Keeping comments with what they describe, when inputs, neurons and examples move."""

from __future__ import annotations

from functools import cached_property

from nnspec.diagnostics import KeyPath
from nnspec.document.document import Comment, Comments
from nnspec.review.align.alignment import Alignment, slot_starts
from nnspec.review.align.pairing import NONE, Pairing


class Mover:
    """Takes paths in an alignment's old network to its new one. Without `examples`, those stay where they are."""

    def __init__(self, alignment: Alignment, examples: Pairing | None = None) -> None:
        self._alignment, self._examples = alignment, examples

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
                pairing = alignment.sources(layer)
            case ("inputs",) | ("examples", _, "input"):
                pairing = alignment.inputs
            case ("outputs",) | ("examples", _, "output"):
                pairing = alignment.outputs
            case ("classes",) if len(alignment.old.outputs) > 1:
                pairing = alignment.outputs
            case ("examples",):
                pairing = self._examples
            case ("inputs", int(column), "categories"):
                old_starts, new_starts = self._starts
                slot = int(alignment.slots.new_of[old_starts[column] + index])
                return NONE if slot == NONE else slot - new_starts[alignment.inputs.new_of[column]]
        return index if pairing is None else int(pairing.new_of[index])

    @cached_property
    def _starts(self) -> tuple[list[int], list[int]]:
        return slot_starts(self._alignment.old), slot_starts(self._alignment.new)
