"""Holding `topology`, the inputs, the neurons and their rows of weights against each other.

A layer's size is stated up to three times: in `topology`, by its neurons, and by the rows of the next layer. Where they
disagree, the odd one out is reported, and only that.
"""

from __future__ import annotations

import re
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from nnspec import limits
from nnspec.diagnostics import Fault, KeyPath, count
from nnspec.document.check.schema import stretches
from nnspec.document.check.suppression import Suppression
from nnspec.document.hints.number_hints import as_row, without_decimal_commas
from nnspec.document.hints.subjects import subject
from nnspec.document.parse.fast_numbers import Run
from nnspec.document.parse.positions import Positions


@dataclass(frozen=True)
class Shape:
    """A layer as it is written."""

    size: int
    rows: dict[int, list[int]]
    """The positions of the neurons that have each number of weights."""

    @classmethod
    def of(cls, layer: dict[str, Any]) -> Shape:
        rows: dict[int, list[int]] = {}
        for index, neuron in stretches(layer.get("neurons", [])):
            if isinstance(neuron, Run):
                rows.setdefault(neuron.weights.shape[1], []).extend(range(index, index + len(neuron.names)))
            elif "weights" in neuron:
                rows.setdefault(len(neuron["weights"]), []).append(index)
        return cls(len(layer.get("neurons", [])), rows)

    @property
    def width(self) -> int | None:
        """The number of weights that most neurons have."""
        return max(self.rows, key=lambda width: len(self.rows[width]), default=None)


class Sizes:
    def __init__(self, data: dict[str, Any], positions: Positions, suppression: Suppression) -> None:
        self._data, self._positions, self._suppression = data, positions, suppression
        layers = data.get("layers", [])
        limits.check_network(len(layers), 0)
        self._shapes = [Shape.of(layer) for layer in layers]
        rows = [(width + 1) * len(neurons) for shape in self._shapes for width, neurons in shape.rows.items()]
        limits.check_network(0, sum(rows))
        self._declared: list[int] = [int(size) for size in data.get("topology", [])]
        self.widths: list[int] = []
        """Once `faults` has run: how many weights each layer's neurons should have."""

    def faults(self) -> Iterator[Fault]:
        if not self._shapes:
            return
        yield from self._layer_count()
        allowed = yield from self._inputs()
        for index, shape in enumerate(self._shapes):
            self.widths.append(shape.width if shape.width in allowed else allowed[0] if allowed else shape.width or 0)
            if transposed := self._transposed(index):
                yield transposed
                allowed = [self._declared[index + 1]]
                continue
            yield from self._weight_counts(index, allowed)
            allowed = yield from self._neuron_count(index)
        outputs, last = self._data.get("outputs"), self._neurons(len(self._shapes) - 1)
        if outputs and len(outputs) != self._shapes[-1].size and not self._suppression.is_doubted(last):
            message = f"`outputs` has {count(len(outputs), 'entry', 'entries')}"
            yield Fault("output-count", ("outputs",), f"{message} for {count(self._shapes[-1].size, 'output neuron')}")

    def _layer_count(self) -> Iterator[Fault]:
        if not self._declared or len(self._declared) == len(self._shapes) + 1:
            return
        written = [self._shapes[0].width or self._declared[0], *(shape.size for shape in self._shapes)]
        said = f"`topology` promises {count(len(self._declared) - 1, 'layer')} after the inputs"
        advice = f"the layers as written make {as_row(list(map(str, written)))}"
        if written[1:] == self._declared and not self._shapes[0].rows:
            advice = "the input layer is not listed in `layers`; name its columns in `inputs`"
        if not self._suppression.is_doubted(("layers",)):
            yield Fault("layer-count", ("topology",), f"{said}, but `layers` has {len(self._shapes)}", advice)
        # Where a layer is lost or pasted twice, its neighbours need not fit.
        if len(self._declared) > len(written) or any(a == b for a, b in pairwise(self._shapes)):
            for index in range(len(self._shapes)):
                self._suppression.doubt(self._neurons(index))
            self._suppression.doubt(("inputs",))
        self._declared = []

    def _inputs(self) -> Generator[Fault, None, list[int]]:
        """Returns the sizes that the first layer's rows may have without being a mistake of their own."""
        declared, first = self._declared[:1], self._shapes[0]
        if self._suppression.is_doubted(("inputs",)):
            return declared
        if "inputs" in self._data:
            fed = sum(len(column.get("categories", ())) or 1 for column in self._data["inputs"])
            evidence = f"`inputs` feeds {fed}"
        else:
            examples = {len(example["input"]) for example in self._data.get("examples", ()) if "input" in example}
            if examples != set(first.rows) or len(examples) != 1:
                return declared
            [fed] = examples
            evidence = f"the weights and the examples have {fed}"
        if declared and declared != [fed]:
            stale = first.width == fed
            message = f"`topology` has {count(declared[0], 'input neuron')}, but {evidence}"
            advice = f"write {fed} in `topology`" if stale else "a column feeds one neuron, or one for each category"
            yield Fault("input-count", ("topology", 0) if stale else ("inputs",), message, advice)
            if not stale:
                self._suppression.doubt(("inputs",))
        return [*declared, fed]

    def _neuron_count(self, index: int) -> Generator[Fault, None, list[int]]:
        """Returns the sizes that the next layer's rows may have."""
        size, path, declared = self._shapes[index].size, self._neurons(index), self._declared[index + 1 : index + 2]
        if self._suppression.is_doubted(path):
            return declared
        if declared and declared != [size]:
            message = f"{subject(self._data, path[:2])} has {count(size, 'neuron')}, but `topology` says {declared[0]}"
            if self._size_elsewhere(index) == size:
                yield Fault("neuron-count", ("topology", index + 1), message, f"write {size} in `topology`")
            else:
                cause = (
                    "is a neuron lost, or the file cut short?" if size < declared[0] else "is a neuron pasted twice?"
                )
                yield Fault("neuron-count", path, message, f"{cause} If not, write {size} in `topology`")
                self._suppression.doubt(path)
        return [*declared, size]

    def _size_elsewhere(self, index: int) -> int | None:
        """A layer's size according to what follows it: the next layer's rows, or the outputs or classes."""
        if index + 1 < len(self._shapes):
            return self._shapes[index + 1].width
        classes = len(self._data.get("classes", ()))  # Two may stand for one output or for two.
        return len(self._data.get("outputs", ())) or (classes if classes > 2 else None)

    def _transposed(self, index: int) -> Fault | None:
        shape, path = self._shapes[index], self._neurons(index)
        if not self._declared:
            return None
        before, size = self._declared[index : index + 2]
        if list(shape.rows) != [size] or shape.size not in (before, before + 1) or shape.size == size:
            return None
        if size == before:  # Square rows with one too many are more likely a neuron too many.
            return None
        self._suppression.doubt(path)
        has = f"{count(shape.size, 'neuron')} of {count(size, 'weight')}"
        wanted = f"{count(size, 'neuron')} of {count(before, 'weight')}"
        message = f"{subject(self._data, path[:2])} has {has}, but `topology` calls for {wanted}"
        advice = "the layer looks transposed: give each neuron the weights that lead into it"
        return Fault(
            "transposed-layer", path, message, advice + ", and the last row as thresholds" * (shape.size > before)
        )

    def _weight_counts(self, index: int, allowed: list[int]) -> Iterator[Fault]:
        shape, wanted = self._shapes[index], self.widths[index]
        # With the size of the layer before unknown, only a clear majority of the rows shows what it is.
        if not allowed and 2 * len(shape.rows.get(wanted, ())) <= shape.size:
            return
        against = f"the layer before has {count(wanted, 'neuron')}" if allowed else f"most in its layer have {wanted}"
        for width, neurons in shape.rows.items():
            if width == wanted or width in allowed:
                continue
            everywhere = len(neurons) == shape.size > 1
            for neuron in neurons[:1] if everywhere else neurons:
                path = (*self._neurons(index), neuron, "weights")
                who = subject(self._data, path[:-1]) + ", like every neuron of its layer," * everywhere
                message = f"{who} has {count(width, 'weight')}, but {against}"
                yield Fault("weight-count", path, message, self._cause(path, width, wanted, everywhere))

    def _cause(self, path: KeyPath, width: int, wanted: int, everywhere: bool) -> str:
        row = self._positions.source(path) if wanted < width <= 2 * wanted else ""
        numbers = without_decimal_commas(re.sub(r"(?<![\d.])(\d+,\d+),(?=\S)", r"\1, ", row))
        if numbers and len(numbers) == wanted:
            return f"these look like decimal commas; write {as_row(numbers)}"
        if width == wanted + 1 and not self._threshold(int(path[1]), int(path[3])):
            matrix = "; if these are a matrix's rows, transpose it" * (
                everywhere and self._shapes[int(path[1])].size == width
            )
            return f"if the last number is the threshold, move it to `threshold`{matrix}"
        if everywhere and path[1] == 0 and "inputs" not in self._data:
            return f"if the model has {count(width, 'input')}, start `topology` with {width}"
        return "give it one weight for each neuron of the layer before, in their order"

    def _threshold(self, layer: int, index: int) -> float:
        neurons = self._data["layers"][layer]["neurons"]
        neuron = neurons[index]
        return float(
            neuron.thresholds[index - neurons.index(neuron)] if isinstance(neuron, Run) else neuron.get("threshold", 0)
        )

    def _neurons(self, layer: int) -> KeyPath:
        return ("layers", layer, "neurons")
