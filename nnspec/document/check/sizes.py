"""Holding `topology`, the inputs, the neurons and their rows of weights against each other.

A layer's size is stated up to three times: in `topology`, by its neurons, and by the rows of the layers that read it.
Where they disagree, the odd one out is reported, and only that.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, pairwise
from typing import Any, NamedTuple

from nnspec import limits
from nnspec.core.layer import INPUTS, INPUTS_NAME, find_sources
from nnspec.core.names import default_layer_name
from nnspec.diagnostics import Fault, KeyPath, count, quote, shorten
from nnspec.document.check.suppression import Suppression
from nnspec.document.hints.number_hints import as_row, without_decimal_commas
from nnspec.document.hints.subjects import subject
from nnspec.document.parse.positions import Positions
from nnspec.document.parse.tree import ExampleRun, NeuronRun, entries_and_runs, position_in_run


class Shape(NamedTuple):
    """A layer as it is written."""

    size: int
    rows: dict[int, list[int]]
    """The positions of the neurons that have each number of weights."""
    width: int | None
    """The number of weights that most neurons have."""
    one_to_one: bool

    @classmethod
    def of(cls, layer: dict[str, Any]) -> Shape:
        rows: dict[int, list[int]] = {}
        for index, neuron in entries_and_runs(layer.get("neurons", [])):
            if isinstance(neuron, NeuronRun):
                rows.setdefault(neuron.weights.shape[1], []).extend(range(index, index + len(neuron)))
            elif "weights" in neuron:
                rows.setdefault(len(neuron["weights"]), []).append(index)
        width = max(rows, key=lambda width: len(rows[width])) if len(rows) > 1 else next(iter(rows), None)
        return cls(len(layer.get("neurons", [])), rows, width, layer.get("wiring") == "one_to_one")

    @property
    def reads(self) -> int | None:
        """How many neurons it reads, if it has one source."""
        return self.size if self.one_to_one else self.width


class Sizes:
    def __init__(self, data: dict[str, Any], positions: Positions, suppression: Suppression) -> None:
        self._data, self._positions, self._suppression = data, positions, suppression
        self._layers = layers = data.get("layers", [])
        self._shapes = [Shape.of(layer) for layer in layers]
        self._names = {i: layer.get("name") or default_layer_name(i, len(layers)) for i, layer in enumerate(layers)}
        self._sources = self._find_sources()
        self._names[INPUTS] = INPUTS_NAME
        self._declared = {layer: int(size) for layer, size in enumerate(data.get("topology", []), INPUTS)}
        self._possible: dict[int, list[int]] = {}
        """For each layer so far, the sizes that its readers may assume without making a mistake of their own."""
        self.widths: list[int] = []
        """Once `faults` has run: how many weights each layer's neurons should have."""

    def check_declared_limits(self) -> None:
        sizes = list(self._declared.values())
        if len(sizes) == len(self._shapes) + 1:
            rows = ((self._declared_width(index) or 1) + 1 for index in range(len(self._shapes)))
            limits.check_network(len(self._shapes), sum(row * size for row, size in zip(rows, sizes[1:], strict=True)))
        elif any(shape.one_to_one for shape in self._shapes):
            limits.check_network(len(sizes) - 1, sum(sizes))
        else:
            limits.check_topology(sizes)

    def faults(self) -> Iterator[Fault]:
        if not self._shapes:
            return
        rows = ((width + 1) * len(neurons) for shape in self._shapes for width, neurons in shape.rows.items())
        limits.check_network(len(self._shapes), sum(rows))
        yield from self._layer_count()
        yield from self._input_count()
        for index in range(len(self._shapes)):
            yield from self._layer(index)
        outputs, last = self._data.get("outputs"), _neurons(len(self._shapes) - 1)
        if outputs and len(outputs) != self._shapes[-1].size and not self._suppression.is_doubted(last):
            message = f"`outputs` has {count(len(outputs), 'entry', 'entries')}"
            yield Fault("output-count", ("outputs",), f"{message} for {count(self._shapes[-1].size, 'output neuron')}")

    def _layer(self, index: int) -> Iterator[Fault]:
        shape, allowed = self._shapes[index], self._allowed_widths(index)
        self.widths.append(shape.width if shape.width in allowed else allowed[0] if allowed else shape.width or 0)
        self._possible[index] = self._stated(index)
        is_as_declared = self._possible[index] == [shape.size] and len(shape.rows) == 1 and shape.width in allowed
        if is_as_declared and not shape.one_to_one:
            return
        if transposed := self._transposed(index):
            yield transposed
            return
        yield from self._neuron_count(index)
        if mismatch := self._source_size(index):
            yield mismatch
        else:
            yield from self._weight_counts(index, allowed)

    def _find_sources(self) -> list[tuple[int, ...]]:
        """The layers that each layer reads. None are known where `sources` or `wiring` has a fault of its own."""
        names, given = list(self._names.values()), [layer.get("sources", ()) for layer in self._layers]
        ambiguous = {name for name, uses in Counter([INPUTS_NAME, *names]).items() if uses > 1}
        found = find_sources(names, given)
        is_doubted = self._suppression.is_doubted
        for index, named in enumerate(given):
            is_misnamed = named and (len(set(found[index])) < len(named) or ambiguous.intersection(named))
            if is_misnamed or is_doubted(("layers", index, "sources")) or is_doubted(("layers", index, "wiring")):
                found[index] = ()
        if found and not found[0]:
            self._suppression.doubt(("inputs",))
        return found

    def _stated(self, layer: int) -> list[int]:
        return [self._declared[layer]] if layer in self._declared else []

    def _declared_width(self, index: int) -> int:
        sources = self._sources[index]
        return len(sources) if self._shapes[index].one_to_one else sum(self._declared[source] for source in sources)

    def _allowed_widths(self, index: int) -> list[int]:
        possible = [self._possible[source] for source in self._sources[index]]
        if possible and self._shapes[index].one_to_one:
            return [len(possible)]
        if len(possible) == 1:
            return possible[0]
        return [sum(sizes[end] for sizes in possible) for end in (0, -1)] if possible and all(possible) else []

    def _layer_count(self) -> Iterator[Fault]:
        declared = list(self._declared.values())
        if not declared or len(declared) == len(self._shapes) + 1:
            return
        written = [self._shapes[0].reads or declared[0], *(shape.size for shape in self._shapes)]
        said = f"`topology` promises {count(len(declared) - 1, 'layer')} after the inputs"
        advice = f"the layers as written make {as_row(list(map(str, written)))}"
        if written[1:] == declared and not self._shapes[0].rows:
            advice = "the input layer is not listed in `layers`; name its columns in `inputs`"
        if not self._suppression.is_doubted(("layers",)):
            yield Fault("layer-count", ("topology",), f"{said}, but `layers` has {len(self._shapes)}", advice)
        # Where a layer is lost or pasted twice, its neighbours need not fit.
        if len(declared) > len(written) or any(a == b for a, b in pairwise(self._shapes)):
            for index in range(len(self._shapes)):
                self._suppression.doubt(_neurons(index))
            self._suppression.doubt(("inputs",))
        self._declared = {}

    def _input_count(self) -> Iterator[Fault]:
        declared, first = self._stated(INPUTS), self._shapes[0]
        self._possible[INPUTS] = declared
        if self._suppression.is_doubted(("inputs",)):
            return
        if "inputs" in self._data:
            fed = sum(len(column.get("categories", ())) or 1 for column in self._data["inputs"])
            evidence = f"`inputs` feeds {fed}"
        else:
            examples = {
                len(entry.inputs[0] if isinstance(entry, ExampleRun) else entry["input"])
                for _, entry in entries_and_runs(self._data.get("examples", []))
                if isinstance(entry, ExampleRun) or "input" in entry
            }
            if examples != {first.reads} or len(first.rows) != 1:
                return
            [fed] = examples
            evidence = f"the weights and the examples have {fed}"
        self._possible[INPUTS] = [*declared, fed]
        if declared and declared != [fed]:
            message = f"`topology` has {count(declared[0], 'input neuron')}, but {evidence}"
            if first.reads == fed:
                yield Fault("input-count", ("topology", 0), message, f"write {fed} in `topology`")
            else:
                yield Fault("input-count", ("inputs",), message, "a column feeds one neuron, or one for each category")
                self._suppression.doubt(("inputs",))

    def _neuron_count(self, index: int) -> Iterator[Fault]:
        size, path, declared = self._shapes[index].size, _neurons(index), self._stated(index)
        if self._suppression.is_doubted(path):
            return
        self._possible[index] = [*declared, size]
        if not declared or declared == [size]:
            return
        message = f"{subject(self._data, path[:2])} has {count(size, 'neuron')}, but `topology` says {declared[0]}"
        if self._size_elsewhere(index) == size:
            yield Fault("neuron-count", ("topology", index + 1), message, f"write {size} in `topology`")
        else:
            cause = "is a neuron lost, or the file cut short?" if size < declared[0] else "is a neuron pasted twice?"
            yield Fault("neuron-count", path, message, f"{cause} If not, write {size} in `topology`")
            self._suppression.doubt(path)

    def _size_elsewhere(self, index: int) -> int | None:
        """A layer's size according to the first layer that reads it, or to the outputs or classes."""
        for reader, sources in zip(self._shapes, self._sources, strict=True):
            if index in sources:
                others = 0 if reader.one_to_one else sum(self._declared[other] for other in sources if other != index)
                return reader.reads and reader.reads - others
        if index < len(self._shapes) - 1:
            return None
        classes = len(self._data.get("classes", ()))  # Two may stand for one output or for two.
        return len(self._data.get("outputs", ())) or (classes if classes > 2 else None)

    def _source_size(self, index: int) -> Fault | None:
        own = self._possible[index]
        if not self._shapes[index].one_to_one or not own:
            return None
        for place, source in enumerate(self._sources[index]):
            if (sizes := self._possible[source]) and set(sizes).isdisjoint(own):
                key: KeyPath = ("sources", place) if "sources" in self._layers[index] else ("wiring",)
                path = ("layers", index, *key)
                has = f"{subject(self._data, path[:2])} has {count(own[0], 'neuron')}"
                message = f"{has}, but is wired one to one to {shorten(self._names[source])}, which has {sizes[0]}"
                advice = "give both one size, or remove `wiring` and give each neuron a weight for all that it reads"
                self._suppression.doubt(_neurons(index))
                return Fault("source-size", path, message, advice)
        return None

    def _transposed(self, index: int) -> Fault | None:
        shape, path = self._shapes[index], _neurons(index)
        if not self._declared or not self._sources[index]:
            return None
        before, size = self._declared_width(index), self._declared[index]
        if list(shape.rows) != [size] or shape.size not in (before, before + 1) or shape.size == size:
            return None
        if size == before:  # Square rows with one too many are more likely a neuron too many.
            return None
        self._suppression.doubt(path)
        has = f"{count(shape.size, 'neuron')} of {count(size, 'weight')}"
        wanted = f"{count(size, 'neuron')} of {count(before, 'weight')}"
        message = f"{subject(self._data, path[:2])} has {has}, but `topology` calls for {wanted}"
        advice = "the layer looks transposed: give each neuron the weights that lead into it"
        if shape.size > before:
            advice += ", and the last row as thresholds"
        return Fault("transposed-layer", path, message, advice)

    def _weight_counts(self, index: int, allowed: list[int]) -> Iterator[Fault]:
        shape, wanted = self._shapes[index], self.widths[index]
        # With the size of what the layer reads unknown, only a clear majority of the rows shows it.
        if not allowed and 2 * len(shape.rows.get(wanted, ())) <= shape.size:
            return
        for width, neurons in shape.rows.items():
            if width == wanted or width in allowed:
                continue
            against = self._what_it_reads(index, allowed) if allowed else f"most in its layer have {wanted}"
            everywhere = len(neurons) == shape.size
            wiring_advice = self._wiring_advice(index, width) if everywhere else None
            if wiring_advice:
                self._suppression.doubt(("layers", index, "sources"))
            for neuron in neurons[:1] if everywhere else neurons:
                path = (*_neurons(index), neuron, "weights")
                who = subject(self._data, path[:-1])
                if everywhere and shape.size > 1:
                    who += ", like every neuron of its layer,"
                advice = wiring_advice or self._row_advice(index, neuron, width, everywhere and shape.size > 1)
                yield Fault("weight-count", path, f"{who} has {count(width, 'weight')}, but {against}", advice)

    def _what_it_reads(self, index: int, allowed: list[int]) -> str:
        sources, wanted = self._sources[index], self.widths[index]
        if self._shapes[index].one_to_one:
            return f"its layer is wired one to one to {count(wanted, 'source')}"
        if "sources" not in self._layers[index]:
            return f"the layer before has {count(wanted, 'neuron')}"
        end = 0 if wanted == allowed[0] else -1
        parts = " + ".join(f"{self._possible[source][end]} in {self._names[source]}" for source in sources)
        return f"its layer reads {count(wanted, 'neuron')}: {shorten(parts, 120)}"

    def _wiring_advice(self, index: int, width: int) -> str | None:
        """If the rows would fit with other `sources` or `wiring`."""
        shape, sources = self._shapes[index], self._sources[index]
        sizes = {layer: possible[0] for layer, possible in self._possible.items() if possible and layer < index}
        if not sizes.keys() >= set(sources) or not any("sources" in a or "wiring" in a for a in self._layers):
            return None
        if width == len(sources) and all(sizes[source] == shape.size for source in sources):
            return "these rows fit `wiring: one_to_one`: add that, or give each neuron a weight for all that it reads"
        for layer in sizes.keys() - set(chain.from_iterable(self._sources)):
            if width == self.widths[index] + (1 if shape.one_to_one else sizes[layer]):
                return f"no layer reads {quote(self._names[layer])}; is it missing from this layer's `sources`?"
        if shape.one_to_one and width == 2 and "sources" not in self._layers[index]:
            return "name the two layers that it joins in `sources`, or remove `wiring`"
        if shape.one_to_one and width == sum(map(sizes.__getitem__, sources)):
            return "these rows fit a dense layer: remove `wiring`, or give each neuron one weight for each source"
        return None

    def _row_advice(self, index: int, neuron: int, width: int, everywhere: bool) -> str:
        shape, wanted = self._shapes[index], self.widths[index]
        row = self._positions.source((*_neurons(index), neuron, "weights")) if wanted < width <= 2 * wanted else ""
        numbers = without_decimal_commas(re.sub(r"(?<![\d.])(\d+,\d+),(?=\S)", r"\1, ", row))
        if numbers and len(numbers) == wanted:
            return f"these look like decimal commas; write {as_row(numbers)}"
        if width == wanted + 1 and not self._threshold(index, neuron):
            advice = "if the last number is the threshold, move it to `threshold`"
            is_square = everywhere and shape.size == width
            return f"{advice}; if these are a matrix's rows, transpose it" if is_square else advice
        if shape.one_to_one:
            return "give it one weight for each source, in their order"
        if "sources" in self._layers[index]:
            return "give it one weight for each neuron of each source, in the order of `sources`"
        if everywhere and index == 0 and "inputs" not in self._data:
            return f"if the model has {count(width, 'input')}, start `topology` with {width}"
        return "give it one weight for each neuron of the layer before, in their order"

    def _threshold(self, layer: int, index: int) -> float:
        neurons = self._layers[layer]["neurons"]
        neuron = neurons[index]
        if isinstance(neuron, NeuronRun):
            return float(neuron.thresholds[position_in_run(neurons, index)])
        return float(neuron.get("threshold", 0))


def _neurons(layer: int) -> KeyPath:
    return ("layers", layer, "neurons")
